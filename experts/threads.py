"""Calls that may never return."""

from collections.abc import Callable
from typing import Any, TypeVar

from anyio import CapacityLimiter, to_thread

_T = TypeVar("_T")


async def in_daemon_thread(function: Callable[..., _T], *args: Any) -> _T:
    """Like `asyncio.to_thread`, but a call that hangs neither fills a pool nor keeps the process alive."""

    def work() -> _T:
        try:
            return function(*args)
        except BaseException as error:
            # Raised in a task, SystemExit would end the event loop, and a future refuses StopIteration.
            if isinstance(error, Exception) and not isinstance(error, StopIteration):
                raise
            raise RuntimeError(repr(error)) from None

    return await to_thread.run_sync(work, abandon_on_cancel=True, limiter=CapacityLimiter(1))
