"""Runs and their events, in SQLite."""

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal
from uuid import uuid4

from filelock import FileLock, Timeout
from pydantic import BaseModel, TypeAdapter, ValidationError

from conductor.errors import ConductorError, InputError
from conductor.records.events import Event, RunFinished, RunStarted
from conductor.records.run import Evidence, Request, Run, Status
from experts.database import open_database, transaction

MIGRATIONS = {
    "runs and events": [
        """CREATE TABLE runs (
            id TEXT PRIMARY KEY, owner TEXT NOT NULL, started REAL NOT NULL, task TEXT NOT NULL,
            strategy TEXT NOT NULL, model TEXT NOT NULL, status TEXT NOT NULL, answer TEXT, evidence TEXT,
            holder TEXT)""",
        "CREATE INDEX runs_by_owner ON runs (owner, started)",
        """CREATE TABLE events (
            run_id TEXT NOT NULL REFERENCES runs ON DELETE CASCADE, seq INTEGER NOT NULL, json TEXT NOT NULL,
            PRIMARY KEY (run_id, seq))""",
    ],
    # No table changes, but an earlier release can't read these events, and must say so.
    "attempts and tool calls": [],
}
_EVENT: TypeAdapter[Event] = TypeAdapter(Event)
_SUMMARY_CHARACTERS = 300


class StoreError(ConductorError):
    """The store can't be read or written."""

    exit_status = 2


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


class StoredRun(BaseModel):
    summary: RunSummary
    request: Request
    run: Run | None
    """None until it has ended."""
    events: list[Event]


class RunStore:
    """Where `owner` is None, every owner's runs are meant."""

    def __init__(self, home: Path) -> None:
        self.path = home / "runs.db"
        self._folders = home / "runs"
        self._connection: sqlite3.Connection | None = None
        self._holder = uuid4().hex
        self._alive = self._lock(self._holder)

    def folder(self, run_id: str) -> Path:
        """The run's files and notes. It exists only if there are any."""
        return self._folders / run_id

    def append(self, event: Event) -> None:
        with self._database() as database, transaction(database):
            if isinstance(event, RunStarted):
                request = event.request
                database.execute(
                    "INSERT INTO runs VALUES (?, ?, ?, ?, ?, ?, 'running', NULL, NULL, ?) ON CONFLICT (id) DO UPDATE "
                    "SET status = 'running', model = excluded.model, answer = NULL, evidence = NULL",
                    (
                        request.id,
                        request.owner,
                        event.at,
                        _cut(request.task),
                        request.strategy,
                        event.model,
                        self._holder,
                    ),
                )
            elif isinstance(event, RunFinished):
                database.execute(
                    "UPDATE runs SET status = ?, answer = ?, evidence = ? WHERE id = ?",
                    (event.run.status, _cut(event.run.answer), event.run.evidence, event.run_id),
                )
            database.execute("INSERT INTO events VALUES (?, ?, ?)", (event.run_id, event.seq, event.model_dump_json()))

    def summaries(self, owner: str | None = None, limit: int = 50, offset: int = 0) -> list[RunSummary]:
        """The newest first."""
        where, values = ("", ()) if owner is None else ("WHERE owner = ?", (owner,))
        return self._select(f"{where} ORDER BY started DESC LIMIT ? OFFSET ?", *values, limit, offset)

    def summary(self, run_id: str, owner: str | None = None) -> RunSummary:
        """`run_id` may be the start of an id, if no other begins so."""
        mine = "WHERE id BETWEEN ?1 AND ?1 || 'g' AND owner = coalesce(?2, owner) LIMIT 2"
        found = self._select(mine, run_id, owner) if run_id.isascii() and run_id.isalnum() else []
        if len(found) != 1:
            problem = "More than one run begins with" if found else "There is no run"
            raise UnknownRunError(f"{problem} {run_id[:40]!r}. See `conductor runs list`.")
        return found[0]

    def load(self, run_id: str, owner: str | None = None) -> StoredRun:
        summary = self.summary(run_id, owner)
        with self._database() as database:
            rows = database.execute("SELECT json FROM events WHERE run_id = ? ORDER BY seq", (summary.id,))
            events = [_EVENT.validate_json(text) for (text,) in rows]
            requests = [event.request for event in events if isinstance(event, RunStarted)]
            if not requests:
                raise sqlite3.DatabaseError(f"run {summary.id} has lost its events")
        run = events[-1].run if isinstance(events[-1], RunFinished) else None
        return StoredRun(summary=summary, request=requests[-1], run=run, events=events)

    def delete(self, run_id: str, owner: str | None = None) -> None:
        run_id = self.summary(run_id, owner).id
        with self._database() as database, transaction(database):
            self._refuse_if_held(database, run_id)
            database.execute("DELETE FROM runs WHERE id = ?", (run_id,))
        shutil.rmtree(self.folder(run_id), ignore_errors=True)

    @contextmanager
    def claim(self, run_id: str) -> Iterator[None]:
        """Mark the run as ours. The system drops our lock if we die, which shows our runs as interrupted."""
        with self._database() as database, transaction(database):
            if not self._alive.is_locked:
                self._folders.mkdir(exist_ok=True, mode=0o700)
                self._alive.acquire()
            self._refuse_if_held(database, run_id)
            database.execute("UPDATE runs SET holder = ? WHERE id = ?", (self._holder, run_id))
        try:
            yield
        finally:
            with suppress(StoreError), self._database() as database:
                database.execute("UPDATE runs SET holder = NULL WHERE id = ?", (run_id,))

    def close(self) -> None:
        if self._alive.is_locked:
            self._alive.release()
            Path(self._alive.lock_file).unlink(missing_ok=True)
        if self._connection:
            self._connection.close()
            self._connection = None

    def _select(self, clause: str, *values: Any) -> list[RunSummary]:
        names, found = list(RunSummary.model_fields), []
        with self._database() as database:
            for holder, *row in database.execute(f"SELECT holder, {', '.join(names)} FROM runs {clause}", values):
                found.append(RunSummary(**dict(zip(names, row, strict=True))))
                if found[-1].status == "running" and not self._is_alive(holder):
                    found[-1].status = "interrupted"
        return found

    def _refuse_if_held(self, database: sqlite3.Connection, run_id: str) -> None:
        row = database.execute("SELECT holder FROM runs WHERE id = ?", (run_id,)).fetchone()
        if row and self._is_alive(row[0]):
            raise InputError(f"Run {run_id} is still going on.")

    def _is_alive(self, holder: str | None) -> bool:
        if holder is None or holder == self._holder:
            return holder is not None
        try:
            with self._lock(holder).acquire(blocking=False):
                (self._folders / f"{holder}.lock").unlink(missing_ok=True)
                return False
        except Timeout:
            return True

    def _lock(self, holder: str) -> FileLock:
        return FileLock(self._folders / f"{holder}.lock", thread_local=False)

    @contextmanager
    def _database(self) -> Iterator[sqlite3.Connection]:
        try:
            if self._connection is None:
                self._connection = open_database(self.path, MIGRATIONS)
                self._connection.execute("PRAGMA secure_delete = ON")
            yield self._connection
        except (sqlite3.Error, OSError, ValidationError) as error:
            cause = "it holds a damaged record" if isinstance(error, ValidationError) else error
            raise StoreError(
                f"Can't use the run store {self.path}: {cause}. If the disk is full, make room. "
                "If the file is damaged, move it aside and a new one is made."
            ) from error


def _cut(text: str | None) -> str | None:
    return text and text[:_SUMMARY_CHARACTERS]
