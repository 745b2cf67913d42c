"""Programs that the user runs, with no model."""

import asyncio
import sys
from pathlib import Path

from conductor.errors import InputError
from experts.repository.kinds import is_source
from sandbox import Execution, Workspace
from sandbox.exchange import with_note
from sandbox.languages import PYTHON, by_name, by_suffix

_MOST_INPUT_MIB = 256
_MOST_INPUT_BYTES = _MOST_INPUT_MIB << 20


def read_input(source: Path, program: str) -> bytes:
    """A program's standard input, byte for byte: a file, or our own for `-`."""
    if str(source) == program == "-":
        raise InputError("The program and its input can't both come from standard input. Put one in a file.")
    try:
        if str(source) == "-":
            return checked_input(sys.stdin.buffer.read(_MOST_INPUT_BYTES + 1))
        with source.open("rb") as file:
            return checked_input(file.read(_MOST_INPUT_BYTES + 1))
    except OSError as error:
        raise InputError(f"The standard input can't be read from {source}: {error.strerror}.") from None


def checked_input(given: str | bytes) -> bytes:
    if not isinstance(given, str | bytes):
        raise InputError(f"The standard input must be text or bytes, not {type(given).__name__}.")
    if len(given) > _MOST_INPUT_BYTES:
        raise InputError(f"The standard input is over the limit of {_MOST_INPUT_MIB} MiB. Attach it as a file.")
    return given.encode(errors="replace") if isinstance(given, str) else given


def checked_language(name: str) -> str:
    try:
        return by_name(name).name
    except ValueError as error:
        raise InputError(str(error)) from None


def language_of(program: str) -> str:
    """By the file's suffix. With none that means code, it is Python."""
    if language := by_suffix(program):
        return language.name
    return checked_language(Path(program).suffix[1:]) if is_source(program) else PYTHON.name


async def save_files(execution: Execution, workspace: Workspace, out: Path | None) -> Execution:
    """Write its files to `out`, and note where. Its output is worth having even if that fails."""
    if out and execution.files:
        try:
            saved = await asyncio.to_thread(workspace.write_to, out, workspace.made())
            execution.saved = {name: str(saved[name]) for name in execution.files if name in saved}
        except OSError as error:
            execution.warning = f"Not every file could be written to {out}: {error.strerror or error}."
            execution.stderr = with_note(execution.stderr, execution.warning)
    return execution
