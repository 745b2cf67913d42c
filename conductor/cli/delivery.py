"""`--diff` and `--apply`: what becomes of a run's changes."""

import os
from pathlib import Path

from conductor.changes.apply import apply
from conductor.changes.places import Places
from conductor.engine import Engine
from conductor.errors import ConductorError, InputError
from conductor.records.run import Request, Run
from conductor.terminal import say


class Delivery:
    def __init__(self, engine: Engine, diff_file: Path | None, applies: bool) -> None:
        if diff_file and (diff_file.is_dir() or not os.access(diff_file.absolute().parent, os.W_OK)):
            raise InputError(
                f"The diff can't be written to {diff_file}. Name a file in a folder that you can write to."
            )
        self._home = engine.settings.home
        self._diff_file = diff_file
        self._applies = applies

    def __call__(self, request: Request, run: Run) -> None:
        if self._diff_file:
            try:
                self._diff_file.write_bytes((run.diff or "").encode())
            except OSError as error:
                raise ConductorError(f"The diff can't be written to {self._diff_file}: {error.strerror}.") from None
            say(f"The diff is in {self._diff_file}." if run.diff else "No attached file was changed.", "dim")
        if self._applies and run.ok and run.diff:
            changed = apply(run.diff, Places(request.files, self._home))
            say(f"Applied to {', '.join(os.path.relpath(path) for path in changed)}.", "green")
        elif self._applies:
            say(f"Nothing was applied, as {'no file was changed' if run.ok else 'no answer was accepted'}.", "yellow")
