"""Leaves accepted runs to whichever process is free. The limits on them hold for all the processes together."""

import asyncio
import time
from contextlib import suppress
from functools import partial

from conductor.engine import Accepted, Engine
from conductor.records.shared.jobs import Load
from conductor.records.shared.store import SharedStore
from conductor.records.stored import Order, StoreError
from conductor.server.config import ServiceSettings
from conductor.server.refusals import cant_use, log
from conductor.server.shared.news import News
from conductor.server.shared.runs import SharedRuns
from conductor.server.shared.worker import Worker
from conductor.server.work.admission import Admission, require_within_limits, to_the_end
from conductor.server.work.carrying import Carrier
from conductor.server.work.live import LiveRun
from conductor.server.work.queue import Queue

_PROBE_SECONDS = 3
_FRESH_SECONDS = 1
_TRIM_SECONDS = 600


class SharedQueue(Queue):
    runs: SharedRuns

    def __init__(self, engine: Engine, config: ServiceSettings, admission: Admission, carrier: Carrier) -> None:
        store = engine.store
        assert isinstance(store, SharedStore)
        self._store, self._config, self._admission, self._carrier = store, config, admission, carrier
        self._news = News(store.database)
        self.runs = SharedRuns(engine, config, self._news, carrier)
        self._worker: Worker | None = None
        self._trimming: asyncio.Task[None] | None = None
        self._probe: asyncio.Task[str | None] | None = None
        self._probed, self._fault = 0.0, ""

    async def submit(self, accepted: Accepted, order: Order, thread: str, waits: bool) -> LiveRun:
        hold = accepted.hold
        assert hold, "it was accepted to be stored"
        live = self.runs.remote(accepted.request, thread, accepted.events)

        def admit(load: Load) -> None:
            require_within_limits(self._config, load.own, load.orders, max(1, load.workers))
            live.queued = bool(load.waiting or not load.workers)

        placing = asyncio.wrap_future(self._store.soon(hold.run_id, partial(self._store.enqueue, order, hold, admit)))
        try:
            await asyncio.shield(placing)
        except asyncio.CancelledError:  # its client will never have its id
            await to_the_end(placing)
            if hold.order:
                live.cancel()
            raise
        await accepted.aclose()
        return live

    def begin_work(self) -> None:
        self._news.listen()
        self._trimming = self._trimming or asyncio.create_task(self._keep_trimming())
        if self._config.work and not (self._worker or self._admission.draining):
            self._worker = Worker(self._store, self._config, self._news, self._carrier)

    async def drain(self, seconds: float) -> None:
        """What hasn't ended by then goes on elsewhere."""
        self._admission.draining = True
        if self._worker:
            self._worker.stop_taking()
        if going := [*self._admission.tasks, *self.runs.watchers]:
            await asyncio.wait(going, timeout=seconds)
        if self._worker:
            await self._worker.hand_over()
        for watcher in self.runs.watchers:
            watcher.cancel()
        await self._admission.drain(0)

    async def why_not_ready(self) -> str | None:
        # Anyone may ask, so all who do share one probe.
        if self._probe is None or (self._probe.done() and time.monotonic() - self._probed > _FRESH_SECONDS):
            self._probe = asyncio.create_task(self._probe_store())
        done, _ = await asyncio.wait([probe := self._probe], timeout=_PROBE_SECONDS)
        return probe.result() if done else "The server's database or file store doesn't answer."

    async def aclose(self) -> None:
        await super().aclose()
        if self._worker:
            await self._worker.aclose()
        if self._trimming:
            self._trimming.cancel()
        await self._news.aclose()

    async def _keep_trimming(self) -> None:
        while True:
            await asyncio.sleep(_TRIM_SECONDS)
            with suppress(StoreError):
                await asyncio.to_thread(self._store.trim_cache)

    async def _probe_store(self) -> str | None:
        try:
            await asyncio.to_thread(self._store.check)
        except StoreError as error:
            if self._fault != str(error):
                log.error("%s", error)
            self._fault = str(error)
            return cant_use(error)
        finally:
            self._probed = time.monotonic()
        self._fault = ""
        return None
