"""Migrates a run's folder from formats 1 to 3, which kept what the run wrote as an overlay on the user's own files.

The old files stay, as stored runs name their paths.
"""

import hashlib
import json
import shutil
import uuid
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

from conductor.records.run import Request, Run
from conductor.records.run_files import ATTEMPTS, WORKSPACE, is_upload, within_run
from sandbox import Workspace
from sandbox.files.attachments import Attached, set_aside
from sandbox.files.contents import Contents
from sandbox.files.scanning import file_entry
from sandbox.files.snapshot import Entry, laid_over
from sandbox.history import Step


def migrate(folder: Path, request: Request, run: Run | None, contents: Contents, home: Path) -> None:
    """Each workspace appears whole, the run's own last, so that a kill or a rival leaves no half of one."""
    for each in [*folder.glob(f"{ATTEMPTS}/*"), folder]:
        if not (each / WORKSPACE).exists():
            draft = Workspace(each / "files" / uuid.uuid4().hex, contents=contents)
            try:
                _attach(draft, folder, each, request, home)
                _Overlay(each / "files", draft).replay(request.id, run.files if run and each == folder else None)
                _yield_to_later_edits(draft, folder, each)
                draft.save()
                with suppress(OSError):
                    draft.folder.rename(each / WORKSPACE)
            finally:
                shutil.rmtree(draft.folder, ignore_errors=True)


def _attach(workspace: Workspace, folder: Path, attempt: Path, request: Request, home: Path) -> None:
    def found(path: Path) -> Path:
        """A follow-up had its own links to the uploads of the runs before it."""
        return folder / within_run(path) if is_upload(path) else path

    present = [path for path in request.files if found(path).exists()]
    own = [path for path in present if not is_upload(path)]
    prefixes = _json(attempt / "files" / "state.json").get("prefixes", {})
    named = {str(path.resolve()) for path in own}
    workspace.update(attached=Attached(folders={path: prefix for path, prefix in prefixes.items() if path in named}))
    workspace.attach(own, [found(path) for path in present if path not in own], [home])
    tests = [Path(name.partition("::")[0]) for name in request.test_ids] or filter(None, [request.tests])
    places = {path: found(path) for path in tests if found(path).exists()}
    workspace.update(aside=set_aside(places, workspace.contents, [home]), fresh=[])


class _Overlay:
    def __init__(self, folder: Path, workspace: Workspace) -> None:
        self._folder, self._workspace = folder, workspace
        written = folder / "files"
        paths = {path.relative_to(written).as_posix(): path for path in written.rglob("*") if path.is_file()}
        versions = list(folder.glob("versions/*"))
        stored = workspace.contents.copy_in([*paths.values(), *versions])
        self._outputs = {name: file_entry(stored[path], path.stat()) for name, path in paths.items()}
        self._versions = {path.name: file_entry(stored[path], path.stat()) for path in versions}

    def replay(self, run_id: str, own_files: Collection[str] | None) -> None:
        """With no `own_files`, all that its steps didn't inherit counts as this turn's."""
        workspace, steps = self._workspace, list(self._steps())
        own = [step for step in steps if step["key"].startswith(run_id)]
        for step in steps[: len(steps) - len(own)]:
            self._take(step)
        if own_files is not None:
            workspace.commit({name: entry for name, entry in self._outputs.items() if name not in own_files})
        workspace.begin_turn()
        for step in own:
            self._take(step)
        deleted = dict.fromkeys(_json(self._folder / "state.json").get("deleted", ()))
        workspace.go_to(laid_over(laid_over(workspace.originals, deleted), self._outputs))

    def _steps(self) -> Iterator[dict[str, Any]]:
        for number in count(1):
            if not (step := _json(self._folder / "steps" / f"{number}.json")):
                return
            yield step

    def _take(self, step: Mapping[str, Any]) -> None:
        workspace = self._workspace
        workspace.commit(self._delta(step["given"]))
        found = workspace.number
        workspace.commit(self._delta(step["wrote"]))
        known = {"found": found, "left": workspace.number, "wrote": list(step["wrote"])}
        workspace.history.steps.append(Step.model_validate({**step, **known}))

    def _delta(self, versions: Mapping[str, str | None]) -> dict[str, Entry | None]:
        """None was the file as attached. For a version that wasn't kept, the last one stands in, as it did then."""
        known = {"deleted": None, **self._versions}
        originals = self._workspace.originals
        return {
            name: originals.get(name) if version is None else known.get(version, self._outputs.get(name))
            for name, version in versions.items()
        }


def _yield_to_later_edits(workspace: Workspace, folder: Path, attempt: Path) -> None:
    """What the user has changed since the run is not what it began with, and a follow-up must take it as news."""
    attached, began_as = workspace.state.attached, _json(folder / "fingerprints.json")

    def is_changed(name: str) -> bool:
        if not (place := attached.place(name)):
            return False
        if name not in began_as:
            written = attempt / "files" / "files" / name
            return place.stat().st_mtime > (written if written.exists() else attempt / "files").stat().st_mtime
        content = place.read_bytes()
        return str(began_as[name]) != hashlib.sha1(b"blob %d\0%b" % (len(content), content)).hexdigest()

    edited = [
        name for name, entry in attached.on_disk.items() if entry.is_file and workspace.snapshot.get(name) != entry
    ]
    on_disk = laid_over(attached.on_disk, {name: workspace.snapshot.get(name) for name in filter(is_changed, edited)})
    workspace.update(attached=attached.model_copy(update={"on_disk": on_disk}))


def _json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError):
        return {}
