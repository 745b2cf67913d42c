"""Has the sandbox look into a workspace's tables, databases and documents, for their previews."""

import asyncio
import tempfile
from contextlib import suppress
from pathlib import Path

from pydantic import TypeAdapter

from sandbox.files import previews
from sandbox.files.snapshot import Snapshot, laid_over, resolved
from sandbox.interface import Sandbox
from sandbox.limits import Limits
from sandbox.workspace import Workspace

_LARGEST_MIB, _SECONDS_A_FILE = 200, 20
_LINE = TypeAdapter(tuple[str, list[str]])


def to_profile(workspace: Workspace) -> Snapshot:
    """Those that a model will be shown, and that have not been looked into."""
    base = workspace.base
    names = [name for name in previews.previewed(workspace.files(base)) if previews.has_profile(name)]
    found = {name: base[resolved(base, name)] for name in names}
    return {name: entry for name, entry in found.items() if f"{entry.digest} {name}" not in workspace.state.profiles}


async def profile(workspace: Workspace, sandbox: Sandbox, limits: Limits) -> None:
    wanted = to_profile(workspace)
    pending = {name: entry for name, entry in wanted.items() if entry.size <= _LARGEST_MIB << 20}
    found = {
        name: [f"(it is over {_LARGEST_MIB} MiB, so it was not looked into)"] for name in wanted.keys() - pending.keys()
    }
    source = (Path(__file__).parent / "files" / "profiler.py").read_text(encoding="utf-8")
    while pending:
        files = workspace.files(pending)
        encodings = await asyncio.to_thread(previews.encodings, files)
        limits = limits.model_copy(update={"timeout": _SECONDS_A_FILE * len(pending), "output_bytes": 1 << 20})
        with tempfile.TemporaryDirectory() as folder:
            trial = workspace.fork(Path(folder), laid_over({}, pending))
            execution = await sandbox.run(f"{source}\nmain({encodings!r})", limits=limits, workspace=trial)
        for line in execution.stdout.splitlines():
            with suppress(ValueError):
                name, found[name] = _LINE.validate_json(line)
        if unfinished := [name for name in pending if name not in found]:
            found[unfinished[0]] = (
                ["(it is too large to look into)"] if execution.status in ("memory", "timeout") else []
            )
        pending = {name: pending[name] for name in unfinished[1:]}
    new = {f"{entry.digest} {name}": found[name] for name, entry in wanted.items()}
    workspace.update(profiles=workspace.state.profiles | new)
