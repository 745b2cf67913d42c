"""The Python API: the engine on a thread of its own, so that it serves scripts, notebooks and async code alike."""

import asyncio
import atexit
import inspect
import queue
import threading
import weakref
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterator, Mapping, Sequence
from functools import partial
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import Any, Generic, Literal, Self, TypedDict, TypeVar, Unpack, overload

from pydantic import ValidationError

from conductor.engine import Engine
from conductor.errors import InputError
from conductor.inputs import read_text
from conductor.interpreter import Interpreter
from conductor.records.events import Event, TextWritten
from conductor.records.run import PendingCall, Request, Run, Strategy
from conductor.settings import explain, load_settings
from experts import Reply
from experts.models import Model
from experts.portals import LoopThread, Portal
from experts.threads import in_daemon_thread
from sandbox import Execution, Limits

_T = TypeVar("_T")
_Path = str | PathLike[str]


class _SolveOptions(TypedDict, total=False):
    files: Sequence[_Path]
    check: _Path | None
    tests: _Path | Sequence[_Path] | None
    test_command: str | None
    edit_tests: bool | None
    setup: str | None
    out: _Path | None
    strategy: Strategy | None
    follows: str | None
    attempts: int | None


class Conductor:
    """Solves tasks. Any other setting, such as `max_rounds`, is a keyword too. Close it, or use `with`."""

    def __init__(
        self,
        model: str | Model | None = None,
        base_url: str | None = None,
        sandbox: str | None = None,
        strategy: str | None = None,
        experts: Sequence[Any] = (),
        approve: Callable[[PendingCall], bool | Awaitable[bool]] | Sequence[str] | None = None,
        **settings: Any,
    ) -> None:
        """`approve` is asked about each call that needs approval. Or it names the experts that are allowed."""
        settings["approve"] = None if callable(approve) else [approve] if isinstance(approve, str) else approve
        name, instance = (model, None) if model is None or isinstance(model, str) else (None, model)
        loaded = load_settings(model=name, base_url=base_url, sandbox=sandbox, strategy=strategy, **settings)
        self._engine = Engine(loaded, model=instance, experts=experts)
        self._engine.approver = partial(_approved_by, approve) if callable(approve) else None
        self._thread = LoopThread("conductor")
        self._close = weakref.finalize(self, _shut_down, self._engine, self._thread)
        # Closing needs thread pools, which are shut down before `atexit` functions run.
        import_module("concurrent.futures.thread")
        getattr(threading, "_register_atexit", atexit.register)(self._close)

    def solve(self, task: str, **options: Unpack[_SolveOptions]) -> Run:
        """`check` is a file that defines `check(answer)`, `tests` paths or pytest node ids, `follows` a run's id."""
        return self._portal().call(partial(self._engine.solve, _request(task, options)))

    async def asolve(self, task: str, **options: Unpack[_SolveOptions]) -> Run:
        return await self._portal().acall(partial(self._engine.solve, _request(task, options)))

    @overload
    def stream(
        self, task: str, *, tokens: Literal[False] = False, **options: Unpack[_SolveOptions]
    ) -> "EventStream[Event]": ...

    @overload
    def stream(
        self, task: str, *, tokens: bool, **options: Unpack[_SolveOptions]
    ) -> "EventStream[Event | TextWritten]": ...

    def stream(self, task: str, *, tokens: bool = False, **options: Unpack[_SolveOptions]) -> "EventStream[Any]":
        """The run's events, for `for` or `async for`. The last holds the run. Leaving early cancels it.

        With `tokens`, the pieces of each model's reply come too, as `text_written`.
        """
        request = _request(task, options)
        return EventStream(self._portal, lambda put: self._engine.solve(request, put, put if tokens else None))

    def resume(self, run_id: str, **budget: float) -> Run:
        """A run that was `exhausted` needs a larger budget, such as `max_rounds=30`."""
        return _valid(lambda: self._portal().call(partial(self._engine.resume, run_id, budget=budget)))

    def consult(
        self, name: str, instruction: str | Mapping[str, Any], *, files: Sequence[_Path] = (), out: _Path | None = None
    ) -> Reply:
        """A mapping in place of the instruction is the expert's arguments."""
        given, folder = _paths(files), Path(out) if out else None
        return self._portal().call(partial(self._engine.consult, name, instruction, files=given, out=folder))

    def execute(
        self,
        code: str,
        timeout: float | None = None,
        *,
        memory: int | None = None,
        files: Sequence[_Path] = (),
        out: _Path | None = None,
        stdin: str | bytes = b"",
        language: str = "python",
    ) -> Execution:
        """`timeout` is in seconds and `memory` in MiB."""
        limits, folder = self._limits(timeout, memory), Path(out) if out else None
        return self._portal().call(partial(self._execute, code, limits, _paths(files), folder, stdin, language))

    def interpreter(
        self,
        *,
        timeout: float | None = None,
        memory: int | None = None,
        files: Sequence[_Path] = (),
        out: _Path | None = None,
    ) -> Interpreter:
        """A sandbox whose `execute` keeps its variables. `timeout` is for each step."""
        limits = self._limits(timeout, memory)
        return Interpreter(self._engine, self._portal, limits, _paths(files), Path(out) if out else None)

    def close(self) -> None:
        """Cancel what is going on, and remove every sandbox."""
        self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *failure: object) -> None:
        await asyncio.to_thread(self.close)

    def _limits(self, timeout: float | None, memory: int | None) -> Limits:
        given = {name: value for name, value in (("timeout", timeout), ("memory_mib", memory)) if value is not None}
        return _valid(lambda: Limits(**{**self._engine.settings.limits.model_dump(exclude_unset=True), **given}))

    async def _execute(
        self, code: str, limits: Limits, files: list[Path], out: Path | None, stdin: str | bytes, language: str
    ) -> Execution:
        execution = await self._engine.execute(
            code, limits=limits, files=files, out=out, stdin=stdin, language=language
        )
        (await self._engine.sandbox()).warm()  # a program that executes once will likely do so again
        return execution

    def _portal(self) -> Portal:
        if not self._close.alive:
            raise InputError("This Conductor is closed.")
        return self._thread


class EventStream(Generic[_T]):
    def __init__(
        self, portal: Callable[[], Portal], solve: Callable[[Callable[[_T], None]], Coroutine[Any, Any, Run]]
    ) -> None:
        self._portal, self._solve = portal, solve

    def __iter__(self) -> Iterator[_T]:
        events: queue.SimpleQueue[_T | None] = queue.SimpleQueue()
        run = self._portal().start(partial(self._solve, events.put))
        run.add_done_callback(lambda _: events.put(None))
        try:
            while event := events.get():
                yield event
            run.result()
        finally:
            run.cancel()

    async def __aiter__(self) -> AsyncIterator[_T]:
        events: asyncio.Queue[_T | None] = asyncio.Queue()
        loop = asyncio.get_running_loop()

        def put(event: _T | None) -> None:
            if not loop.is_closed():
                loop.call_soon_threadsafe(events.put_nowait, event)

        run = asyncio.create_task(self._portal().acall(partial(self._solve, put)))
        run.add_done_callback(lambda _: put(None))
        try:
            while event := await events.get():
                yield event
            run.result()
        finally:
            run.cancel()


async def _approved_by(approve: Callable[[PendingCall], Any], call: PendingCall) -> bool:
    """It may block, as on `input()`. Only True allows the call: "no" is true as well."""
    said = await in_daemon_thread(approve, call)
    return (await said if inspect.isawaitable(said) else said) is True


def _request(task: str, options: _SolveOptions) -> Request:
    if unknown := options.keys() - _SolveOptions.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    check = options.get("check")
    read = {"files": _paths(options.get("files") or ()), "check": check and read_text(Path(check), "The check")}
    named = options.get("tests") or ()
    tests = {"tests": None, "test_ids": list(map(str, [named] if isinstance(named, str | PathLike) else named))}
    return _valid(lambda: Request.model_validate({**options, **read, **tests, "task": task}))


def _paths(files: Sequence[_Path] | _Path) -> list[Path]:
    return [Path(files)] if isinstance(files, str | PathLike) else [Path(file) for file in files]


def _valid(build: Callable[[], _T]) -> _T:
    try:
        return build()
    except ValidationError as error:
        raise InputError(explain(error)) from None


def _shut_down(engine: Engine, thread: LoopThread) -> None:
    if thread.is_here:  # the collector may call this from any thread, and none can wait for its own end
        threading.Thread(target=thread.close, args=[engine.aclose]).start()
    else:
        thread.close(engine.aclose)
