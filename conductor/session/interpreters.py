"""Expert Python's variables: each attempt of a run has an interpreter of its own."""

from collections.abc import Awaitable, Callable
from pathlib import Path

from experts.prompts import prompt
from experts.text import find_code
from sandbox import Interpreter, Limits, Sandbox, SandboxError, Workspace


class Interpreters:
    """With `stay_alive`, the winner's process awaits the next turn."""

    def __init__(self, stay_alive: bool = False) -> None:
        self._stay_alive = stay_alive
        self._open: dict[Path, Interpreter] = {}

    def open(self, sandbox: Sandbox, workspace: Workspace, limits: Limits) -> Interpreter:
        if workspace.folder not in self._open:
            self._open[workspace.folder] = sandbox.interpreter(workspace, limits=limits)
        return self._open[workspace.folder]

    def find(self, workspace: Workspace) -> Interpreter | None:
        return self._open.get(workspace.folder)

    async def aclose(self, winner: Workspace | None = None) -> None:
        while self._open:
            folder, interpreter = self._open.popitem()
            await interpreter.aclose(self._stay_alive and winner is not None and folder == winner.folder)


def may_differ(workspace: Workspace, instruction: str) -> bool:
    """Whether a call that was made before must be made again. The latest needn't be, if it stood alone."""
    history = workspace.history
    if not history.steps:
        return False
    latest = len(history.steps) - 1
    return find_code(instruction) not in (None, history.steps[latest].code) or len(history.needed_for(latest)) > 1


async def sandbox_notes(get_sandbox: Callable[[], Awaitable[Sandbox]], workspace: Workspace, keeps: bool) -> str:
    """What a model that works with data should know of the sandbox."""
    try:
        sandbox = await get_sandbox()
    except SandboxError:
        return ""  # the first program will say why
    notes = [prompt("variables")] if keeps else []
    if keeps and workspace.history.latest:
        notes.append(sandbox.interpreter(workspace).losses() or prompt("earlier_variables"))
    if sandbox.packages:
        notes.append(prompt("installed", packages=", ".join(sandbox.packages)))
    return " ".join(notes)
