"""Calls into an event loop from other threads and loops, through anyio's portal."""

import asyncio
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import CancelledError, Future
from contextlib import ExitStack
from typing import Any, TypeVar

from anyio.from_thread import BlockingPortal, start_blocking_portal

_T = TypeVar("_T")
Call = Callable[[], Coroutine[Any, Any, _T]]


class Portal:
    """Each call is a task of its own, which is cancelled once. anyio alone would also cancel its clean-up."""

    def __init__(self, portal: BlockingPortal) -> None:
        self._portal = portal
        self._tasks: set[asyncio.Task[Any]] = set()
        self._thread = threading.current_thread()

    @property
    def is_here(self) -> bool:
        return threading.current_thread() is self._thread

    def start(self, call: Call[_T]) -> Future[_T]:
        return self._portal.start_task_soon(self._as_task, call)

    def call(self, call: Call[_T]) -> _T:
        future = self.start(call)
        try:
            return future.result()
        finally:
            future.cancel()  # on Ctrl-C

    async def acall(self, call: Call[_T]) -> _T:
        if self.is_here:
            return await self._as_task(call)
        try:
            return await self._portal.call_async(self._as_task, call, abandon_on_cancel=True)
        except CancelledError:
            raise asyncio.CancelledError from None

    async def cancel_calls(self) -> None:
        """On the portal's own loop."""
        for task in self._tasks:
            _cancel_once(task)
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _as_task(self, call: Call[_T]) -> _T:
        task = asyncio.create_task(call())
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        try:
            return await asyncio.shield(task)
        finally:
            _cancel_once(task)


class LoopThread(Portal):
    """A portal to an event loop on a daemon thread of its own."""

    def __init__(self, name: str) -> None:
        self._running = ExitStack()
        super().__init__(self._running.enter_context(start_blocking_portal(name=name)))
        self._thread = self._portal.call(threading.current_thread)

    def close(self, last: Call[object] | None = None) -> None:
        """Cancel the calls, await `last`, and end the thread."""

        async def finish() -> None:
            await self.cancel_calls()
            if last:
                await last()

        with self._running:
            self._portal.call(finish)


def _cancel_once(task: asyncio.Task[Any]) -> None:
    if not task.cancelling():
        task.cancel()
