"""Writes results in the calculator's own syntax, with decimals beside them."""

import re
from fractions import Fraction

import sympy as sp
from sympy.printing.str import StrPrinter

from .numerals import SIGNIFICANT, Result, write_fraction
from .tree import Refusal
from .values import Condition, Expr, Region, Solutions, Value, Written, approximate, is_matrix, is_scalar

_RESPELLED = {"log": "ln", "Abs": "abs", "ceiling": "ceil", "Mod": "mod", "Max": "max", "Min": "min"}


class _Printer(StrPrinter):  # type: ignore[misc]
    def _print_Exp1(self, _: Expr) -> str:
        return "e"

    def _print_ImaginaryUnit(self, _: Expr) -> str:
        return "i"

    def _print_Unequality(self, relation: Expr) -> str:
        return f"{self._print(relation.lhs)} != {self._print(relation.rhs)}"

    def _print_Dummy(self, dummy: Expr) -> str:
        return str(dummy.name)

    def _print_Float(self, number: Expr) -> str:
        digits = str(sp.Float(number, 15) if number._prec > 53 else number)
        return re.sub(r"\.?0*(?=e|$)", "", digits, count=1) if "." in digits else digits


def present(value: Value, *, as_decimal: bool) -> Result:
    if is_scalar(value) and value.is_Rational:
        return write_fraction(Fraction(value.p, value.q), as_decimal=as_decimal)
    exact = write(value, as_decimal=as_decimal)
    if is_scalar(value) and value.has(sp.Float):
        return Result(exact, " (rounded)")
    decimal = _decimal(value)
    if decimal is None or (rounded := write(decimal, as_decimal=True)) == exact:
        return Result(exact)
    return Result(exact, f" ({rounded})" if isinstance(value, Solutions) else f" ≈ {rounded}")


def write(value: Value, *, as_decimal: bool = False) -> str:
    def inner(member: Value) -> str:
        return write(member, as_decimal=as_decimal)

    match value:
        case Written():
            return value.text
        case bool():
            return str(value)
        case list():
            return f"[{', '.join(map(inner, value))}]"
        case tuple():
            return f"({', '.join(map(inner, value))})"
        case Solutions():
            rows = (
                ", ".join(f"{name} {'≈' if each.has(sp.Float) else '='} {inner(each)}" for name, each in row.items())
                for row in value.rows
            )
            return " or ".join(rows) or "no solution"
        case Region():
            return _region(str(value.unknown), value.members, inner)
        case Condition():
            raise Refusal("an equation can't stand here")
    if is_matrix(value):
        return inner(list(value) if value.cols == 1 and value.rows > 1 else value.tolist())
    if getattr(value, "is_Rational", False):
        return write_fraction(Fraction(value.p, value.q), as_decimal=as_decimal).value
    text = _Printer().doprint(value).replace("**", "^")
    return re.sub(rf"\b({'|'.join(_RESPELLED)})(?=\()", lambda name: _RESPELLED[name[0]], text)


def _decimal(value: Value) -> Value:
    if isinstance(value, list):
        return [_decimal(member) or member for member in value]
    if isinstance(value, Solutions):
        return Solutions([{name: _decimal(each) or each for name, each in row.items()} for row in value.rows])
    if is_scalar(value) and value.is_Rational and "/" not in write(value, as_decimal=True):
        return None
    if not is_scalar(value) or not value.is_number or value.is_Integer or value.has(sp.oo, -sp.oo, sp.Float):
        return None
    real, rest = value.as_coeff_Add()
    if real.is_Integer and (rest / sp.I).is_Integer:
        return None
    return approximate(value, SIGNIFICANT)


def _region(name: str, members: Value, write: Value) -> str:
    if members == sp.S.Reals:
        return f"True for all real {name}"
    if isinstance(members, sp.Union):
        parts = members.args
        if all(isinstance(part, sp.Interval | sp.FiniteSet) for part in parts):
            parts = sorted(parts, key=lambda part: part.inf)
        return " or ".join(_region(name, part, write) for part in parts)
    if isinstance(members, sp.FiniteSet):
        return " or ".join(f"{name} = {write(member)}" for member in members)
    if isinstance(members, sp.Interval):
        below, above = "<" if members.left_open else "<=", "<" if members.right_open else "<="
        if members.end.is_infinite:
            return f"{name} {below.replace('<', '>')} {write(members.start)}"
        start = "" if members.start.is_infinite else f"{write(members.start)} {below} "
        return f"{start}{name} {above} {write(members.end)}"
    if isinstance(members, sp.ImageSet) and members.base_sets == (sp.S.Integers,):
        counter = sp.Symbol("k" if name == "n" else "n")
        return f"{name} = {write(members.lamda(counter))} ({counter} any integer)"
    raise Refusal(f"I can't list all the solutions: bound them, as by 0 <= {name} < 2*pi")
