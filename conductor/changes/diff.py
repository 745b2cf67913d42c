"""The diff between two of a run's snapshots, as `git apply` takes it."""

from __future__ import annotations

import asyncio
import io
import json
import sys
import tempfile
from collections.abc import Mapping
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from conductor.records.run import Request
from conductor.session import Session
from sandbox import Workspace
from sandbox.files.attachments import Attached
from sandbox.files.git_rules import GitRules, work_tree
from sandbox.files.snapshot import Entry, Snapshot, between, without_folders

if TYPE_CHECKING:
    from conductor.changes.libgit import Change

MOST_SHOWN_MIB = 16
_QUICK_BYTES, _BYTES_A_FILE = 256 << 10, 4 << 10
_MODES = {"file": 0o100644, "program": 0o100755, "link": 0o120000}


def is_editing(request: Request, workspace: Workspace, result: Snapshot) -> bool:
    """Whether new files are changes to the user's work. Beside a table that was only read, they are results."""
    originals = workspace.originals
    is_project = request.tests or request.test_command or workspace.state.attached.prefixes
    return bool(originals and (is_project or between(originals, result).keys() & originals.keys()))


async def shown_diff(session: Session, old: Snapshot, new: Snapshot, everything: bool = False) -> str:
    """For a run's record, which must stay quick to read. With `everything`, also of files that have no place."""
    workspace, room, changed = session.workspace, MOST_SHOWN_MIB << 20, _changed(old, new)
    labels = {name: name for name in changed} if everything else _labels(workspace.state.attached, changed)
    too_large = [labels.pop(name) for name in list(labels) if _size(changed[name]) > 8 * room]
    shown = []
    for label, patch in await _patches(workspace, changed, labels):
        if len(patch) > room:
            too_large.append(label)
        else:
            shown.append(patch)
            room -= len(patch)
    left_out = (name for name in changed if name not in labels and name.endswith(".py"))
    outside = [name for name in left_out if not workspace.state.attached.place(name)]
    warnings = {
        f"A run keeps {MOST_SHOWN_MIB} MiB of its diff. Only --diff and --apply have the changes to": too_large,
        "Left out of the diff, as outside what you attached": outside,
    }
    for what, names in warnings.items():
        if names:
            session.journal.warn(f"{what}: {', '.join(names[:20])}.")
    return session.journal.redact(b"".join(shown).decode())


async def whole_diff(workspace: Workspace, old: Snapshot, new: Snapshot) -> str:
    labels = _labels(workspace.state.attached, changed := _changed(old, new))
    return b"".join(patch for _, patch in await _patches(workspace, changed, labels)).decode()


_Sides = tuple[Entry | None, Entry | None]


def _changed(old: Snapshot, new: Snapshot) -> dict[str, _Sides]:
    old = without_folders(old)
    return {name: (old.get(name), entry) for name, entry in sorted(between(old, without_folders(new)).items())}


def _size(sides: _Sides) -> int:
    return sum(entry.size for entry in sides if entry)


async def _patches(
    workspace: Workspace, changed: Mapping[str, _Sides], labels: Mapping[str, str]
) -> list[tuple[str, bytes]]:
    if not labels:
        return []
    job = await asyncio.to_thread(_job, workspace, changed, labels)
    if sum(_BYTES_A_FILE + _size(changed[name]) for name in labels) <= _QUICK_BYTES:
        return await asyncio.to_thread(_in_this_process, job)
    program, pipe = str(Path(__file__).with_name("libgit.py")), asyncio.subprocess.PIPE
    with tempfile.TemporaryDirectory(prefix="conductor-", ignore_cleanup_errors=True) as scratch:
        child = await asyncio.create_subprocess_exec(
            sys.executable, "-P", program, scratch, stdin=pipe, stdout=pipe, stderr=pipe, limit=1 << 22
        )
        try:
            output, errors = await child.communicate(json.dumps(job).encode())
        finally:
            with suppress(ProcessLookupError):
                child.kill()
            await child.wait()
    if child.returncode:
        cause = errors.decode(errors="replace").strip().rpartition("\n")[2]
        raise OSError(cause or f"its process ended with status {child.returncode}")
    stream = io.BytesIO(output)
    return [(label, stream.read(size)) for label, size in json.loads(stream.readline())]


def _in_this_process(job: dict[str, Any]) -> list[tuple[str, bytes]]:
    from conductor.changes import libgit

    try:
        return libgit.patches(**job)
    except libgit.pygit2.GitError as error:  # type: ignore[attr-defined]
        raise OSError(str(error)) from error


def _job(workspace: Workspace, changed: Mapping[str, _Sides], labels: Mapping[str, str]) -> dict[str, Any]:
    attached = workspace.state.attached

    def side(name: str, entry: Entry | None) -> tuple[int, str] | None:
        return entry and (_MODES[entry.kind], entry.target or str(workspace.contents.path(entry.digest, name)))

    with ExitStack() as opened:
        rules = opened.enter_context(closing(GitRules(top))) if (top := _top(attached)) else None
        changes: list[Change] = [
            {
                "label": label,
                "old": side(name, changed[name][0]),
                "new": side(name, changed[name][1]),
                "converts_line_ends": bool(rules and rules.converts_line_ends(label)),
            }
            for name, label in labels.items()
        ]
        return {"changes": changes, "hash_name": rules.hash_name if rules else "sha1"}


def _labels(attached: Attached, names: Mapping[str, object]) -> dict[str, str]:
    """Within a repository, git takes paths from its top, and silently skips others."""
    if attached.uploaded:
        return {name: name for name in names}
    top, places = _top(attached), {name: attached.place(name) for name in names}
    return {name: path.relative_to(top).as_posix() if top else name for name, path in places.items() if path}


def _top(attached: Attached) -> Path | None:
    trees = {work_tree(root) for root in attached.roots()}
    return trees.pop() if len(trees) == 1 and not attached.uploaded else None
