"""The numbers, dates, times and words that a text puts forward, and whether each is a given value."""

import re
import unicodedata
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal

from conductor.evals.graders.calendar import Moment, dates, times
from conductor.evals.graders.number import is_stated
from conductor.evals.graders.text import UNSPACED
from conductor.evals.reading.numerals import Numeral, lone_numeral, numerals

Kind = Literal["number", "date", "time", "word", "formula"]

_ABOUT = "≈"
_NEAR = Fraction(1, 200)  # as far as rounding to three digits can move a number
_DENIAL = re.compile(
    r"(?:\b(?:not|nicht|kein\w*|pas|no (?:es|son))|n't|不是)(?: (?:the|on|am|der|die|das|el|la|le))? ?[$€£¥]?\Z", re.I
)


@dataclass(frozen=True)
class Mention:
    kind: Kind
    at: Numeral | Moment

    def states(self, value: str) -> bool:
        if kind_of(value) != self.kind:
            return False
        return self.at.may_be(value) if isinstance(self.at, Moment) else _is_number(self.at, value)

    def repeats(self, other: "Mention") -> bool:
        if isinstance(self.at, Numeral):
            return isinstance(other.at, Numeral) and self.at.equals(other.at)
        return isinstance(other.at, Moment) and any(
            mine.endswith(theirs) or theirs.endswith(mine) for mine in self.at.readings for theirs in other.at.readings
        )


def kind_of(value: str) -> Kind:
    if re.fullmatch(r"\d{4}-\d\d-\d\d", value):
        return "date"
    if re.fullmatch(r"\d\d:\d\d", value):
        return "time"
    if lone_numeral(value.removeprefix(_ABOUT)):
        return "number"
    return "formula" if re.search(r"[\\^*+=√π]|\w\(|\d ?[-/]|[-/] ?\d", value) else "word"


def mentions(text: str, is_continental: bool) -> list[Mention]:
    """Its numbers, dates and times, in order. `is_continental`: the language writes 1.250,5 and the day first."""
    found = [Mention("date", date) for date in dates(text, is_continental)]
    found += [Mention("time", time) for time in times(_blanked(text, found))]
    rest = _blanked(text, found)
    found += [Mention("number", number) for number in numerals(rest, is_continental)]
    return sorted(found, key=lambda mention: mention.at.start)


def is_put_forward(text: str, mention: Mention) -> bool:
    """It is not denied, nor part of a unit, as in m2, or of a sum that is yet to be done."""
    if _is_denied(text, mention.at.start):
        return False
    if isinstance(mention.at, Moment):
        return bool(mention.at.readings)
    is_power = re.fullmatch("m[23]", text[mention.at.start - 1 : mention.at.end])
    return not is_power and is_stated(text, mention.at)


def places_of(word: str, text: str, any_ending: bool = False) -> list[int]:
    """Where the text has the word and doesn't deny it, whatever its case and accents."""
    edge = "" if UNSPACED.search(word) else r"(?<![a-z\d])"
    ending = r"(?![a-z\d])" if edge and not any_ending else ""
    found = re.finditer(edge + re.escape(_folded(word)) + ending, _folded(text))
    return [match.start() for match in found if not _is_denied(text, match.start())]


def _is_denied(text: str, start: int) -> bool:
    return bool(_DENIAL.search(text, max(0, start - 20), start))


def _is_number(stated: Numeral, value: str) -> bool:
    wanted = lone_numeral(value.removeprefix(_ABOUT))
    assert wanted
    if stated.equals(wanted):
        return True
    pairs = [(mine, theirs) for mine in stated.beside(wanted) for theirs in wanted.values[:1]]
    if wanted.is_percentage and not stated.is_percentage:
        pairs += [(mine * 100, theirs) for mine, theirs in pairs]
    if value.startswith(_ABOUT):
        return any(abs(mine - theirs) <= abs(theirs) * _NEAR for mine, theirs in pairs)
    decimals = re.search(r"\.(\d+)", value)
    return bool(decimals and any(abs(mine - theirs) * 2 * 10 ** len(decimals[1]) <= 1 for mine, theirs in pairs))


def _blanked(text: str, found: list[Mention]) -> str:
    characters = list(text)
    for mention in found:
        characters[mention.at.start : mention.at.end] = "\0" * (mention.at.end - mention.at.start)
    return "".join(characters)


def _folded(text: str) -> str:
    """Character for character, so that places stay the same."""
    return "".join(unicodedata.normalize("NFD", each.lower())[0] if each < "\u0500" else each for each in text)
