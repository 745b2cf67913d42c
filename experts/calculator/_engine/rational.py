"""Plain arithmetic in fractions, which needs no sympy, and the size limit on numbers."""

import math
import operator
from fractions import Fraction

from .tree import Node, Refusal

MAX_DIGITS = 1_000_000

_OPERATIONS = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
    "mod": operator.mod,
}


class NotPlain(Exception):
    """The expression needs algebra."""


def evaluate(node: Node) -> Fraction:
    match node.kind:
        case "number":
            return literal(node)
        case "brackets":
            return evaluate(node.parts[0])
        case "negative":
            return -evaluate(node.parts[0])
        case "sum" | "product" if not is_modular_power(node):
            result = evaluate(node.parts[0])
            for symbol, part in zip(node.operators, node.parts[1:], strict=True):
                try:
                    result = Fraction(_OPERATIONS[symbol](result, evaluate(part)))
                except ZeroDivisionError:
                    raise Refusal("division by zero", part.at) from None
            return result
        case "power":
            base, exponent = map(evaluate, node.parts)
            if exponent.denominator == 1:
                check_power(base, exponent, node.at)
                return base**exponent.numerator
        case "call" if node.text == "factorial" and len(node.parts) == 1:
            count = evaluate(node.parts[0])
            if count.denominator == 1 and count >= 0:
                check_factorial(count.numerator, node.at)
                return Fraction(math.factorial(count.numerator))
    raise NotPlain


def is_modular_power(node: Node) -> bool:
    return node.operators in {("%",), ("mod",)} and node.parts[0].bare().kind == "power"


def literal(node: Node) -> Fraction:
    check_digits(abs(int(node.text.partition("e")[2] or 0)), node.at)
    return Fraction(node.text)


def check_power(base: Fraction, exponent: Fraction, at: int | None) -> None:
    if base == 0 and exponent < 0:
        raise Refusal("division by zero", at)
    check_digits(abs(exponent) * Fraction(math.log10(max(abs(base.numerator), base.denominator))), at)


def check_factorial(count: int, at: int | None = None) -> None:
    check_digits(math.lgamma(min(count, MAX_DIGITS) + 1) / math.log(10), at)


def check_digits(digits: float | Fraction, at: int | None = None) -> None:
    if digits > MAX_DIGITS:
        raise Refusal(f"the number is too large: it would have more than {MAX_DIGITS:,} digits", at)
