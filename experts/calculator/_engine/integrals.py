"""Definite integrals of numbers: exact where sympy can be trusted, and numerical where it finds nothing."""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import mpmath
import sympy as sp

from .crosschecks import disagreement, if_possible, trial_values
from .patience import at_most
from .tree import Refusal
from .values import Expr, Value

NUMERICAL = "no closed form was found, so the result is numerical"

_MAX_SPLITS = 40
_AROUND_ZERO = [sign * 10**power for sign in (-1, 1) for power in (0, 2, 4, 8, 16)]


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
        if start.is_infinite or end.is_infinite:  # here quadrature is good enough to check a result, not to give one
            raise Refusal("I found no closed form")
        estimate = _quadrature(integrand, variable, edges, 1e-13)
        if estimate is None:
            raise Refusal("I found no closed form, and numerical integration did not converge")
        note(NUMERICAL)
        return estimate.evalf(12)
    if (
        exact.is_finite
        and exact.evalf(20, chop=True).is_real is False
        and not sp.Tuple(integrand, start, end).has(sp.I)
    ):
        raise Refusal("the integrand is not real over all of this range")
    _check(integrand, variable, edges, exact, {})
    return exact


def check_integral(integrand: Expr, variable: Expr, start: Expr, end: Expr, exact: Expr) -> None:
    """For an integral with other unknowns in it, which are given values."""
    trial = trial_values((integrand.free_symbols - {variable}) | sp.Tuple(start, end).free_symbols)
    inner = {name: value for name, value in trial.items() if name != variable}
    _check(integrand.subs(inner), variable, [start.subs(trial), end.subs(trial)], exact.subs(trial), trial)


def _check(integrand: Expr, variable: Expr, edges: list[Expr], exact: Expr, trial: dict[Expr, Expr]) -> None:
    """sympy's antiderivatives may jump or change branch, which makes its definite integrals wrong."""
    if exact.has(sp.Integral, sp.nan, sp.zoo, sp.AccumBounds) or not all(edge.is_extended_real for edge in edges):
        return
    value = exact.evalf(20, chop=True)
    if not (value.is_finite or value.is_infinite):
        return
    for is_second_look in (False, True):
        edges = _with_peaks(integrand, variable, edges) if is_second_look else edges
        estimate = _quadrature(integrand, variable, edges, 1e-7, floor=1 if value.is_finite else 0)
        if estimate is None or (value.is_finite and abs(estimate - value) <= 1e-4 * (1 + abs(value))):
            return
    raise disagreement("integral", value, estimate, trial)


def _with_peaks(integrand: Expr, variable: Expr, edges: list[Expr]) -> list[Expr]:
    """Quadrature can step over a narrow peak. One is likely near 0, or where a polynomial in it is 0 or turns."""
    points, (low, high) = set(edges), sorted([edges[0], edges[-1]])
    points |= {sp.Integer(point) for point in _AROUND_ZERO if low < point < high}
    with if_possible():
        for part in integrand.atoms(sp.Add, sp.Pow):
            if part.has(variable) and part.is_polynomial(variable):
                polynomial = sp.Poly(part, variable).sqf_part()
                roots = [*polynomial.nroots(), *polynomial.diff().nroots()]
                points |= {root for root in roots if root.is_real and low < root < high}
    return sorted(points, reverse=bool(edges[-1] < edges[0]))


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
        # Quadrature cuts a tail off unseen, so all of its area is in doubt.
        tails = sum(abs(area) for area, edge in ((left, start), (right, end)) if mpmath.isinf(edge))
        return _Piece(abs(left + right - whole) + tails, start, middle, end, left, right)

    with mpmath.workdps(18), at_most(2):
        try:
            pieces = [measure(*ends) for ends in pairwise(map(_as_mpmath, edges))]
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


def _as_mpmath(edge: Expr) -> Value:
    return mpmath.mpf(float(edge)) if edge.is_infinite else mpmath.mpmathify(edge.evalf(20))


def _middle(start: Value, end: Value) -> Value:
    if mpmath.isinf(start):
        return mpmath.mpf(0) if mpmath.isinf(end) else _middle(end, start)
    return start + mpmath.sign(end) * 15 * (1 + abs(start)) if mpmath.isinf(end) else (start + end) / 2
