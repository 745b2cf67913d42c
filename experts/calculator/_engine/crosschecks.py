"""Checks sympy's closed forms against numbers. Numbers that settle on nothing are no evidence either way."""

import contextlib
import operator
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate

import sympy as sp

from .patience import at_most
from .tree import Refusal
from .values import Expr

_DIGITS = 25
_TERMS = 400


@contextlib.contextmanager
def if_possible() -> Iterator[None]:
    """Leave the block where an expression has no value, or none that can be had in time."""
    with at_most(1), contextlib.suppress(ArithmeticError, TypeError, ValueError, MemoryError, NotImplementedError):
        yield


def disagreement(what: str, exact: Expr, estimate: Expr, trial: dict[Expr, Expr]) -> Refusal:
    where = "".join(f" at {name} = {value}" for name, value in trial.items())
    return Refusal(f"the exact and the numerical {what} disagree{where} ({exact.evalf(6)}, {estimate.evalf(6)})")


def trial_values(unknowns: Iterable[Expr], whole: Iterable[Expr] = ()) -> dict[Expr, Expr]:
    """A value of no special kind for each unknown."""
    return {
        name: sp.Integer(5 + 2 * place) if name.is_integer or name in whole else sp.Rational(3 + 2 * place, 7 + place)
        for place, name in enumerate(sorted(unknowns, key=str))
    }


def check_limit(body: Expr, variable: Expr, target: Expr, side: str, limit: Expr) -> None:
    trial = trial_values(sp.Tuple(body, target).free_symbols - {variable})
    # The function can't be near its limit until the variable dwarfs the constants in it.
    scale = max((max(abs(each.p), each.q) for each in sp.Tuple(body, target).atoms(sp.Rational)), default=1)
    with if_possible():
        body, target, limit = (each.subs(trial) for each in (body, target, limit))
        far = [sp.Integer(scale * 10**power + 1) for power in (8, 16, 32)]
        points = [sp.sign(target) * n if target.is_infinite else target + (1 if side == "+" else -1) / n for n in far]
        values = [_number(body, {variable: point}) for point in points]
        if _rules_out(limit, values[:2], values[1:], margin=10_000):
            raise disagreement("limit", limit, values[-1], trial)


def check_fold(series: Expr, closed: Expr) -> None:
    """`series` is a Sum or a Product over one range."""
    counter, first, last = series.limits[-1]
    term = series.func(series.function, *series.limits[:-1]) if series.limits[:-1] else series.function
    trial = trial_values(series.free_symbols, whole=sp.Tuple(first, last).free_symbols)
    what, combine = ("sum", operator.add) if isinstance(series, sp.Sum) else ("product", operator.mul)
    with if_possible():
        term, first, last, closed = (each.subs(trial) for each in (term, first, last, closed))
        if closed.has(series.func) or not first.is_Integer or not (last == sp.oo or 0 <= last - first < _TERMS):
            return
        indices = range(first, min(last + 1, first + _TERMS))
        partial = list(accumulate((_number(term.subs(counter, index)) for index in indices), combine))
        if last == sp.oo:
            is_wrong = _rules_out(closed, partial[_TERMS // 4 : _TERMS // 2], partial[_TERMS // 2 :], margin=20)
        else:
            is_wrong = closed.is_infinite or abs(_number(closed) - partial[-1]) > 1e-12 * max(map(abs, partial))
        if is_wrong:
            raise disagreement(what, closed, partial[-1], trial)


def check_antiderivative(integrand: Expr, variable: Expr, antiderivative: Expr) -> None:
    """It may hold on one side of a branch point only, so one point that agrees is enough."""
    trial = trial_values(integrand.free_symbols - {variable})
    with if_possible():
        slope, integrand = antiderivative.subs(trial).diff(variable), integrand.subs(trial)
        points = [{variable: sp.Rational(top, 13)} for top in (4, 30)]
        pairs = [(_number(slope, point), _number(integrand, point)) for point in points]
        if all(abs(found - wanted) > 1e-12 * abs(wanted) > 0 for found, wanted in pairs):
            raise disagreement("slope of the integral", *pairs[0], trial | points[0])


def _number(expression: Expr, at: dict[Expr, Expr] | None = None) -> Expr:
    """Raises where digits would be lost, as when two huge terms cancel."""
    value = expression.evalf(_DIGITS, subs=at, maxn=1000, strict=True)
    if not all(part.is_Number and part.is_finite for part in value.as_real_imag()):
        raise ValueError("it is no finite number")
    return value


def _rules_out(limit: Expr, earlier: Sequence[Expr], later: Sequence[Expr], margin: int) -> bool:
    """Whether two stretches of a sequence settle `margin` times further from `limit` than they have left to go."""
    before, after = (max(abs(value - stretch[-1]) for value in stretch) for stretch in (earlier, later))
    if after > 0.9 * before or not (before or later[-1]):
        return False
    left_to_go = after / (1 - after / before) if after else 0
    if limit.is_infinite:
        return bool(left_to_go < 1e-12 * abs(later[-1]))
    return bool(abs(_number(limit) - later[-1]) > margin * left_to_go + 1e-12 * abs(later[-1]))
