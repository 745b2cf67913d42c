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
from conductor.server.privacy import discreet, public_run
from conductor.server.schemas import RunState, State
from conductor.server.work.admission import cancel_once
from conductor.transcript import ends_writing


class _Inbox:
    """What one reader has yet to take. While it lags, the pieces of a reply are joined, so that they don't pile up."""

    def __init__(self, items: Sequence[Event | TextWritten]) -> None:
        self.items = list(items)
        self._places: dict[str, int] = {}

    def put(self, item: Event | TextWritten) -> None:
        if not isinstance(item, TextWritten):
            self._places.clear()  # no piece may overtake an event
        elif (place := self._places.setdefault(item.step, len(self.items))) < len(self.items):
            draft = self.items[place]
            assert isinstance(draft, TextWritten)
            self.items[place] = _joined(draft, item)
            return
        self.items.append(item)

    def take(self) -> list[Event | TextWritten]:
        items, self.items, self._places = self.items, [], {}
        return items


class LiveRun:
    """`thread` is the first run of its conversation. A run that is resumed has `earlier` events."""

    task: asyncio.Task[Run]

    def __init__(
        self, request: Request, thread: str, keep_alive: float, stored: bool, earlier: Sequence[Event] = ()
    ) -> None:
        self.request = request
        self.thread = thread
        self.events = list(earlier)
        self.accepted = earlier[0].at if earlier else time.time()
        self.queued = False
        self.announced = False
        """Its client has its id, so it must stay readable even if it never starts."""
        self.started = False
        self.ended = False
        self._stored = stored
        self._keep_alive = keep_alive
        self._changed = asyncio.Event()
        self.drafts: dict[tuple[int, str], TextWritten] = {}
        """The text so far of each reply that is being written, for readers who come late."""
        self._inboxes: set[_Inbox] = set()

    def add(self, event: Event) -> None:
        self.started = True
        self.events.append(event)
        self.drafts = {key: draft for key, draft in self.drafts.items() if not ends_writing(draft, event)}
        self._deliver(event)

    def write(self, piece: TextWritten) -> None:
        draft = self.drafts.get(key := (piece.attempt, piece.step))
        self.drafts[key] = _joined(draft, piece) if draft else piece
        if self._inboxes:
            self._deliver(piece)

    def draft_of(self, attempt: int, step: str) -> str:
        return draft.text if (draft := self.drafts.get((attempt, step))) else ""

    def end(self) -> None:
        self.ended = True
        self._inboxes.clear()
        self._wake()

    def cancel(self) -> None:
        cancel_once(self.task)

    async def announce(self) -> None:
        """Wait briefly for the start, so that bad input, such as a check that doesn't load, is still an HTTP error."""
        if not (self.queued or self.started or self.ended):
            await self._change()
        if self.task.done() and not self.started and not self.task.cancelled():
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
        self._inboxes.add(inbox := _Inbox([*self.events[after:], *self.drafts.values()]))

        async def bursts() -> AsyncIterator[Sequence[Event | TextWritten]]:
            try:
                while inbox.items or not self.ended:
                    if inbox.items or not await self._change():
                        yield [item for item in inbox.take() if isinstance(item, TextWritten) or item.seq > after]
            finally:
                self._inboxes.discard(inbox)

        return bursts()

    def state(self) -> RunState:
        status: State = "running" if self.started else "interrupted" if self.ended else "queued"
        events = self.events if self.started or self.ended else []
        return state_of(self.request, self.thread, events, status, self.accepted, self._stored)

    async def _change(self) -> bool:
        changed = self._changed
        with suppress(TimeoutError):
            async with asyncio.timeout(self._keep_alive):
                await changed.wait()
        return changed.is_set()

    def _deliver(self, item: Event | TextWritten) -> None:
        for inbox in self._inboxes:
            inbox.put(item)
        self._wake()

    def _wake(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()


def _joined(draft: TextWritten, piece: TextWritten) -> TextWritten:
    return draft.model_copy(update={"text": draft.text + piece.text})


def state_of(
    request: Request, thread: str, events: Sequence[Event], unless_ended: State, started: float, stored: bool
) -> RunState:
    if events and isinstance(events[-1], RunFinished):
        return RunState(**dict(public_run(events[-1].run)), started=started, thread=thread, follows=request.follows)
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
        thread=thread,
        follows=request.follows,
    )
