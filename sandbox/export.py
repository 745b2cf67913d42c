"""Copies a run's files to the user's folder, sparing the originals that were attached."""

from __future__ import annotations

import os
import shutil
import uuid
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path

from sandbox.attachments import is_skipped


def copy_out(
    files: Mapping[str, Path], out: Path, originals: Collection[Path] = (), attached_folders: Collection[str] = ()
) -> dict[str, Path]:
    """Returns where each was written. Where an original, a link or a folder is in the way, `a.txt` is `a.new.txt`."""
    if files:
        out.mkdir(parents=True, exist_ok=True)
    root = out.resolve()
    spared = {_identity(path) for path in originals} - {None}
    taken = {root / name for name in files}

    def is_free(path: Path, for_folder: bool) -> bool:
        if not os.path.lexists(path):
            return True
        if path.is_symlink() or not (path.is_dir() if for_folder else path.is_file()):
            return False
        # What was skipped when its folder was attached is the user's original all the same.
        if is_skipped(path.name) and any(map(path.is_relative_to, attached_folders)):
            return False
        return for_folder or _identity(path) not in spared

    written = {}
    for name, source in files.items():
        target = root
        for depth, part in enumerate(name.split("/")):
            for_folder = depth < name.count("/")
            wanted = target = target / part
            while not is_free(target, for_folder) or (target != wanted and target in taken):
                target = target.with_name(f"{target.stem}.new{target.suffix}")
            if for_folder:
                target.mkdir(exist_ok=True)
        _copy_over(source, target)
        written[name] = out / target.relative_to(root)
    return written


def _identity(path: Path) -> tuple[int, int] | None:
    with suppress(OSError):
        status = path.stat()
        return status.st_dev, status.st_ino
    return None


def _copy_over(source: Path, target: Path) -> None:
    """By renaming, which never writes through a link and never leaves half a file."""
    partial = target.with_name(f".{uuid.uuid4().hex}.part")
    try:
        shutil.copyfile(source, partial)
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)
