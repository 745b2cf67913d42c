"""Reads numbers as people in many countries write them."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction

from conductor.answers.decoration import undecorated
from conductor.evals.reading.repeating import repeats_as_fractions

_CURRENCY = "$€£¥₹₽฿৳"
_SCALES = {"thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12, "万": 10**4, "亿": 10**8}
_NUMERAL = re.compile(
    rf"""(?:(?<![A-Za-z\d)%])(?P<minus>-)[{_CURRENCY}]?)?
    (?<![\d])(?:
        (?:(?P<whole>\d{{1,9}})\ )?(?P<top>\d+)\ ?/\ ?(?P<bottom>0*[1-9]\d*)(?![.,]?\d)
      | (?P<digits>\d{{1,3}}(?:[ ']\d{{3}})+(?!\d)(?:[.,]\d+)? | \d+(?:[.,]\d+)* | (?<![\w.])\.\d+)
        (?:(?:[eE]|\ ?[×x*]\ ?10\^)(?P<exponent>[-+]?\d{{1,3}})(?!\d))?
    )
    (?:\ ?(?P<percent>%|percent\b)|\ ?(?P<scale>{"|".join(_SCALES)})(?![a-z]))?""",
    re.VERBOSE,
)
_GROUPED = r"[1-9]\d{{0,2}}(?:{0}\d{{2,3}})*{0}\d{{3}}"  # groups of two are India's
_LATEX = [
    (r"\\[dt]?frac\{(-?\d+)\}\{(\d+)\}", r" \1/\2"),
    (r"- (?=\d+/\d)", "-"),
    (r"\\(?:text|textbf|mathrm|mathbf|mbox)\{([^{}]*)\}", r"\1"),
    (r"\{,\}|,\\! ?", ","),
    (r"\^\{?\\circ\}?", "°"),
    (r"\^\{([-+]?\d+)\}", r"^\1"),
    (r"\\(?:times|cdot)", "×"),
    (r"\\[,; ()\[\]]", " "),
    (r"\\([$%])", r"\1"),
]
_WORDS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen "
    "eighteen nineteen twenty"
)
_MAX_DIGITS = 20_000


@dataclass(frozen=True)
class Numeral:
    start: int
    end: int
    values: tuple[Fraction, ...]
    """Each way to read it: `25%` is 25 or 1/4."""
    is_percentage: bool = False

    def beside(self, other: "Numeral") -> tuple[Fraction, ...]:
        """The readings to compare with `other`. Two percentages are read alike, or 0.25% would be 25%."""
        return self.values[: len(self.values) // 2] if self.is_percentage and other.is_percentage else self.values

    def equals(self, other: "Numeral") -> bool:
        return any(_close(mine, theirs) for mine in self.beside(other) for theirs in other.beside(self))


def in_digits(text: str) -> str:
    """A small number that is spelt out, or else the text as it is."""
    words = _WORDS.split()
    return str(words.index(text.lower())) if text.lower() in words else text


def plain(text: str) -> str:
    """With ASCII digits, signs and spaces, and simple LaTeX written out."""
    text = re.sub("[⁰¹²³⁴⁵⁶⁷⁸⁹]+", r"^\g<0>", text)  # or 5² would become 52
    text = re.sub("[¼-¾⅐-⅞]", r" \g<0>", text).replace("，", ", ")
    text = unicodedata.normalize("NFKC", text).translate(str.maketrans("−–⁄٫٬’", "--/.,'"))
    text = re.sub(r"[^\D0-9]", lambda digit: str(int(digit[0])), text)
    text = repeats_as_fractions(text)
    for pattern, replacement in _LATEX:
        text = re.sub(pattern, replacement, text)
    return re.sub(r"[ \t]+", " ", text).strip()


def numerals(text: str, decimal_comma: bool = False) -> Iterator[Numeral]:
    """The numbers in `plain` text. With `decimal_comma`, `1.250` and `1,250` are each read both ways."""
    for match in _NUMERAL.finditer(text):
        if len(match[0]) > _MAX_DIGITS:
            continue
        if match["top"]:
            values = [int(match["whole"] or 0) + _exactly(match["top"]) / _exactly(match["bottom"])]
        else:
            values = [
                v * Fraction(10) ** int(match["exponent"] or 0) for v in _readings(match["digits"], decimal_comma)
            ]
        if match["percent"]:
            values += [value / 100 for value in values]
        if match["scale"]:
            values = [value * _SCALES[match["scale"]] for value in values]
        signed = tuple(-value if match["minus"] else value for value in values)
        yield Numeral(match.start(), match.end(), signed, is_percentage=bool(match["percent"]))


def lone_numeral(text: str) -> Numeral | None:
    """The number that `text` is, if it holds nothing else but decoration and a currency sign."""
    text = plain(undecorated(text)).strip(_CURRENCY + " ").removeprefix("+")
    first = next(numerals(text), None)
    return first if first and first.values and (first.start, first.end) == (0, len(text)) else None


def _readings(digits: str, decimal_comma: bool) -> list[Fraction]:
    digits = digits.replace(" ", "").replace("'", "")
    readings = []
    for group, point in (",.", ".,"):
        whole, _, decimals = digits.partition(point)
        if re.fullmatch(r"\d*|" + _GROUPED.format(re.escape(group)), whole) and re.fullmatch(r"\d*", decimals):
            readings.append(_exactly(f"0{whole.replace(group, '')}.{decimals}0"))
    return list(dict.fromkeys(readings if decimal_comma else readings[:1]))


def _exactly(digits: str) -> Fraction:
    return Fraction(Decimal(digits))  # int() refuses more than 4,300 digits


def _close(a: Fraction, b: Fraction) -> bool:
    """Equal to six decimal places and five significant digits, so that 0.333333 is 1/3 and no tiny number is 0."""
    return abs(a - b) <= min(Fraction(1, 10**6), max(abs(a), abs(b)) / 10**5)
