"""Where content lies for every machine to read: a shared folder, or an S3 bucket."""

import errno
import os
import shutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar
from uuid import uuid4

from sqlalchemy import insert, select

from conductor.errors import needs_extra
from conductor.records.redaction import is_secret, redact
from conductor.records.shared.postgres import Postgres, lock
from conductor.records.shared.tables import about
from conductor.records.shared.urls import folder_in, passwords_for, shown
from conductor.records.stored import StoreError

_T = TypeVar("_T")
_AT_ONCE = 16
_MARK = "mark"


class Objects(ABC):
    """Each appears whole or not at all. Every failure is an OSError."""

    @abstractmethod
    def has(self, key: str) -> bool: ...

    @abstractmethod
    def put(self, key: str, source: Path | bytes) -> None: ...

    @abstractmethod
    def get(self, key: str, target: Path) -> None: ...

    @abstractmethod
    def remove(self, key: str) -> None: ...


class Folder(Objects):
    def __init__(self, root: Path) -> None:
        self._root = root

    def has(self, key: str) -> bool:
        return (self._root / key).exists()

    def put(self, key: str, source: Path | bytes) -> None:
        (place := self._root / key).parent.mkdir(parents=True, exist_ok=True)
        draft = place.with_name(f".{uuid4().hex}")
        try:
            draft.write_bytes(source) if isinstance(source, bytes) else shutil.copyfile(source, draft)
            with draft.open("rb+") as written:
                os.fsync(written.fileno())
            draft.replace(place)
        finally:
            draft.unlink(missing_ok=True)

    def get(self, key: str, target: Path) -> None:
        shutil.copyfile(self._root / key, target)

    def remove(self, key: str) -> None:
        (self._root / key).unlink(missing_ok=True)


class FileStore:
    """A database's content lies under its id, beside a mark. Where there is no mark, we are in the wrong place."""

    def __init__(self, url: str, database: Postgres) -> None:
        self.place = shown(url)
        self._passwords = list(filter(is_secret, passwords_for(url)))
        self._database = database
        self._is_marked = False
        if folder := folder_in(url):
            self._objects: Objects = Folder(folder)
        else:
            with needs_extra("s3"):
                from conductor.records.shared.s3 import Bucket
            self._objects = Bucket(url)

    def check(self) -> None:
        with self._failures():
            self._is_marked = self._is_marked or self._mark_once()
            if not self._objects.has(self._key(_MARK)):
                raise OSError(
                    errno.ENOENT, "this database's files are not there. Give every process the same files_url"
                )

    def put(self, sources: Mapping[str, Path | bytes]) -> None:
        """A name always stands for the same content, so what is there already stays."""

        def put_one(name: str) -> None:
            if not self._objects.has(key := self._key(name)):
                self._objects.put(key, sources[name])

        if sources:
            self.check()
            self._each(put_one, sources)

    def get(self, targets: Mapping[str, Path]) -> None:
        """What the store doesn't have is left out."""

        def get_one(name: str) -> bool:
            (target := targets[name]).parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            draft = target.with_name(f".{uuid4().hex}")
            try:
                self._objects.get(self._key(name), draft)
                draft.replace(target)
            except FileNotFoundError:
                return False
            finally:
                draft.unlink(missing_ok=True)
            return True

        if not all(self._each(get_one, targets)):
            self.check()

    def remove(self, names: Collection[str]) -> None:
        """It may be called within a transaction."""
        self._each(lambda name: self._objects.remove(self._key(name)), names)

    def _key(self, name: str) -> str:
        return f"{self._database.id}/{name}"

    def _mark_once(self) -> bool:
        with self._database.writing() as connection:
            lock(connection, "files")
            if not connection.scalar(select(about.c.value).where(about.c.name == "files")):
                self._objects.put(self._key(_MARK), f"The files of {self._database.place}\n".encode())
                connection.execute(insert(about).values(name="files", value=self.place))
        return True

    def _each(self, work: Callable[[str], _T], names: Iterable[str]) -> list[_T]:
        with self._failures(), ThreadPoolExecutor(_AT_ONCE, "file-store") as threads:
            return list(threads.map(work, names))

    @contextmanager
    def _failures(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            message = redact(f"Can't use the file store {self.place}: {error.strerror or error}.", self._passwords)
            state = "refuses it" if isinstance(error, PermissionError) else "is out of reach"
            raise StoreError(message, f"its file store, which {state}") from None
