"""Each strategy's figures."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass
from statistics import fmean

from conductor.errors import InputError
from conductor.evals.report.intervals import Estimate, mcnemar, paired_difference, proportion
from conductor.evals.report.rows import Result
from conductor.records.run import Spend

_USUAL_BASELINE = "standard"


@dataclass(frozen=True)
class Difference:
    """From the baseline, on the tasks that both have."""

    estimate: Estimate
    gained: int
    lost: int
    pairs: int
    p: float
    written: float | None
    baseline_written: float | None
    """The mean tokens that each wrote for one of those tasks."""


@dataclass(frozen=True)
class Change:
    """A task that only one of the two got right."""

    result: Result
    baseline: Result


class Summary:
    """An abstention, an error and an undecided answer all count against accuracy. A row with no target doesn't."""

    def __init__(self, label: str, results: Sequence[Result]) -> None:
        self.label = label
        self.results = results
        self.outcomes = Counter(result.outcome for result in results)
        self.right = {result.pair: result.outcome == "correct" for result in results if result.outcome != "ungraded"}
        self.graded = len(results) - self.outcomes["ungraded"]
        weight = _weight(self.right.keys())
        self.accuracy = proportion(weight * self.outcomes["correct"], weight * self.graded) if self.graded else None
        self.difference: Difference | None = None
        self.changes: dict[str, list[Change]] = {}
        """The tasks that it `gained` and `lost` against the baseline."""
        self.calls = self._mean(lambda usage: usage.calls)
        self.tokens = self._mean(lambda usage: usage.total_tokens)
        self.cost = self._mean(lambda usage: usage.cost)
        seconds = [result.seconds for result in results if result.seconds is not None]
        self.seconds = fmean(seconds) if seconds else None

    def compare(self, baseline: "Summary") -> None:
        pairs = [(right, baseline.right[task]) for task, right in self.right.items() if task in baseline.right]
        if pairs:
            gained, lost = pairs.count((True, False)), pairs.count((False, True))
            shared = self.right.keys() & baseline.right.keys()
            estimate = paired_difference(*(_weight(shared) * count for count in (gained, lost, len(pairs))))
            net: Counter[object] = Counter()
            for pair in shared:
                net[pair[:2]] += self.right[pair] - baseline.right[pair]
            p = mcnemar(len(+net), len(-net))
            theirs = {result.pair: result for result in baseline.results}
            for result in self.results:
                if result.pair in shared and self.right[result.pair] != baseline.right[result.pair]:
                    way = "gained" if self.right[result.pair] else "lost"
                    self.changes.setdefault(way, []).append(Change(result, theirs[result.pair]))
            written = (side._mean(lambda usage: usage.completion_tokens, shared) for side in (self, baseline))
            self.difference = Difference(estimate, gained, lost, len(pairs), p, *written)

    def by_evidence(self, level: str) -> tuple[int, int]:
        """How many such answers have the right text, and how many there are."""
        outcomes = [result.outcome for result in self.results if result.evidence == level]
        right = outcomes.count("correct") + outcomes.count("unaccepted")
        return right, len(outcomes) - outcomes.count("ungraded") - outcomes.count("error")

    def by_agreement(self) -> dict[tuple[int, int], list[bool]]:
        """Whether each answer is correct, by how many attempts agreed on it and how many were made."""
        groups = defaultdict(list)
        for result in self.results:
            if result.outcome not in ("ungraded", "error"):
                votes = (result.agreement.agreeing, result.agreement.attempts) if result.agreement else (1, 1)
                groups[votes].append(result.outcome == "correct")
        return groups

    def consulted(self, outcome: str) -> Counter[str]:
        """For each expert, in how many runs with this outcome."""
        runs = (result.experts or () for result in self.results if result.outcome == outcome)
        return Counter(expert for experts in runs for expert in dict.fromkeys(experts))

    def _mean(
        self, figure: Callable[[Spend], float | None], tasks: Set[tuple[str, int, str]] | None = None
    ) -> float | None:
        """Over the runs that called the model. Unknown for one is unknown for all."""
        results = (result for result in self.results if tasks is None or result.pair in tasks)
        figures = [figure(result.usage) for result in results if result.usage and result.usage.calls]
        known = [figure for figure in figures if figure is not None]
        return fmean(known) if known and len(known) == len(figures) else None


@dataclass(frozen=True)
class Comparison:
    title: str
    summaries: list[Summary]
    """The most accurate first."""
    baseline: Summary | None


def _weight(pairs: Set[tuple[str, int, str]]) -> float:
    """Repeats of a task are not independent, so an interval counts them as one task between them."""
    return len({pair[:2] for pair in pairs}) / (len(pairs) or 1)


def compare(results: Sequence[Result], baseline: str | None) -> list[Comparison]:
    """One comparison for each section of the results."""
    labels = sorted({result.label for result in results})
    if baseline and not any(_is_named(label, baseline) for label in labels):
        raise InputError(f"The results have no strategy {baseline!r}. Choose from: {', '.join(labels)}.")
    sections: dict[str, dict[str, list[Result]]] = defaultdict(lambda: defaultdict(list))
    for result in results:
        sections[result.section][result.label].append(result)
    return [_comparison(title, groups, baseline) for title, groups in sorted(sections.items())]


def _comparison(title: str, groups: dict[str, list[Result]], wanted: str | None) -> Comparison:
    summaries = [Summary(label, results) for label, results in sorted(groups.items())]
    named = [summary for summary in summaries if _is_named(summary.label, wanted or _USUAL_BASELINE)]
    baseline = None
    if len(summaries) > 1 and (named or not wanted):
        baseline = named[0] if named else min(summaries, key=lambda summary: (summary.calls or 0, summary.tokens or 0))
        for summary in summaries:
            if summary is not baseline:
                summary.compare(baseline)
    summaries.sort(key=lambda summary: -summary.accuracy.value if summary.accuracy else 1)
    return Comparison(title, summaries, baseline)


def _is_named(label: str, name: str) -> bool:
    return name.casefold() in (label.casefold(), *label.casefold().split(" · "))
