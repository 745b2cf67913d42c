"""One call's work on a thread: how it is cancelled, and how its files are stored."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from sandbox.cell import Cell
from sandbox.errors import SandboxError
from sandbox.exchange import with_note
from sandbox.files.snapshot import FOLDER
from sandbox.protocol import Execution
from sandbox.transfer import Changes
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


def store(changes: Changes, workspace: Workspace | None, execution: Execution, cell: Cell) -> None:
    """Take the changes into the workspace, and name them in the execution."""
    delta = dict(changes.delta)
    if workspace is None:
        execution.files = sorted(name for name, entry in delta.items() if entry and entry.is_file)
        return
    delta = workspace.state.underlay.without_its_own(delta, workspace.snapshot)
    if not cell.can_set_modes:  # then a program that was written anew only seems to have lost its mode
        for name, entry in delta.items():
            if entry and entry.is_file and workspace.snapshot.get(name, FOLDER).kind == "program":
                delta[name] = entry._replace(kind="program")
    if delta and not changes.failure:
        with changes.storing():
            workspace.contents.move_in(changes.staged)
            changed = sorted(workspace.commit(delta).items())
            execution.versions = {name: entry.digest for name, entry in changed if entry and entry.is_file}
            execution.files = list(execution.versions)
    if error := changes.failure:
        execution.warning = f"The files that the code wrote could not be stored: {error.strerror or error}."
        execution.stderr = with_note(execution.stderr, execution.warning)
