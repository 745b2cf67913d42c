"""The `choice` grader: an option named by its letter or by its text."""

import re

from conductor.answers.decoration import undecorated
from conductor.evals.graders.grade import Finding, UngradableError

_OPTION_LINE = re.compile(r"^[ \t]*\(?([A-Za-z])[).:][ \t]+(\S.*)$", re.MULTILINE)
_OPTION_INLINE = re.compile(r"\(([A-Z])\) +([^()\n]+)")
_LETTER = re.compile(r"(?<!\w)\(([A-Za-z])\)|\b(?i:option|choice|answer is|answer:) ([A-Z])\b|^([A-Z])(?:[).:]| \(| -)")
_LETTERS_ONLY = re.compile(r"[A-Za-z](?:(?:, ?| or | and |/)[A-Za-z])*")
_REFUSAL = re.compile(r"\b(?:none of|not among|not listed|not one of)\b", re.IGNORECASE)
_DENIAL = re.compile(r"\b(?:not|than|nor)(?: an?| the)? $", re.IGNORECASE)


def grade_choice(task: str, target: str, answer: str) -> Finding:
    listed = max(_OPTION_LINE.findall(task), _OPTION_INLINE.findall(task), key=len)
    options = {letter.upper(): undecorated(text) for letter, text in listed}
    wanted = _chosen(target, options)
    if len(wanted) != 1:
        raise UngradableError(f"the target {target[:80]!r} is neither an option's letter nor its text")
    chosen = _chosen(answer, options)
    detail = f"it chooses {' and '.join(sorted(chosen)) or 'no option'}"
    return "correct" if chosen == wanted else "wrong", detail


def _chosen(answer: str, options: dict[str, str]) -> set[str]:
    answer = undecorated(answer).replace("**", "")
    if len(answer) > 1 and (same := {key for key, text in options.items() if text.casefold() == answer.casefold()}):
        return same
    if _LETTERS_ONLY.fullmatch(answer):
        return set(re.findall(r"\b[A-Z]\b", answer.upper()))
    # An explanation often goes on to discuss the other options.
    opening = re.split(r"(?<=[\w)]{2}\.)\s|\n\n", answer, maxsplit=1)[0]
    for text in (opening, answer):
        if letters := {"".join(match.groups("")).upper() for match in _affirmed(_LETTER, text)}:
            return letters
    if _REFUSAL.search(answer):
        return set()
    named = {
        letter: text
        for letter, text in options.items()
        if _affirmed(re.compile(rf"(?<![\w.-]){re.escape(text)}(?!\w|\.\d)", re.IGNORECASE), answer)
    }
    return {key for key, text in named.items() if not any(text != other and text in other for other in named.values())}


def _affirmed(pattern: re.Pattern[str], text: str) -> list[re.Match[str]]:
    return [m for m in pattern.finditer(text) if not _DENIAL.search(text[max(0, m.start() - 12) : m.start()])]
