"""`--diff` and `--apply`: what becomes of a run's changes."""

import os
from pathlib import Path

from conductor.changes.diff import is_editing, whole_diff
from conductor.engine import Accepted, Engine
from conductor.errors import ConductorError, InputError
from conductor.records.run import Run
from conductor.terminal import say
from experts.text import shorten

_DIFF_BEGINS = b"diff --git "


class Delivery:
    def __init__(self, engine: Engine, diff_file: Path | None, applies: bool) -> None:
        if diff_file and (diff_file.is_dir() or not os.access(diff_file.absolute().parent, os.W_OK)):
            raise InputError(
                f"The diff can't be written to {diff_file}. Name a file in a folder that you can write to."
            )
        if diff_file and not _DIFF_BEGINS.startswith(_content(diff_file, len(_DIFF_BEGINS))):
            raise InputError(f"The diff can't be written to {diff_file}, which holds something else. Name a new file.")
        self._engine = engine
        self._diff_file = diff_file
        self._applies = applies

    async def __call__(self, accepted: Accepted, run: Run) -> None:
        workspace = accepted.workspace
        is_edit = is_editing(accepted.request, workspace, workspace.result)
        if self._diff_file:
            try:
                diff = await whole_diff(workspace, workspace.originals, workspace.result) if is_edit else ""
                _write(self._diff_file, self._engine.redact(diff).encode())
            except OSError as error:
                why = error.strerror or error
                raise ConductorError(f"The diff can't be written to {self._diff_file}: {why}.") from None
            say(f"The diff is in {self._diff_file}." if diff else "No attached file was changed.", "dim")
        if not self._applies:
            return
        if changed := run.ok and is_edit and await self._engine.apply(accepted, run):
            say(f"Applied to {shorten(', '.join(os.path.relpath(path) for path in changed), 2000)}.", "green")
        else:
            say(f"Nothing was applied, as {'no file was changed' if run.ok else 'no answer was accepted'}.", "yellow")


def _content(path: Path, most: int = -1) -> bytes:
    """A pipe or a device, such as /dev/stdout, holds nothing to lose."""
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(most)


def _write(path: Path, diff: bytes) -> None:
    if _content(path) not in (b"", diff):
        names = (path.with_name(f"{path.name}.{number}") for number in range(1, 10_000))
        say(f"What {path} held is now in {path.rename(next(n for n in names if not os.path.lexists(n)))}.", "dim")
    path.write_bytes(diff)
