"""Runs, their events and their files. By default they are in SQLite and in folders beside it."""

import asyncio
import re
import shutil
from collections.abc import AsyncIterator, Callable, Collection, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, asynccontextmanager, suppress
from functools import partial
from pathlib import Path

from sqlalchemy import Connection, delete, select

from conductor.errors import InputError
from conductor.records import claims, rows
from conductor.records.before_snapshots import migrate
from conductor.records.database import Database, SQLite
from conductor.records.events import Event, RunFinished, RunStarted
from conductor.records.reading import RunReader
from conductor.records.run_files import WORKSPACE
from conductor.records.shelf import FolderShelf, Shelf
from conductor.records.stored import Hold, Order, StillGoingError, StoredRun, StoreError, UnknownRunError
from conductor.records.tables import runs
from experts.memory.notes import Notebook
from sandbox import Workspace
from sandbox.files.contents import Contents

_PRUNED_AT_ONCE = 200
_SPARE_SHARE = 0.1
"""Deleting rewrites the file once this much of it is unused."""


class RunStore(RunReader):
    """Any thread may call it. Only `claimed` and `soon` belong on an event loop: the rest may have to wait."""

    is_shared = False
    """Whether processes on other machines use it too."""
    gathering_seconds = 0.01
    """How long an event may wait for the next, so that both are one write."""
    _WRITERS = 1

    def __init__(self, home: Path, database: Database | None = None) -> None:
        self.home = home.absolute()
        super().__init__(database or SQLite(home / "runs.db", self.home / "runs"), self.home / "runs")
        self.contents = Contents(self.home / "contents")
        """To read. A run stores content through its `workspace`."""
        self._queues = self._new_queues()

    def workspace(self, run_id: str, stored: StoredRun | None = None) -> Workspace:
        """The run's files. Raises OSError if their record is damaged."""
        folder, contents = self.folder(run_id), self._contents_for(run_id)
        had_files = (folder / "files").exists() or (stored and (stored.request.files or stored.request.tests))
        if had_files and not (folder / WORKSPACE).exists():
            stored = stored or self.load(run_id)
            try:
                migrate(folder, stored.request, stored.run, contents, self.home)
            except ValueError as error:
                raise InputError(str(error)) from None
        return Workspace(folder / WORKSPACE, contents=contents)

    def version(self, run_id: str, digest: str) -> Path | None:
        """Content that one of the run's executions wrote, in any attempt."""
        if not re.fullmatch("[0-9a-f]{64}", digest):
            return None
        contents = self.workspace(run_id).contents
        with self.database.reading() as connection:
            is_its_own = claims.has_claim(connection, run_id, digest)
        return contents.path(digest, "that file") if is_its_own else None

    def require(self, run_id: str) -> None:
        """Fails too while the run is being deleted, as that removes its files before its row."""
        if self._deletion_mark(run_id).exists():
            raise UnknownRunError(f"There is no run {run_id!r}. See `conductor runs list`.")
        self.summary(run_id)

    def notebook(self, owner: str, hold: Hold | None = None) -> Notebook | None:
        """None where the Memory expert keeps lasting notes in its own files."""
        return None

    def shelf(self, owner: str) -> Shelf:
        return FolderShelf((self.home / "owners" / owner if owner else self.home) / "uploads")

    def check(self) -> None:
        """Raises `StoreError` unless all its parts answer."""
        self.summaries(limit=1)

    def soon(self, run_id: str, work: Callable[[], None]) -> Future[None]:
        """Do it in a thread of the store's, after all that was queued for that run before."""
        return self._queues[hash(run_id) % self._WRITERS].submit(work)

    @asynccontextmanager
    async def claimed(self, hold: Hold) -> AsyncIterator[None]:
        """Mark the run as ours while it goes on. If we die, it shows as interrupted, or as queued if it is ordered."""
        if hold.run_id in self.holds:
            raise StillGoingError(hold.run_id)
        self.holds[hold.run_id] = hold
        try:
            if hold.for_order or (not hold.is_new and await asyncio.to_thread(self._is_stored, hold.run_id)):
                await asyncio.wrap_future(self.soon(hold.run_id, partial(self._take_over, hold)))
            yield
        finally:
            del self.holds[hold.run_id]
            self.soon(hold.run_id, partial(self._release, hold))
            hold.released.set()

    def restore(self, events: Sequence[Event], hold: Hold | None = None) -> None:
        """Store all of these events of one run, or none. Some may be stored already."""
        run_id = hold.run_id if hold else events[0].run_id
        has_ended = bool(events) and isinstance(events[-1], RunFinished)
        columns = rows.columns_after(self.database, events)
        may_change = columns or self.is_shared or not hold  # on one machine, nobody takes a run from a live holder
        columns["holder"] = None if has_ended else self.database.us
        with self._writing(run_id, hold) as connection:
            if may_change and not rows.change_run(connection, run_id, hold.takeover if hold else None, **columns):
                if hold and (hold.is_marked or rows.thread_of(connection, run_id)):
                    raise hold.lose()
                if not (events and isinstance(start := events[0], RunStarted)):
                    raise StoreError(f"Run {run_id} has been deleted.")
                self.database.show_that_we_live()
                rows.add_run(self.database, connection, start.request, started=start.at, **columns)
            rows.write_events(connection, events)
            if has_ended:
                rows.end_order(connection, run_id)
        if hold:
            hold.is_marked = not has_ended

    def place(self, order: Order, hold: Hold) -> None:
        """From here on the run goes on, even if we die."""
        with self._writing(hold.run_id, hold) as connection:
            self.database.show_that_we_live()
            self._add_order(connection, order, hold, self.database.us)
        hold.order, hold.is_marked = order, True

    def withdraw(self, hold: Hold) -> None:
        """Take its order back. A run that was stored before stays as it was, and a new one goes."""
        with self.database.writing() as connection:
            if rows.change_run(connection, hold.run_id, hold.takeover, holder=None):
                rows.end_order(connection, hold.run_id)
                connection.execute(delete(runs).where(runs.c.id == hold.run_id, runs.c.status == "queued"))
        self.forget(hold.run_id)

    def claim_now(self, run_id: str, digests: Collection[str]) -> None:
        if digests:
            with self.database.writing() as connection:
                self.database.lock_contents(connection, to_remove=False)
                claims.claim(connection, run_id, digests)

    def forget(self, run_id: str) -> None:
        """Drop what was kept for a run that was never stored."""
        with suppress(StoreError):  # then `prune` will
            with self.database.reading() as connection:
                if rows.thread_of(connection, run_id):
                    return
                has_claims = claims.has_claim(connection, run_id)
            shutil.rmtree(self.folder(run_id), ignore_errors=True)
            if has_claims:
                with self.database.writing() as connection:
                    self._remove_files(connection, run_id)

    def delete(self, run_id: str, owner: str | None = None) -> None:
        run_id = self.summary(run_id, owner).id
        if not self._remove([run_id]):
            raise StillGoingError(run_id)
        with suppress(StoreError):  # the run is gone, and new runs will use its space
            self.database.shrink(_SPARE_SHARE)

    def prune(self, started_before: float) -> int:
        """Delete these runs, unless they are still going on, and give the space back. Returns how many."""
        promised = set(self.ordered())
        with self.database.reading() as connection:
            found = connection.scalars(select(runs.c.id).where(runs.c.started < started_before).order_by(runs.c.id))
            old = [run_id for run_id in found if run_id not in promised]
            old_claims = claims.abandoned(connection)
        for run_id in old_claims:
            self.forget(run_id)
        claims.clear_incoming(self.contents)
        count = sum(self._remove(old[at : at + _PRUNED_AT_ONCE]) for at in range(0, len(old), _PRUNED_AT_ONCE))
        try:
            self.database.shrink(0)
        except StoreError as error:
            raise StoreError(f"Runs deleted: {count:,}. Shrinking the file failed, so prune again. {error}") from error
        return count

    def close(self) -> None:
        """Waits for the queued writes."""
        queues, self._queues = self._queues, self._new_queues()
        for queue in queues:
            queue.shutdown()
        self.database.close()

    def _new_queues(self) -> list[ThreadPoolExecutor]:
        return [ThreadPoolExecutor(1, "run-store") for _ in range(self._WRITERS)]

    def _writing(self, run_id: str, hold: Hold | None) -> AbstractContextManager[Connection]:
        """A transaction on that run, which also stores whatever of its files isn't stored yet."""
        if hold and hold.is_lost:
            raise hold.lose()
        return self.database.writing()

    def _add_order(self, connection: Connection, order: Order, hold: Hold, holder: str | None, **columns: int) -> None:
        if not hold.is_marked:
            new = {"started": order.at, "model": order.model, "status": "queued", "holder": holder}
            rows.add_run(self.database, connection, order.request, **new)
        elif rows.change_run(connection, hold.run_id, hold.takeover, holder=holder):
            rows.end_order(connection, hold.run_id)
        else:
            raise hold.lose()
        rows.add_order(connection, hold.run_id, order.model_dump_json(), **columns)

    def _contents_for(self, run_id: str) -> Contents:
        return Contents(self.contents.folder, partial(self._claim, run_id))

    def _claim(self, run_id: str, digests: Collection[str]) -> None:
        try:
            self.claim_now(run_id, digests)
        except StoreError as error:
            raise OSError(str(error).rstrip(".")) from error

    def _is_stored(self, run_id: str) -> bool:
        """A new run is marked as ours by its order or its first event."""
        with self.database.reading() as connection:
            self.database.show_that_we_live()
            return bool(rows.thread_of(connection, run_id))

    def is_going(self, connection: Connection, run_id: str, but_for_us: bool = False) -> bool:
        """Locks its row."""
        holder = rows.lock_run(connection, run_id)
        return not (but_for_us and holder == self.database.us) and self._is_held(connection, holder, run_id)

    def _take_over(self, hold: Hold) -> None:
        with self.database.writing() as connection:
            self.database.show_that_we_live()
            # In a shared store an order goes to whoever has its job, as a holder that lives may be paused.
            if not (hold.for_order and self.is_shared) and self.is_going(connection, hold.run_id, but_for_us=True):
                raise StillGoingError(hold.run_id)
            rows.take_run(connection, hold.run_id, self.database.us)
            hold.takeover, hold.order, job = rows.standing(connection, hold.run_id)
            if hold.for_order and not (hold.order and hold.job in (None, job)):
                raise hold.lose()
        hold.is_marked = True

    def _release(self, hold: Hold) -> None:
        if hold.is_marked and not hold.is_lost:
            with suppress(StoreError), self._writing(hold.run_id, hold) as connection:
                if not rows.change_run(connection, hold.run_id, hold.takeover, holder=None):
                    raise hold.lose()

    def _remove(self, run_ids: Sequence[str]) -> int:
        with ExitStack() as marks, self.database.writing() as connection:
            ended = [run_id for run_id in run_ids if not self.is_going(connection, run_id)]
            for run_id in ended:
                with suppress(OSError):  # a full disk must not stop a deletion
                    (mark := self._deletion_mark(run_id)).touch()
                    marks.callback(mark.unlink, missing_ok=True)
                connection.execute(delete(runs).where(runs.c.id == run_id))
                self._remove_files(connection, run_id)  # before the commit, which needs room
        return len(ended)

    def _remove_files(self, connection: Connection, run_id: str) -> None:
        shutil.rmtree(self.folder(run_id), ignore_errors=True)
        self.database.lock_contents(connection, to_remove=True)
        self._remove_contents(claims.release(connection, run_id))

    def _remove_contents(self, digests: Collection[str]) -> None:
        for digest in digests:
            with suppress(OSError):
                self.contents.place(digest).unlink()

    def _deletion_mark(self, run_id: str) -> Path:
        return self.folder(run_id).with_name(f"{run_id}.deleting")
