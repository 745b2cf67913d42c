"""A run that this process is working on, and any number of readers of its events."""

import asyncio
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress

from conductor.records.events import (
    Event,
    ExpertCalled,
    ModelCalled,
    RoundStarted,
    RunFinished,
    RunStarted,
    TextWritten,
)
from conductor.records.run import Request, Run, Spend, Usage
from conductor.server.admission import cancel_once
from conductor.server.privacy import discreet, public_run
from conductor.server.schemas import RunState, State
from conductor.transcript import ends_writing


class LiveRun:
    task: asyncio.Task[Run]

    def __init__(self, request: Request, keep_alive: float, stored: bool) -> None:
        self.request = request
        self._stored = stored
        self.events: list[Event] = []
        self.accepted = time.time()
        self.queued = False
        self.announced = False
        """Its client has its id, so it must stay readable even if it never starts."""
        self.ended = False
        self._keep_alive = keep_alive
        self._changed = asyncio.Event()
        self._drafts: dict[tuple[int, str], TextWritten] = {}
        """The text so far of each reply that is being written, for readers who come late."""
        self._inboxes: dict[object, list[Event | TextWritten]] = {}

    def add(self, event: Event) -> None:
        self.events.append(event)
        self._drafts = {key: draft for key, draft in self._drafts.items() if not ends_writing(draft, event)}
        self._deliver(event)

    def write(self, piece: TextWritten) -> None:
        draft = self._drafts.get(key := (piece.attempt, piece.step))
        self._drafts[key] = _joined(draft, piece) if draft else piece
        if self._inboxes:
            self._deliver(piece)

    def end(self) -> None:
        self.ended = True
        self._inboxes.clear()
        self._wake()

    def cancel(self) -> None:
        cancel_once(self.task)

    async def announce(self) -> None:
        """Wait briefly for the start, so that bad input, such as a check that doesn't load, is still an HTTP error."""
        if not (self.queued or self.events or self.ended):
            await self._change()
        if self.ended and not self.events and not self.task.cancelled():
            self.task.result()
        self.announced = True

    async def follow(self, after: int = 0) -> AsyncIterator[Event | None]:
        """Its events to the last, and None whenever it has been quiet for a while."""
        while True:
            if after < len(self.events):
                after += 1
                yield self.events[after - 1]
            elif self.ended:
                return
            elif not await self._change():
                yield None

    def follow_with_text(self, after: int = 0) -> AsyncIterator[Sequence[Event | TextWritten]]:
        """Like `follow`, with all text from this call on, and in bursts. An empty one stands for a quiet while."""
        inbox: list[Event | TextWritten] = [*self.events[after:], *self._drafts.values()]
        self._inboxes[reader := object()] = inbox

        async def bursts() -> AsyncIterator[Sequence[Event | TextWritten]]:
            try:
                while inbox or not self.ended:
                    if inbox or not await self._change():
                        burst = [item for item in inbox if isinstance(item, TextWritten) or item.seq > after]
                        inbox.clear()
                        yield burst
            finally:
                self._inboxes.pop(reader, None)

        return bursts()

    def state(self) -> RunState:
        return state_of(self.request, self.events, "running" if self.events else "queued", self.accepted, self._stored)

    async def _change(self) -> bool:
        changed = self._changed
        with suppress(TimeoutError):
            async with asyncio.timeout(self._keep_alive):
                await changed.wait()
        return changed.is_set()

    def _deliver(self, item: Event | TextWritten) -> None:
        for inbox in self._inboxes.values():
            inbox.append(item)
        self._wake()

    def _wake(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()


def _joined(draft: TextWritten, piece: TextWritten) -> TextWritten:
    return draft.model_copy(update={"text": draft.text + piece.text})


def state_of(request: Request, events: Sequence[Event], unless_ended: State, started: float, stored: bool) -> RunState:
    if events and isinstance(events[-1], RunFinished):
        return RunState(**dict(public_run(events[-1].run)), started=started)
    usage = Usage()
    for event in events:
        if isinstance(event, ModelCalled):
            usage.add(event.spend)
            usage.by_expert.setdefault(event.expert, Spend()).add(event.spend)
    return RunState(
        id=request.id,
        task=request.task,
        strategy=request.strategy or "conductor",
        model=next((discreet(event.model) for event in events if isinstance(event, RunStarted)), ""),
        status=unless_ended,
        reason="The server stopped before the run ended." if unless_ended == "interrupted" else None,
        rounds=sum(isinstance(event, RoundStarted) for event in events),
        usage=usage,
        experts=[event.expert for event in events if isinstance(event, ExpertCalled)],
        seconds=events[-1].at - started if events else 0,
        stored=stored,
        started=started,
    )
