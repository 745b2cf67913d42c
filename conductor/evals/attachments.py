"""The files that a task's row names."""

import hashlib
import json
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from conductor.errors import InputError

_ADVICE = "If the column holds something else, pass --column files= to leave it alone."


class Attachments:
    """Paths start at `folder`. Each file is read once, however many rows name it."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder.absolute()
        self._digests: dict[Path, str] = {}

    def named_by(self, cell: Any) -> dict[str, str]:
        """Each absolute path, with a digest of its name and content."""
        found = {}
        for name in self._names(cell):
            try:
                path = self._place(name)
                found[str(path)] = self._digest(path)
            except (OSError, ValueError, RuntimeError) as error:
                cause = getattr(error, "strerror", None) or error
                raise InputError(f"the file {name[:200]!r} can't be attached: {cause}. {_ADVICE}") from None
        return found

    def _names(self, cell: Any) -> list[str]:
        if isinstance(cell, str) and cell.startswith("["):  # in a CSV file, the list is itself text
            with suppress(ValueError, RecursionError):
                cell = json.loads(cell)
        if isinstance(cell, str):
            cell = [cell] if os.path.lexists(self._folder / cell) else re.split(r"[;\n]", cell)
        if cell is not None and not (isinstance(cell, list) and all(isinstance(name, str) for name in cell)):
            raise InputError(f"the files are neither a path nor a list of paths. {_ADVICE}")
        return [name.strip() for name in cell or () if name.strip()]

    def _place(self, name: str) -> Path:
        """A task file may be a stranger's, and what it names is shown to the model."""
        path = self._folder / name
        real = path.resolve(strict=True)
        if not any(real.is_relative_to(folder.resolve()) for folder in (self._folder, Path.cwd())):
            raise ValueError("it is outside both the task file's folder and the current one")
        if not (real.is_file() or real.is_dir()):
            raise ValueError("it is neither a file nor a folder")
        return path

    def _digest(self, path: Path) -> str:
        if path not in self._digests:
            digest = hashlib.sha256()
            for file in _files_in(path):
                with file.open("rb") as content:
                    digest.update(os.fsencode(file.relative_to(path.parent).as_posix()))
                    digest.update(hashlib.file_digest(content, "sha256").digest())
            self._digests[path] = digest.hexdigest()
        return self._digests[path]


def _files_in(path: Path) -> list[Path]:
    """Hidden files and caches change by themselves, which makes no task another."""
    if path.is_file():
        return [path]
    entries = (each for each in path.iterdir() if not (each.name.startswith((".", "__pycache__")) or each.is_symlink()))
    return [file for each in sorted(entries) if each.is_file() or each.is_dir() for file in _files_in(each)]
