"""One owner's uploads, for every machine."""

from pathlib import Path

from sqlalchemy import delete, select
from sqlalchemy.dialects.postgresql import insert

from conductor.records.shared.file_store import FileStore
from conductor.records.shared.postgres import Postgres
from conductor.records.shared.tables import uploads
from conductor.records.shelf import Shelf
from conductor.records.stored import StoreError


class SharedShelf(Shelf):
    def __init__(self, database: Postgres, files: FileStore, owner: str, cache: Path) -> None:
        self._database, self._files, self._owner, self._cache = database, files, owner, cache
        self._is_own = uploads.c.owner == owner

    def put(self, name: str, record: str, content: bytes | None = None) -> None:
        if content is not None:
            self._files.put({f"uploads/{name}": content})
        row = insert(uploads).values(owner=self._owner, id=name, record=record)
        with self._database.writing() as connection:
            connection.execute(row.on_conflict_do_update(index_elements=["owner", "id"], set_={"record": record}))

    def records(self, start: str) -> list[str]:
        with self._database.reading() as connection:
            return list(
                connection.scalars(select(uploads.c.record).where(self._is_own, uploads.c.id.startswith(start)))
            )

    def content(self, name: str) -> Path:
        if not (path := self._cache / name).exists():
            self._files.get({f"uploads/{name}": path})
        if not path.exists():
            raise StoreError(f"The upload {name} is missing from {self._files.place}.", "its file store")
        return path

    def remove(self, name: str) -> None:
        self._files.remove([f"uploads/{name}"])
        with self._database.writing() as connection:
            connection.execute(delete(uploads).where(self._is_own, uploads.c.id == name))
        (self._cache / name).unlink(missing_ok=True)
