"""Intervals and tests for proportions, all at 95%."""

from math import exp, lgamma, log, sqrt
from statistics import NormalDist
from typing import NamedTuple

_Z = NormalDist().inv_cdf(0.975)


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


def proportion(hits: float, count: float) -> Estimate:
    """With Wilson's interval, which holds for few tasks and near 0% and 100%."""
    centre = (hits + _Z**2 / 2) / (count + _Z**2)
    reach = _Z * sqrt(hits * (count - hits) / count + _Z**2 / 4) / (count + _Z**2)
    return Estimate(hits / count, max(0, centre - reach), min(1, centre + reach))


def paired_difference(gained: float, lost: float, pairs: float) -> Estimate:
    """With Bonett and Price's interval: Wald's, after one more pair is added to each kind of disagreement."""
    up, down = (gained + 1) / (pairs + 2), (lost + 1) / (pairs + 2)
    reach = _Z * sqrt((up + down - (up - down) ** 2) / (pairs + 2))
    return Estimate((gained - lost) / pairs, max(-1, up - down - reach), min(1, up - down + reach))


def mcnemar(gained: int, lost: int) -> float:
    """The exact two-sided p-value: how often a fair coin would split the disagreements so unevenly."""
    count = gained + lost
    tail = sum(
        exp(lgamma(count + 1) - lgamma(heads + 1) - lgamma(count - heads + 1) - count * log(2))
        for heads in range(min(gained, lost) + 1)
    )
    return min(1, 2 * tail)
