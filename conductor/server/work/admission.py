"""How much work goes on at once, how much may wait, and how it all ends."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, TypeVar

from conductor.server.config import ServiceSettings
from conductor.server.refusals import TRY_AGAIN, Refusal
from sandbox.turns import Turns, caller

_T = TypeVar("_T")


class Admission:
    """Runs, consultations, executions and pass-through calls all count."""

    def __init__(self, config: ServiceSettings) -> None:
        self._config = config
        self._owners: dict[asyncio.Task[Any], str] = {}
        self._counts: Counter[str] = Counter()
        self.turns = Turns(config.max_runs)
        self.draining = False

    @property
    def running(self) -> int:
        return min(len(self._owners), self._config.max_runs)

    @property
    def queued(self) -> int:
        return len(self._owners) - self.running

    @property
    def tasks(self) -> list[asyncio.Task[Any]]:
        return list(self._owners)

    def require_room(self, owner: str) -> None:
        if self.draining:
            raise Refusal(503, "shutting_down", "The server is shutting down. Try again shortly.", headers=TRY_AGAIN)
        require_within_limits(self._config, self._counts[owner], len(self._owners))

    def spawn(self, owner: str, work: Callable[[], Awaitable[_T]], is_admitted: bool = False) -> asyncio.Task[_T]:
        """Refuses at once, or gives a task that does `work`, which must take one of `turns`."""
        if not is_admitted:
            self.require_room(owner)

        async def for_owner() -> _T:
            caller.set(owner)  # these turns and the sandbox's are shared out by it
            return await work()

        task = asyncio.create_task(for_owner())
        self._owners[task] = owner
        self._counts[owner] += 1
        task.add_done_callback(self._release)
        return task

    async def drain(self, seconds: float) -> None:
        """Take no more, give what was taken `seconds` to end, and cancel the rest."""
        self.draining = True
        if self._owners:
            await asyncio.wait(self._owners, timeout=seconds)
        for task in self._owners:
            cancel_once(task)
        if self._owners:
            await asyncio.wait(self._owners)

    def _release(self, task: asyncio.Task[Any]) -> None:
        self._counts[self._owners.pop(task)] -= 1


def require_within_limits(config: ServiceSettings, own: int, total: int, workers: int = 1) -> None:
    """For one more, where `own` of the `total` that are going on or waiting are the same key's."""
    if own >= config.max_runs_per_key:
        message = f"You have reached the limit of {config.max_runs_per_key} at once. Wait for one to end."
        raise Refusal(429, "too_many_runs", message, headers=TRY_AGAIN)
    if total >= workers * config.max_runs + config.max_queue:
        raise Refusal(429, "queue_full", "The server's queue is full. Try again shortly.", headers=TRY_AGAIN)


async def to_the_end(clean_up: Awaitable[None]) -> None:
    """No cancellation cuts it short, and its failure is not the caller's."""
    task = asyncio.ensure_future(clean_up)
    while not task.done():
        with suppress(asyncio.CancelledError):
            await asyncio.wait([task])


def cancel_once(task: asyncio.Task[Any]) -> None:
    """A task cleans up only if it has taken its first step, and a second cancellation would cut the clean-up short."""
    task.get_loop().call_soon(lambda: task.cancelling() or task.cancel())


async def result_of(task: asyncio.Task[_T]) -> _T:
    """Cancelling the caller cancels the task, which cleans up in its own time."""
    try:
        await asyncio.wait([task])
    finally:
        cancel_once(task)
    if task.cancelled():
        raise Refusal(503, "cancelled", "It was cancelled before it ended.", headers={"x-should-retry": "false"})
    return task.result()
