"""A number with a unit or a currency beside it."""

import re
from dataclasses import dataclass

from conductor.answers.decoration import undecorated
from conductor.evals.reading.numerals import Numeral, numerals, plain

# Words after a number that change its value, or make it one of several.
NOT_A_UNIT = re.compile(
    r"\b(?:pi|oo|inf\w*ty|sqrt|root|squared|cubed|factorial|plus|minus|over|divided|mod|choose|sin|cos|tan|log|ln|exp"
    r"|or|and|not|than|dozens?|hundreds?|thousands|[mb]illions|half|halves|thirds?|quarters? of|fourths?|fifths?)\b",
    re.IGNORECASE,
)
_UNIT = re.compile(
    r"(?: ?[$€£¥₹₽]| ?°[CF]?| ?(?:[kcm]m|[km]g|m[lL]|ft|lbs?|oz|mph|hrs?|min)\b| [ghlLms]\b| [^\W\d_]{2,}\b)"
    r"(?:\^[23]|[ /-][^\W\d_]+\.?){0,4}"
)
_MEASURES = [
    r"mm|millimet\w+",
    r"cm|centimet\w+",
    r"m|met(?:er|re)s?",
    r"km|kilomet\w+",
    r"in|inch(?:es)?",
    r"ft|foot|feet",
    r"yd|yards?",
    r"mi|miles?|mph",
    r"mg|milligrams?",
    r"g|grams?",
    r"kg|kilograms?",
    r"oz|ounces?",
    r"lbs?|pounds?|£",
    r"ml|millilit\w+",
    r"l|lit(?:er|re)s?",
    r"s|secs?|seconds?",
    r"mins?|minutes?",
    r"h|hrs?|hours?",
    r"days?",
    r"weeks?",
    r"months?",
    r"years?",
    r"\$|usd|dollars?",
    r"€|euros?",
    r"cents?",
    r"°|degrees?",
    r"rad|radians?",
    r"am",
    r"pm",
]
_MEASURE = re.compile("|".join(rf"({spellings})(?![a-z])" for spellings in _MEASURES), re.IGNORECASE)
_MOST_CHARACTERS = 25_000


@dataclass(frozen=True)
class Quantity:
    number: Numeral
    written: str
    unit: str

    def has_other_unit(self, other: "Quantity") -> bool:
        """Both name a measure, and not the same one. Nouns such as "eggs" never conflict."""
        mine, theirs = _MEASURE.match(self.unit), _MEASURE.match(other.unit)
        return bool(mine and theirs and mine.lastindex != theirs.lastindex)


def quantity(text: str) -> Quantity | None:
    """The number that `text` is, if nothing but a unit stands beside it."""
    if len(text) > _MOST_CHARACTERS:
        return None
    text = plain(undecorated(text))
    number = next(numerals(text), None)
    if number is None or not number.values:
        return None
    before, after = text[: number.start].strip("+ "), text[number.end :]
    if before not in ("", *"$€£¥₹₽฿৳") or (after and (not _UNIT.fullmatch(after) or NOT_A_UNIT.search(after))):
        return None
    return Quantity(number, text[number.start : number.end], before or after.strip())
