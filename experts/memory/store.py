"""Notes in a SQLite file, by namespace and key."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TypeVar

from experts.database import Migrations, open_database, transaction
from experts.memory.notes import Note, Notebook, Notes, folded_key
from experts.protocol import ExpertError

FILE_NAME = "memory.db"
_T = TypeVar("_T")

_MIGRATIONS: Migrations = {
    "notes": [
        "CREATE TABLE namespaces (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE)",
        """CREATE TABLE notes (
            id INTEGER PRIMARY KEY,
            namespace INTEGER NOT NULL REFERENCES namespaces,
            folded_key TEXT NOT NULL,
            key TEXT NOT NULL,
            stored_at TEXT NOT NULL,
            value TEXT NOT NULL,
            UNIQUE (namespace, folded_key)
        )""",
        "CREATE VIRTUAL TABLE note_index USING fts5(terms, tokenize = ascii, detail = none, columnsize = 0)",
        "CREATE TRIGGER unindex AFTER DELETE ON notes BEGIN DELETE FROM note_index WHERE rowid = old.id; END",
    ],
}
# A note's id starts with its namespace's, so that a search reads only that namespace's part of the index.
_IDS_PER_NAMESPACE = 2**32
_NAMESPACE = "(SELECT id FROM namespaces WHERE name = ?)"


@contextmanager
def open_notes(folder: Path) -> Iterator[sqlite3.Connection]:
    """The notes' database in `folder`. A failure of the file, then or later, is an `ExpertError` that names it."""
    path = folder / FILE_NAME
    try:
        with closing(open_database(path, _MIGRATIONS)) as database:
            yield database
    except BrokenPipeError:  # the reader of an export has left
        raise
    except (sqlite3.Error, OSError) as error:
        raise ExpertError(f"The notes in {path} can't be used: {error}") from error


def namespaces(database: sqlite3.Connection) -> list[str]:
    """Those that have notes."""
    query = "SELECT name FROM namespaces WHERE EXISTS (SELECT 1 FROM notes WHERE namespace = namespaces.id)"
    return sorted(name for (name,) in database.execute(query))


class FileNotebook(Notebook):
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def namespaces(self) -> list[str]:
        with open_notes(self._folder) as database:
            return namespaces(database)

    def use(self, namespace: str, work: Callable[[Notes], _T], write: bool) -> _T:
        with open_notes(self._folder) as database, (notes := FileNotes(database, namespace)).transaction(write=write):
            return work(notes)


class FileNotes(Notes):
    """One namespace. Change it inside a `transaction`."""

    def __init__(self, database: sqlite3.Connection, namespace: str) -> None:
        self._database = database
        self._namespace = namespace

    def __len__(self) -> int:
        query = f"SELECT count(*) FROM notes WHERE namespace = {_NAMESPACE}"
        return int(self._database.execute(query, [self._namespace]).fetchone()[0])

    @contextmanager
    def transaction(self, *, write: bool = True) -> Iterator[None]:
        """All or nothing, on one view of the notes. Reading waits for nobody."""
        if write:
            with transaction(self._database):
                yield
        else:
            self._database.execute("BEGIN")
            with self._database:
                yield

    def add(self, note: Note) -> None:
        self._database.execute("INSERT OR IGNORE INTO namespaces (name) VALUES (?)", [self._namespace])
        number = self._ids().stop
        self._database.execute(
            f"INSERT INTO notes VALUES (?, {_NAMESPACE}, ?, ?, ?, ?)",
            (number, self._namespace, folded_key(note.key), note.key, note.stored_at, note.value),
        )
        self._database.execute("INSERT INTO note_index (rowid, terms) VALUES (?, ?)", (number, " ".join(note.terms())))

    def recall(self, key: str) -> Note | None:
        return next(
            self._select(f"namespace = {_NAMESPACE} AND folded_key = ?", self._namespace, folded_key(key)), None
        )

    def newest(self, limit: int) -> list[Note]:
        ids = self._ids()
        return list(self._select("id >= ? AND id < ? ORDER BY id DESC LIMIT ?", ids.start, ids.stop, limit))

    def __iter__(self) -> Iterator[Note]:
        ids = self._ids()
        return self._select("id >= ? AND id < ? ORDER BY id", ids.start, ids.stop)

    def forget(self, key: str) -> bool:
        query = f"DELETE FROM notes WHERE namespace = {_NAMESPACE} AND folded_key = ?"
        return self._database.execute(query, (self._namespace, folded_key(key))).rowcount > 0

    def forget_all(self) -> int:
        count = self._database.execute(f"DELETE FROM notes WHERE namespace = {_NAMESPACE}", [self._namespace]).rowcount
        self._database.execute("DELETE FROM namespaces WHERE name = ?", [self._namespace])
        return count

    def _numbers_used(self) -> int:
        return len(self._ids())

    def _best(self, terms: list[str], limit: int) -> list[Note]:
        ids = self._ids()
        # Terms hold no ASCII but letters and digits, so quotes make them plain text.
        any_term = " OR ".join(f'"{term}"' for term in terms)
        query = "SELECT rowid FROM note_index(?) WHERE rowid >= ? AND rowid < ? ORDER BY rank, rowid DESC LIMIT ?"
        found = self._database.execute(query, (any_term, ids.start, ids.stop, limit)).fetchall()
        return [note for (match,) in found for note in self._select("id = ?", match)]

    def _select(self, condition: str, *values: str | int) -> Iterator[Note]:
        rows = self._database.execute(f"SELECT key, value, stored_at FROM notes WHERE {condition}", values)
        return map(Note._make, rows)

    def _ids(self) -> range:
        """From the namespace's first possible id to its newest note's."""
        (namespace,) = self._database.execute(f"SELECT {_NAMESPACE}", [self._namespace]).fetchone()
        if namespace is None:
            return range(0)
        first = namespace * _IDS_PER_NAMESPACE
        query = "SELECT max(id) FROM notes WHERE id >= ? AND id < ?"
        (last,) = self._database.execute(query, (first, first + _IDS_PER_NAMESPACE)).fetchone()
        return range(first, first if last is None else last + 1)
