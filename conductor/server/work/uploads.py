"""Puts a run's uploads and tests in its folder, from where they are stored as it is accepted."""

from pathlib import Path

from conductor.engine.follow_up import continued
from conductor.errors import InputError
from conductor.records.run import Request
from conductor.records.run_files import GIVEN
from conductor.records.store import RunStore
from conductor.records.stored import StoredRun
from conductor.server import files
from conductor.server.schemas import Task
from conductor.settings import Settings
from sandbox.files.export import copy_out
from sandbox.files.snapshot import parents

_TESTS = "test_task.py"


def save(task: Task, request: Request, store: RunStore) -> None:
    if task.files or task.tests is not None:
        given = _new_folder(request, store)
        request.files = files.save(task.files, given / "files")
        if task.tests is not None:
            (request.tests,) = files.save([files.Upload(name=_TESTS, text=task.tests)], given)
    if task.test_files:
        sent = {upload.name for upload in task.files}
        sent |= {folder for name in sent for folder in parents(name)}
        if task.tests is not None:
            raise InputError("Give either `tests` or `test_files`.")
        if missing := [name for name in task.test_files if name.partition("::")[0].rstrip("/") not in sent]:
            raise InputError(f"The tests must be among the files of this request, and {missing[0][:200]} is not.")
        request.test_ids = [str(given / "files" / name) for name in task.test_files]


def as_first_asked(stored: StoredRun, earlier: StoredRun | None, settings: Settings) -> Request:
    """A stored request under a new id. What it had from the `earlier` run is left out, as the engine adds that."""
    before = stored.request
    request = Request(**before.model_dump(exclude={"id", "follows", "out"}))
    if earlier:
        turns = continued(Request(task=before.task), earlier, settings).background
        request.follows, request.background = earlier.request.id, before.background.removeprefix(turns).strip()
        request.files = [file for file in request.files if before.id in file.parts]
        request.check = before.check or ""
    return request


def send_again(request: Request, stored: StoredRun, store: RunStore) -> None:
    """Put the uploads that the request names in its folder, as the `stored` run got them."""
    if request.files or request.tests:
        given, workspace = _new_folder(request, store), store.workspace(stored.summary.id, stored)
        names, state = dict.fromkeys(file.name for file in request.files), workspace.state
        uploaded = {name: entry for name, entry in state.attached.uploaded.items() if name.partition("/")[0] in names}
        copy_out(uploaded, workspace.contents, given / "files")
        request.files = [given / "files" / name for name in names]
        if request.tests and request.tests.parent.name.startswith(GIVEN) and request.tests.name == _TESTS:
            request.tests = copy_out({_TESTS: state.aside[str(request.tests)]}, workspace.contents, given)[_TESTS]
        elif request.tests:
            old = next(folder for folder in request.tests.parents if folder.name.startswith(GIVEN))
            kept = {Path(path).relative_to(old).as_posix(): entry for path, entry in state.aside.items()}
            copy_out(
                {name: entry for name, entry in kept.items() if not (given / name).exists()}, workspace.contents, given
            )
            request.test_ids = [name.replace(str(old), str(given), 1) for name in request.test_ids]
            request.tests = given / request.tests.relative_to(old)


def _new_folder(request: Request, store: RunStore) -> Path:
    folder = store.folder(request.id).absolute()
    folder.mkdir(parents=True, mode=0o700)
    (given := folder / f"{GIVEN}{request.id}").mkdir()
    return given
