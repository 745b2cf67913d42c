"""The job's folder: filled before the job, and searched for changes after it."""

from __future__ import annotations

import os
import stat
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from . import frames

MAX_FILES = 20_000
MAX_DEPTH = 32
IGNORED = frozenset(
    {".git", ".hg", ".svn", "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".DS_Store"}
)
"""Never sent in, and never brought back."""
_NO_RESULT = (".", "tmp", "__", "standard-input", "pytest-", "pymp-", "matplotlib-", "joblib", "sem.", "semaphore-")
"""How the names begin of what libraries, and we, keep beside the job's folder."""
_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


def is_safe_name(name: str) -> bool:
    """Whether a relative name stays inside its folder, and can be stored and printed."""
    parts = name.split("/")
    return (
        name.replace("\t", " ").isprintable()
        and "\\" not in name
        and len(name.encode()) <= 768
        and len(parts) <= MAX_DEPTH
        and all(
            part not in ("", ".", "..") and part not in IGNORED and part.lower() != ".git" and len(part.encode()) <= 255
            for part in parts
        )
    )


def stays_inside(link: str, target: str) -> bool:
    """It may climb only at its start: after a name, which may be another link, `..` could lead anywhere."""
    parts = [part for part in target.split("/") if part not in ("", ".")]
    climbs = parts.count("..")
    down = "/".join(parts[climbs:])
    is_relative = 0 < len(target) <= 768 and not target.startswith("/")
    return is_relative and climbs <= link.count("/") and (not down or is_safe_name(down)) and ".." not in parts[climbs:]


def _signature(status: os.stat_result) -> tuple[int, ...]:
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _walk(folder: int, prefix: str = "") -> Iterator[tuple[str, int, os.stat_result]]:
    """Each entry's name, folder and status. Descriptors, unlike paths, can't be swapped for links meanwhile."""
    for entry in sorted(set(os.listdir(folder)) - IGNORED):
        try:
            status = os.stat(entry, dir_fd=folder, follow_symlinks=False)
            yield prefix + entry, folder, status
            if stat.S_ISDIR(status.st_mode) and prefix.count("/") < MAX_DEPTH:
                inner = os.open(entry, _FOLDER, dir_fd=folder)
                try:
                    yield from _walk(inner, f"{prefix}{entry}/")
                finally:
                    os.close(inner)
        except OSError:
            continue


class JobFolder:
    """An interpreter's code is alive while this is filled, so no path is trusted not to hold a link."""

    def __init__(self, path: str) -> None:
        os.makedirs(path, exist_ok=True)
        self._descriptor = os.open(path, _FOLDER)
        self._known: dict[str, tuple[int, ...]] = {}
        """What the host has too. A folder's signature is empty."""
        self._refused: dict[str, tuple[int, ...]] = {}
        self._scratch = path.rpartition("/")[0]
        self._outside: set[str] = set()

    def fill(self, receive: Callable[[], tuple[bytes, bytes]]) -> None:
        """Store and remove what the host says, up to its RUN."""
        kind, payload = receive()
        while kind != frames.RUN:
            name, _, target = payload.decode().partition("\0")
            path, _, entry = name.rpartition("/")
            if kind == frames.REMOVED:
                self._known.pop(name, None)
                with suppress(OSError), self._opened(path, make=False) as folder:
                    _remove(entry, folder)
                kind, payload = receive()
            elif kind == frames.FOLDER:
                with self._opened(name, make=True):
                    self._known[name] = ()
                kind, payload = receive()
            elif kind == frames.LINK:
                with self._opened(path, make=True) as folder:
                    with suppress(FileNotFoundError):
                        _remove(entry, folder)
                    os.symlink(target, entry, dir_fd=folder)
                self._known[name] = (hash(target),)
                kind, payload = receive()
            else:
                with self._opened(path, make=True) as folder, open(_create(entry, folder), "wb") as file:
                    os.fchmod(file.fileno(), 0o755 if kind == frames.PROGRAM else 0o644)
                    kind, payload = receive()
                    while kind == frames.DATA:
                        file.write(payload)
                        kind, payload = receive()
                    file.flush()
                    self._remember(name, file.fileno())

    def send_changes(self, writer: frames.Writer, budget: int, contents: bool, products: list[str] | None) -> list[str]:
        """Send what was made, changed and removed, but no new `products`. Returns a note on each refusal."""
        notes: list[str] = []
        missing = set(self._known)
        sent, has_products = 0, False
        for name, folder, status in _walk(self._descriptor):
            is_folder = stat.S_ISDIR(status.st_mode)
            missing.discard(name)
            target = _target(name, folder) if stat.S_ISLNK(status.st_mode) else ""
            signature = () if is_folder else (hash(target),) if target else _signature(status)
            is_log = name.endswith("-shm") or (name.endswith("-wal") and not status.st_size)  # an open database's
            if signature in (self._known.get(name), self._refused.get(name)) or (is_log and name[:-4] in self._known):
                continue
            if products is not None and name not in self._known and self._is_product(name, folder, products):
                has_products = True
                continue
            sent += 1
            if sent > MAX_FILES:
                return [f"Only the first {MAX_FILES:,} new files were kept.", *notes]
            noted = len(notes)
            if not is_safe_name(name):
                notes.append(f"{name[:100]!a} was not kept: its name is not allowed.")
            elif is_folder:
                writer.add(frames.encode(frames.FOLDER, name.encode()))
                self._known[name] = ()
            elif stays_inside(name, target):
                writer.add(frames.encode(frames.LINK, f"{name}\0{target}".encode()))
                self._known[name] = signature
            elif not stat.S_ISREG(status.st_mode):
                notes.append(f"{name!r} was not kept: it is a special file, or a link that leads outside.")
            elif status.st_size > budget:
                notes.append(f"{name!r} was not kept: it is past the limit on the size of files.")
            elif self._send_file(writer, name, folder, status.st_size if contents else 0):
                budget -= status.st_size
            else:
                notes.append(f"{name!r} was not kept: it can't be read.")
            if len(notes) > noted:
                self._refused[name] = signature
        for name in sorted(missing):
            writer.add(frames.encode(frames.REMOVED, name.encode()))
            del self._known[name]
        notes += ["What was built is not kept, so build and run in one command."] * has_products
        return notes + self._note_on_outside()

    def _is_product(self, name: str, folder: int, patterns: list[str]) -> bool:
        """By its name or a new folder's, or as a compiled program."""
        from fnmatch import fnmatchcase

        parts = name.split("/")
        new = (part for depth, part in enumerate(parts, 1) if "/".join(parts[:depth]) not in self._known)
        if any(fnmatchcase(part, pattern) for part in new for pattern in patterns):
            return True
        with suppress(OSError):
            file = os.open(parts[-1], os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
            try:
                return os.read(file, 4) == b"\x7fELF"
            finally:
                os.close(file)
        return False

    def _note_on_outside(self) -> list[str]:
        with suppress(OSError):
            new = {entry for entry in os.listdir(self._scratch) if not entry.startswith(_NO_RESULT)} - self._outside
            if new := new - {"work"}:
                self._outside |= new
                paths = ", ".join(f"{self._scratch}/{entry}" for entry in sorted(new)[:5])
                return [f"Only files in the working directory are kept and returned, so these are not: {paths}"]
        return []

    @contextmanager
    def _opened(self, path: str, make: bool) -> Iterator[int]:
        folder = os.dup(self._descriptor)
        try:
            for part in filter(None, path.split("/")):
                if make:
                    with suppress(FileExistsError):
                        os.mkdir(part, dir_fd=folder)
                outer, folder = folder, os.open(part, _FOLDER, dir_fd=folder)
                os.close(outer)
            yield folder
        finally:
            os.close(folder)

    def _remember(self, name: str, file: int) -> None:
        with suppress(OSError):  # file times are coarse, so a write within the same tick would go unseen
            os.utime(file, (time.time() - 5,) * 2)
        self._known[name] = _signature(os.fstat(file))

    def _send_file(self, writer: frames.Writer, name: str, folder: int, size: int) -> bool:
        try:
            file = os.open(name.rpartition("/")[2], os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
        except OSError:
            return False
        try:
            mode = os.fstat(file).st_mode
            if not stat.S_ISREG(mode):
                return False
            self._remember(name, file)
            writer.add(frames.encode(frames.PROGRAM if mode & stat.S_IXUSR else frames.FILE, name.encode()))
            while size and (data := os.read(file, min(size, frames.CHUNK))):
                writer.add(frames.encode(frames.DATA, data))
                size -= len(data)
            return True
        finally:
            os.close(file)


def _target(name: str, folder: int) -> str:
    with suppress(OSError):
        return os.readlink(name.rpartition("/")[2], dir_fd=folder)
    return ""


def _create(entry: str, folder: int) -> int:
    """A plain file is written over in place, as the job may hold it open. Anything else makes way."""
    with suppress(OSError):
        file = os.open(entry, os.O_WRONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
        if stat.S_ISREG((status := os.fstat(file)).st_mode) and status.st_nlink == 1:
            os.ftruncate(file, 0)
            return file
        os.close(file)
    with suppress(FileNotFoundError):
        _remove(entry, folder)
    return os.open(entry, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o644, dir_fd=folder)


def _remove(entry: str, folder: int) -> None:
    is_folder = stat.S_ISDIR(os.stat(entry, dir_fd=folder, follow_symlinks=False).st_mode)
    (os.rmdir if is_folder else os.unlink)(entry, dir_fd=folder)
