"""An accepted run has its own claim on all that it starts from, so nothing that is done later can change that."""

from __future__ import annotations

import asyncio
import shutil
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Self

from conductor.checks.named import named_tests
from conductor.checks.pairs import outputs_beside
from conductor.errors import InputError
from conductor.inputs import left_out_notice, listed, require_writable
from conductor.records.events import Event, Notice
from conductor.records.run import PendingCall, Request
from conductor.records.run_files import FIRST_NOTES, GIVEN, copy_notes, is_upload
from conductor.records.stored import Hold, StoredRun
from sandbox import Workspace
from sandbox.files.attachments import set_aside
from sandbox.files.snapshot import FOLDER, between, laid_over

if TYPE_CHECKING:
    from conductor.records.store import RunStore


@dataclass
class Accepted:
    """Close it, or use `async with`."""

    request: Request
    store: RunStore | None
    """None if it isn't stored."""
    folder: Path
    workspace: Workspace
    events: list[Event] = field(default_factory=list)
    """Those from before a resume."""
    notices: list[Notice] = field(default_factory=list)
    decision: tuple[PendingCall, bool] | None = None
    """On the call that it was waiting at."""
    hold: Hold | None = None
    experts: list[str] | None = None
    """The only ones that it may use, if its order says so."""
    has_started: bool = False
    closing: AsyncExitStack = field(default_factory=AsyncExitStack)

    async def aclose(self) -> None:
        await self.closing.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *failure: object) -> None:
        await self.aclose()

    async def prepare(self, paths: list[Path], earlier: StoredRun | None, store: RunStore, home: Path) -> None:
        def work() -> None:
            require_writable(self.request.out)
            if earlier:
                self._inherit(earlier, store)
            self._attach(paths, home)

        working = asyncio.create_task(asyncio.to_thread(work))
        try:
            await asyncio.shield(working)
        finally:
            await asyncio.gather(working, return_exceptions=True)  # or it would store more once we have tidied

    async def tidy(self) -> None:
        self.workspace.tidy()
        if self.store and not (self.has_started or self.events or (self.hold and self.hold.order)):
            await asyncio.to_thread(self.store.forget, self.request.id)

    def _inherit(self, earlier: StoredRun, store: RunStore) -> None:
        """Start from where that run ended."""
        workspace, run_id = self.workspace, earlier.summary.id
        theirs = store.workspace(run_id, earlier)
        try:
            theirs.variables.publish()  # a run that was killed never did
        except OSError as error:
            self._warn(f"The earlier run's variables could not be stored: {error}")
        workspace.contents.hold(theirs.digests())
        for target in (self.folder, self.folder / FIRST_NOTES):
            copy_notes(store.folder(run_id), target)
        store.require(run_id)  # it is still there, so all that we claimed and copied is whole
        workspace.take_over(theirs)
        workspace.go_to(theirs.result)

    def _attach(self, paths: list[Path], home: Path) -> None:
        """Lay `paths` on top, with what the user has changed in earlier attachments, and begin the turn."""
        workspace = self.workspace
        before, unapplied = workspace.state.attached, between(workspace.originals, workspace.snapshot)
        uploads = [path for path in paths if is_upload(path)]
        try:
            reading = workspace.attach([path for path in paths if path not in uploads], uploads, [home])
        except ValueError as error:
            raise InputError(str(error)) from None
        self._keep_tests(home)
        self._do_without_lost_files()
        workspace.begin_turn()
        if not workspace.contents.failure:
            shutil.rmtree(self.folder / f"{GIVEN}{self.request.id}", ignore_errors=True)
        named = [*(path for name, path in before.files.items() if name in before.on_disk), *before.folders]
        gone = [path for path in named if not Path(path).exists()]
        self._name("Attached earlier, but no longer there", gone)
        overruled = [name for name in workspace.state.fresh if unapplied.get(name, FOLDER) != FOLDER]
        self._name("Your version replaces the one that an earlier turn made of", overruled)
        if reading.left_out:
            self.notices.append(Notice(message=left_out_notice(reading.left_out)))
        if failure := workspace.contents.failure:
            self._warn(f"The attached files could not be stored: {failure.strerror or failure}.")

    def _keep_tests(self, home: Path) -> None:
        """As they are now. Uploaded ones can't have changed."""
        workspace, named = self.workspace, [path for path, _ in named_tests(self.request)]
        named += [file for path in named for file in outputs_beside(path) if file.is_file()]
        kept = {str(path): workspace.state.aside.get(str(path)) for path in named if is_upload(path)}
        places = {path: path for path in named if not kept.get(str(path))}
        try:
            aside = set_aside(places, workspace.contents, [home])
        except ValueError as error:
            raise InputError(f"The tests can't be loaded: {error}") from None
        workspace.update(aside={**{path: entry for path, entry in kept.items() if entry}, **aside})

    def _do_without_lost_files(self) -> None:
        """Attached files have just been stored again, so only what an earlier turn made or was sent can be lost."""
        workspace, contents = self.workspace, self.workspace.contents
        attached, lost = workspace.state.attached, {}
        for name, entry in between(attached.on_disk, workspace.snapshot).items():
            try:
                if entry and entry.is_file:
                    contents.path(entry.digest, name)
            except OSError as error:
                lost[name] = attached.on_disk.get(name)
                self._warn(f"{error} This turn {'has your version' if lost[name] else 'goes without it'}.")
        if lost:
            uploaded = laid_over(attached.uploaded, dict.fromkeys(lost))
            workspace.update(attached=attached.model_copy(update={"uploaded": uploaded}))
            workspace.commit(lost)

    def _name(self, what: str, names: list[str]) -> None:
        if names:
            self.notices.append(Notice(message=f"{what}: {listed(names)}"))

    def _warn(self, message: str) -> None:
        self.notices.append(Notice(level="warning", message=message))
