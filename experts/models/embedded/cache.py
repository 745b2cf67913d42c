"""Converted models, kept so that each is converted once."""

import hashlib
import os
import re
from collections.abc import Callable
from pathlib import Path

import platformdirs
from filelock import FileLock, Timeout

_FORMAT = 1  # raise it when the conversion writes something else


def cache_folder() -> Path:
    return platformdirs.user_cache_path("metaconductor") / "models"


def converted(source: str, folder: Path, notify: Callable[[str], None]) -> Path | None:
    """The GGUF file for the checkpoint in `folder`, or None if it can't be converted."""
    files = sorted(path for path in folder.iterdir() if path.suffix in (".json", ".safetensors", ".jinja"))
    state = [(path.name, (stat := path.stat()).st_size, stat.st_mtime_ns) for path in files]
    identity = str(folder.resolve()) if Path(source).expanduser().is_dir() else source
    stem = f"{re.sub(r'[^A-Za-z0-9.]+', '-', Path(identity).name)[:80]}-{_digest(identity)}"
    target = cache_folder() / f"{stem}-{_digest((_FORMAT, state))}.gguf"
    if target.exists():
        return target
    target.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(target.with_name(f"{stem}.lock"))
    try:
        lock.acquire(timeout=0)
    except Timeout:
        notify(f"Waiting for another process to convert {source}.")
        lock.acquire()
    try:
        return target if target.exists() or _write(source, folder, target, stem, notify) else None
    finally:
        lock.release()


def _write(source: str, folder: Path, target: Path, stem: str, notify: Callable[[str], None]) -> bool:
    from experts.models.embedded.conversion import convert

    told = -1

    def progress(share: float) -> None:
        nonlocal told
        if told < 0:
            notify(f"Converting {source}, once, into {target.parent}.")
        elif told < int(share * 4) < 4:
            notify(f"Converted {share:.0%}.")
        told = int(share * 4)

    partial = target.with_name(f"{stem}.partial")  # one name, so that what a killed conversion left is overwritten
    try:
        if not convert(folder, partial, progress):
            return False
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        for outdated in target.parent.glob(f"{stem}-*.gguf"):
            outdated.unlink()
        partial.replace(target)
        return True
    finally:
        partial.unlink(missing_ok=True)


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:10]
