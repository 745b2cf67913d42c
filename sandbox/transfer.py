"""Files on their way into a sandbox, and out of it."""

from __future__ import annotations

import math
import os
import shutil
import stat
import tempfile
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import BinaryIO

from sandbox.errors import SandboxError
from sandbox.limits import Limits

MAX_OUTPUT_BYTES = 2 << 30
"""What all the executions on one workspace may leave in it."""

Stamp = tuple[int, int, int]
"""A file's inode, size and time, which change when it does."""


def stamp(path: Path) -> Stamp:
    with suppress(OSError):
        status = path.stat()
        return status.st_ino, status.st_size, status.st_mtime_ns
    return 0, 0, 0


@contextmanager
def on_host_disk() -> Iterator[None]:
    """Keeps a failure of our own disk from being taken for a broken connection."""
    try:
        yield
    except OSError as error:
        raise SandboxError(f"The run's files could not be read or stored: {error}") from error


@dataclass(frozen=True)
class Snapshot:
    """What a job finds in its working directory."""

    files: dict[str, Path] = field(default_factory=dict)
    folders: list[str] = field(default_factory=list)
    import_roots: list[str] = field(default_factory=list)
    size: int = 0
    spare_bytes: int = MAX_OUTPUT_BYTES
    stamps: dict[str, Stamp] = field(default_factory=dict)
    """Of every file, even one that needn't be sent."""
    removed: list[str] = field(default_factory=list)
    stdin: bytes = b""

    def room_mib(self, limits: Limits) -> int:
        """Space on top of the limits. Small files get none, so that they can use a warm sandbox."""
        mib = (self.size + len(self.stdin)) / (1 << 20)
        return math.ceil(mib) if mib > min(limits.disk_mib, limits.memory_mib) / 16 else 0

    def read(self, chunk_size: int) -> Iterator[tuple[str, bool, Iterator[bytes]]]:
        """Each file's name, whether it is executable, and its content."""
        for name, path in self.files.items():
            with on_host_disk():
                try:
                    file = path.open("rb")
                except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
                    continue  # deleted since, by the user or by a concurrent execution
            with file:
                yield name, bool(os.fstat(file.fileno()).st_mode & stat.S_IXUSR), _chunks(file, chunk_size)


def _chunks(file: BinaryIO, size: int) -> Iterator[bytes]:
    with on_host_disk():
        while chunk := file.read(size):
            yield chunk


class Mirror:
    """What an interpreter's folder holds, so that each step is sent only what has changed."""

    def __init__(self) -> None:
        self._stamps: dict[str, Stamp | None] = {}
        self._folders: set[str] = set()

    def lacking(self, snapshot: Snapshot) -> Snapshot:
        """What must be sent for the folder to match `snapshot`, which it is then taken to."""
        files = {name: path for name, path in snapshot.files.items() if self._stamps.get(name) != snapshot.stamps[name]}
        folders = [name for name in snapshot.folders if name not in self._folders]
        removed = (self._stamps.keys() - snapshot.files.keys()) | self._folders.difference(snapshot.folders)
        self._stamps, self._folders = dict(snapshot.stamps), set(snapshot.folders)
        size = sum(snapshot.stamps[name][1] for name in files)
        return replace(snapshot, files=files, folders=folders, removed=sorted(removed, reverse=True), size=size)

    def follow(self, changes: Changes, stored: Snapshot) -> None:
        """A step made `changes`, and the workspace took them in as `stored`."""
        for name in changes.removed:
            self._stamps.pop(name, None)
        self._stamps |= {name: stored.stamps.get(name) for name in changes.files}
        self._folders = (self._folders - changes.removed | changes.folders).intersection(stored.folders)

    def distrust(self, names: Iterable[str]) -> None:
        self._stamps |= dict.fromkeys(self._stamps.keys() & names)


class Changes:
    """What a job did to its files, held under names of our own until it has ended. With no `folder`, only names."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._staging: Path | None = None
        self.files: dict[str, Path] = {}
        self.folders: set[str] = set()
        self.removed: set[str] = set()
        self.failure: OSError | None = None
        """Why they can't be stored, as on a full disk. The job's result is worth having even so."""

    @property
    def keeps_contents(self) -> bool:
        return self._folder is not None

    def __bool__(self) -> bool:
        return bool(self.files or self.folders or self.removed)

    def __enter__(self) -> Changes:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._staging:
            shutil.rmtree(self._staging, ignore_errors=True)

    def clear(self) -> None:
        self.files, self.folders, self.removed = {}, set(), set()

    @contextmanager
    def file(self, name: str, is_program: bool) -> Iterator[Callable[[bytes], None] | None]:
        """Yields the way to write the file's content, if that is kept."""
        if self._folder is None:
            self.files[name] = Path(os.devnull)
            yield None
            return
        file = None
        self.files[name] = Path(os.devnull)
        with self.storing():
            if self._staging is None:
                self._folder.mkdir(parents=True, exist_ok=True)
                self._staging = Path(tempfile.mkdtemp(prefix="incoming-", dir=self._folder))
            path = self.files[name] = self._staging / uuid.uuid4().hex
            path.touch(0o755 if is_program else 0o644)
            file = path.open("wb")

        def write(data: bytes) -> None:
            if file and not self.failure:
                with self.storing():
                    file.write(data)

        try:
            yield write
        finally:
            if file:
                with self.storing():
                    file.close()

    @contextmanager
    def storing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.failure = self.failure or error
