"""The job's folder: filled before the job, and searched for changes after it."""

from __future__ import annotations

import os
import stat
import time
from collections.abc import Callable, Iterator

from . import frames

MAX_FILES = 20_000
MAX_DEPTH = 32
IGNORED = frozenset(
    {".git", ".hg", ".svn", "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".DS_Store"}
)
"""Never sent in, and never brought back."""


def is_safe_name(name: str) -> bool:
    """Whether a relative name stays inside its folder, and can be stored and printed."""
    parts = name.split("/")
    return (
        name.isprintable()
        and "\\" not in name
        and len(name.encode()) <= 768
        and len(parts) <= MAX_DEPTH
        and all(
            part not in ("", ".", "..") and part not in IGNORED and part.lower() != ".git" and len(part.encode()) <= 255
            for part in parts
        )
    )


def _signature(status: os.stat_result) -> tuple[int, ...]:
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _walk(folder: int, prefix: str = "") -> Iterator[tuple[str, int, os.stat_result]]:
    """Each entry's name, folder and status. Descriptors, unlike paths, can't be swapped for links meanwhile."""
    for entry in sorted(set(os.listdir(folder)) - IGNORED):
        try:
            status = os.stat(entry, dir_fd=folder, follow_symlinks=False)
            yield prefix + entry, folder, status
            if stat.S_ISDIR(status.st_mode) and prefix.count("/") < MAX_DEPTH:
                inner = os.open(entry, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=folder)
                try:
                    yield from _walk(inner, f"{prefix}{entry}/")
                finally:
                    os.close(inner)
        except OSError:
            continue


class JobFolder:
    def __init__(self, path: str) -> None:
        os.makedirs(path, exist_ok=True)
        self._path = path
        self._descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
        self._given: dict[str, tuple[int, ...]] = {}

    def fill(self, receive: Callable[[], tuple[bytes, bytes]]) -> None:
        """Store what the host sends, up to its RUN."""
        kind, payload = receive()
        while kind != frames.RUN:
            name = payload.decode()
            path = f"{self._path}/{name}"
            os.makedirs(path if kind == frames.FOLDER else path.rpartition("/")[0], exist_ok=True)
            if kind == frames.FOLDER:
                self._given[name] = ()
                kind, payload = receive()
                continue
            mode = 0o755 if kind == frames.PROGRAM else 0o644
            with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, mode), "wb") as file:
                kind, payload = receive()
                while kind == frames.DATA:
                    file.write(payload)
                    kind, payload = receive()
            # File times are coarse, so a write within the same tick would go unseen.
            os.utime(path, (time.time() - 5,) * 2)
            self._given[name] = _signature(os.stat(path))

    def send_changes(self, writer: frames.Writer, budget: int, contents: bool) -> list[str]:
        """Send what was made, changed and removed. Returns a note on each thing that was refused."""
        notes: list[str] = []
        missing = set(self._given)
        sent = 0
        for name, folder, status in _walk(self._descriptor):
            is_folder = stat.S_ISDIR(status.st_mode)
            missing.discard(name)
            if self._given.get(name) == (() if is_folder else _signature(status)):
                continue
            sent += 1
            if sent > MAX_FILES:
                return [f"Only the first {MAX_FILES:,} new files were kept.", *notes]
            if not is_safe_name(name):
                notes.append(f"{name[:100]!a} was not kept: its name is not allowed.")
            elif is_folder:
                writer.add(frames.encode(frames.FOLDER, name.encode()))
            elif not stat.S_ISREG(status.st_mode):
                notes.append(f"{name!r} was not kept: it is a link or a special file.")
            elif status.st_size > budget:
                notes.append(f"{name!r} was not kept: it is past the limit on the size of files.")
            elif _send_file(writer, name, folder, status.st_size if contents else 0):
                budget -= status.st_size
            else:
                notes.append(f"{name!r} was not kept: it can't be read.")
        for name in sorted(missing):
            writer.add(frames.encode(frames.REMOVED, name.encode()))
        return notes


def _send_file(writer: frames.Writer, name: str, folder: int, size: int) -> bool:
    try:
        file = os.open(name.rpartition("/")[2], os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
    except OSError:
        return False
    try:
        mode = os.fstat(file).st_mode
        if not stat.S_ISREG(mode):
            return False
        writer.add(frames.encode(frames.PROGRAM if mode & stat.S_IXUSR else frames.FILE, name.encode()))
        while size and (data := os.read(file, min(size, frames.CHUNK))):
            writer.add(frames.encode(frames.DATA, data))
            size -= len(data)
        return True
    finally:
        os.close(file)
