"""Runs and their events, in SQLite."""

import asyncio
import re
import shutil
import sqlite3
from collections.abc import AsyncIterator, Callable, Collection, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, asynccontextmanager, closing, suppress
from functools import partial
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, TypeAdapter

from conductor.errors import InputError
from conductor.records import claims
from conductor.records.before_snapshots import migrate
from conductor.records.connection import Connection, StoreError, folded
from conductor.records.events import AttemptFinished, Event, RunFinished, RunStarted
from conductor.records.holders import Holders
from conductor.records.run import Evidence, Request, Run, Status
from conductor.records.run_files import WORKSPACE
from conductor.records.schema import DISPUTED, WHOLE_ANSWER, WHOLE_TASK, write_event
from experts.database import transaction
from sandbox import Workspace
from sandbox.files.contents import Contents

__all__ = ["LAST", "RunStore", "RunSummary", "StoreError", "StoredRun", "UnknownRunError"]

LAST = "last"
_EVENT: TypeAdapter[Event] = TypeAdapter(Event)
_PAGE_CHARACTERS = 256 * 1024
_PRUNED_AT_ONCE = 200
_SPARE_SHARE = 0.1
"""Deleting rewrites the file once this much of it is unused."""


class UnknownRunError(InputError):
    """No stored run has that id."""


class RunSummary(BaseModel):
    """A line in a list of runs. The task and the answer are cut short."""

    id: str
    owner: str
    started: float
    task: str
    strategy: str
    model: str
    status: Status | Literal["running", "interrupted"]
    answer: str | None
    evidence: Evidence | None
    follows: str | None = None
    thread: str = ""
    """The id of the run that began its conversation, which may since have been deleted."""
    disputed: bool = False
    """Half of its attempts, or more, did not reach its answer."""


class StoredRun(BaseModel):
    summary: RunSummary
    request: Request
    run: Run | None
    """None until it has ended."""
    events: list[Event]

    @property
    def winner(self) -> int:
        """The attempt whose answer was given."""
        if self.run and self.run.agreement and self.run.agreement.winner:
            return self.run.agreement.winner
        given = (self.run.answer, self.run.evidence) if self.run else None
        finished = (event for event in self.events if isinstance(event, AttemptFinished))
        return next((event.attempt for event in finished if (event.answer, event.evidence) == given), 1)


class RunStore:
    """Where `owner` is None, every owner's runs are meant.

    Any thread may call it. Only `claimed` and `soon` belong on an event loop: the rest may wait for the disk or a lock.
    """

    def __init__(self, home: Path) -> None:
        self.path = home / "runs.db"
        self._home = home.absolute()
        self._folders = self._home / "runs"
        self.contents = Contents(self._home / "contents")
        """To read. A run stores content through its `workspace`."""
        self._holders = Holders(self._folders)
        # Two connections, so that no read queues behind a write that is waiting for another process.
        self._reader, self._writer = Connection(self.path), Connection(self.path)
        self._queue = ThreadPoolExecutor(1, "run-store")

    def folder(self, run_id: str) -> Path:
        """The run's files and notes. It exists only if there are any."""
        return self._folders / run_id

    def workspace(self, run_id: str, stored: StoredRun | None = None) -> Workspace:
        """The run's files. Raises OSError if their record is damaged."""
        folder, contents = self.folder(run_id), Contents(self.contents.folder, partial(self._claim, run_id))
        had_files = (folder / "files").exists() or (stored and (stored.request.files or stored.request.tests))
        if had_files and not (folder / WORKSPACE).exists():
            stored = stored or self.load(run_id)
            try:
                migrate(folder, stored.request, stored.run, contents, self._home)
            except ValueError as error:
                raise InputError(str(error)) from None
        return Workspace(folder / WORKSPACE, contents=contents)

    def version(self, run_id: str, digest: str) -> Path | None:
        """Content that one of the run's executions wrote, in any attempt."""
        if not re.fullmatch("[0-9a-f]{64}", digest):
            return None
        contents = self.workspace(run_id).contents
        with self._reader.use() as database:
            is_its_own = claims.has_claim(database, run_id, digest)
        return contents.path(digest, "that file") if is_its_own else None

    def forget(self, run_id: str) -> None:
        """Drop what was kept for a run that never started."""
        with suppress(StoreError):  # then `prune` will
            with self._reader.use() as database:
                is_stored = bool(database.execute("SELECT 1 FROM runs WHERE id = ?", (run_id,)).fetchall())
                has_claims = claims.has_claim(database, run_id)
            if not is_stored:
                shutil.rmtree(self.folder(run_id), ignore_errors=True)
            if has_claims and not is_stored:
                with self._writer.use() as database, transaction(database):
                    claims.release(database, run_id, self.contents)

    def soon(self, work: Callable[[], None]) -> Future[None]:
        """Do it in the store's own thread, after all that was queued before."""
        return self._queue.submit(work)

    def restore(self, events: Sequence[Event]) -> None:
        """Store all of these events or none. Some may be stored already."""
        with self._writer.use() as database, transaction(database):
            for event in events:
                write_event(database, event, self._holders.us)

    def summaries(
        self,
        owner: str | None = None,
        limit: int = 50,
        offset: int = 0,
        search: str | None = None,
        thread: str | None = None,
    ) -> list[RunSummary]:
        """The newest first. Each word of `search` must be in the task or the answer, or begin the id."""
        words = folded(search or "").strip() or None
        tests = {"owner = ?": owner, "thread = ?": thread, f"matches(?, id, {WHOLE_TASK}, {WHOLE_ANSWER})": words}
        given = {test: value for test, value in tests.items() if value is not None}
        where = f"WHERE {' AND '.join(given)}" if given else ""
        return self._select(f"{where} ORDER BY started DESC LIMIT ? OFFSET ?", *given.values(), limit, offset)

    def summary(self, run_id: str, owner: str | None = None) -> RunSummary:
        """`run_id` may be `last`, or the start of an id if no other begins so."""
        if run_id == LAST:
            found = self.summaries(owner, limit=1)
        else:
            mine = "WHERE id BETWEEN ?1 AND ?1 || 'g' AND owner = coalesce(?2, owner) LIMIT 2"
            found = self._select(mine, run_id, owner) if run_id.isascii() and run_id.isalnum() else []
        if len(found) != 1:
            problem = "More than one run begins with" if found else "There is no run"
            raise UnknownRunError(f"{problem} {run_id[:40]!r}. See `conductor runs list`.")
        return found[0]

    def require(self, run_id: str) -> None:
        """Fails too while the run is being deleted, as that removes its files before its row."""
        if self._deletion_mark(run_id).exists():
            raise UnknownRunError(f"There is no run {run_id!r}. See `conductor runs list`.")
        self.summary(run_id)

    def load(self, run_id: str, owner: str | None = None) -> StoredRun:
        summary = self.summary(run_id, owner)
        with self._reader.use() as database:
            rows = database.execute("SELECT json FROM events WHERE run_id = ? ORDER BY seq", (summary.id,)).fetchall()
            events = [_EVENT.validate_json(text) for (text,) in rows]
        if not events:
            self.summary(summary.id)  # it may just have been deleted
        if not (requests := [event.request for event in events if isinstance(event, RunStarted)]):
            raise StoreError(f"Can't use the run store {self.path}: run {summary.id} has lost its events.")
        run = events[-1].run if isinstance(events[-1], RunFinished) else None
        return StoredRun(summary=summary, request=requests[-1], run=run, events=events)

    def events(self, run_id: str, after: int) -> list[Event]:
        """The next few events past number `after`: at least one, if there is any."""
        events, size = [], 0
        query = "SELECT json FROM events WHERE run_id = ? AND seq > ? ORDER BY seq"
        with self._reader.use() as database, closing(database.execute(query, (run_id, min(after, 2**62)))) as rows:
            for (text,) in rows:
                events.append(_EVENT.validate_json(text))
                if (size := size + len(text)) >= _PAGE_CHARACTERS:
                    break
        return events

    def delete(self, run_id: str, owner: str | None = None) -> None:
        run_id = self.summary(run_id, owner).id
        if not self._remove([run_id]):
            raise InputError(f"Run {run_id} is still going on.")
        with suppress(StoreError):  # the run is gone, and new runs will use its space
            self._shrink(_SPARE_SHARE)

    def prune(self, started_before: float) -> int:
        """Delete these runs, unless they are still going on, and give the space back. Returns how many."""
        with self._reader.use() as database:
            old = [id for (id,) in database.execute("SELECT id FROM runs WHERE started < ?", (started_before,))]
            old_claims = claims.abandoned(database)
        for run_id in old_claims:
            self.forget(run_id)
        claims.clear_incoming(self.contents)
        count = sum(self._remove(old[at : at + _PRUNED_AT_ONCE]) for at in range(0, len(old), _PRUNED_AT_ONCE))
        try:
            self._shrink(0)
        except StoreError as error:
            raise StoreError(f"Runs deleted: {count:,}. Shrinking the file failed, so prune again. {error}") from error
        return count

    @asynccontextmanager
    async def claimed(self, run_id: str) -> AsyncIterator[None]:
        """Mark the run as ours while it goes on. If we die, it shows as interrupted."""
        if run_id in self._holders.our_runs:
            raise InputError(f"Run {run_id} is still going on.")
        self._holders.our_runs.add(run_id)
        try:
            if await asyncio.to_thread(self._prepare, run_id):
                await asyncio.wrap_future(self.soon(partial(self._take_over, run_id)))
            yield
        finally:
            self._holders.our_runs.discard(run_id)
            self.soon(partial(self._release, run_id))

    def close(self) -> None:
        """Waits for the queued writes."""
        queue, self._queue = self._queue, ThreadPoolExecutor(1, "run-store")
        queue.shutdown()
        self._holders.close()
        self._reader.close()
        self._writer.close()

    def _claim(self, run_id: str, digests: Collection[str]) -> None:
        try:
            with self._writer.use() as database, transaction(database):
                claims.claim(database, run_id, digests)
        except StoreError as error:
            raise OSError(str(error).rstrip(".")) from error

    def _prepare(self, run_id: str) -> bool:
        """Whether the run is stored already. A new one is marked as ours by its first event."""
        with self._reader.use() as database:
            self._holders.show_that_we_live()
            return bool(database.execute("SELECT 1 FROM runs WHERE id = ?", (run_id,)).fetchall())

    def _take_over(self, run_id: str) -> None:
        with self._writer.use() as database, transaction(database):
            if (holder := _holder(database, run_id)) != self._holders.us and self._holders.holds(holder, run_id):
                raise InputError(f"Run {run_id} is still going on.")
            database.execute("UPDATE runs SET holder = ? WHERE id = ?", (self._holders.us, run_id))

    def _release(self, run_id: str) -> None:
        with suppress(StoreError), self._writer.use() as database:
            if _holder(database, run_id) == self._holders.us:
                database.execute("UPDATE runs SET holder = NULL WHERE id = ?", (run_id,))

    def _remove(self, run_ids: Sequence[str]) -> int:
        with ExitStack() as marks, self._writer.use() as database, transaction(database):
            ended = [id for id in run_ids if not self._holders.holds(_holder(database, id), id)]
            for run_id in ended:
                with suppress(OSError):  # a full disk must not stop a deletion
                    (mark := self._deletion_mark(run_id)).touch()
                    marks.callback(mark.unlink, missing_ok=True)
                database.execute("DELETE FROM runs WHERE id = ?", (run_id,))
                shutil.rmtree(self.folder(run_id), ignore_errors=True)  # before the commit, which needs room
                claims.release(database, run_id, self.contents)
        return len(ended)

    def _deletion_mark(self, run_id: str) -> Path:
        return self.folder(run_id).with_name(f"{run_id}.deleting")

    def _shrink(self, spare_share: float) -> None:
        with self._writer.use() as database:
            spare, pages = database.execute("SELECT * FROM pragma_freelist_count, pragma_page_count").fetchone()
            if spare > spare_share * pages:
                database.execute("VACUUM")
                database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()

    def _select(self, clause: str, *values: Any) -> list[RunSummary]:
        names, found = list(RunSummary.model_fields), []
        with self._reader.use() as database:
            columns = ", ".join(DISPUTED if name == "disputed" else name for name in names)
            rows = database.execute(f"SELECT holder, {columns} FROM runs {clause}", values).fetchall()
            for holder, *row in rows:
                found.append(summary := RunSummary(**dict(zip(names, row, strict=True))))
                if summary.status == "running" and not self._holders.holds(holder, summary.id):
                    summary.status = "interrupted"
        return found


def _holder(database: sqlite3.Connection, run_id: str) -> str | None:
    rows = database.execute("SELECT holder FROM runs WHERE id = ?", (run_id,)).fetchall()
    return rows[0][0] if rows else None
