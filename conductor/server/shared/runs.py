"""Reads and ends runs that any process may be working on."""

import asyncio
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial

from conductor.engine import Engine
from conductor.errors import InputError
from conductor.records.events import Event, Notice, RunFinished, RunStarted, TextWritten
from conductor.records.run import Request, Run
from conductor.records.stored import Hold, StillGoingError, StoreError, TakenOverError
from conductor.server.config import ServiceSettings
from conductor.server.refusals import OUR_FAULT, disk_full
from conductor.server.schemas import RunState
from conductor.server.shared.news import News
from conductor.server.shared.remote import POLL_SECONDS, RemoteRun
from conductor.server.work.carrying import Carrier
from conductor.server.work.runs import Runs

_TRIES = 3
_CANCEL_SECONDS = 5
"""A worker that hasn't stopped by then is taken to be gone."""


class SharedRuns(Runs):
    def __init__(self, engine: Engine, config: ServiceSettings, news: News, carrier: Carrier) -> None:
        super().__init__(engine)
        self._config, self._news, self._carrier = config, news, carrier
        self._poll_seconds = min(POLL_SECONDS, config.keep_alive_seconds)
        self.watchers: set[asyncio.Task[Run]] = set()

    def remote(self, request: Request, thread: str, earlier: Sequence[Event]) -> RemoteRun:
        stop = partial(self._cancel_soon, request.owner, request.id)
        start, keep_alive = partial(self._await_start, request.owner, request.id), self._config.keep_alive_seconds
        return RemoteRun(request, thread, keep_alive, earlier, self._store, self._news, self.watchers, stop, start)

    async def events_and_text(self, owner: str, run_id: str, after: int) -> AsyncIterator[Event | TextWritten | None]:
        stored = await self.stored(owner, run_id)
        if stored.run or not stored.summary.is_going:
            async for event in self.events(owner, run_id, after):
                yield event
            return
        live = self.remote(stored.request, stored.summary.thread, stored.events)
        bursts = live.follow_with_text(after)
        try:
            await self._news.tell("wants-text", run_id)
            async for burst in bursts:
                for item in burst:
                    yield item
                if not burst:
                    yield None
        finally:
            live.task.cancel()

    async def cancel(self, owner: str, run_id: str) -> RunState:
        summary = partial(asyncio.to_thread, self._store.summary, run_id, owner)
        if (found := await summary()).is_going:
            with self._changes(run_id) as changed, suppress(TimeoutError):
                await self._news.tell("cancel", run_id)
                async with asyncio.timeout(_CANCEL_SECONDS):
                    while (found := await summary()).status == "running":
                        await self._next_change(changed)
        for _ in range(_TRIES):  # a worker may take it from us in turn
            if found.is_going:
                await self._cancel_from_here(run_id)
                found = await summary()
        return await super().cancel(owner, run_id)

    @contextmanager
    def _changes(self, run_id: str) -> Iterator[asyncio.Event]:
        changed = asyncio.Event()
        with self._news.of(run_id, lambda kind, _: changed.set() if kind == "changed" else None):
            yield changed

    async def _await_start(self, owner: str, run_id: str) -> None:
        """If it can't be told in time, the client gets the id, and the run says why it failed."""
        with suppress(TimeoutError, StoreError), self._changes(run_id) as changed:
            async with asyncio.timeout(self._config.keep_alive_seconds):
                while not (events := await asyncio.to_thread(self._store.all_events, run_id)):
                    await self._next_change(changed)
            if reason := _why_refused(events):
                await self.delete(owner, run_id)
                raise InputError(reason)

    async def _cancel_from_here(self, run_id: str) -> None:
        """It is in the queue, or its worker doesn't answer. Taking it over keeps that one from writing any more."""
        await self._news.tell("cancel", run_id)
        await self.released(run_id)
        with suppress(TakenOverError, StillGoingError):  # it has ended, or is no service's run
            if accepted := await self._carrier.take_up(Hold(run_id, for_order=True)):
                async with accepted:
                    await self._carrier.set_aside(accepted, asyncio.CancelledError(), lambda event: None, True)
                await self._news.tell("cancel", run_id)  # a worker may have taken it just before us

    def _cancel_soon(self, owner: str, run_id: str) -> None:
        self._in_background(self.cancel(owner, run_id), f"Run {run_id} has lost its client, but can't be cancelled.")


def _why_refused(events: Sequence[Event]) -> str | None:
    """A run that its worker refuses has its start and its end stored at once, with no work between them."""
    *before, last = events
    if not isinstance(last, RunFinished) or not all(isinstance(each, RunStarted | Notice) for each in before):
        return None
    is_ours = last.unreachable or last.run.reason in (OUR_FAULT, disk_full().detail)
    return last.run.reason if last.run.status == "failed" and not is_ours else None
