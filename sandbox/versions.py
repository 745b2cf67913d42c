"""Keeps what a file held after each execution, for showing an earlier figure and for running a step again."""

from __future__ import annotations

import hashlib
import re
from contextlib import suppress
from pathlib import Path

Manifest = dict[str, str]
"""How a workspace differs from what was attached: each such file's version, NOT_KEPT or DELETED."""
NOT_KEPT, DELETED = "not kept", "deleted"

_FOLDER = "versions"
_LARGEST, _ROOM = 32 << 20, 256 << 20


class Versions:
    """A version is a hard link, named by its SHA-256. It takes no space until the file is replaced."""

    def __init__(self, workspace_folder: Path) -> None:
        self._folder = workspace_folder / _FOLDER
        self._used: int | None = None

    def path(self, version: str) -> Path:
        return self._folder / version

    def keep(self, file: Path) -> str:
        with suppress(OSError):
            if self._used is None:
                self._used = sum(path.stat().st_size for path in self._folder.glob("*"))
            if (size := file.stat().st_size) > min(_LARGEST, _ROOM - self._used):
                return NOT_KEPT
            with file.open("rb") as content:
                version = hashlib.file_digest(content, "sha256").hexdigest()
            if not self.path(version).exists():
                self._folder.mkdir(exist_ok=True)
                self.path(version).hardlink_to(file)
                self._used += size
            return version
        return NOT_KEPT


def find_version(run_folder: Path, version: str) -> Path | None:
    """The content that an execution's `versions` names, in a run's own workspace or a later attempt's."""
    if not re.fullmatch("[0-9a-f]{64}", version):
        return None
    found = (path for workspace in ("*", "*/*/*") for path in run_folder.glob(f"{workspace}/{_FOLDER}/{version}"))
    return next(found, None)
