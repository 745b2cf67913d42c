"""Holds the ended runs that the store couldn't take, until it can. Meanwhile no new run is accepted."""

import asyncio
import shutil
from collections.abc import Callable
from functools import partial

from conductor.records.store import RunStore
from conductor.records.stored import StoreError
from conductor.server.refusals import TRY_AGAIN, Refusal, disk_full, log
from conductor.server.work.live import LiveRun

_RESERVE_BYTES = 32 << 20  # so that the runs which are going on can still be stored
_RETRY_SECONDS = 1


class Keeper:
    def __init__(self, store: RunStore, on_done: Callable[[LiveRun], object]) -> None:
        self._store = store
        self._on_done = on_done
        self._unsaved: list[LiveRun] = []
        self._retrying: asyncio.Task[None] | None = None
        self._saving = asyncio.Lock()
        self._closing = False
        self._failing = False

    def require_room(self, size: int = 0) -> None:
        """For a run with `size` bytes of uploads."""
        home = self._store.home
        if (
            shutil.disk_usage(next(folder for folder in (home, *home.parents) if folder.exists())).free
            < _RESERVE_BYTES + size
        ):
            raise disk_full()
        if self._failing:
            message = "The server can't store runs at the moment, so it takes no new ones. Try again shortly."
            raise Refusal(503, "store_unavailable", message, headers=TRY_AGAIN)

    def hold(self, live: LiveRun) -> None:
        self._unsaved.append(live)
        if self._retrying is None or self._retrying.done():
            self._retrying = asyncio.create_task(self._retry())

    async def release(self, live: LiveRun) -> None:
        """Stop trying to store it."""
        async with self._saving:
            if live in self._unsaved:
                self._unsaved.remove(live)
        self._on_done(live)

    async def aclose(self) -> None:
        """After one last try."""
        self._closing = True
        if self._retrying:
            await self._retrying
        if self._unsaved:
            log.error("These runs ended, but couldn't be stored: %s", ", ".join(e.request.id for e in self._unsaved))

    async def _retry(self) -> None:
        while self._unsaved:
            is_last_try = self._closing
            try:
                async with self._saving:
                    if self._unsaved:
                        restore = partial(self._store.restore, self._unsaved[0].events)
                        await asyncio.wrap_future(self._store.soon(self._unsaved[0].request.id, restore))
                        self._on_done(self._unsaved.pop(0))
            except StoreError as error:
                if not self._failing:
                    log.error("New runs are refused until the store works again. %s", error)
                self._failing = True
                if is_last_try:
                    return
                await asyncio.sleep(_RETRY_SECONDS)
        self._failing = False
