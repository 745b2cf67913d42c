"""Writing files without losing what was there."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO
from uuid import uuid4

from filelock import FileLock, Timeout

from conductor.errors import InputError


def require_apart(out: Path, inputs: Iterable[str | Path]) -> None:
    if out.exists() and not out.is_file():
        raise InputError(f"{out} is not a regular file. Name a file to write to.")
    for source in inputs:
        if out.resolve() == Path(source).resolve() or (out.exists() and Path(source).exists() and out.samefile(source)):
            raise InputError(f"{out} is also the input, and would be overwritten. Name another file to write to.")


def has_content(path: Path) -> bool:
    return path.exists() and path.stat().st_size > 0


@contextmanager
def sole_writer(path: Path) -> Iterator[None]:
    """The lock is beside the file, which may be replaced. The system drops it if we die."""
    real = path.resolve()
    lock = FileLock(real.with_name(f".{real.name}.lock"))
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError(f"Another command is writing to {path}. Wait for it, or name another file.") from None
    except OSError as error:
        raise InputError(f"Can't write to {path}: {error.strerror}.") from None
    try:
        yield
    finally:
        with suppress(OSError):
            Path(lock.lock_file).unlink()  # while it is held, so that nobody has just taken it
        lock.release()


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """All or nothing."""
    real = path.resolve()
    draft = real.with_name(f".{uuid4().hex[:12]}.part")
    try:
        real.parent.mkdir(parents=True, exist_ok=True)
        file = draft.open("xb")
    except OSError as error:
        raise InputError(f"Can't write to {path}: {error.strerror}.") from None
    try:
        with file:
            if real.exists():
                shutil.copymode(real, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(real)
    finally:
        draft.unlink(missing_ok=True)
