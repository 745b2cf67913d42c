"""Content, stored once under its SHA-256 and checked against it before use."""

from __future__ import annotations

import hashlib
import os
import shutil
import time
import uuid
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

from sandbox.files.snapshot import FOLDER, Snapshot, resolved

INCOMING = "incoming"
_COARSEST_CLOCK_NS = 2_000_000_000


class LostContentError(OSError):
    """Stored content is missing, or is no longer what was stored."""


def digest_of(path: Path) -> str:
    """As in git, a file is read again only if its status has changed, or is too recent to tell."""
    status = path.stat()
    if time.time_ns() - status.st_ctime_ns < _COARSEST_CLOCK_NS:
        return _digest.__wrapped__(path)
    return _digest(path, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@lru_cache(1 << 16)
def _digest(path: Path, *status: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class Contents:
    """`hold` hears of content before it is stored or relied on, so that whoever clears `folder` can spare it.

    What isn't in `folder` is read from `beneath`, which is never written to.
    """

    def __init__(
        self, folder: Path, hold: Callable[[Collection[str]], None] = lambda _: None, beneath: Contents | None = None
    ) -> None:
        self.folder, self._hold, self._beneath = folder, hold, beneath
        self._held: set[str] = set()
        self._borrowed: dict[str, Path] = {}
        self.failure: OSError | None = None
        """Why attachments are read where they lie, as on a full disk."""

    def place(self, digest: str) -> Path:
        return self.folder / digest[:2] / digest

    def path(self, digest: str, name: str) -> Path:
        """To read. `name` is for the error."""
        own = self._borrowed.get(digest) or self.place(digest)
        try:
            if digest_of(own) == digest:
                return own
            cause = "it has changed since it was attached" if digest in self._borrowed else f"{own} is damaged"
        except OSError as error:
            if self._beneath:
                return self._beneath.path(digest, name)
            cause = f"{own} is missing" if isinstance(error, FileNotFoundError) else f"{own}: {error.strerror}"
        raise LostContentError(f"The stored content of {name} is lost: {cause}.")

    def fetch(self, digests: Collection[str]) -> None:
        """These will be read. Contents that are kept on another machine bring them here, all together."""

    def has(self, digest: str) -> bool:
        try:
            return bool(self.path(digest, ""))
        except LostContentError:
            return False

    def hold(self, digests: Collection[str]) -> None:
        if new := set(digests) - self._held:
            self._hold(new)
            self._held |= new

    def put(self, content: bytes) -> str:
        digest = hashlib.sha256(content).hexdigest()
        with self._incoming() as path:
            path.write_bytes(content)
            self.move_in({digest: path})
        return digest

    def move_in(self, files: Mapping[str, Path]) -> None:
        """Files of our own making, by their digests."""
        self.hold(files)
        for digest, file in files.items():
            if digest in self._borrowed or self._lacks(digest):
                self.place(digest).parent.mkdir(parents=True, exist_ok=True, mode=0o700)
                file.chmod(0o400)
                file.replace(self.place(digest))
                self._borrowed.pop(digest, None)

    def copy_in(self, files: Collection[Path]) -> dict[Path, str]:
        """The user's files. Returns their digests."""
        found = {file: digest_of(file) for file in files}
        try:
            self.hold(found.values())
            for file, digest in found.items():
                if self._lacks(digest):
                    with self._incoming() as copy:
                        shutil.copyfile(file, copy)
                        found[file] = digest_of(copy)  # it may have been written to meanwhile
                        self.move_in({found[file]: copy})
        except OSError as error:
            self.failure = error
            self._borrowed |= {digest: file for file, digest in found.items() if self._lacks(digest)}
        return found

    def new_file(self) -> Path:
        """A free name on the same disk, for content that is on its way."""
        self.folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        (self.folder / INCOMING).mkdir(exist_ok=True)
        return self.folder / INCOMING / uuid.uuid4().hex

    def _lacks(self, digest: str) -> bool:
        return not self.has(digest)

    @contextmanager
    def _incoming(self) -> Iterator[Path]:
        path = self.new_file()
        try:
            yield path
        finally:
            path.unlink(missing_ok=True)


class Files(Mapping[str, Path]):
    """Where to read each file of a snapshot. With a `view` folder, the paths end in the files' own names."""

    def __init__(self, snapshot: Snapshot, contents: Contents, view: Path | None = None) -> None:
        self._contents, self._view = contents, view
        followed = {
            name: snapshot.get(resolved(snapshot, name), FOLDER) if entry.kind == "link" else entry
            for name, entry in snapshot.items()
        }
        self._digests = {name: entry.digest for name, entry in sorted(followed.items()) if entry.is_file}

    def __getitem__(self, name: str) -> Path:
        path = self._contents.path(self._digests[name], name)
        if self._view is None:
            return path
        named = self._view / self._digests[name][:16] / name.rpartition("/")[2]
        try:
            named.parent.mkdir(parents=True, exist_ok=True)
            if not named.exists():
                named.unlink(missing_ok=True)
                os.symlink(path, named)  # noqa: PTH211
        except OSError:  # on a full disk, the content matters more than its name
            return named if named.exists() else path
        return named

    def __contains__(self, name: object) -> bool:
        return name in self._digests

    def __iter__(self) -> Iterator[str]:
        return iter(self._digests)

    def __len__(self) -> int:
        return len(self._digests)
