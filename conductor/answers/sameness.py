"""Whether two answers mean the same, for votes and evidence."""

from collections.abc import Sequence
from typing import Literal

from conductor.answers.algebra import Algebra
from conductor.answers.answer import Answer
from conductor.answers.notation import as_latex, in_plain_signs
from conductor.answers.numbers import Number, Token
from conductor.answers.parts import aligned
from conductor.answers.value import Value, value_of

Likeness = Literal["same", "near", "different"]

_BRACKETS = {*"()[]{}"}
_ARITHMETIC = {*"+-*/×÷()="}
_LONGEST_FORMULA = 5000


class Comparer:
    """Numbers and words are compared at once. Formulas go to a process that starts when it is first needed."""

    def __init__(self) -> None:
        self._algebra = Algebra()

    async def answers(self, one: Answer, other: Answer) -> Likeness:
        """Part by part. Sentences agree only word for word, as one word can turn a meaning round."""
        if not (one.is_comparable and other.is_comparable):
            return "same" if one.kind == other.kind != "text" and one.text == other.text else "different"
        whole = await self.values(one.statement, other.statement)
        if whole == "same" or not (one.parts and other.parts) or (one.claim and other.claim):
            return whole
        mine, theirs = sorted((one.parts, other.parts), key=len, reverse=True)
        if (counterparts := aligned(mine, theirs)) is None:  # one may list what the other numbers
            return _token_by_token(
                *([token for part in each for token in part.value.tokens] for each in (mine, theirs))
            )
        if len(mine) == 1 and not mine[0].may_be(theirs[0]):
            return "different"
        found = {await self.values(a.text, b.text) for a, b in zip(mine, counterparts, strict=True)}
        return "different" if "different" in found else "near" if "near" in found else "same"

    async def values(self, first: str, second: str) -> Likeness:
        """Either may be a rounding of the other. What can't be told is different."""
        one, other = map(value_of, sorted((first, second)))
        if not (one.tokens and other.tokens):
            return "different"
        if one.quantity and other.quantity:
            pair = [one.quantity.number], [other.quantity.number]
            return _token_by_token(*pair) if one.quantity.fits(other.quantity) else "different"
        if one.date or other.date:
            return "same" if one.date == other.date else "different"
        found = _token_by_token(*_without_lone_brackets(one.tokens, other.tokens))
        if found == "same" or not _take_algebra(one, other):
            return found
        try:
            verdict, _ = await self._algebra.compare(_latex(one), _latex(other), as_peers=True)
        except Exception:  # no answer is lost for the sake of a comparison
            return found
        return "same" if verdict == "correct" else found

    async def aclose(self) -> None:
        await self._algebra.aclose()


def _token_by_token(mine: Sequence[Token], theirs: Sequence[Token]) -> Likeness:
    if len(mine) != len(theirs):
        return "different"
    found: Likeness = "same"
    for one, other in zip(mine, theirs, strict=True):
        if not (isinstance(one, Number) and isinstance(other, Number)):
            if one != other:
                return "different"
        elif not one.agrees_with(other):
            if not one.is_near(other):
                return "different"
            found = "near"
    return found


def _without_lone_brackets(*sides: list[Token]) -> Sequence[list[Token]]:
    """A printed list is its members. Where both have brackets, their shapes count."""
    bare = [side[1:-1] if side[0] in _BRACKETS and not _BRACKETS & {*side[1:-1]} else side for side in sides]
    return sides if all(side[0] in _BRACKETS for side in sides) else bare


def _take_algebra(*values: Value) -> bool:
    """Read as mathematics, words would be products, and a sum that is the answer would be its value."""
    if any(len(each.text) > _LONGEST_FORMULA or "\n" in each.text or _has_prose(each) for each in values):
        return False
    if any(":" in each.tokens and not each.text.startswith("{") for each in values):
        return False
    if _left_unworked(values[0]) != _left_unworked(values[1]):
        return False
    is_listed = [all(isinstance(token, Number) or token in _BRACKETS for token in each.tokens) for each in values]
    if all(is_listed) and (
        len(values[0].numbers) != len(values[1].numbers) or all(each.text[0] in _BRACKETS for each in values)
    ):
        return False
    return not all(each.text.strip("()").isalpha() for each in values)


def _has_prose(value: Value) -> bool:
    """But for a unit at the end."""
    return not value.quantity and any(len(word) > 2 or not word.isascii() for word in Value(_bare(value)).words)


def _left_unworked(value: Value) -> list[str] | None:
    """The numbers of a sum such as "make 24" asks for."""
    signs = {"\\div", "\\frac", *_ARITHMETIC, *_BRACKETS}
    if len(value.numbers) < 3 or not all(isinstance(each, Number) or each in signs for each in value.tokens):
        return None
    longest = max(value.text.split("="), key=len)
    digits = "".join(each if each.isdecimal() else " " for each in longest).split()
    return sorted(digits) if "," not in longest and len(digits) > 2 else None


def _bare(value: Value) -> str:
    """Without its unit."""
    text = value.text.strip()
    head, found, unit = text.replace("\\mbox", "\\text").rpartition("\\text{")
    if (
        found
        and head.strip()
        and unit.removesuffix("^2").removesuffix("^3").removesuffix("}").replace(" ", "").isalpha()
    ):
        return head
    words = text.split(" ")
    while len(words) > 1 and words[-1].casefold() in value.words and not words[0].isalpha():
        words.pop()
    return " ".join(words)


def _latex(value: Value) -> str:
    if value.quantity and "," not in value.text:
        return as_latex(in_plain_signs(value.quantity.number.written))
    return as_latex(in_plain_signs(_bare(value)))
