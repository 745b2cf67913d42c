"""What a run's model calls have used, over all its attempts, and whether its budget allows another."""

from conductor.records.events import ModelCalled
from conductor.records.run import Budget, Spend, Usage
from experts.protocol import StopRun

CHARACTERS_PER_TOKEN = 4


class Spending:
    def __init__(self) -> None:
        self.usage = Usage()
        self.calls_from_code = 0
        self._tokens = 0
        self._dollars = 0.0

    def count(self, event: ModelCalled, characters: int) -> None:
        """Where the endpoint reports no usage, the budget goes by the number of `characters`."""
        self.usage.add(event.spend)
        self.usage.by_expert.setdefault(event.expert, Spend()).add(event.spend)
        self._tokens += event.spend.total_tokens or characters // CHARACTERS_PER_TOKEN
        self._dollars += event.spend.cost or 0

    def require_room(self, budget: Budget) -> None:
        if budget.max_tokens and self._tokens >= budget.max_tokens:
            raise StopRun(f"The budget of {budget.max_tokens:,} tokens is spent.")
        if budget.max_cost and self._dollars >= budget.max_cost:
            raise StopRun(f"The budget of ${budget.max_cost:g} is spent.")
