"""Reads and ends runs, each on behalf of its owner: from memory while they go on, and then from the store."""

import asyncio
import shutil
from collections.abc import AsyncIterator, Awaitable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from conductor.engine import Engine
from conductor.errors import ConductorError
from conductor.records.events import Event, RunFinished, TextWritten
from conductor.records.stored import StoredRun, StoreError, UnknownRunError
from conductor.server import files
from conductor.server.refusals import Refusal, log
from conductor.server.schemas import RunLine, RunState
from conductor.server.work.keeping import Keeper
from conductor.server.work.live import LiveRun, state_of
from sandbox.files.snapshot import digests

UNSTORED_FILES = "out"
_UNSTORED_SECONDS = 60
_POLL_SECONDS: float = 0.5
_RELEASE_SECONDS = 5


class Runs:
    """Another process may hold the store's lock, so reads go to a thread, and writes to the store's own queue."""

    def __init__(self, engine: Engine) -> None:
        self._store, self._keeps = engine.store, engine.settings.store
        self._live: dict[str, LiveRun] = {}
        self._background: set[asyncio.Task[None]] = set()
        self._poll_seconds = _POLL_SECONDS
        self.keeper = Keeper(engine.store, self._forget)

    def __contains__(self, run_id: str) -> bool:
        """Whether it is in memory."""
        return run_id in self._live

    def add(self, live: LiveRun) -> None:
        self._live[live.request.id] = live
        live.task.add_done_callback(lambda _: self._end(live))

    async def aclose(self) -> None:
        """Once all runs have ended."""
        await self.keeper.aclose()
        await asyncio.gather(*self._background)
        for live in list(self._live.values()):
            self._forget(live)

    def find(self, owner: str, run_id: str) -> LiveRun | None:
        live = self._live.get(run_id)
        return live if live and live.request.owner == owner else None

    async def stored(self, owner: str, run_id: str) -> StoredRun:
        return await asyncio.to_thread(self._store.load, run_id, owner)

    async def state(self, owner: str, run_id: str) -> RunState:
        if live := self.find(owner, run_id):
            return live.state()
        stored = await self.stored(owner, run_id)
        summary = stored.summary
        events = [] if summary.status == "queued" and not stored.run else stored.events
        return state_of(stored.request, summary.thread, events, summary.status, summary.started, True)

    async def lines(self, owner: str, limit: int, offset: int, search: str, thread: str | None) -> list[RunLine]:
        """The newest first, after those that have not reached the store. What is in memory is more up to date."""
        mine = [live for live in self._live.values() if live.request.owner == owner and thread in (None, live.thread)]
        states = {live.request.id: live.state() for live in reversed(mine)}

        def listed() -> list[RunLine]:
            unstored = [run for run in states.values() if _mentions(run, search) and not self._is_stored(run.id)]
            lines = {run.id: run.line() for run in unstored[offset : offset + limit]}
            for each in self._store.summaries(
                owner, limit - len(lines), max(0, offset - len(unstored)), search, thread
            ):
                lines[each.id] = states[each.id].line() if each.id in states else RunLine(**dict(each))
            return list(lines.values())

        return await asyncio.to_thread(listed)

    async def events(self, owner: str, run_id: str, after: int = 0) -> AsyncIterator[Event | None]:
        """Those past number `after`, until the run ends. None stands for a quiet while."""
        if live := self.find(owner, run_id):
            async for event in live.follow(after):
                yield event
            return
        with suppress(UnknownRunError), self._changes(run_id) as changed:  # it may be deleted meanwhile
            while True:  # another process, such as `conductor solve`, may be working on it
                try:
                    is_running, page = await asyncio.to_thread(self._page, owner, run_id, after)
                except StoreError:
                    if not self._store.is_shared:
                        raise
                    is_running, page = True, []  # the run waits for the database, and so do we
                for event in page:
                    after = event.seq
                    yield event
                if not (page or is_running):
                    return
                if not page:
                    yield None
                    await self._next_change(changed)

    async def events_and_text(self, owner: str, run_id: str, after: int) -> AsyncIterator[Event | TextWritten | None]:
        """Like `events`, and with the text of replies that this process is writing."""
        if live := self.find(owner, run_id):
            async for burst in live.follow_with_text(after):
                for item in burst:
                    yield item
                if not burst:
                    yield None
        else:
            async for event in self.events(owner, run_id, after):
                yield event

    async def has_more(self, owner: str, run_id: str, after: int) -> bool:
        if live := self.find(owner, run_id):
            return not live.ended or after < len(live.events)
        return any(await asyncio.to_thread(self._page, owner, run_id, after))

    async def cancel(self, owner: str, run_id: str) -> RunState:
        """Returns once all has stopped. A run that has ended stays as it is."""
        if live := self.find(owner, run_id):
            live.cancel()
            async for _ in live.follow():
                pass
            return live.state()
        state = await self.state(owner, run_id)
        if state.status in ("queued", "running"):
            raise Refusal(409, "run_elsewhere", "Another process is working on this run. Stop it there.")
        return state

    async def delete(self, owner: str, run_id: str) -> None:
        await self.cancel(owner, run_id)
        live = self.find(owner, run_id)
        if live and not self._keeps:
            self._forget(live)
            return
        if live:
            await self.keeper.release(live)
        with suppress(UnknownRunError):  # it was there a moment ago, if only in memory
            await asyncio.wrap_future(self._store.soon(run_id, partial(self._store.delete, run_id, owner)))
        await asyncio.to_thread(self._store.forget, run_id)

    def discard(self, owner: str, run_id: str) -> None:
        """Delete it in the background."""
        self._in_background(self.delete(owner, run_id), f"Run {run_id} was not to be kept, but can't be deleted.")

    async def released(self, run_id: str) -> None:
        """Its end may be stored a moment before this process has tidied up after it."""
        if hold := self._store.holds.get(run_id):
            with suppress(TimeoutError):
                await asyncio.wait_for(hold.released.wait(), _RELEASE_SECONDS)

    async def outputs(self, owner: str, run_id: str, inherited: bool = False) -> Mapping[str, Path]:
        """The files that its code made or changed, and with `inherited` also those of the runs that it follows."""
        if not self.find(owner, run_id):
            await asyncio.to_thread(self._store.summary, run_id, owner)
        return await asyncio.to_thread(self.files_of, run_id, inherited)

    def files_of(self, run_id: str, inherited: bool = False) -> Mapping[str, Path]:
        """For a run whose owner is known to be the caller."""
        folder = self._store.folder(run_id)
        if (folder / UNSTORED_FILES).exists():
            return files.within(folder / UNSTORED_FILES)
        workspace = self._store.workspace(run_id)
        made = (workspace.made(workspace.originals) if inherited else {}) | workspace.made()
        workspace.contents.fetch(digests(made.values()))
        return workspace.files(made)

    def _in_background(self, work: Awaitable[object], if_it_fails: str) -> None:
        async def logged() -> None:
            try:
                await work
            except UnknownRunError:
                pass
            except (ConductorError, Refusal) as error:
                log.error("%s %s", if_it_fails, error)

        self._background.add(task := asyncio.create_task(logged()))
        task.add_done_callback(self._background.discard)

    @contextmanager
    def _changes(self, run_id: str) -> Iterator[asyncio.Event]:
        """Set when another process says that the run has changed. On one machine, none does."""
        yield asyncio.Event()

    async def _next_change(self, changed: asyncio.Event) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(self._poll_seconds):
                await changed.wait()
        changed.clear()

    def _is_stored(self, run_id: str) -> bool:
        try:
            return bool(self._store.summary(run_id))
        except UnknownRunError:
            return False

    def _page(self, owner: str, run_id: str, after: int) -> tuple[bool, list[Event]]:
        """Whether it is running, and its next few events: a slow reader must not hold a whole run in memory."""
        return self._store.summary(run_id, owner).is_going, self._store.events(run_id, after)

    def _end(self, live: LiveRun) -> None:
        live.end()
        last = live.events[-1] if live.started else None
        if last and not self._keeps:
            asyncio.get_running_loop().call_later(_UNSTORED_SECONDS, self._forget, live)
        elif isinstance(last, RunFinished) and not last.run.stored:
            self.keeper.hold(live)
        else:
            self._forget(live)

    def _forget(self, live: LiveRun) -> None:
        if self._live.pop(live.request.id, None) and live.request.out:
            shutil.rmtree(self._store.folder(live.request.id), ignore_errors=True)


def _mentions(run: RunState, search: str) -> bool:
    text = f"{run.task}\n{run.answer or ''}".casefold()
    return all(word in text for word in search.casefold().split())
