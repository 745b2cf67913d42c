"""The `sonnet` grader: lines, required words, syllables and rhyme scheme."""

import re
import unicodedata
from itertools import combinations

from conductor.answers.decoration import undecorated
from conductor.evals.graders.grade import Finding, UngradableError
from conductor.evals.graders.pronunciation import rhymes, syllable_range

_TARGET = re.compile(r"([A-Za-z]+(?: [A-Za-z]+)*)(?:,(.*))?", re.DOTALL)
_SCHEME_IN_TASK = re.compile(r"\b[A-N]{2,}(?: [A-N]{2,})+\b")
_SHAKESPEAREAN = "ABAB CDCD EFEF GG"
_WORD = re.compile(r"'?[a-z]+(?:'[a-z]+)*")
_RHYME_LABEL = re.compile(r"[(\[][A-Za-z][)\]]\s*$")
_HEADING = re.compile(r"#.*|title:.*|\*\*[^*]*\*\*|```\w*", re.IGNORECASE)


def grade_sonnet(task: str, target: str, answer: str) -> Finding:
    scheme, required = _demands(task, target)
    lines = _lines(answer, len(scheme))
    if len(lines) != len(scheme):
        return "wrong", f"it has {len(lines)} lines, not {len(scheme)}"
    poem = _plain("\n".join(lines))
    faults = [f'"{word}" is missing' for word in required if not re.search(rf"\b{re.escape(_plain(word))}\b", poem)]
    words = [_WORD.findall(_plain(line)) for line in lines]
    for number, line in enumerate(words, 1):
        fewest, most = map(sum, zip(*map(syllable_range, line), strict=True))
        if most < 10 or fewest > 11:
            faults.append(f"line {number} has {most if most < 10 else fewest} syllables")
    doubts = []
    for (letter, first), (other, second) in combinations(zip(scheme, (line[-1] for line in words), strict=True), 2):
        if letter == other and (rhyme := rhymes(first, second)) is None:
            doubts.append(f'"{first}" may or may not rhyme with "{second}"')
        elif letter == other and not rhyme:
            faults.append(f'"{first}" does not rhyme with "{second}"')
    if faults:
        return "wrong", "; ".join(faults)
    return ("undecided", "; ".join(doubts)) if doubts else ("correct", "it has the words, syllables and rhymes")


def _demands(task: str, target: str) -> tuple[str, list[str]]:
    """The scheme and the required words: from a target like `ABAB CDCD EFEF GG, grass jail`, else from the task."""
    if not target:
        scheme = _SCHEME_IN_TASK.search(task)
        return (scheme[0] if scheme else _SHAKESPEAREAN).replace(" ", ""), re.findall(r'["“]([\w\'-]+)[,.]?["”]', task)
    parts = _TARGET.fullmatch(target)
    if not parts or not re.fullmatch("A[A-N ]+", parts[1].upper()):
        raise UngradableError(f"the target is not like `{_SHAKESPEAREAN}, grass value jail`")
    return parts[1].replace(" ", "").upper(), (parts[2] or "").replace(",", " ").split()


def _lines(answer: str, expected: int) -> list[str]:
    lines = [_RHYME_LABEL.sub("", line.strip()) for line in undecorated(answer).splitlines()]
    lines = [line for line in lines if _WORD.search(_plain(line)) and not line.startswith("```")]
    # A title or a lead-in is not a line of the poem.
    while len(lines) > expected and (
        _HEADING.fullmatch(lines[0]) or lines[0].endswith(":") or len(lines[0].split()) <= 4
    ):
        del lines[0]
    return lines


def _plain(text: str) -> str:
    letters = unicodedata.normalize("NFKD", text.lower().replace("’", "'"))
    return "".join(character for character in letters if not unicodedata.combining(character))
