"""Where an accepted run waits. On one machine that is this process's memory, with the run's order on disk."""

import asyncio
from abc import ABC, abstractmethod
from contextlib import suppress
from functools import partial

from conductor.engine import Accepted, Engine
from conductor.records.stored import Hold, Order, StillGoingError, StoreError, TakenOverError
from conductor.server.config import ServiceSettings
from conductor.server.refusals import log
from conductor.server.work.admission import Admission, to_the_end
from conductor.server.work.carrying import Carrier
from conductor.server.work.live import LiveRun
from conductor.server.work.runs import Runs


class Queue(ABC):
    runs: Runs
    keeps_orders = True

    @abstractmethod
    async def submit(self, accepted: Accepted, order: Order, thread: str, waits: bool) -> LiveRun:
        """Once it returns, `accepted` is the queue's to close, and the run outlives this process.

        Where its client `waits` for the end, the run may begin before it is stored.
        """

    @abstractmethod
    def begin_work(self) -> None:
        """Take up the runs that other processes have accepted."""

    @abstractmethod
    async def drain(self, seconds: float) -> None:
        """Take no more, and give what is going on `seconds` to end."""

    @abstractmethod
    async def why_not_ready(self) -> str | None: ...

    async def aclose(self) -> None:
        await self.drain(0)
        await self.runs.aclose()


class LocalQueue(Queue):
    """Unless it `outlives` us, a run ends with this process, as its only client does."""

    def __init__(
        self, engine: Engine, config: ServiceSettings, admission: Admission, carrier: Carrier, outlives: bool
    ) -> None:
        self.runs = Runs(engine)
        self._store, self._config, self._admission, self._carrier = engine.store, config, admission, carrier
        self.keeps_orders = outlives and engine.settings.store
        self._adopting: asyncio.Task[None] | None = None

    async def submit(self, accepted: Accepted, order: Order, thread: str, waits: bool) -> LiveRun:
        try:
            if self.keeps_orders and (hold := accepted.hold):
                hold.order = order
                placing = self._store.soon(hold.run_id, partial(self._store.place, order, hold))
                if not waits:
                    await asyncio.wrap_future(placing)
            return self._launch(accepted, thread)
        except BaseException:
            await to_the_end(self._carrier.withdraw(accepted))
            raise

    def begin_work(self) -> None:
        if self.keeps_orders and not (self._adopting or self._admission.draining):
            self._adopting = asyncio.create_task(self._keep_adopting())

    async def drain(self, seconds: float) -> None:
        self._admission.draining = True
        if self._adopting:
            self._adopting.cancel()
            await asyncio.wait([self._adopting])
        await self._admission.drain(seconds)

    async def why_not_ready(self) -> str | None:
        return None

    def _launch(self, accepted: Accepted, thread: str, is_known: bool = False) -> LiveRun:
        keep_alive, is_stored = self._config.keep_alive_seconds, accepted.store is not None
        live = LiveRun(accepted.request, thread, keep_alive, is_stored, accepted.events)
        live.announced = is_known
        self._carrier.launch(live, accepted)
        self.runs.add(live)
        return live

    async def _keep_adopting(self) -> None:
        """Again and again, as another server on this home may die later."""
        while True:
            try:
                for run_id in await asyncio.to_thread(self._store.ordered):
                    if run_id not in self.runs:
                        await self._adopt(run_id)
            except StoreError as error:
                log.error("The runs of a server that was killed can't go on yet. %s", error)
            await asyncio.sleep(self._config.takeover_seconds)

    async def _adopt(self, run_id: str) -> None:
        with suppress(StillGoingError, TakenOverError):
            found = await asyncio.to_thread(self._store.thread_of, run_id)
            if accepted := await self._carrier.take_up(Hold(run_id, for_order=True)):
                self._launch(accepted, found or run_id, is_known=True)
