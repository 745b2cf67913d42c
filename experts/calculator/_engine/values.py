"""What an expression can evaluate to, beside sympy's expressions and matrices and Python's lists and booleans."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import sympy as sp

from .rational import check_digits, check_power
from .tree import Refusal

Value = Any
Expr = Any


@dataclass(frozen=True)
class Comparison:
    left: Expr
    operator: str
    right: Expr
    modulus: int | None = None

    @property
    def difference(self) -> Expr:
        return sp.S.Zero if self.left == self.right else self.left - self.right


@dataclass(frozen=True)
class Condition:
    """Holds if all the comparisons of any one case do."""

    cases: tuple[tuple[Comparison, ...], ...]

    def __and__(self, other: "Condition") -> "Condition":
        return Condition(tuple(mine + theirs for mine in self.cases for theirs in other.cases))

    def __or__(self, other: "Condition") -> "Condition":
        return Condition(self.cases + other.cases)

    @property
    def free_symbols(self) -> set[Expr]:
        sides = (side for case in self.cases for each in case for side in (each.left, each.right))
        return {unknown for side in sides for unknown in side.free_symbols}


@dataclass(frozen=True)
class Solutions:
    """Each row gives the unknowns' values in one solution."""

    rows: list[dict[Expr, Expr]]


@dataclass(frozen=True)
class Region:
    """The infinitely many values that an unknown may take."""

    unknown: Expr
    members: Any


@dataclass(frozen=True)
class Written:
    """A result whose form is the point, such as 2^3 * 5. It is no operand."""

    text: str


def symbol(name: str) -> Expr:
    return sp.Symbol(name, real=True)


def is_scalar(value: Value) -> bool:
    return isinstance(value, sp.Expr) and not value.is_Matrix


def is_matrix(value: Value) -> bool:
    return isinstance(value, sp.MatrixBase)


def scalar(value: Value) -> Expr:
    if not is_scalar(value):
        raise Refusal("a number or an expression is needed here")
    return value


def matrix(value: Value) -> Expr:
    """From a list of rows, or a list of numbers as a column."""
    if is_matrix(value):
        return value
    if not isinstance(value, list | tuple) or not value:
        raise Refusal("a matrix such as [[1, 2], [3, 4]] is needed here")
    rows = [row if isinstance(row, list | tuple) else [row] for row in value]
    if len({len(row) for row in rows}) > 1:
        raise Refusal("the matrix's rows differ in length")
    return sp.ImmutableMatrix([[scalar(entry) for entry in row] for row in rows])


def operand(value: Value) -> Expr:
    """For arithmetic, in which [1 + 2] is a bracket and [1, 2] a vector."""
    if isinstance(value, list):
        return value[0] if len(value) == 1 and is_scalar(value[0]) else matrix(value)
    return value if is_matrix(value) else scalar(value)


def power(base: Expr, exponent: Expr) -> Expr:
    scalar(exponent)
    if base.is_Matrix:
        return base**exponent
    if exponent.is_Rational:
        if base.is_Rational:
            check_power(Fraction(base.p, base.q), Fraction(exponent.p, exponent.q), None)
        if base.is_number and base.is_negative and exponent.q % 2:  # the cube root of -8 is -2
            return sp.S.NegativeOne**exponent.p * (-base) ** exponent
    return base**exponent


def substitute(value: Value, replacements: dict[Expr, Expr]) -> Value:
    if isinstance(value, list | tuple):
        return type(value)(substitute(member, replacements) for member in value)
    if not isinstance(value, sp.Basic):
        return value
    relevant = {old: new for old, new in replacements.items() if value.has(old)}
    if not relevant:
        return value
    # Left to sympy, an odd root of a negative number would turn complex.
    odd_roots = [part for part in value.atoms(sp.Pow) if part.exp.is_Rational and part.exp.q % 2 and part.exp.q > 1]
    roots = {root: power(substitute(root.base, relevant), root.exp) for root in odd_roots}
    return defined(value.subs(roots | relevant, simultaneous=True))


def defined(value: Value) -> Value:
    if isinstance(value, sp.Basic) and value.has(sp.nan, sp.zoo, sp.AccumBounds):
        raise Refusal("the value is undefined")
    return value


def is_zero(value: Expr) -> bool | None:
    """None if it can't be proved either way."""
    if value.is_Rational or value.has(sp.oo, -sp.oo):
        return bool(value == 0)
    if value.is_number and value.has(sp.Float):
        return bool(abs(value.evalf(30)) < 1e-20)
    if value.is_number and approximate(value, 5):
        return False
    return value.equals(0)  # type: ignore[no-any-return]


def approximate(value: Expr, digits: int) -> Expr | None:
    """None if it is too near zero to tell: no digits are better than wrong ones."""
    try:
        return value.evalf(digits, strict=True, maxn=2000 + digits)
    except ArithmeticError:
        return None


def floor(value: Expr) -> Expr:
    """sympy's own takes a near miss for a hit, and says that floor(log10(10^15 - 1)) is 15."""
    if value.is_Rational or not (value.is_number and value.is_real) or value.has(sp.Float):
        return sp.floor(value)
    size = int(sp.log(abs(value.evalf(5)) + 1)) // 2
    check_digits(size)
    nearest = sp.Integer(int((value.evalf(size + 20) + sp.S.Half).floor()))
    if (offset := approximate(value - nearest, 5)) is not None:
        return nearest - 1 if offset < 0 else nearest
    if not is_zero(value - nearest):
        raise Refusal("this is too near an integer to round")
    return nearest


def modulo(value: Expr, modulus: Expr) -> Expr:
    if modulus == 0:
        raise Refusal("division by zero")
    return value - modulus * floor(value / modulus) if value.is_number and modulus.is_number else sp.Mod(value, modulus)
