"""How an attempt, or a whole strategy, ended."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from conductor.answers.answer import Answer
from conductor.records.run import Agreement, Backing, Evidence, PendingCall, Status, TracedNumber


@dataclass(frozen=True)
class Outcome:
    status: Status
    answer: Answer | None = None
    evidence: Evidence | None = None
    backing: Backing | None = None
    reason: str | None = None
    explanation: str | None = None
    """Why there is no solution. An answer has its own."""
    agreement: Agreement | None = None
    numbers: Sequence[TracedNumber] = ()
    approval: PendingCall | None = None
    score: int | None = None
    """How many cases it passed, where its check counts them."""
    tested: str | None = None
    """The step of the check whose snapshot is the result."""
    unreachable: Literal["model", "sandbox"] | None = None

    @property
    def text(self) -> str | None:
        return self.answer.text if self.answer else None
