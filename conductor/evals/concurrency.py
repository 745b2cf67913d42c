"""Bounded concurrency over a stream."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from typing import TypeVar

_T = TypeVar("_T")


async def for_each(items: Iterator[_T], work: Callable[[_T], Awaitable[None]], at_once: int) -> None:
    """The first failure cancels the rest, and is raised as it is."""
    turn = asyncio.Lock()

    async def lane() -> None:
        for item in items:
            # Lanes that start in one pass of the event loop send nothing until all are ready, and then idle together.
            # The pause also lets Ctrl-C in, where the work never waits.
            async with turn:
                await asyncio.sleep(0)
            await work(item)

    try:
        async with asyncio.TaskGroup() as lanes:
            for _ in range(at_once):
                lanes.create_task(lane())
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None
