"""Reads what `--tests` names: files, folders and pytest node ids."""

import os
from pathlib import Path

from conductor.errors import InputError
from conductor.records.run import Request
from sandbox import Workspace
from sandbox.files.snapshot import Entry


def with_named_tests(request: Request) -> Request:
    """`tests` becomes the file or folder that holds them all, and `test_ids` keeps what narrows it."""
    if request.test_command is not None and not request.test_command.strip():
        raise InputError("The test command is empty.")
    if not request.test_ids:
        return request
    if any(not name.strip() for name in request.test_ids):
        raise InputError("A test's name is empty.")
    named = [_split_id(name) for name in request.test_ids]
    for path, _ in named:
        if not os.path.lexists(path):
            raise InputError(f"The tests can't be loaded: there is no {path}.")
    ids = list(dict.fromkeys(f"{path}{inner}" for path, inner in named))
    tests = request.tests or Path(os.path.commonpath([path for path, _ in named]))
    return request.model_copy(update={"tests": tests, "test_ids": [] if ids == [str(tests)] else ids})


def named_tests(request: Request) -> list[tuple[Path, str]]:
    """Each path, and the rest of its node id."""
    return [_split_id(name) for name in request.test_ids] or [(path, "") for path in [request.tests] if path]


def kept_tests(workspace: Workspace, place: Path) -> dict[Path, Entry]:
    """The files that were at `place` when the run was accepted."""
    return {path: entry for name, entry in workspace.state.aside.items() if (path := Path(name)).is_relative_to(place)}


def attached_names(workspace: Workspace) -> dict[Path | None, str]:
    """By their real paths."""
    attached = workspace.state.attached
    return {attached.place(name): name for name in attached.on_disk}


def _split_id(name: str) -> tuple[Path, str]:
    """The path, and what follows it, such as `::TestUrl::test_join`."""
    path, mark, inner = name.partition("::")
    return Path(path).absolute(), mark + inner
