"""Definite integrals of numbers: exact where sympy can be trusted, and numerical where it finds nothing."""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import mpmath
import sympy as sp
from sympy.functions.elementary.trigonometric import TrigonometricFunction

from .patience import at_most
from .tree import Refusal
from .values import Expr, Value

NUMERICAL = "no closed form was found, so the result is numerical"

# sympy's antiderivatives of these may jump, which makes its definite integrals wrong.
_TREACHEROUS = (TrigonometricFunction, sp.Abs, sp.sign, sp.floor, sp.ceiling, sp.Mod, sp.Max, sp.Min)
_MAX_SPLITS = 40


class _Piece(NamedTuple):
    error: Value
    start: Value
    middle: Value
    end: Value
    left: Value
    right: Value
    """The areas of its halves."""


def definite_integral(integrand: Expr, variable: Expr, start: Expr, end: Expr, note: Callable[[str], None]) -> Expr:
    bounded = start.is_real and end.is_real
    edges = _edges(integrand, variable, start, end) if bounded else [start, end]
    exact = None
    with at_most(3):
        exact = sp.Add(*(_between(integrand, variable, *ends) for ends in pairwise(edges)))
    if exact is None or exact.has(sp.Integral, sp.RootSum):
        estimate = _quadrature(integrand, variable, edges, 1e-13)
        if estimate is None:
            raise Refusal("I found no closed form, and numerical integration did not converge")
        note(NUMERICAL)
        return estimate.evalf(12)
    if not exact.is_finite:
        return exact
    value = exact.evalf(20, chop=True)
    if value.is_real is False and not sp.Tuple(integrand, start, end).has(sp.I):
        raise Refusal("the integrand is not real over all of this range")
    if bounded and integrand.has(*_TREACHEROUS):
        estimate = _quadrature(integrand, variable, edges, 1e-7, floor=1)
        if estimate is not None and abs(estimate - value) > 1e-4 * (1 + abs(value)):
            raise Refusal(
                f"exact and numerical integration disagree ({value.evalf(6)}, {estimate.evalf(6)}): split the range"
            )
    return exact


def _edges(integrand: Expr, variable: Expr, start: Expr, end: Expr) -> list[Expr]:
    """The ends, and the corners of absolute values between them."""
    between = sp.Interval.open(min(start, end), max(start, end))
    zeros = [sp.solveset(each.args[0], variable, between) for each in integrand.atoms(sp.Abs) if each.args[0].is_real]
    corners = {corner for each in zeros if isinstance(each, sp.FiniteSet) for corner in each}
    return [start, *sorted(corners, reverse=bool(end < start)), end]


def _between(integrand: Expr, variable: Expr, start: Expr, end: Expr) -> Expr:
    inside = sp.Interval.open(sp.Min(start, end), sp.Max(start, end)) if integrand.has(sp.Abs) else None
    for each in integrand.atoms(sp.Abs):
        inner = each.args[0]
        if inside and inside.measure.is_finite and inner.is_real and sp.solveset(inner, variable, inside).is_empty:
            integrand = integrand.subs(each, inner * sp.sign(inner.subs(variable, (start + end) / 2)))
    return sp.integrate(integrand, (variable, start, end))


def _quadrature(integrand: Expr, variable: Expr, edges: list[Expr], tolerance: float, floor: float = 0) -> Expr | None:
    """Halves the worst piece until the error is small beside the area, or beside `floor`. None if it never is."""

    def height(at: Value) -> Value:
        return mpmath.mpmathify(integrand.xreplace({variable: sp.Float(at, 20)}).evalf(20))

    def measure(start: Value, end: Value, whole: Value = None) -> _Piece:
        # mpmath's own error estimate is never above 1, so it takes a divergent integral for a large one.
        middle = _middle(start, end)
        whole = mpmath.quad(height, [start, end], maxdegree=3) if whole is None else whole
        left, right = (mpmath.quad(height, half, maxdegree=3) for half in ([start, middle], [middle, end]))
        return _Piece(abs(left + right - whole), start, middle, end, left, right)

    with mpmath.workdps(18), at_most(2):
        try:
            pieces = [measure(*ends) for ends in pairwise(mpmath.mpmathify(edge.evalf(20)) for edge in edges)]
            for _ in range(_MAX_SPLITS):
                area = sum(piece.left + piece.right for piece in pieces)
                if sum(piece.error for piece in pieces) <= tolerance * max(abs(area), floor):
                    return sp.N(area, 18) if mpmath.isfinite(area) else None
                pieces.remove(worst := max(pieces, key=lambda piece: piece.error))
                pieces += [
                    measure(worst.start, worst.middle, worst.left),
                    measure(worst.middle, worst.end, worst.right),
                ]
        except (TypeError, ValueError, ZeroDivisionError):  # it met a point where the integrand has no value
            return None
    return None


def _middle(start: Value, end: Value) -> Value:
    if mpmath.isinf(start):
        return mpmath.mpf(0) if mpmath.isinf(end) else _middle(end, start)
    return start + mpmath.sign(end) * (1 + abs(start)) if mpmath.isinf(end) else (start + end) / 2
