"""For unit tests: a scripted model, and a way to consult one expert with no conductor."""

import asyncio
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from experts.models import Completion, Message, Model, ModelError
from experts.protocol import Reply
from experts.registry import Registry
from sandbox import Execution, Limits, Options, Workspace, open_sandbox

Line = str | Completion | Exception


class ScriptedModel:
    """Gives the replies in order, or asks a function for each. `requests` keeps what it was sent."""

    name = "scripted"
    guided = False

    def __init__(self, *replies: Line | Callable[[Sequence[Message]], Line]) -> None:
        self._replies = list(replies)
        self.requests: list[list[Message]] = []

    async def complete(
        self, messages: Sequence[Message], *, max_tokens: int, stop: Sequence[str] = (), pattern: str | None = None
    ) -> Completion:
        self.requests.append(list(messages))
        if not self._replies:
            raise ModelError(f"The script has no reply left for call {len(self.requests)}.", permanent=True)
        # A function that ends the script goes on answering.
        line = self._replies[0] if len(self._replies) == 1 and callable(self._replies[0]) else self._replies.pop(0)
        reply = line(messages) if callable(line) else line
        if isinstance(reply, Exception):
            raise reply
        return Completion(reply) if isinstance(reply, str) else reply

    async def aclose(self) -> None:
        """It holds nothing."""


def consult(expert: Any, instruction: str, **setting: Any) -> Reply:
    """`aconsult`, for a test that isn't async."""
    return asyncio.run(aconsult(expert, instruction, **setting))


async def aconsult(
    expert: Any,
    instruction: str,
    *,
    model: Model | None = None,
    files: Sequence[str | Path] = (),
    options: Mapping[str, Any] | None = None,
    sandbox: Options | None = None,
) -> Reply:
    """Consult `expert` as a run would. Any code that it executes runs in a real sandbox."""
    registry = Registry()
    registry.add(expert)
    with tempfile.TemporaryDirectory() as folder:
        workspace = Workspace(Path(folder, "files"), [Path(file) for file in files])
        context = _Context(model, workspace, sandbox or Options(), options or {}, Path(folder), Path(folder))
        try:
            return await registry.consult(registry.entries[0], instruction, context)
        finally:
            await registry.aclose()


@dataclass
class _Context:
    model: Model | None
    workspace: Workspace
    sandbox: Options
    options: Mapping[str, Any]
    run_folder: Path
    home: Path
    namespace: str | None = field(default=None)

    @property
    def files(self) -> Mapping[str, Path]:
        return self.workspace.files()

    @property
    def file_listing(self) -> str:
        return self.workspace.describe()

    @property
    def has_model(self) -> bool:
        return self.model is not None

    async def ask(
        self,
        prompt: str,
        *,
        system: str | None = None,
        images: Sequence[str] = (),
        pattern: str | None = None,
        model: Model | None = None,
    ) -> str:
        if (model := model or self.model) is None:
            raise ModelError("The expert asked the model, so pass one: model=ScriptedModel(...)", permanent=True)
        question = Message("user", prompt, tuple(self.files[name] for name in images))
        messages = [Message("system", system), question] if system else [question]
        return (await model.complete(messages, max_tokens=4096, pattern=pattern)).text

    async def execute(self, code: str, *, timeout: float | None = None) -> Execution:
        sandbox = await open_sandbox(self.sandbox)
        try:
            limits = Limits(timeout=timeout) if timeout else self.sandbox.limits
            return await sandbox.run(code, limits=limits, workspace=self.workspace)
        finally:
            await sandbox.aclose()
