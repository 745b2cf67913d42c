"""Counts the answers of independent attempts. Equal values are one vote, and what was executed weighs more."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace

from conductor.records.run import Agreement, Outcome

# An execution breaks a tie, but never outvotes two attempts that agree.
_CLAIMED, _EXECUTED, _NO_VALUE = 4, 5, 3
_DECISIVE_LEAD = 3 * _CLAIMED


@dataclass
class _Camp:
    """The attempts that reached one answer, by number."""

    outcomes: dict[int, Outcome] = field(default_factory=dict)

    @property
    def weight(self) -> int:
        return sum(map(_weight, self.outcomes.values()))

    @property
    def is_checked(self) -> bool:
        return any(outcome.evidence == "checked" for outcome in self.outcomes.values())


class Vote:
    def __init__(self, same: Callable[[str, str], Awaitable[bool]]) -> None:
        self._same_answer = same
        self._camps: list[_Camp] = []
        self.attempts = 0

    async def add(self, number: int, outcome: Outcome) -> None:
        """An attempt that gave no answer counts as made, and as agreeing with none."""
        self.attempts += 1
        if outcome.status not in ("answered", "no_solution"):
            return
        for camp in self._camps:
            if await self._same(outcome, next(iter(camp.outcomes.values()))):
                camp.outcomes[number] = outcome
                return
        self._camps.append(_Camp({number: outcome}))

    def winner(self) -> tuple[int, Outcome] | None:
        """The best-backed attempt of the leading camp. Among equals, the earliest."""
        if not self._camps:
            return None
        outcomes = self._ranked()[0].outcomes
        number = max(outcomes, key=lambda number: (_weight(outcomes[number]), not outcomes[number].is_prose, -number))
        explanations = [outcome.explanation for outcome in (outcomes[number], *outcomes.values())]
        agreement = Agreement(attempts=self.attempts, agreeing=len(outcomes)) if self.attempts > 1 else None
        return number, replace(
            outcomes[number], agreement=agreement, explanation=next(filter(None, explanations), None)
        )

    @property
    def has_pair(self) -> bool:
        return bool(self._camps) and len(self._ranked()[0].outcomes) > 1

    def needed(self, remaining: int) -> int:
        """The fewest of the `remaining` attempts that could settle it. None are needed once it is settled."""
        first, second, *_ = [*(camp.weight for camp in self._ranked()), 0, 0]
        for more in range(remaining):
            lead = first - second + more * _CLAIMED
            if lead > (remaining - more) * _EXECUTED or lead >= _DECISIVE_LEAD:
                return more
        return remaining

    def _ranked(self) -> list[_Camp]:
        return sorted(self._camps, key=lambda camp: (not camp.is_checked, -camp.weight, min(camp.outcomes)))

    async def _same(self, one: Outcome, other: Outcome) -> bool:
        if one.answer is None or other.answer is None:
            return one.answer == other.answer
        if _weight(one) == _weight(other) == _NO_VALUE:  # "I can't tell", said twice
            return False
        if (one.evidence == "checked") != (other.evidence == "checked"):
            return False
        return await self._same_answer(one.answer, other.answer)


def _weight(outcome: Outcome) -> int:
    if outcome.answer is None or (outcome.is_prose and outcome.evidence == "claimed"):
        return _NO_VALUE
    return _CLAIMED if outcome.evidence == "claimed" else _EXECUTED
