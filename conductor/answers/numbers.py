"""Splits a text into numbers, words and signs. Numbers are read as people in many countries write them."""

import re
import unicodedata
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction

from conductor.answers.decoration import unboxed, unstyled

CURRENCIES = "$€£¥₹₽฿৳"
_TOKEN = re.compile(
    rf"""(?:(?<![A-Za-z\d)%}}])(?P<minus>-)[{CURRENCIES}]?)?(?:
        (?:(?P<mixed>\d{{1,9}})\ ?)?\\frac
        (?:\{{(?P<over>-?\d{{1,99}})\}}\{{(?P<under>[1-9]\d{{0,98}})\}}|(?P<short>\d[1-9]))
      | (?<![\d^/])(?:(?P<whole>\d{{1,9}})\ )?(?P<top>\d{{1,99}})\ ?/\ ?(?P<bottom>[1-9]\d{{0,98}})(?![.,]?\d|/\d|\^)
      | (?P<digits>\d{{1,3}}(?:[ ']\d{{3}})+(?!\d)(?:[.,]\d+)?|\d+(?:[.,]\d+)*|(?<![\w.])\.\d+)
        (?:(?:[eE]|\ ?[×x*]\ ?10\^)\{{?(?P<exponent>[-+]?\d{{1,3}})(?!\d)\}}?)?
    )(?P<percent>\ ?%)?
    |\\?[^\W\d_]+(?:(?<=[A-Za-z])_?\d+(?!\w))?|\S""",
    re.VERBOSE,
)
_SPELLINGS = {
    "{,}": ",",
    ",\\! ": ",",
    "\\!": "",
    "\\%": "%",
    "\\$": "$",
    "^{\\circ}": "°",
    "^\\circ": "°",
    "，": ", ",
    "\\dfrac": "\\frac",
    "\\tfrac": "\\frac",
    "\\times": "×",
    "\\cdot": "×",
    "\\approx": "≈",
    "\\euro": "€",
    **dict.fromkeys(("\\left", "\\right", "\\displaystyle"), ""),
    **dict.fromkeys(("\\,", "\\;", "\\ ", "\\quad", "\\qquad", "\\(", "\\)", "\\[", "\\]", "~"), " "),
}
_SIGNS = str.maketrans("−–⁄٫٬’", "--/.,'")
_RAISED = "⁰¹²³⁴⁵⁶⁷⁸⁹"
_MOST_DIGITS = 20_000
_NEAR = Fraction(1, 100)


@dataclass(frozen=True)
class Number:
    value: Fraction
    written: str = ""
    places: int | None = None
    """Its decimal places, but for zeros at the end of a whole number. None for a fraction, which is exact."""
    is_percentage: bool = False

    @property
    def is_full_float(self) -> bool:
        return bool(self.places) and self._digits >= 14

    @property
    def _digits(self) -> int:
        return int(abs(self.value) * 10 ** (self.places or 0)).bit_length() * 3 // 10 + 1

    def equals(self, other: "Number") -> bool:
        slack = Fraction(1, 10**13) if self.is_full_float or other.is_full_float else 0
        return any(abs(mine - theirs) <= abs(mine) * slack for mine, theirs, _ in self._beside(other))

    def is_rounded_from(self, other: "Number") -> bool:
        """To its own decimal places, and with enough left to tell: not 0.3 or 18."""
        if self.places is None or abs(self.value) * 10**self.places < (10 if self.places else 100):
            return False
        return any(2 * abs(mine - theirs) * 10**self.places <= unit for mine, theirs, unit in self._beside(other))

    def agrees_with(self, other: "Number") -> bool:
        return self.equals(other) or self.is_rounded_from(other) or other.is_rounded_from(self)

    def is_near(self, other: "Number") -> bool:
        return abs(self.value - other.value) <= _NEAR * max(abs(self.value), abs(other.value))

    def _beside(self, other: "Number") -> list[tuple[Fraction, Fraction, Fraction]]:
        """Beside a plain number, 25% is 25 or 1/4. The last of each is what our 1 has become."""
        readings = [(self.value, other.value, Fraction(1))]
        if self.is_percentage and not other.is_percentage:
            readings.append((self.value / 100, other.value, Fraction(1, 100)))
        elif other.is_percentage and not self.is_percentage:
            readings.append((self.value, other.value / 100, Fraction(1)))
        return readings


Token = Number | str


def plain(text: str) -> str:
    """With ASCII digits, signs and spaces, and without LaTeX's styling."""
    text = unstyled(unboxed(text).replace("\\text{", " \\text{")).replace("\\\\", "\0")
    for spelling, meaning in _SPELLINGS.items():
        text = text.replace(spelling, meaning)
    if not text.isascii():
        text = "".join(map(_set_apart, f" {text}", text))
        text = unicodedata.normalize("NFKC", text).translate(_SIGNS)
        text = "".join(str(int(each)) if each.isdecimal() else each for each in text)
    return "\n".join(" ".join(line.split()) for line in text.replace("\0", "\\\\").strip().split("\n"))


def tokens(text: str) -> list[Token]:
    return [token for found in _TOKEN.finditer(plain(text)) for token in _read(found)]


def numbers_in(text: str) -> list[Number]:
    return [token for token in tokens(text) if isinstance(token, Number)]


def decimal(written: str) -> Number:
    """For a number as Python writes it."""
    value = Fraction(exact := Decimal(written))
    return Number(value, written, 0 if value.denominator == 1 else -int(exact.as_tuple().exponent))


def _set_apart(before: str, character: str) -> str:
    """Or 5² would become 52, and 1½ eleven halves."""
    if character in _RAISED and before not in _RAISED:
        return f"^{character}"
    return f" {character}" if unicodedata.decomposition(character).startswith("<fraction>") else character


def _read(found: re.Match[str]) -> list[Token]:
    sign, is_percentage = -1 if found["minus"] else 1, bool(found["percent"])
    top, bottom = tuple(found["short"] or "") or (found["over"] or found["top"], found["under"] or found["bottom"])
    if top:
        value = int(found["mixed"] or found["whole"] or 0) + Fraction(int(top), int(bottom))
        return [Number(sign * value, found[0], None, is_percentage)]
    if not found["digits"] or len(found[0]) > _MOST_DIGITS:
        return [found[0]]
    if digits := _with_a_point(found["digits"]):
        number = decimal(f"{'-' * (sign < 0)}{digits}e{found['exponent'] or 0}")
        places = 17 if len(digits) > 15 and "." in digits and not number.places else number.places
        return [Number(number.value, found[0], places, is_percentage)]
    # A list without spaces, or a date.
    cells = found[0].replace(",", " , ") if "," in found[0] else found[0].replace(".", " . ")
    return tokens(cells) if cells != found[0] else [found[0]]


def _with_a_point(digits: str) -> str | None:
    """1,250 and 1.250 are read as in English. All else has only one reading."""
    digits = digits.replace(" ", "").replace("'", "")
    for group, point in (",.", ".,"):
        whole, _, decimals = digits.partition(point)
        first, *groups = whole.split(group)
        is_grouped = 0 < len(first) < 4 and first[0] != "0" and len(groups[-1]) == 3 if groups else True
        if is_grouped and all(len(each) in (2, 3) for each in groups) and (decimals.isdecimal() or not decimals):
            return "".join([first or "0", *groups]) + (f".{decimals}" if decimals else "")
    return None
