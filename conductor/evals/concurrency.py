"""Bounded concurrency over a stream."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from typing import TypeVar

_T = TypeVar("_T")


async def for_each(items: Iterator[_T], work: Callable[[_T], Awaitable[None]], at_once: int) -> None:
    """The first failure cancels the rest, and is raised as it is."""

    async def lane() -> None:
        for item in items:
            await work(item)
            await asyncio.sleep(0)  # work that never waits must still let Ctrl-C in

    try:
        async with asyncio.TaskGroup() as lanes:
            for _ in range(at_once):
                lanes.create_task(lane())
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None
