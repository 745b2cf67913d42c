"""What the run store needs of a database, and the SQLite file that is the default."""

import sqlite3
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from threading import Lock
from uuid import uuid4

from pydantic import ValidationError
from sqlalchemy import Boolean, ColumnElement, Connection, NullPool, create_engine, func, literal_column
from sqlalchemy.exc import DBAPIError

from conductor.records.holders import Holders
from conductor.records.schema import MIGRATIONS
from conductor.records.stored import StoreError
from conductor.records.tables import SUMMARY_CHARACTERS, runs
from experts.database import open_database

SHORTEST_ID_START = 4
_WHOLE_TASK = f"""CASE WHEN length(task) >= {SUMMARY_CHARACTERS} THEN coalesce(orders.json, (SELECT json FROM events
    WHERE run_id = id AND seq = 1 AND json_valid(json))) END"""
_WHOLE_ANSWER = f"""CASE WHEN length(answer) >= {SUMMARY_CHARACTERS} THEN (SELECT json FROM events
    WHERE run_id = id AND json_valid(json) ORDER BY seq DESC LIMIT 1) END"""


class Database(ABC):
    """Any thread may use it. Each failure is a `StoreError` that names the place and the cause."""

    def __init__(self, place: str) -> None:
        self.place = place
        self.us = uuid4().hex
        """This process, as the holder of runs."""

    @abstractmethod
    def reading(self) -> AbstractContextManager[Connection]:
        """Each statement stands by itself."""

    @abstractmethod
    def writing(self) -> AbstractContextManager[Connection]:
        """All or nothing."""

    @abstractmethod
    def is_alive(self, holder: str, connection: Connection) -> bool: ...

    @abstractmethod
    def matching(self, words: str) -> ColumnElement[bool]:
        """Whether each of the folded words is in a run's task or answer, or begins its id."""

    @abstractmethod
    def searchable(self, **texts: str | None) -> dict[str, str]:
        """The columns that `matching` needs for a run's `task` or `answer`."""

    @abstractmethod
    def lock_contents(self, connection: Connection, to_remove: bool) -> None:
        """Until the transaction ends, so that content is never removed while it is being claimed."""

    @abstractmethod
    def shrink(self, spare_share: float) -> None:
        """Give the space back, if more than this share is unused."""

    @abstractmethod
    def show_that_we_live(self) -> None: ...

    @abstractmethod
    def close(self) -> None:
        """It opens again when it is used."""


class SQLite(Database):
    def __init__(self, path: Path, locks: Path) -> None:
        super().__init__(str(path))
        self._path = path
        self._holders = Holders(locks, self.us)
        self._engine = create_engine("sqlite://", creator=self._connect, poolclass=NullPool)
        # Two connections, so that no read queues behind a write that is waiting for another process.
        self._locks = {"reader": Lock(), "writer": Lock()}
        self._open: dict[str, Connection] = {}

    def reading(self) -> AbstractContextManager[Connection]:
        return self._using("reader")

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        with self._using("writer") as connection, connection.begin():
            connection.exec_driver_sql("BEGIN IMMEDIATE")  # so that writers queue instead of failing
            yield connection

    def is_alive(self, holder: str, connection: Connection) -> bool:
        return self._holders.is_alive(holder)

    def matching(self, words: str) -> ColumnElement[bool]:
        task = func.coalesce(func.json_extract(literal_column(_WHOLE_TASK), "$.request.task"), runs.c.task)
        answer = func.coalesce(func.json_extract(literal_column(_WHOLE_ANSWER), "$.run.answer"), runs.c.answer)
        return func.matches(words, runs.c.id, task, answer, type_=Boolean)

    def searchable(self, **texts: str | None) -> dict[str, str]:
        return {}

    def lock_contents(self, connection: Connection, to_remove: bool) -> None:
        """A writer has the whole file locked."""

    def shrink(self, spare_share: float) -> None:
        with self._using("writer") as connection, connection.begin():
            spare, pages = connection.exec_driver_sql("SELECT * FROM pragma_freelist_count, pragma_page_count").one()
            if spare > spare_share * pages:
                connection.exec_driver_sql("VACUUM")
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").all()

    def show_that_we_live(self) -> None:
        self._holders.show_that_we_live()

    def close(self) -> None:
        self._holders.close()
        for role, lock in self._locks.items():
            with lock:
                if connection := self._open.pop(role, None):
                    connection.close()

    @contextmanager
    def _using(self, role: str) -> Iterator[Connection]:
        try:
            with self._locks[role]:
                if role not in self._open:
                    self._open[role] = self._engine.connect()
                yield self._open[role]
        except (DBAPIError, sqlite3.Error, OSError, ValidationError) as error:
            cause = "it holds a damaged record" if isinstance(error, ValidationError) else getattr(error, "orig", error)
            raise StoreError(
                f"Can't use the run store {self._path}: {cause}. If the disk is full, make room. "
                "If the file is damaged, move it aside and a new one is made."
            ) from error

    def _connect(self) -> sqlite3.Connection:
        connection = open_database(self._path, MIGRATIONS)
        connection.execute("PRAGMA secure_delete = ON")
        connection.create_function("matches", 4, _matches, deterministic=True)
        return connection


def _matches(words: str, run_id: str, task: str | None, answer: str | None) -> bool:
    text = folded(f"{task or ''}\n{answer or ''}")
    return all(word in text or (len(word) >= SHORTEST_ID_START and run_id.startswith(word)) for word in words.split())


def folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text.encode(errors="replace").decode()).casefold()
