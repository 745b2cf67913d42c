"""Where the marks of the accuracy-against-cost plot go, in percent, so that it can be drawn at any width."""

from collections.abc import Callable
from dataclasses import dataclass
from math import ceil, floor, log10

from conductor.evals.report.intervals import Estimate
from conductor.evals.report.summary import Comparison, Summary

_Measure = Callable[[Summary], float | None]
_MEASURES: list[tuple[str, str, _Measure]] = [
    ("US dollars per task", "$", lambda summary: summary.cost),
    ("Tokens per task (no price is known)", "", lambda summary: summary.tokens),
    ("Model calls per task (no price or token count is known)", "", lambda summary: summary.calls),
]


@dataclass(frozen=True)
class Mark:
    label: str
    x: float
    accuracy: Estimate
    spend: str
    shift: int
    """How many earlier marks it would hide."""


@dataclass(frozen=True)
class CostPlot:
    axis: str
    ticks: list[tuple[float, str]]
    marks: list[Mark]


def cost_plot(comparison: Comparison) -> CostPlot | None:
    """By the first measure that is known for every strategy that made calls."""
    summaries = [summary for summary in comparison.summaries if summary.accuracy and summary.calls]
    for axis, unit, measure in _MEASURES:
        values = [value for summary in summaries if (value := measure(summary)) is not None]
        if len(values) == len(summaries) and max(values, default=0) > 0:
            step = _round_step(max(values) * 1.05 / 4)
            steps = ceil(max(values) * 1.05 / step)
            decimals = max(0, -floor(log10(step)))
            ticks = [(100 * tick / steps, f"{unit}{tick * step:,.{decimals}f}") for tick in range(steps + 1)]
            marks: list[Mark] = []
            for summary, value in zip(summaries, values, strict=True):
                assert summary.accuracy
                x, y = 100 * value / (steps * step), summary.accuracy.value
                hidden = sum(abs(mark.x - x) < 2 and abs(mark.accuracy.value - y) < 0.04 for mark in marks)
                marks.append(Mark(summary.label, x, summary.accuracy, f"{unit}{value:,.{decimals + 1}f}", hidden))
            return CostPlot(axis, ticks, marks)
    return None


def _round_step(least: float) -> float:
    power = 10.0 ** floor(log10(least))
    return next(factor * power for factor in (1, 2, 5, 10, 20) if factor * power >= least)
