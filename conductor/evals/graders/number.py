"""The `number` grader: the one number that an answer states, against the target."""

import re

from conductor.evals.graders.extract import boxed, undecorated
from conductor.evals.graders.grade import Finding
from conductor.evals.graders.numerals import Numeral, lone_numeral, numerals, plain

# Common words of the languages that write 1.250,5.
_DECIMAL_COMMA = re.compile(
    r"\b(?:wie|viele?|und|der|ist|combien|quel(?:le)?s?|les|est|cu[aá]nt[oa]s?|cuál|quant[oaie]s?|qual|hoeveel|berapa)\b"
    r"|[а-я€]",
    re.IGNORECASE,
)
_OPERATOR_BEFORE = re.compile(r"(?:[\w)}] ?[+*×÷/^] ?[({]?-?|[\d)] ?- ?|√ ?\(?|sqrt ?[({]|\\[a-z]+\{|\}\{|[a-z]\()\$?$")
_OPERATOR_AFTER = re.compile(
    r"\)? ?(?:[+*×÷^]|\*\*|- ?[-(]*\$?\d|/ ?[-(\d]|√|π|\\[a-z]|sqrt|pi\b)|\(|[a-z]\b(?<![ghlms])"
)
_LABEL_AFTER = re.compile(r"(?:st|nd|rd|th)\b|-[^\W\d]|:\d\d| ?[ap]\.?m\b")
_SETTING_BEFORE = re.compile(r"\b(?:in|after|within|during|over|first|last|next|all|the|every|per) \$?$", re.IGNORECASE)
_ASIDE = re.compile(r"\([^()]*\)")
_WORDS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen "
    "eighteen nineteen twenty"
)


def target_number(target: str) -> Numeral | None:
    """The target's number: alone, with a unit, or after the `####` that ends a GSM8K solution."""
    target = target.rpartition("####")[2]
    return lone_numeral(target) or lone_numeral(re.sub(r"(?<=\d)(?: [^\W\d]{2,})+\.?$", "", target.strip()))


def grade_number(task: str, wanted: Numeral, answer: str) -> Finding:
    decimal_comma = bool(_DECIMAL_COMMA.search(task) or _DECIMAL_COMMA.search(answer))
    text = _statement(answer)
    stated = [number for number in numerals(text, decimal_comma) if not _is_operand(text, number)]
    if not stated:
        return "wrong", "it states no number"
    likely = _likely_results(text, stated, given=list(numerals(plain(task), decimal_comma)))
    written = ", ".join(dict.fromkeys(text[number.start : number.end] for number in likely[:5]))
    matches = [number.equals(wanted) for number in likely]
    if all(matches):
        return "correct", f"it states {written}"
    if any(matches):
        return "undecided", f"it states several numbers: {written}"
    return "wrong", f"it states {written}"


def _statement(answer: str) -> str:
    """The part of an answer that gives its result."""
    answer = undecorated(boxed(answer) or answer)
    if answer.lower() in (words := _WORDS.split()):
        return str(words.index(answer.lower()))
    first_line = answer.partition("\n\n")[0]
    if lone_numeral(first_line):
        return plain(undecorated(first_line))
    text = re.sub(r"(?<![\d)*])\*\*([^*\n]+)\*\*(?![\d(])", r"\1", plain(answer))
    paragraphs = [paragraph for paragraph in text.split("\n\n") if re.search(r"\d", paragraph)]
    text = paragraphs[-1] if paragraphs else ""
    without_asides = _ASIDE.sub(lambda aside: "" if re.search(r"[^\W\d]{2}|=", aside[0]) else aside[0], text)
    if re.search(r"\d", without_asides) and "sqrt" not in text:
        text = without_asides
    result = text.rpartition("=")[2]
    return result if re.search(r"\d", result) else text


def _is_operand(text: str, number: Numeral) -> bool:
    r"""The 4 of `4\sqrt{2}` or `3 + 4` is part of a sum not yet done."""
    before = text[max(0, number.start - 12) : number.start]
    return bool(_OPERATOR_BEFORE.search(before) or _OPERATOR_AFTER.match(text, number.end))


def _likely_results(text: str, stated: list[Numeral], given: list[Numeral]) -> list[Numeral]:
    """Drops the numbers that only restate the question. The target plays no part, so listing guesses earns nothing."""
    known = {value for number in given for value in number.values}

    def is_label(number: Numeral) -> bool:
        minutes = re.fullmatch(r"\d:", text[max(0, number.start - 2) : number.start])
        return bool(minutes or _LABEL_AFTER.match(text, number.end))

    def is_setting(number: Numeral) -> bool:
        return bool(_SETTING_BEFORE.search(text[max(0, number.start - 12) : number.start]))

    def is_given(number: Numeral) -> bool:
        return not known.isdisjoint(number.values[:1])

    if re.search(r"\bor\b", text):
        return stated
    for restates in (is_label, is_setting, is_given):
        stated = [number for number in stated if not restates(number)] or stated
    return stated
