"""For unit tests: a scripted model, and a way to consult one expert with no conductor."""

import tempfile
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypedDict, Unpack

from anyio.from_thread import start_blocking_portal

from experts.models import Completion, Message, Model, ModelError, Query
from experts.protocol import Reply
from experts.registry import Registry
from experts.text import without_reasoning
from sandbox import Execution, Limits, Options, Workspace, open_sandbox

__all__ = ["ScriptedModel", "aconsult", "consult"]

Line = str | Completion | Exception


class ScriptedModel:
    """Gives the replies in order, or asks a function for each. `requests` keeps what it was sent."""

    name = "scripted"
    guided = False

    def __init__(self, *replies: Line | Callable[[Sequence[Message]], Line]) -> None:
        self._replies = list(replies)
        self.requests: list[list[Message]] = []

    async def generate(self, query: Query, on_text: Callable[[str], None] | None = None) -> Completion:
        self.requests.append(messages := list(query.messages))
        if not self._replies:
            raise ModelError(f"The script has no reply left for call {len(self.requests)}.", permanent=True)
        # A function that ends the script goes on answering.
        line = self._replies[0] if len(self._replies) == 1 and callable(self._replies[0]) else self._replies.pop(0)
        reply = line(messages) if callable(line) else line
        if isinstance(reply, Exception):
            raise reply
        completion = Completion(reply) if isinstance(reply, str) else reply
        if on_text and completion.text:
            on_text(completion.text)
        return completion

    async def aclose(self) -> None:
        """It holds nothing."""


class _Setting(TypedDict, total=False):
    model: Model | None
    files: Sequence[str | Path]
    options: Mapping[str, Any] | None
    sandbox: Options | None
    folder: str | Path | None
    namespace: str | None


def consult(expert: Any, instruction: str | Mapping[str, Any], **setting: Unpack[_Setting]) -> Reply:
    """`aconsult`, for a test that isn't async. It works in a notebook too."""
    with start_blocking_portal() as portal:
        return portal.call(partial(aconsult, expert, instruction, **setting))


async def aconsult(
    expert: Any,
    instruction: str | Mapping[str, Any],
    *,
    model: Model | None = None,
    files: Sequence[str | Path] = (),
    options: Mapping[str, Any] | None = None,
    sandbox: Options | None = None,
    folder: str | Path | None = None,
    namespace: str | None = None,
) -> Reply:
    """Consult `expert` as a run would, and then close it. Any code that it executes runs in a real sandbox.

    A mapping in place of the instruction is its arguments. Calls that are given one `folder` share their files and
    stored data, as the calls of one run do. The files that it returns are kept in that folder's `saved`.
    """
    registry = Registry(report=warnings.warn)
    registry.add(expert)
    [entry] = registry.entries
    text = instruction if isinstance(instruction, str) else entry.instruction_for(instruction)
    try:
        registry.check_options({entry.name: options or {}})
        with tempfile.TemporaryDirectory() as temporary:
            root = Path(folder or temporary)
            (run_folder := root / "run").mkdir(parents=True, exist_ok=True)
            (home := root / "home").mkdir(exist_ok=True)
            workspace = Workspace(root / "files", [Path(file) for file in files])
            context = _Context(model, workspace, sandbox or Options(), options or {}, run_folder, home, namespace)
            reply = await registry.consult(entry, text, context, workspace.add)
            if folder:
                workspace.export(root / "saved")
            return reply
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
    namespace: str | None

    @property
    def files(self) -> Mapping[str, Path]:
        return self.workspace.named_files()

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
        return without_reasoning((await model.generate(Query(messages, 4096, pattern=pattern))).text)

    async def execute(self, code: str, *, timeout: float | None = None, language: str = "python") -> Execution:
        sandbox = await open_sandbox(self.sandbox)
        try:
            limits = self.sandbox.limits
            if timeout is not None:
                limits = Limits.model_validate({**limits.model_dump(), "timeout": timeout})
            return await sandbox.run(
                code, limits=limits, workspace=self.workspace, language=language, keeps_products=False
            )
        finally:
            await sandbox.aclose()

    async def execute_step(self, code: str) -> tuple[Execution, str]:
        return await self.execute(code), code
