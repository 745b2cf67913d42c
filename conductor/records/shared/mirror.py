"""A process's own copies of shared runs' folders and of content. All that is in them is in the shared store too.

A folder's small files go to the database, in the same transaction as the run's events, and the rest to the file store.
"""

import hashlib
import os
import shutil
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from threading import Lock

from sqlalchemy import Connection, bindparam, delete, select
from sqlalchemy.dialects.postgresql import insert

from conductor.records.run_files import GIVEN, SAVED, WORKSPACE
from conductor.records.shared.file_store import FileStore
from conductor.records.shared.tables import run_files
from sandbox.files.contents import INCOMING, Contents, digest_of

_LARGEST_IN_DATABASE = 256 * 1024
_NOT_KEPT = (SAVED, f"{WORKSPACE}/view", f"{WORKSPACE}/variables/{INCOMING}")
_LISTED = select(run_files.c.name, run_files.c.digest, run_files.c.content).where(
    run_files.c.run_id == bindparam("run")
)
_WRITE = insert(run_files)
_WRITE = _WRITE.on_conflict_do_update(
    index_elements=["run_id", "name"], set_={"digest": _WRITE.excluded.digest, "content": _WRITE.excluded.content}
)
Listing = dict[str, tuple[str, bytes | None]]
"""Each file's digest, and its content unless that is in the file store."""


def content_name(digest: str) -> str:
    return f"contents/{digest[:2]}/{digest}"


class SharedContents(Contents):
    """`folder` is only a cache. `on_new` hears of content that the file store may lack."""

    def __init__(
        self,
        folder: Path,
        files: FileStore,
        hold: Callable[[Collection[str]], None] = lambda _: None,
        on_new: Callable[[Collection[str]], None] = lambda _: None,
    ) -> None:
        super().__init__(folder, hold)
        self._files, self._on_new = files, on_new

    def fetch(self, digests: Collection[str]) -> None:
        places = {content_name(digest): self.place(digest) for digest in digests if digest not in self._borrowed}
        if missing := {name: place for name, place in places.items() if not place.exists()}:
            self._files.get(missing)

    def path(self, digest: str, name: str) -> Path:
        self.fetch([digest])
        return super().path(digest, name)

    def move_in(self, files: Mapping[str, Path]) -> None:
        super().move_in(files)
        self._on_new(files)

    def _lacks(self, digest: str) -> bool:
        return not self.place(digest).exists() or super()._lacks(digest)


@dataclass
class Changes:
    """What a run's folder has that the store doesn't."""

    written: Listing = field(default_factory=dict)
    removed: set[str] = field(default_factory=set)
    claims: set[str] = field(default_factory=set)
    contents: set[str] = field(default_factory=set)

    def __bool__(self) -> bool:
        return bool(self.written or self.removed or self.claims or self.contents)

    def write(self, connection: Connection, run_id: str) -> None:
        if self.removed:
            names = run_files.c.name.in_(map(os.fsencode, self.removed))
            connection.execute(delete(run_files).where(run_files.c.run_id == run_id, names))
        if self.written:
            connection.execute(
                _WRITE,
                [
                    {"run_id": run_id, "name": os.fsencode(name), "digest": digest, "content": content}
                    for name, (digest, content) in self.written.items()
                ],
            )


class Mirror:
    """Of the folder of a run that this process holds."""

    def __init__(self, folder: Path, contents: Contents) -> None:
        self._folder, self._contents = folder, contents
        self._stored: dict[str, str] = {}
        self._lock = Lock()
        self._claims: set[str] = set()
        self._new: set[str] = set()

    def note(self, contents: Collection[str] = (), claims: Collection[str] = ()) -> None:
        with self._lock:
            self._new.update(contents)
            self._claims.update(claims)

    def begin_with(self, listing: Listing) -> None:
        self._stored = {name: digest for name, (digest, _) in listing.items()}

    def changes(self) -> Changes:
        changes, found = Changes(), dict(_files_in(self._folder))
        # A workspace's state refers to its other records, so it is read first, and they can only be newer.
        for name in sorted(found, key=lambda name: not name.endswith("state.json")):
            with suppress(FileNotFoundError):
                if read := self._read(name, found[name]):
                    changes.written[name] = read
        changes.removed = self._stored.keys() - found.keys()
        large = {digest for digest, content in changes.written.values() if content is None}
        with self._lock:
            changes.claims, changes.contents = self._claims | large, self._new | large
        return changes

    def stored(self, changes: Changes) -> None:
        self._stored |= {name: digest for name, (digest, _) in changes.written.items()}
        self._stored = {name: digest for name, digest in self._stored.items() if name not in changes.removed}
        with self._lock:
            self._claims -= changes.claims
            self._new -= changes.contents

    def _read(self, name: str, path: Path) -> tuple[str, bytes | None] | None:
        """None if it is stored, or is a database in the middle of a write. That waits for the next save."""
        log = path.with_name(f"{path.name}-wal")
        if log.exists() or digest_of(path) == self._stored.get(name):
            return None
        before = path.stat()
        if before.st_size <= _LARGEST_IN_DATABASE:
            content = path.read_bytes()
            read: tuple[str, bytes | None] = hashlib.sha256(content).hexdigest(), content
        else:
            read = (copier := Contents(self._contents.folder)).copy_in([path])[path], None
            if copier.failure:
                raise copier.failure
        is_torn = path.suffix == ".db" and (log.exists() or path.stat().st_mtime_ns != before.st_mtime_ns)
        return None if is_torn else read


def listing_of(connection: Connection, run_id: str) -> Listing:
    found = connection.execute(_LISTED, {"run": run_id})
    return {os.fsdecode(name): (digest, content) for name, digest, content in found}


def lay_out(listing: Listing, folder: Path, contents: SharedContents) -> None:
    """Make `folder` hold just that."""
    present = dict(_files_in(folder))
    for name in present.keys() - listing.keys():
        present[name].unlink(missing_ok=True)
    wanted = {
        name: each for name, each in listing.items() if name not in present or digest_of(present[name]) != each[0]
    }
    contents.fetch([digest for digest, content in wanted.values() if content is None])
    for name, (digest, content) in wanted.items():
        (place := folder / name).parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        draft = contents.new_file()
        shutil.copyfile(contents.path(digest, name), draft) if content is None else draft.write_bytes(content)
        draft.replace(place)


def _files_in(folder: Path) -> Iterator[tuple[str, Path]]:
    for parent, folders, names in os.walk(folder):
        folders[:] = [each for each in folders if not _is_left_out(Path(parent, each), folder)]
        for name in names:
            if not (name.endswith((".db-wal", ".db-shm")) or (path := Path(parent, name)).is_symlink()):
                yield path.relative_to(folder).as_posix(), path


def _is_left_out(path: Path, folder: Path) -> bool:
    """Uploads and saved files are copies of stored content."""
    return path.as_posix().endswith(_NOT_KEPT) or (path.parent == folder and path.name.startswith(GIVEN))
