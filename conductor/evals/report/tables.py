"""The report's tables as text, the same in the terminal and on the page."""

from dataclasses import dataclass

from conductor.evals.report.intervals import Estimate, proportion
from conductor.evals.report.rows import Outcome
from conductor.evals.report.summary import Comparison, Summary
from conductor.records.run import EVIDENCE_MEANS

UNKNOWN = "–"
_MOST_EXPERTS = 6
_NOTES = {
    "rejected": "Rejected answers are wrong, and a check said so during the run.",
    "unaccepted": "Unaccepted answers are right, but their runs ended exhausted or refuted, so they don't count.",
    "ungraded": "Ungraded tasks have no target, and are left out of accuracy.",
}


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]
    note: str = ""
    text_columns: int = 1


def tables(comparison: Comparison) -> list[Table]:
    made = (make(comparison) for make in (_accuracy, _differences, _evidence, _agreement, _spend, _experts))
    return [table for table in made if table.rows]


def percent(value: float) -> str:
    return f"{value:.1%}"


def interval(estimate: Estimate) -> str:
    return f"{estimate.low * 100:.1f}–{estimate.high * 100:.1f}"


def dollars(value: float | None) -> str:
    if value is None:
        return UNKNOWN
    return f"${value:,.2f}" if value >= 1 or not value else f"${value:.4f}" if value >= 0.001 else f"${value:.6f}"


def _accuracy(comparison: Comparison) -> Table:
    summaries = comparison.summaries
    rare: list[Outcome] = ["rejected", "undecided", "unaccepted", "ungraded"]
    shown: list[Outcome] = ["correct", "wrong", "no answer", "error"]
    shown += [outcome for outcome in rare if any(summary.outcomes[outcome] for summary in summaries)]
    rows = [
        [
            summary.label,
            *([percent(summary.accuracy.value), interval(summary.accuracy)] if summary.accuracy else [UNKNOWN] * 2),
            f"{len(summary.results):,}",
            *(f"{summary.outcomes[outcome]:,}" for outcome in shown),
        ]
        for summary in summaries
    ]
    note = " ".join(_NOTES[outcome] for outcome in shown if outcome in _NOTES)
    return Table("Accuracy", ["Strategy", "Accuracy", "95% CI", "Tasks", *map(str.capitalize, shown)], rows, note)


def _differences(comparison: Comparison) -> Table:
    rows = [
        [
            summary.label,
            f"{difference.estimate.value * 100:+.1f}",
            f"{difference.estimate.low * 100:+.1f} to {difference.estimate.high * 100:+.1f}",
            *(f"{count:,}" for count in (difference.pairs, difference.gained, difference.lost)),
            "<0.001" if difference.p < 0.001 else f"{difference.p:.3f}",
            _number(difference.written, 0),
            _number(difference.baseline_written, 0),
            _ratio(difference.written, difference.baseline_written),
        ]
        for summary in comparison.summaries
        if (difference := summary.difference)
    ]
    return Table(
        f"Paired difference from {comparison.baseline.label if comparison.baseline else ''}",
        ["Strategy", "Points", "95% CI", "Tasks", "Gained", "Lost", "p", "Written", "Baseline", "Ratio"],
        rows,
        "On the tasks that both have. Where the interval spans zero, these tasks can't tell the two apart. "
        "The last three columns are the tokens written for a task, the baseline's, and their ratio.",
    )


def _evidence(comparison: Comparison) -> Table:
    counts = {
        summary.label: {level: summary.by_evidence(level) for level in EVIDENCE_MEANS}
        for summary in comparison.summaries
    }
    levels = [level for level in EVIDENCE_MEANS if any(row[level][1] for row in counts.values())]
    rows = [[label, *(_share(*row[level]) for level in levels)] for label, row in counts.items() if levels]
    return Table("Accuracy by evidence", ["Strategy", *levels], rows)


def _agreement(comparison: Comparison) -> Table:
    rows = []
    for summary in comparison.summaries:
        groups = summary.by_agreement()
        if set(groups) <= {(1, 1)}:
            continue
        by_strength = sorted(groups, key=lambda votes: (-votes[0], votes[1]))
        named = {f"{agreeing} of {made}": groups[agreeing, made] for agreeing, made in by_strength}
        if len(agreed := [groups[votes] for votes in groups if votes[0] > 1]) > 1:
            named = {"2 or more": [right for group in agreed for right in group]} | named
        for name, right in named.items():
            hits, count = sum(right), len(right)
            rows.append([summary.label, name, _share(hits, count), interval(proportion(hits, count))])
    return Table("Accuracy by agreement", ["Strategy", "Attempts agreeing", "Correct", "95% CI"], rows, text_columns=2)


def _spend(comparison: Comparison) -> Table:
    rows = [
        [
            summary.label,
            _number(summary.calls, 1),
            _number(summary.tokens, 0),
            dollars(summary.cost),
            _number(summary.seconds, 1),
            dollars(_total_cost(summary)),
        ]
        for summary in comparison.summaries
        if summary.calls is not None
    ]
    note = f"{UNKNOWN} is unknown. A cost needs the prices setting." if any(UNKNOWN in row for row in rows) else ""
    return Table("Spend per task", ["Strategy", "Calls", "Tokens", "Cost", "Seconds", "Cost of all"], rows, note)


def _experts(comparison: Comparison) -> Table:
    rows = []
    for summary in comparison.summaries:
        right, wrong = summary.consulted("correct"), summary.consulted("wrong") + summary.consulted("rejected")
        for expert, _ in (right + wrong).most_common(_MOST_EXPERTS):
            shares = (
                _share(right[expert], summary.outcomes["correct"]),
                _share(wrong[expert], summary.outcomes["wrong"] + summary.outcomes["rejected"]),
            )
            rows.append([summary.label, expert[:40], *shares])
    return Table("Experts consulted", ["Strategy", "Expert", "In right runs", "In wrong runs"], rows, text_columns=2)


def _total_cost(summary: Summary) -> float | None:
    if summary.cost is None:
        return None
    return sum(result.usage.cost or 0 for result in summary.results if result.usage)


def _share(hits: int, count: int) -> str:
    return f"{hits / count:.0%} ({hits:,}/{count:,})" if count else UNKNOWN


def _ratio(value: float | None, base: float | None) -> str:
    return f"{value / base:.2f}×" if value is not None and base else UNKNOWN


def _number(value: float | None, decimals: int) -> str:
    return UNKNOWN if value is None else f"{value:,.{decimals}f}"
