"""Expert Python's variables: each attempt of a run has an interpreter of its own, which ends with the run."""

from collections.abc import Awaitable, Callable
from pathlib import Path

from experts.prompts import prompt
from experts.text import find_code
from sandbox import InteractiveSandbox, Interpreter, Limits, Sandbox, SandboxError, Workspace
from sandbox.history import History


class Interpreters:
    def __init__(self) -> None:
        self._open: dict[Path, Interpreter] = {}

    def open(self, sandbox: Sandbox, workspace: Workspace, limits: Limits) -> Interpreter | None:
        """None for a sandbox that has no interpreters, where each call starts afresh."""
        if workspace.folder not in self._open and isinstance(sandbox, InteractiveSandbox):
            self._open[workspace.folder] = sandbox.interpreter(workspace, limits=limits)
        return self._open.get(workspace.folder)

    def script(self, workspace: Workspace, key: str) -> str | None:
        """That step, after the earlier ones that it needs."""
        history = self._history(workspace)
        return None if (number := history.find(key)) is None else history.script(number)

    def may_differ(self, workspace: Workspace, instruction: str) -> bool:
        """Whether a call that was made before must be made again. The latest needn't be, if it stood alone."""
        history = self._history(workspace)
        if not history.steps:
            return False
        latest = len(history.steps) - 1
        return find_code(instruction) not in (None, history.steps[latest].code) or len(history.needed_for(latest)) > 1

    async def aclose(self) -> None:
        while self._open:
            await self._open.popitem()[1].aclose()

    def _history(self, workspace: Workspace) -> History:
        return interpreter.history if (interpreter := self._open.get(workspace.folder)) else History(workspace)


async def sandbox_notes(get_sandbox: Callable[[], Awaitable[Sandbox]], workspace: Workspace, keeps: bool) -> str:
    """What a model that works with data should know of the sandbox."""
    try:
        sandbox = await get_sandbox()
    except SandboxError:
        return ""  # the first program will say why
    if not isinstance(sandbox, InteractiveSandbox):
        return ""
    notes = [prompt("variables")] if keeps else []
    if keeps and History(workspace).remembered():
        notes.append(prompt("earlier_variables"))
    if sandbox.packages:
        notes.append(prompt("installed", packages=", ".join(sandbox.packages)))
    return " ".join(notes)


def as_found_by(script: str, workspace: Workspace, folder: Path) -> Workspace:
    """The files as the steps of `script` found them, so that running it again doesn't change them twice."""
    history = History(workspace)
    for number in reversed(range(len(history.steps))):
        if history.steps[number].ok and history.script(number) == script:
            return workspace.fork(folder, history.files_before(history.needed_for(number)), lambda name: True)
    return workspace
