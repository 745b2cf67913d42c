"""Lasting notes in PostgreSQL. They are found by the same terms as in SQLite, and ranked by the same formula."""

import hashlib
import time
from collections.abc import Callable, Iterator
from typing import TypeVar

from sqlalchemy import ColumnElement, Connection, delete, func, insert, select, text

from conductor.records.shared.postgres import Postgres, lock
from conductor.records.shared.tables import notes
from conductor.records.stored import Hold, StoreError
from experts import ExpertError
from experts.memory.notes import Note, Notebook, Notes, folded_key

_T = TypeVar("_T")
_LONGEST_TERM = 200  # an index can't hold any length
_RETRY_SECONDS = 0.5
# BM25, with FTS5's constants.
_BEST = text("""
    WITH space AS (SELECT count(*) AS notes, avg(cardinality(terms)) AS size FROM notes WHERE space = :space),
    hits AS (
        SELECT id, cardinality(terms) AS size, cardinality(array_positions(terms, term)) AS times,
            count(*) OVER (PARTITION BY term) AS holders
        FROM notes, unnest(CAST(:terms AS text[])) AS term
        WHERE space = :space AND terms && CAST(:terms AS text[]) AND term = ANY(terms))
    SELECT id FROM hits, space GROUP BY id
    ORDER BY sum(greatest(1e-6, ln((notes - holders + 0.5) / (holders + 0.5)))
        * times * 2.2 / (times + 1.2 * (0.25 + 0.75 * hits.size / space.size))) DESC, id DESC
    LIMIT :limit""")
_NOTES = select(notes.c.key, notes.c.value, notes.c.stored_at)


class SharedNotebook(Notebook):
    """With a patient `hold`, it waits for a database that is down."""

    def __init__(self, database: Postgres, owner: str, hold: Hold | None = None) -> None:
        self._database, self._owner, self._hold = database, owner, hold

    def namespaces(self) -> list[str]:
        with self._database.reading() as connection:
            return sorted(connection.scalars(select(notes.c.namespace).where(notes.c.owner == self._owner).distinct()))

    def use(self, namespace: str, work: Callable[[Notes], _T], write: bool) -> _T:
        while not (self._hold and self._hold.is_lost):
            try:
                with self._database.writing() if write else self._database.reading() as connection:
                    own = SharedNotes(connection, self._owner, namespace)
                    if write:
                        lock(connection, f"notes {own.space.hex()}")
                    return work(own)
            except StoreError as error:
                if not (self._hold and self._hold.is_patient and not self._hold.released.is_set()):
                    raise ExpertError(f"The notes can't be used, as this process can't use {error.public}.") from error
                time.sleep(_RETRY_SECONDS)
        raise ExpertError("The notes are not used, as another process has taken this run over.")


class SharedNotes(Notes):
    def __init__(self, connection: Connection, owner: str, namespace: str) -> None:
        self._connection = connection
        self.space = hashlib.sha256(f"{owner} {namespace}".encode(errors="replace")).digest()
        self._names = {"space": self.space, "owner": owner, "namespace": namespace}
        self._is_own = notes.c.space == self.space

    def __len__(self) -> int:
        return self._connection.scalar(select(func.count()).where(self._is_own)) or 0

    def __iter__(self) -> Iterator[Note]:
        return map(Note._make, self._connection.execute(_NOTES.where(self._is_own).order_by(notes.c.id)))

    def add(self, note: Note) -> None:
        terms = [term[:_LONGEST_TERM] for term in note.terms()]
        row = {**self._names, **note._asdict(), "folded_key": folded_key(note.key), "terms": terms}
        self._connection.execute(insert(notes), row)

    def recall(self, key: str) -> Note | None:
        return self._one(notes.c.folded_key == folded_key(key))

    def newest(self, limit: int) -> list[Note]:
        found = self._connection.execute(_NOTES.where(self._is_own).order_by(notes.c.id.desc()).limit(limit))
        return list(map(Note._make, found))

    def forget(self, key: str) -> bool:
        that_one = delete(notes).where(self._is_own, notes.c.folded_key == folded_key(key))
        return self._connection.execute(that_one).rowcount > 0

    def forget_all(self) -> int:
        return self._connection.execute(delete(notes).where(self._is_own)).rowcount

    def _numbers_used(self) -> int:
        return len(self)

    def _best(self, terms: list[str], limit: int) -> list[Note]:
        asked = {"space": self.space, "terms": [term[:_LONGEST_TERM] for term in terms], "limit": limit}
        found = [self._one(notes.c.id == each) for each in self._connection.scalars(_BEST, asked).all()]
        return list(filter(None, found))

    def _one(self, test: ColumnElement[bool]) -> Note | None:
        row = self._connection.execute(_NOTES.where(self._is_own, test)).first()
        return Note._make(row) if row else None
