"""Calls that may never return."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

_T = TypeVar("_T")


async def in_daemon_thread(function: Callable[..., _T], *args: Any) -> _T:
    """Like `asyncio.to_thread`, but a call that hangs neither fills a pool nor keeps the process alive."""
    future: Future[_T] = Future()
    future.set_running_or_notify_cancel()

    def work() -> None:
        try:
            future.set_result(function(*args))
        except BaseException as error:
            # Raised in a task, SystemExit would end the event loop, and a future refuses StopIteration.
            usable = isinstance(error, Exception) and not isinstance(error, StopIteration)
            future.set_exception(error if usable else RuntimeError(repr(error)))

    threading.Thread(target=work, daemon=True).start()
    return await asyncio.wrap_future(future)
