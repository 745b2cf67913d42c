"""The `number` grader: the one number that an answer states, against the target."""

import re

from conductor.answers.decoration import undecorated
from conductor.evals.graders.grade import Finding
from conductor.evals.reading.notation import unbolded
from conductor.evals.reading.numerals import Numeral, in_digits, lone_numeral, numerals, plain

# Common words of the languages that write 1.250,5.
_DECIMAL_COMMA = re.compile(
    r"\b(?:wie|viele?|und|der|ist|combien|quel(?:le)?s?|les|est|cu[aá]nt[oa]s?|cuál|quant[oaie]s?|qual|hoeveel|berapa)\b"
    r"|\b(?:ich|das|sind|für|je|une|avec|vaut|que|una|por)\b|[а-я€¿]",
    re.IGNORECASE,
)
_OPERATOR_BEFORE = re.compile(
    r"(?:[\w)}] ?[+*×÷/^] ?[({]?-?|[\d)] ?(?:-|\*\*) ?|√ ?\(?|sqrt ?[({]|\\[a-z]+\{|\}\{|[a-z]\()\$?$"
)
_OPERATOR_AFTER = re.compile(
    r"\)? ?(?:[+*×÷^]|\*\*|- ?[-(]*\$?\d|/ ?[-(\d]|√|π|\\[a-z]|sqrt|pi\b)|\(|[a-z]\b(?<![ghlms])"
)
_LABEL_AFTER = re.compile(r"(?:st|nd|rd|th)\b|-[^\W\d]|:\d\d| ?[ap]\.?m\b")
_SETTING_BEFORE = re.compile(
    r"\b(?:in|after|within|during|over|first|last|next|all|the|every|per) \$?$|\d:$", re.IGNORECASE
)
_EXPLANATION = re.compile(r",? (?:because|including|which includes|consisting of|made up of|of which)\b.*")
_CONCLUSION = re.compile(r"\b(?:so|therefore|thus|hence)\b", re.IGNORECASE)
_ASIDE = re.compile(r"\([^()]*\)")
WHOLE_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,99}")
_NOT_THE_TARGET = "it states {}, which is not the target"


def target_number(target: str) -> Numeral | None:
    """The target's number: alone, with a unit, or after the `####` that ends a GSM8K solution."""
    target = target.rpartition("####")[2]
    return lone_numeral(target) or lone_numeral(re.sub(r"(?<=\d)(?: [^\W\d]{2,})+\.?$", "", target.strip()))


def grade_whole_number(target: str, answer: str) -> Finding | None:
    """The usual case, which needs no reading: both are bare digits."""
    if not (WHOLE_NUMBER.fullmatch(target) and WHOLE_NUMBER.fullmatch(answer)):
        return None
    return ("correct", f"it states {answer}") if answer == target else ("wrong", _NOT_THE_TARGET.format(answer))


def writes_decimal_commas(task: str, answer: str) -> bool:
    return bool(_DECIMAL_COMMA.search(task) or _DECIMAL_COMMA.search(answer))


def grade_number(task: str, wanted: Numeral, answer: str) -> Finding:
    decimal_comma = writes_decimal_commas(task, answer)
    text = _statement(answer)
    stated = [number for number in numerals(text, decimal_comma) if is_stated(text, number)]
    if not stated:
        return "wrong", "it states no number"
    likely = _likely_results(text, stated, plain(task), decimal_comma)
    written = ", ".join(dict.fromkeys(text[number.start : number.end] for number in likely[:5]))
    matches = [number.equals(wanted) for number in likely]
    if all(matches):
        return "correct", f"it states {written}"
    if any(matches):
        return "undecided", f"it states several numbers: {written}"
    return "wrong", _NOT_THE_TARGET.format(written)


def _statement(answer: str) -> str:
    """The part of an answer that gives its result."""
    answer = in_digits(undecorated(answer))
    first_line = answer.partition("\n\n")[0]
    if lone_numeral(first_line):
        return plain(undecorated(first_line))
    text = plain(unbolded(answer))
    text = next((paragraph for paragraph in reversed(text.split("\n\n")) if re.search(r"\d", paragraph)), "")
    for narrow in (_without_asides, _conclusion, _without_explanation, _after_equals):
        if re.search(r"\d", narrowed := narrow(text)):
            text = narrowed
    return text


def _without_asides(text: str) -> str:
    return _ASIDE.sub(lambda aside: "" if re.search(r"[^\W\d]{2}|=", aside[0]) else aside[0], text)


def _conclusion(text: str) -> str:
    return _CONCLUSION.split(text)[-1]


def _without_explanation(text: str) -> str:
    return _EXPLANATION.sub("", text)


def _after_equals(text: str) -> str:
    return text.rpartition("=")[2]


def is_stated(text: str, number: Numeral) -> bool:
    r"""The 4 of `4\sqrt{2}` or `3 + 4` is part of a sum not yet done, and that of "not 4" is denied."""
    before = text[max(0, number.start - 12) : number.start]
    return not (before.endswith("not ") or _OPERATOR_BEFORE.search(before) or _OPERATOR_AFTER.match(text, number.end))


def _likely_results(text: str, stated: list[Numeral], task: str, decimal_comma: bool) -> list[Numeral]:
    """The numbers with the fewest signs of restating the question. The target plays no part in this."""
    if len(stated) == 1 or re.search(r"\bor\b", text):
        return stated
    given = {(number.values[:1], _unit(task, number)) for number in numerals(task, decimal_comma)}
    given_values = {value for value, _ in given}

    def signs(number: Numeral) -> int:
        return (
            bool(_LABEL_AFTER.match(text, number.end))
            + bool(_SETTING_BEFORE.search(text[max(0, number.start - 12) : number.start]))
            + (number.values[:1] in given_values)
            + ((number.values[:1], _unit(text, number)) in given)
        )

    fewest = min(map(signs, stated))
    return [number for number in stated if signs(number) == fewest]


def _unit(text: str, number: Numeral) -> str:
    """The start of the word after a number."""
    return text[number.end : number.end + 5].strip().partition(" ")[0][:4]
