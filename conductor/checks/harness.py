"""Builds and runs the programs that judge an answer, and reads their verdicts.

A verdict is a line that starts with a fresh random seal, so that printing "True" or exiting early passes nothing.
"""

import asyncio
import json
import re
import secrets
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache, partial
from importlib.resources import files
from pathlib import Path
from typing import Any

from conductor.session import Session
from experts.python import describe
from experts.text import shorten
from sandbox import Limits
from sandbox.files.snapshot import Snapshot

_LONGEST_REASON = 4000
NO_VERDICT = "It ended with no verdict."
_FUTURE = "from __future__ import annotations\n"
_OWN_IMPORT = re.compile(r"^from \.(?: import )?(\w+)(?: import \([^)]*\))?.*\n", re.MULTILINE)


@dataclass(frozen=True)
class Verdict:
    passed: bool
    reason: str
    details: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Judgement:
    program: str
    verdicts: list[Verdict]
    """Where the program ended early, the last one is a rejection that says how."""
    written: Mapping[str, bytes]
    """The files that were asked for."""


async def run_harness(
    session: Session,
    module: str,
    constants: Mapping[str, object],
    snapshot: Snapshot | None = None,
    extra: Mapping[str, bytes] = {},
    *,
    seconds: float = 0,
    output_bytes: int = 0,
    read_folder: str | None = None,
    built: tuple[str, str] | None = None,
    command: str = "",
) -> Judgement:
    """Run a `module` of `sandboxed/` on a copy of `snapshot` or of the run's files. Limits here only raise.

    `built` is a language and code in it, to build first. `command` is a shell command that they will start.
    """
    seal = secrets.token_hex(8)
    header = "".join(f"{constant} = {_literal(value)}\n" for constant, value in {**constants, "SEAL": seal}.items())
    program, limits = session.journal.redact(f"{_FUTURE}\n{header}\n{_joined(module)}"), session.limits
    output_bytes = max(output_bytes, limits.output_bytes, Limits().output_bytes)
    limits = limits.model_copy(update={"output_bytes": output_bytes, "timeout": max(seconds, limits.timeout)})
    sandbox = await session.get_sandbox()
    with tempfile.TemporaryDirectory() as folder:
        snapshot = session.workspace.snapshot if snapshot is None else snapshot
        fork = partial(session.workspace.fork, Path(folder), snapshot)
        workspace = await asyncio.to_thread(fork, extra) if extra else fork()
        language, code = (built[0], session.journal.redact(built[1])) if built else ("python", program)
        run = partial(sandbox.run, limits=limits, workspace=workspace, language=language, command=command)
        execution = await run(code, harness=program if built else None)
        outputs = workspace.outputs() if read_folder else {}
        written = {name: file.read_bytes() for name, file in outputs.items() if name.startswith(f"{read_folder}/")}
    lines = [line.removeprefix(seal) for line in execution.stdout.split("\n") if line.startswith(seal + " {")]
    try:
        verdicts = [Verdict(said["passed"] is True, str(said["reason"]), said) for said in map(json.loads, lines)]
    except (ValueError, KeyError):
        verdicts = []
    if execution.failed_to_build:
        verdicts = [Verdict(False, describe(execution), {"failed_to_build": True})]
    elif not verdicts or execution.status in ("timeout", "memory"):
        ending = describe(execution) if execution.status != "ok" else "The code exited early."
        verdicts.append(Verdict(False, f"{NO_VERDICT} {ending}"))
    shown = [replace(each, reason=shorten(session.journal.redact(each.reason), _LONGEST_REASON)) for each in verdicts]
    return Judgement(program, shown, written)


def source_of_module(module: str) -> str:
    return (files(__package__) / "sandboxed" / f"{module}.py").read_text(encoding="utf-8")


@cache
def _joined(module: str) -> str:
    """One script, which `conductor exec` can run again. What it imports from its folder comes before all else."""
    source = source_of_module(module).replace(f"{_FUTURE}\n", "")
    needed = [_joined(name) for name in _OWN_IMPORT.findall(source) if name != "given"]
    return "\n\n".join([*needed, _OWN_IMPORT.sub("", source)])


def _literal(value: object) -> str:
    """People read these programs, so source keeps its lines."""
    if isinstance(value, str) and "\n" in value:
        return "(\n" + "".join(f"    {line!r}\n" for line in value.splitlines(keepends=True)) + ")"
    return repr(value)
