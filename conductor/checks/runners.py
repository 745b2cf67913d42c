"""Runs pytest or a command on a snapshot."""

from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath

from conductor.checks.harness import Judgement, run_harness, source_of_module
from conductor.session import Session
from sandbox.files.snapshot import Snapshot
from sandbox.files.underlay import SITE

_MOST_REPORTED_BYTES = 8 << 20  # the verdict names every test
_TO_REPORT_SECONDS = 5


async def run_pytest(session: Session, snapshot: Snapshot, ids: Sequence[str], **constants: object) -> Judgement:
    changed = [name for name, entry in snapshot.items() if session.workspace.originals.get(name) != entry]
    defaults = {"UNDER_TEST": changed, "FROM_THE_ANSWER": {}, "IMPORTED": [], "TO_BE_WRITTEN": []}
    given = {"TESTS": list(ids), "IMPORT_FOLDERS": import_folders(snapshot), **defaults, **constants}
    return await run_harness(
        session,
        "suite",
        given | _for_any_runner(session, snapshot, import_folders(snapshot)),
        snapshot,
        seconds=session.settings.test_timeout,
        output_bytes=_MOST_REPORTED_BYTES,
    )


async def run_command(
    session: Session,
    snapshot: Snapshot,
    command: str,
    extra: Mapping[str, bytes] = {},
    *,
    sought: str = "",
    watched: Sequence[str] = (),
) -> Judgement:
    """The verdict says whether all of its output has `sought`, and which of the `watched` files it wrote."""
    seconds, state = session.settings.test_timeout, session.workspace.state
    folders = [".", *state.attached.import_roots(), *state.underlay.import_roots]
    constants = {"COMMAND": command, "SECONDS": seconds, "SOUGHT": sought, "WATCHED": list(watched)}
    constants |= _for_any_runner(session, snapshot, folders)
    return await run_harness(
        session, "command", constants, snapshot, extra, seconds=seconds + _TO_REPORT_SECONDS, command=command
    )


def import_folders(snapshot: Snapshot) -> list[str]:
    """A package's own modules, such as its `types.py`, must not stand in for libraries."""
    sources = {name for name in snapshot if name.endswith(".py")}
    folders = {str(folder) for name in sources for folder in PurePosixPath(name).parents}
    return sorted({".", *(each for each in folders if f"{each}/__init__.py" not in sources)})


def modules_in(snapshot: Snapshot, folders: Sequence[str]) -> dict[str, str]:
    """The name under which each top-level module or package is imported, by its path."""
    paths = (PurePosixPath(name) for name in snapshot if name.endswith((".py", ".pyc", ".so")))
    places = {path.parent if path.name.startswith("__init__.") else path for path in paths}
    inside = set(folders)
    return {str(place): place.name.partition(".")[0] for place in places if str(place.parent) in inside}


def _for_any_runner(session: Session, snapshot: Snapshot, folders: Sequence[str]) -> dict[str, object]:
    given = modules_in(session.workspace.originals, folders)
    return {
        "SITE": SITE,
        "NEW_MODULES": sorted({name for place, name in modules_in(snapshot, folders).items() if place not in given}),
        "HANGS": source_of_module("hangs"),
        "SINGLE_TEST_SECONDS": session.settings.single_test_timeout,
    }
