"""Asks before an expert that needs approval is called. With nobody to ask, the call is refused."""

import asyncio
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field

from conductor.records.events import ApprovalDecided
from conductor.records.journal import Journal
from conductor.records.run import PendingCall
from experts import ExpertError
from experts.arguments import read_arguments
from experts.names import name_key
from experts.protocol import StopRun
from experts.registry import Entry

Approver = Callable[[PendingCall], Awaitable[bool]]


class Waiting(StopRun):
    """The run stops here, and is resumed with the decision."""

    def __init__(self, call: PendingCall) -> None:
        super().__init__(f"Expert {call.expert} needs approval.")
        self.call = call


async def wait_for_a_decision(call: PendingCall) -> bool:
    """The approver of a service, where nothing is held in memory while a person thinks."""
    raise Waiting(call)


@dataclass
class Approvals:
    approver: Approver | None = None
    granted: Collection[str] = ()
    """The experts that the user has approved in advance."""
    decision: tuple[PendingCall, bool] | None = None
    """Of the call that the run had stopped at."""
    _one_at_a_time: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def refusal(self, journal: Journal, step: str, entry: Entry, instruction: str) -> str | None:
        """None if the call may be made."""
        if not (decided := journal.done(ApprovalDecided, step)):
            arguments = None
            with suppress(ExpertError):
                arguments = read_arguments(instruction, entry.parameters) if entry.parameters else None
            call = PendingCall(
                step=journal.named(step), expert=entry.name, instruction=instruction, arguments=arguments
            )
            if self.decision and self.decision[0] == call:
                approved = self.decision[1]
            elif name_key(entry.name) in map(name_key, self.granted):
                approved = True
            elif self.approver:
                async with self._one_at_a_time:
                    approved = await self.approver(call)
            else:
                journal.warn(
                    f"Expert {entry.name} needs approval, and nobody can be asked. Pass --approve with its name."
                )
                return "Not run: it needs the user's approval, and nobody can be asked. Don't try again."
            journal.emit(decided := ApprovalDecided(step=step, expert=entry.name, approved=approved))
        return None if decided.approved else "Not run: the user refused this call. Don't try again."
