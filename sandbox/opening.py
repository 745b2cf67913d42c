"""Runs the slow, blocking work of opening a sandbox on a thread that can report progress and be cancelled."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from typing import TypeVar

import anyio

from sandbox.errors import SandboxError

T = TypeVar("T")
Notify = Callable[[str], None]

_CLEAN_UP_SECONDS = 5


class Opening:
    """What that thread is given."""

    def __init__(self, notify: Notify) -> None:
        self._notify = notify
        self._loop = asyncio.get_running_loop()
        self._stops: list[Callable[[], object]] = []
        self.cancelled = False

    def say(self, message: str) -> None:
        if not self.cancelled:
            with suppress(RuntimeError):  # the loop has closed
                self._loop.call_soon_threadsafe(self._notify, message)

    def check(self) -> None:
        if self.cancelled:
            raise SandboxError("Opening the sandbox was cancelled.")

    @contextmanager
    def on_cancel(self, stop: Callable[[], object]) -> Iterator[None]:
        self._stops.append(stop)
        try:
            if self.cancelled:
                stop()
            yield
        finally:
            self._stops.remove(stop)

    async def run(self, work: Callable[[Opening], T], discard: Callable[[T], object] = lambda result: None) -> T:
        """`discard` is given a result that comes after cancelling."""
        outcome: Future[T] = Future()
        outcome.set_running_or_notify_cancel()

        def perform() -> None:
            try:
                outcome.set_result(work(self))
            except BaseException as error:
                outcome.set_exception(error)

        # A daemon, because a call to an engine that hangs can't be interrupted, and must not keep us from exiting.
        threading.Thread(target=perform, name="sandbox-open", daemon=True).start()
        try:
            return await asyncio.wrap_future(outcome)
        except asyncio.CancelledError:
            self.cancelled = True
            for stop in list(self._stops):
                stop()
            outcome.add_done_callback(lambda done: done.exception() or discard(done.result()))
            await despite_cancelling(outcome, _CLEAN_UP_SECONDS)
            raise


async def despite_cancelling(work: Future[T], seconds: float | None = None) -> None:
    """Wait for clean-up to end, whatever its outcome. A second Ctrl-C stops the waiting, but not the clean-up."""
    waiting = asyncio.wrap_future(work)
    waiting.add_done_callback(lambda done: done.cancelled() or done.exception())
    with anyio.CancelScope(shield=True):
        await asyncio.wait([waiting], timeout=seconds)
