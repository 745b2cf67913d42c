"""One call's work on a thread: how it is cancelled, and how its files are stored."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager

from sandbox.calls import Calls, ExpertCall, Returned
from sandbox.cell import Cell
from sandbox.errors import SandboxError
from sandbox.exchange import with_note
from sandbox.files.snapshot import FOLDER
from sandbox.protocol import Execution
from sandbox.transfer import Changes
from sandbox.workspace import Workspace

Request = tuple[Sequence[ExpertCall], Future[list[Returned]]]


class Job:
    def __init__(self, ask: Callable[[Request], object] | None = None) -> None:
        """`ask` takes the program's calls to experts, from the job's thread."""
        self.cancelled = False
        self.cell: Cell | None = None
        self._ask = ask
        self._awaited: Future[list[Returned]] | None = None

    def cancel(self) -> None:
        self.cancelled = True
        if awaited := self._awaited:
            awaited.cancel()
        if cell := self.cell:
            cell.interrupt()

    def calls(self) -> Calls:
        return Calls(self._consult if self._ask else None)

    def _consult(self, calls: Sequence[ExpertCall]) -> list[Returned]:
        assert self._ask
        awaited: Future[list[Returned]] = Future()
        self._awaited = awaited
        self.check()
        self._ask((calls, awaited))
        try:
            return awaited.result()
        except CancelledError:
            raise SandboxError("The sandbox was closed while the job ran.") from None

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
