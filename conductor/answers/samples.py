"""The sample inputs and outputs of a contest problem, and how a judge compares outputs."""

import math
import re
from dataclasses import dataclass
from itertools import pairwise, takewhile

from experts.text import dedent

# The headings of contest problems.
INPUT = "input|entrada|entrée|eingabe|входные данные|ввод|输入|入力"
OUTPUT = "output|salida|saída|sortie|ausgabe|выходные данные|вывод|输出|出力"
EXAMPLES = {
    *(f"{word}{ending}" for word in ("example", "sample", "ejemplo", "exemplo", "exemple") for ending in ("", "s")),
    *("beispiel", "beispiele", "пример", "примеры", "样例", "示例", "例"),
}
_SAMPLE = "|".join(sorted(EXAMPLES))
_HEADING = re.compile(
    rf"^[#*_ \t-]{{0,12}}+(?P<sample>(?:{_SAMPLE}|expected) ?(?:de )?)?(?:(?P<input>{INPUT})|{OUTPUT})"
    rf"(?P<suffix> ?(?:de )?(?:{_SAMPLE}))?(?: ?#?\d{{1,2}})?[*_-]{{0,8}}+"
    rf"(?:[:：][*_]{{0,3}}+[ \t]*+|[ \t]*+$)(?:\n?Copy$)?",
    re.IGNORECASE | re.MULTILINE,
)
_NEXT_SECTIONS = ("note", "explanation", "constraints", *EXAMPLES)
_TOLERANCE = 1e-6


@dataclass(frozen=True)
class Case:
    name: str
    input: str
    expected: str


def find_samples(task: str) -> list[Case]:
    """Statements also describe their formats under "Input" and "Output", before any word of examples."""
    headings = list(_HEADING.finditer(task))
    ends = [*(heading.start() for heading in headings[1:]), len(task)]
    sections = [(heading, task[heading.end() : end]) for heading, end in zip(headings, ends, strict=False)]
    pairs = []
    for (first, given), (second, wanted) in pairwise(sections):
        if not first["input"] or second["input"]:
            continue
        earlier = (line.strip("#*_:- \t0123456789").lower() for line in task[: first.start()].split("\n"))
        is_announced = any(word in line[-20:] for line in earlier for word in EXAMPLES)
        given, wanted = _body(given), _body(wanted if "```" in wanted else _first_section(wanted))
        if wanted and (first["sample"] or first["suffix"] or (is_announced and not _describes(given))):
            pairs.append((f"{given}\n", wanted))
    return [Case(f"sample {number}", *pair) for number, pair in enumerate(pairs, 1)]


def first_difference(expected: str, got: str) -> int | None:
    """The place of the first word that differs. Spacing doesn't count, nor a millionth in a decimal."""
    wanted, written = expected.split(), got.split()
    differing = (place for place, pair in enumerate(zip(wanted, written, strict=False)) if not _is_same_word(*pair))
    return next(differing, None if len(wanted) == len(written) else min(len(wanted), len(written)))


def _is_same_word(expected: str, got: str) -> bool:
    if expected == got or "." not in expected.strip("."):
        return expected == got
    try:
        return math.isclose(float(expected), float(got), rel_tol=_TOLERANCE, abs_tol=_TOLERANCE)
    except ValueError:
        return False


def _describes(section: str) -> bool:
    return any(len(line.split()) > 4 and line.rstrip().endswith((".", ":")) for line in section.split("\n"))


def _first_section(text: str) -> str:
    first, *lines = text.lstrip("\n").split("\n")
    rest = takewhile(lambda line: line.strip() and not line.lstrip("#*_ -").lower().startswith(_NEXT_SECTIONS), lines)
    return "\n".join([first, *rest])


def _body(section: str) -> str:
    if section.lstrip().startswith("```"):
        section = section.lstrip().partition("\n")[2]
    elif section.lstrip(" \t").startswith("`"):
        section = section.split("`")[1]
    return dedent(section.partition("```")[0]).strip("\n").rstrip()
