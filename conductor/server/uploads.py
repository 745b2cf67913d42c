"""Puts a run's uploads and tests in its folder before it is accepted, and takes them from there for a retry."""

import shutil
from pathlib import Path

from conductor.engine.follow_up import continued
from conductor.records.folders import as_inherited, copy_run_folder
from conductor.records.run import Request
from conductor.records.store import RunStore, StoredRun
from conductor.server import files
from conductor.server.schemas import Task
from conductor.settings import Settings

_TESTS = "test_task.py"


def save(task: Task, request: Request, store: RunStore) -> None:
    if task.files or task.tests is not None:
        given = _new_folder(request, store)
        request.files = files.save(task.files, given / "files")
        if task.tests is not None:
            (request.tests,) = files.save([files.Upload(name=_TESTS, text=task.tests)], given)


def as_first_asked(stored: StoredRun, earlier: StoredRun | None, store: RunStore, settings: Settings) -> Request:
    """A stored request under a new id. What it had from the `earlier` run is left out, as the engine adds that."""
    before = stored.request
    folder = store.folder(before.id).absolute()
    request = Request(**before.model_dump(exclude={"id", "follows", "files", "tests", "out"}))
    request.files = [as_inherited(file, folder) for file in before.files]
    request.tests = before.tests and as_inherited(before.tests, folder)
    if earlier:
        turns = continued(Request(task=before.task), earlier, settings, lambda message: None).background
        request.follows, request.background = earlier.request.id, before.background.removeprefix(turns).strip()
        request.files = [file for file in request.files if file.is_relative_to(folder / f"given-{before.id}")]
        request.check = before.check or ""
    return request


def share(request: Request, store: RunStore) -> None:
    """Give the request its own links to another run's uploads, so that deleting that run is harmless."""
    if request.files or request.tests:
        given = _new_folder(request, store)
        for source in dict.fromkeys(file.parent.parent for file in request.files):
            copy_run_folder(source, given)
        request.files = list(dict.fromkeys(given / "files" / file.name for file in request.files))
        request.tests = request.tests and Path(shutil.copy(request.tests, given))


def _new_folder(request: Request, store: RunStore) -> Path:
    """Named by the run, as a follow-up starts with a copy of the earlier run's folder."""
    folder = store.folder(request.id).absolute()
    folder.mkdir(parents=True, mode=0o700)
    (given := folder / f"given-{request.id}").mkdir()
    return given
