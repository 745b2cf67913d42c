"""Shares a few places fairly between callers, so that one caller's long queue doesn't hold up another."""

import asyncio
import threading
from collections import Counter, deque
from collections.abc import AsyncIterator
from concurrent.futures import Future
from contextlib import asynccontextmanager
from contextvars import ContextVar

caller: ContextVar[str] = ContextVar("caller", default="")
"""On whose behalf this task works, and all that it starts. A service sets it to the owner of the request's key."""


class Turns:
    """A freed place goes to the waiting caller who holds the fewest. It is tied to no event loop."""

    def __init__(self, places: int) -> None:
        self._places = places
        self._lock = threading.Lock()
        self._held: Counter[str] = Counter()
        self._waiting: dict[str, deque[Future[None]]] = {}

    @asynccontextmanager
    async def take(self) -> AsyncIterator[None]:
        name, turn = caller.get(), Future[None]()
        with self._lock:
            self._waiting.setdefault(name, deque()).append(turn)
            self._hand_out()
        try:
            if not turn.done():
                await asyncio.wrap_future(turn)
            yield
        finally:
            with self._lock:
                if not turn.cancel():  # it had been given its place
                    self._held -= Counter([name])
                    if name in self._waiting:  # among equals, whoever has just had a turn goes last
                        self._waiting[name] = self._waiting.pop(name)
                self._hand_out()

    def _hand_out(self) -> None:
        while self._waiting and self._held.total() < self._places:
            name = min(self._waiting, key=self._held.__getitem__)
            turn = self._waiting[name].popleft()
            if not self._waiting[name]:
                del self._waiting[name]
            if turn.set_running_or_notify_cancel():
                self._held[name] += 1
                turn.set_result(None)
