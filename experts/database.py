"""SQLite files that several processes share and that outlive releases."""

import os
import sqlite3
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

Migrations = Mapping[str, Sequence[str]]
"""Statements by migration name, oldest first. Only ever append: a file's version is how many it has had."""

_BUSY_SECONDS = 30
_CREATING = threading.Lock()


class NewerFormatError(sqlite3.DatabaseError):
    """The file was written by a later release."""


def open_database(path: Path, migrations: Migrations) -> sqlite3.Connection:
    """Open `path`, readable by its owner only, at the newest version. Use it from one thread at a time."""
    path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    # Closing a descriptor of a database that another thread has open would drop this process's locks on it.
    with _CREATING, suppress(FileExistsError):
        os.close(os.open(path, os.O_CREAT | os.O_EXCL | os.O_RDWR, 0o600))
    database = sqlite3.connect(path, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False)
    try:
        _use_write_ahead_log(database)
        if _version(database) != len(migrations):
            _migrate(database, migrations)
    except BaseException:
        database.close()
        raise
    return database


@contextmanager
def transaction(database: sqlite3.Connection) -> Iterator[None]:
    """All or nothing. The write lock is taken first, so that writers queue instead of failing."""
    database.execute("BEGIN IMMEDIATE")
    with database:
        yield


def _use_write_ahead_log(database: sqlite3.Connection) -> None:
    # Changing the journal mode ignores the busy time-out, and processes race to do it on a new file.
    deadline = time.monotonic() + _BUSY_SECONDS
    while True:
        try:
            database.execute("PRAGMA journal_mode = WAL")
            break
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
    database.execute("PRAGMA synchronous = NORMAL")
    database.execute("PRAGMA foreign_keys = ON")


def _version(database: sqlite3.Connection) -> int:
    return int(database.execute("PRAGMA user_version").fetchone()[0])


def _migrate(database: sqlite3.Connection, migrations: Migrations) -> None:
    with transaction(database):
        version = _version(database)
        if version > len(migrations):
            raise NewerFormatError(
                f"its format is version {version} and this release reads up to {len(migrations)}: upgrade metaconductor"
            )
        for statements in list(migrations.values())[version:]:
            for statement in statements:
                database.execute(statement)
        database.execute(f"PRAGMA user_version = {len(migrations)}")
