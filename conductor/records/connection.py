"""A connection to the run store, whose failures name the file and what to do."""

import sqlite3
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Lock

from pydantic import ValidationError

from conductor.errors import ConductorError
from conductor.records.schema import MIGRATIONS
from experts.database import open_database


class StoreError(ConductorError):
    """The store can't be read or written."""

    exit_status = 2


class Connection:
    """Opened when it is first needed, and used by one thread at a time."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = Lock()
        self._open: sqlite3.Connection | None = None

    @contextmanager
    def use(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._lock:
                if self._open is None:
                    self._open = open_database(self._path, MIGRATIONS)
                    self._open.execute("PRAGMA secure_delete = ON")
                    self._open.create_function("matches", 4, _matches, deterministic=True)
                yield self._open
        except (sqlite3.Error, OSError, ValidationError) as error:
            cause = "it holds a damaged record" if isinstance(error, ValidationError) else error
            raise StoreError(
                f"Can't use the run store {self._path}: {cause}. If the disk is full, make room. "
                "If the file is damaged, move it aside and a new one is made."
            ) from error

    def close(self) -> None:
        with self._lock:
            if self._open:
                self._open.close()
                self._open = None


def _matches(words: str, run_id: str, task: str | None, answer: str | None) -> bool:
    text = folded(f"{task or ''}\n{answer or ''}")
    return all(word in text or (len(word) >= 4 and run_id.startswith(word)) for word in words.split())


def folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text.encode(errors="replace").decode()).casefold()
