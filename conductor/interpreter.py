"""`Conductor.interpreter()`: code that keeps its variables, for Python programs."""

import asyncio
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Self

from pydantic import ValidationError

import sandbox
from conductor.engine import Engine
from conductor.engine.programs import save_files
from conductor.errors import InputError, unreachable
from conductor.inputs import open_workspace, require_text
from conductor.settings import explain
from experts.portals import Portal


class Interpreter:
    """One sandbox, whose variables and files last until it is closed. Close it, or use `with`."""

    def __init__(
        self,
        engine: Engine,
        portal: Callable[[], Portal],
        limits: sandbox.Limits,
        files: Sequence[Path],
        out: Path | None,
    ) -> None:
        self._engine, self._portal, self._out = engine, portal, out and out.absolute()
        self._folder = tempfile.TemporaryDirectory(prefix="conductor-", ignore_cleanup_errors=True)
        try:
            self._workspace = open_workspace(Path(self._folder.name), files, out, engine.notify)
        except InputError:
            self._folder.cleanup()
            raise
        self._limits = self._workspace.fit(limits)
        self._interpreter: sandbox.Interpreter | None = None
        self._closed = False

    def execute(self, code: str, timeout: float | None = None) -> sandbox.Execution:
        """Run one step. `timeout` is in seconds."""
        return self._portal().call(partial(self._execute, code, timeout))

    async def aexecute(self, code: str, timeout: float | None = None) -> sandbox.Execution:
        return await self._portal().acall(partial(self._execute, code, timeout))

    def close(self) -> None:
        was_open, self._closed = not self._closed, True
        if self._interpreter and was_open:
            with suppress(InputError):  # its Conductor has closed, and has removed every sandbox
                self._portal().start(partial(self._finish, self._interpreter)).result()
        self._folder.cleanup()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *failure: object) -> None:
        await asyncio.to_thread(self.close)

    async def _finish(self, interpreter: sandbox.Interpreter) -> None:
        try:
            with suppress(sandbox.SandboxError):
                if self._out and (execution := await interpreter.finish_files()):
                    await save_files(execution, self._workspace, self._out)
        finally:
            await interpreter.aclose()

    async def _execute(self, code: str, timeout: float | None) -> sandbox.Execution:
        require_text(code, "The code", may_be_empty=True)
        opened = await self._engine.sandbox()
        if self._closed:
            raise InputError("This interpreter is closed.")
        self._interpreter = self._interpreter or opened.interpreter(self._workspace, limits=self._limits)
        try:
            execution = await self._interpreter.run(code, timeout=timeout)
        except ValidationError as error:
            raise InputError(explain(error)) from None
        except sandbox.SandboxError as error:
            raise unreachable(error) from None
        return await save_files(execution, self._workspace, self._out)
