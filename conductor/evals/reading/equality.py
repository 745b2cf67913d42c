"""Whether an answer equals a target, to the target's precision."""

import re

from conductor.answers.algebra import Algebra, Finding
from conductor.answers.decoration import unstyled
from conductor.evals.reading.notation import formula_in
from conductor.evals.reading.numerals import in_digits
from conductor.evals.reading.quantities import Quantity, quantity
from conductor.evals.reading.sentences import bare, is_hedge, stated_value

_SAME: Finding = "correct", "it equals the target"
_DIFFERENT: Finding = "wrong", "it differs from the target"
_MATHEMATICS = re.compile(r"[\d\\=+*/^<>√π∞]|\w\(|\b(?:pi|oo|inf|infinity)\b|\b[a-zA-Z] ?- ?[a-zA-Z]\b|-[a-zA-Z]\b")
_WORD_MARKS = re.compile(r"""[\s,;\[\](){}"“”]+|(?<!\w)'|'(?!\w)""")
_LIST_MARK = re.compile(r"^[ \t]*+(?:\d+[.)]|[-*•]) +(?=[^\W\d]{2})", re.MULTILINE)
_IN_BASE = re.compile(r"\(?([0-9A-Z]+(?:\.[0-9A-Z]+)?)\)?(?:_\{?(\d+)\}?| \(?(?:in )?base (\d+)\)?)")
_DATE_OR_CODE = re.compile(r"\d+(?:[-:]\d+){2,}|\d+/\d+/\d{4}|\d+(?:\.\d+){2,}|0\d+-\d+|\d\d?:0\d")
_PAIR = re.compile(r"-?\d+,\d\d?")  # 1,2 may be two roots as well as a decimal
_PROGRAM = re.compile(r"^[ \t]*+(?:def|class|import|from|return|for|while) .*\n|```", re.MULTILINE)
_MOST_CHARACTERS = 5000


class Equality:
    """Numbers and words are compared at once. Formulas go to a process that starts when it is first needed."""

    def __init__(self) -> None:
        self._algebra = Algebra()

    async def aclose(self) -> None:
        await self._algebra.aclose()

    async def compare(self, target: str, answer: str) -> Finding:
        if target.strip() == answer.strip():
            return _SAME if answer.strip() else _DIFFERENT
        if _PROGRAM.search(target) or _PROGRAM.search(answer):  # in code, case and indentation matter
            return _SAME if bare(target) == bare(answer) else _DIFFERENT
        target, answer = _value(target), _value(answer)
        if (same := _at_a_glance(target, answer)) is not None:
            return _SAME if same else _DIFFERENT
        if max(len(target), len(answer)) > _MOST_CHARACTERS:
            return "undecided", f"it is longer than {_MOST_CHARACTERS:,} characters"
        return await self._algebra.compare(formula_in(target), formula_in(answer), as_peers=False)


def _value(text: str) -> str:
    text = _LIST_MARK.sub("", text) if "\n" in text else text
    if (found := quantity(text)) and found.unit:
        return text
    value = stated_value(text) or bare(text)
    return re.sub(r"\A\(([A-Za-z])\)\Z", r"\1", in_digits(value))  # an option's letter


def _at_a_glance(target: str, answer: str) -> bool | None:
    """None where it takes algebra."""
    if not target or not answer or is_hedge(target) != is_hedge(answer):
        return False
    if _words(target) == _words(answer) and not re.search(r"[\d\\=+*/^<>]|\boo\b", target):
        return True
    if target.split() == answer.split():
        return True
    if _DATE_OR_CODE.fullmatch(target) or _DATE_OR_CODE.fullmatch(answer):
        return False
    if (in_base := _same_digits(target, answer)) is not None:
        return in_base
    wanted, stated = quantity(target), quantity(answer)
    if wanted and stated:
        if _same_quantity(wanted, stated):
            return True
        return None if _PAIR.fullmatch(target) and _PAIR.fullmatch(answer) else False
    if (in_order := _same_numbers(target, answer)) is not None:
        return in_order
    is_words = [not _MATHEMATICS.search(unstyled(text)) for text in (target, answer)]
    if any(is_words) and (wanted or stated) and "e" not in (target, answer):
        return False
    may_be_product = len(target) == len(answer) == 2 and target == answer[::-1]  # xy and yx
    return False if all(is_words) and not may_be_product else None


def _words(text: str) -> list[str]:
    return [word for word in _WORD_MARKS.split(unstyled(text).casefold()) if word]


def _same_digits(target: str, answer: str) -> bool | None:
    """For numbers in another base. It may be left out, as the question names it, but it may not differ."""
    matches = [_IN_BASE.fullmatch(unstyled(text)) if text[0] in "(0123456789" else None for text in (target, answer)]
    if not any(matches):
        return None
    digits = {match[1] if match else text for match, text in zip(matches, (target, answer), strict=True)}
    return len(digits) == 1 and len({match[2] or match[3] for match in matches if match}) == 1


def _same_numbers(target: str, answer: str) -> bool | None:
    """For lists of three or more plain numbers. Order counts between brackets, and algebra decides the rest."""
    rows = [re.split(r"[,\s]+", text.strip("[]() ")) for text in (target, answer)]
    if min(map(len, rows)) < 3 or not all(re.fullmatch(r"-?\d+(?:\.\d+)?", cell) for row in rows for cell in row):
        return None
    pairs = ((quantity(a), quantity(b)) for a, b in zip(*rows, strict=False) if a != b)
    if len(rows[0]) == len(rows[1]) and all(a and b and _same_quantity(a, b) for a, b in pairs):
        return True
    return False if all(text[0] in "[(" or "," not in text for text in (target, answer)) else None


def _same_quantity(wanted: Quantity, stated: Quantity) -> bool:
    return not wanted.has_other_unit(stated) and stated.number.equals(wanted.number)
