"""Writes exact numbers: whole, in short, and as decimals."""

import decimal
import math
import re
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

from .rational import check_digits

SIGNIFICANT = 12
_EXACT = decimal.Context(prec=decimal.MAX_PREC, Emax=decimal.MAX_EMAX, Emin=decimal.MIN_EMIN)
_ROUNDED = decimal.Context(prec=SIGNIFICANT, Emax=decimal.MAX_EMAX, Emin=decimal.MIN_EMIN)
_MAX_PLACES = 30


class Result(NamedTuple):
    value: str
    beside: str = ""
    """What follows it for a reader, such as ` = 41.5`."""


def write_fraction(number: Fraction, *, as_decimal: bool = False) -> Result:
    """`as_decimal` puts the decimal first, if it is exact."""
    top, bottom = _decimal(number.numerator), _decimal(number.denominator)
    if bottom == 1:
        return Result(str(top))
    fraction = f"{top}/{bottom}"
    if 10**_MAX_PLACES % number.denominator:
        return Result(fraction, f" ≈ {_ROUNDED.divide(top, bottom):g}")
    scaled = _EXACT.multiply(top, 10**_MAX_PLACES // number.denominator)
    exact = f"{_EXACT.scaleb(scaled, -_MAX_PLACES):f}".rstrip("0")
    return Result(exact) if as_decimal else Result(fraction, f" = {exact}")


def abridge(text: str, limit: int) -> str:
    """Shorten long numbers, and then the whole if need be."""
    text = re.sub(r"(?<![.\d])\d{201,}", lambda n: f"{n[0][:20]}...{n[0][-20:]} ({len(n[0])} digits)", text)
    if len(text) <= limit:
        return text
    return f"{text[: limit * 3 // 4]} ... {text[-limit // 4 :]} ({len(text)} characters)"


def _decimal(integer: int) -> Decimal:
    """By halves, as Python's own conversion takes quadratic time."""
    if integer.bit_length() < 10_000:
        return Decimal(integer)
    check_digits((integer.bit_length() - 1) * math.log10(2))
    half = integer.bit_length() // 2
    return _EXACT.fma(_decimal(integer >> half), _EXACT.power(2, half), _decimal(integer & ((1 << half) - 1)))
