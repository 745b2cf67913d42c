"""The sample inputs and outputs of a contest problem, and how a judge compares outputs."""

import math
import re
from dataclasses import dataclass
from itertools import pairwise

from experts.text import dedent

_HEADING = re.compile(
    r"^[#*_ \t-]{0,12}+(?P<sample>(?:sample|example|expected) )?(?:(?P<input>input)|output)(?: ?#?\d{1,2})?"
    r"[*_-]{0,8}+(?::[*_]{0,3}+[ \t]*+|[ \t]*+$)(?:\n?Copy$)?",
    re.IGNORECASE | re.MULTILINE,
)
_EXAMPLES = re.compile(r"\b(?:example|sample)s?\b[^\n]{0,12}$", re.IGNORECASE | re.MULTILINE)
_FENCED = re.compile(r"\s*```\w*\n(.*?)```|[ \t]*`([^`\n]+)`", re.DOTALL)
_NEXT_SECTION = re.compile(r"\n[ \t]*\n|\n[#*_ -]{0,12}(?:Note|Explanation|Example|Sample|Constraints)\b")
_DECIMAL = re.compile(r"[-+]?\d+\.\d+(?:[eE][-+]?\d+)?")
_SENTENCE = re.compile(r"(?:[A-Za-z,]+ ){4}[^\n]*[.:]$|\b(?:integers?|contains|first line)\b", re.MULTILINE)
_TOLERANCE = 1e-6


@dataclass(frozen=True)
class Case:
    name: str
    input: str
    expected: str


def find_samples(task: str) -> list[Case]:
    """Statements also describe their formats under "Input" and "Output", before any word of examples."""
    headings = list(_HEADING.finditer(task))
    examples = _EXAMPLES.search(task)
    ends = [*(heading.start() for heading in headings[1:]), len(task)]
    sections = [(heading, task[heading.end() : end]) for heading, end in zip(headings, ends, strict=False)]
    pairs = []
    for (first, given), (second, wanted) in pairwise(sections):
        if not first["input"] or second["input"]:
            continue
        is_announced = examples and examples.start() < first.start()
        given, wanted = (
            _body(given),
            _body(_NEXT_SECTION.split(wanted.lstrip("\n"))[0] if "```" not in wanted else wanted),
        )
        if wanted and (first["sample"] or (is_announced and not _SENTENCE.search(given))):
            pairs.append((f"{given}\n", wanted))
    return [Case(f"sample {number}", *pair) for number, pair in enumerate(pairs, 1)]


def first_difference(expected: str, got: str) -> int | None:
    """The place of the first word that differs. Spacing doesn't count, nor a millionth in a decimal."""
    wanted, written = expected.split(), got.split()
    differing = (place for place, pair in enumerate(zip(wanted, written, strict=False)) if not _is_same_word(*pair))
    return next(differing, None if len(wanted) == len(written) else min(len(wanted), len(written)))


def _is_same_word(expected: str, got: str) -> bool:
    if expected == got or not _DECIMAL.fullmatch(expected):
        return expected == got
    try:
        return math.isclose(float(expected), float(got), rel_tol=_TOLERANCE, abs_tol=_TOLERANCE)
    except ValueError:
        return False


def _body(section: str) -> str:
    fenced = _FENCED.match(section)
    return dedent((fenced[1] or fenced[2] or "") if fenced else section.partition("```")[0]).strip("\n").rstrip()
