"""One call's work on a thread: how it is cancelled, and how its files are stored."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from sandbox.cell import Cell
from sandbox.errors import SandboxError
from sandbox.exchange import with_note
from sandbox.protocol import Execution
from sandbox.transfer import Changes
from sandbox.versions import DELETED, NOT_KEPT
from sandbox.workspace import Workspace


class Job:
    def __init__(self) -> None:
        self.cancelled = False
        self.cell: Cell | None = None

    def cancel(self) -> None:
        self.cancelled = True
        if cell := self.cell:
            cell.interrupt()

    def check(self) -> None:
        if self.cancelled:
            raise SandboxError("The sandbox was closed while the job ran.")

    @contextmanager
    def using(self, cell: Cell) -> Iterator[None]:
        self.cell = cell
        try:
            self.check()
            yield
        finally:
            self.cell = None


def store(changes: Changes, workspace: Workspace | None, execution: Execution) -> None:
    """Take the changes into the workspace, and name them in the execution."""
    if not (workspace and changes):
        execution.files = sorted(changes.files)
        return
    if not changes.failure:
        with changes.storing(), workspace._lock:
            execution.files = workspace._commit(changes)
            manifest = workspace._manifest()
            versions = {name: manifest.get(name, DELETED) for name in execution.files}
            execution.versions = {name: each for name, each in versions.items() if each not in (DELETED, NOT_KEPT)}
    if error := changes.failure:
        execution.warning = f"The files that the code wrote could not be stored: {error.strerror or error}."
        execution.stderr = with_note(execution.stderr, execution.warning)
