"""Copies files to a folder of the user's, and writes over nothing of theirs."""

from __future__ import annotations

import os
import shutil
import uuid
from collections.abc import Callable
from pathlib import Path

from sandbox.files.contents import Contents, LostContentError, digest_of
from sandbox.files.snapshot import Snapshot


def copy_out(
    files: Snapshot, contents: Contents, out: Path, is_ours: Callable[[Path, str], bool] = lambda path, digest: False
) -> dict[str, Path]:
    """Returns where each file was written. Where something else is in the way, `a.txt` is `a.new.txt`.

    A file is written over only if `is_ours`, going by its path and digest. Lost content is raised last.
    """
    root = out.resolve()
    taken = {root / name for name in files}

    def is_free(path: Path, digest: str | None) -> bool:
        if not os.path.lexists(path):
            return True
        if path.is_symlink() or not (path.is_file() if digest else path.is_dir()):
            return False
        return digest is None or (found := digest_of(path)) == digest or is_ours(path, found)

    written, lost = {}, []
    for name, entry in sorted(files.items()):
        if not entry.is_file:
            continue
        try:
            source = contents.path(entry.digest, name)
        except LostContentError as error:
            lost.append(str(error))
            continue
        (target := root).mkdir(parents=True, exist_ok=True)
        for depth, part in enumerate(name.split("/")):
            digest = entry.digest if depth == name.count("/") else None
            wanted = target = target / part
            while not is_free(target, digest) or (target != wanted and target in taken):
                target = target.with_name(f"{target.stem}.new{target.suffix}")
            if digest is None:
                target.mkdir(exist_ok=True)
        if not (target.exists() and digest_of(target) == entry.digest):
            _copy_over(source, target, entry.kind == "program")
        written[name] = out / target.relative_to(root)
    if lost:
        raise LostContentError(" ".join(lost[:5]))
    return written


def _copy_over(source: Path, target: Path, is_program: bool) -> None:
    """By renaming, which never writes through a link and never leaves half a file."""
    partial = target.with_name(f".{uuid.uuid4().hex}.part")
    try:
        partial.touch(0o777 if is_program else 0o666)
        shutil.copyfile(source, partial)
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)
