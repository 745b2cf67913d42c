"""What every command needs of the terminal: results on stdout, all else on stderr, and a clean stop."""

from __future__ import annotations

import re
import sys
from collections.abc import Awaitable, Callable, Coroutine, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout, suppress
from contextvars import ContextVar
from functools import cache
from typing import TYPE_CHECKING, Any, TextIO, TypeVar

if TYPE_CHECKING:
    from rich.console import Console

    from conductor.engine import Engine
    from conductor.records.run import PendingCall

_T = TypeVar("_T")
_results: ContextVar[TextIO] = ContextVar("results")
spinning: ContextVar[Callable[[bool], None]] = ContextVar("spinning")
"""Starts or stops the spinner that is shown."""
_mid_line = False
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


@cache
def progress_console() -> Console:
    from rich.console import Console

    return Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def harmless(text: str) -> str:
    """A model's or a program's text must not steer the terminal."""
    return _CONTROLS.sub(lambda control: f"\\x{ord(control[0]):02x}", text.replace("\r\n", "\n"))


def say(message: str, style: str | None = None) -> None:
    """Progress, a warning or an error, on a line of its own."""
    end_line()
    write(f"{message}\n", style)


def write(text: str, style: str | None = None) -> None:
    """Progress that may stop within a line."""
    global _mid_line
    _mid_line = not text.endswith("\n")
    if sys.stderr.isatty():
        progress_console().print(harmless(text), style=style, end="")
    else:
        print(harmless(text), end="", file=sys.stderr, flush=True)


def end_line() -> None:
    if _mid_line:
        write("\n")


def results() -> TextIO:
    """The real standard output."""
    return _results.get(sys.stdout)


def show(result: str, end: str = "\n") -> None:
    """A result. Piped, it is exactly as it was."""
    print(harmless(result) if results().isatty() else result, end=end, file=results(), flush=True)


def run_async(work: Coroutine[Any, Any, _T]) -> _T:
    """Ctrl-C and SIGTERM both cancel `work`, let it clean up, and then raise KeyboardInterrupt."""
    import asyncio
    import signal

    async def cancellable() -> _T:
        task = asyncio.current_task()
        assert task
        with suppress(NotImplementedError, RuntimeError):  # Windows, or not the main thread
            for stop in (signal.SIGINT, signal.SIGTERM):
                asyncio.get_running_loop().add_signal_handler(stop, task.cancel)
        return await work

    try:
        return asyncio.run(cancellable())
    except asyncio.CancelledError:
        raise KeyboardInterrupt from None


def approver_on(read: Callable[[str], Awaitable[str | None]]) -> Callable[[PendingCall], Awaitable[bool]]:
    async def approve(call: PendingCall) -> bool:
        with spinner_paused():
            say(f"Expert {call.expert} needs your approval for this call:", "bold yellow")
            say("\n".join(f"  | {line}" for line in call.instruction.split("\n")))
            return (await read("Allow it? [y/N] ") or "").strip().lower() in ("y", "yes")

    return approve


@contextmanager
def spinner_paused() -> Iterator[None]:
    """It would draw over what the user types."""
    spinner = spinning.get(None)
    if spinner:
        spinner(False)
    try:
        yield
    finally:
        if spinner:
            spinner(True)


async def _read_line(prompt: str) -> str:
    import os

    from experts.threads import in_daemon_thread

    write(prompt)
    return (await in_daemon_thread(os.read, sys.stdin.fileno(), 1024)).decode(errors="replace")


def with_engine(work: Callable[[Engine], Awaitable[_T]], experts: Sequence[Any] = (), **flags: Any) -> _T:
    """Run a command's work on an engine made from its flags and the settings."""
    from conductor.engine import Engine
    from conductor.settings import load_settings

    settings = load_settings(**flags)  # it may ask a question, which Ctrl-C could not interrupt within the loop

    async def run() -> _T:
        _results.set(sys.stdout)
        with redirect_stdout(sys.stderr):  # what a plugin prints is no result
            async with Engine(settings, experts=experts, notify=lambda message: say(message, "dim")) as engine:
                engine.approver = approver_on(_read_line) if sys.stdin.isatty() else None
                return await work(engine)

    return run_async(run())
