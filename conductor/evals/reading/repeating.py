"""Repeating decimals, which are fractions written another way."""

import re
from fractions import Fraction

_REPEATING = re.compile(
    r"""(?<![\d.,])(?P<whole>\d{1,30}(?:[.,]|\{,\})|\.)(?:
        (?P<fixed>\d{0,30})(?P<marked>
            \\(?:overline|bar)\ ?(?:\{\d{1,60}\}|\d)
          | \\dot\ ?(?:\{\d\}|\d)(?:\d{0,60}\\dot\ ?(?:\{\d\}|\d))?
          | (?:\d[\u0304\u0305]){1,60}
          | (?<!\d)\(\d{1,60}\)  # after a digit, brackets are a product
        )
      | (?P<before>\d{0,10}?)(?P<shown>\d{1,10}?)(?P=shown){2,20}\ ?(?:\.\.\.|…|\\[lc]?dots)
    )""",
    re.VERBOSE,
)


def repeats_as_fractions(text: str) -> str:
    r"""With `0.1\overline{6}`, `0.\dot{3}`, `0.(3)` and `0.333...` as LaTeX's fractions."""
    return _REPEATING.sub(_fraction, text)


def _fraction(decimal: re.Match[str]) -> str:
    fixed = decimal["fixed"] or decimal["before"] or ""
    period = _digits(decimal["marked"] or decimal["shown"])
    value = int(f"0{_digits(decimal['whole'])}{fixed}") + Fraction(int(period), 10 ** len(period) - 1)
    value /= 10 ** len(fixed)
    return rf"\frac{{{value.numerator}}}{{{value.denominator}}}"


def _digits(text: str) -> str:
    return "".join(filter(str.isdecimal, text))
