"""What runs in a Dask worker: one engine for each batch, on the worker's own event loop."""

import asyncio
import logging
import socket
from dataclasses import dataclass
from typing import Any

from distributed import Worker, WorkerPlugin

from conductor.engine import Engine
from conductor.errors import ConductorError, InputError
from conductor.evals.marking import Marker
from conductor.evals.results import VARIANT_SETTINGS
from conductor.evals.solver import Attempt, Job, Solver
from conductor.records.run import Strategy
from conductor.settings import Settings, load_settings

_IDLE_SECONDS = 10
"""A batch that was killed never says that it is over."""

_log = logging.getLogger("distributed.worker.conductor")


@dataclass(frozen=True)
class Brief:
    """All that a worker is told of a batch."""

    batch: str
    settings: dict[str, Any]
    strategies: tuple[Strategy, ...]
    needs_url: bool
    spare_url: str | None
    """The endpoint for a worker that has none of its own."""
    wait: float = 0
    """For how many seconds an outage is waited out."""


@dataclass(frozen=True)
class Refusal:
    """What would fail every task. Dask would log and ship an exception with its frames and causes."""

    host: str
    message: str
    exit_status: int


def settings_for(brief: Brief) -> Settings:
    settings = load_settings(**brief.settings)
    settings.base_url = settings.base_url or brief.spare_url
    # Each row names the batch's values of these, so the worker's own must not fill in.
    for name in set(VARIANT_SETTINGS) - brief.settings.keys():
        setattr(settings, name, Settings.model_fields[name].default)
    return settings


class _Station:
    def __init__(self, brief: Brief) -> None:
        settings = settings_for(brief)
        if brief.needs_url and not settings.base_url:
            raise InputError(
                "The endpoint's address may hold a secret, so it doesn't travel. Set OPENAI_BASE_URL there."
            )
        self._batch = brief.batch
        self._engine = Engine(settings, notify=_log.info)
        self._marker = Marker(self._engine.sandbox, self._engine.judge)
        self._solver = Solver(self._engine, self._marker, brief.wait, _log.warning)
        self._ready = asyncio.create_task(self._solver.prepare(brief.strategies))
        self._running: set[asyncio.Task[Attempt]] = set()
        self._idle: asyncio.TimerHandle | None = None

    async def solve(self, job: Job) -> Attempt:
        if self._idle:
            self._idle.cancel()
        task = asyncio.create_task(self._solve(job))
        self._running.add(task)
        try:
            return await task
        finally:
            self._running.discard(task)
            if not self._running and _stations.get(self._batch) is self:
                self._idle = asyncio.get_running_loop().call_later(_IDLE_SECONDS, _begin_closing, self._batch)

    async def aclose(self) -> None:
        work = [self._ready, *self._running]
        for task in filter(None, [*work, self._idle]):
            task.cancel()
        await asyncio.gather(*work, return_exceptions=True)
        await self._marker.aclose()
        await self._engine.aclose()

    async def _solve(self, job: Job) -> Attempt:
        await asyncio.shield(self._ready)
        return await self._solver.solve(job)


_stations: dict[str, _Station] = {}
_closing: set[asyncio.Task[None]] = set()
_over: set[str] = set()


async def solve(brief: Brief, job: Job) -> Attempt | Refusal:
    try:
        if brief.batch not in _over:
            if brief.batch not in _stations:
                _stations[brief.batch] = _Station(brief)
            return await _stations[brief.batch].solve(job)
    except ConductorError as error:
        return Refusal(socket.gethostname(), str(error), error.exit_status)
    except asyncio.CancelledError:
        if brief.batch not in _over:
            raise
    return Refusal(socket.gethostname(), "The batch is over.", 1)


async def close(batch: str) -> None:
    """Cancels the batch's running tasks, which Dask can't, and refuses those still queued."""
    _over.add(batch)
    _begin_closing(batch)
    await asyncio.gather(*_closing)


class Closer(WorkerPlugin):
    """Closes our engines when their worker is shut down."""

    name = "metaconductor"
    idempotent = True

    async def teardown(self, worker: Worker) -> None:
        for batch in list(_stations):
            _begin_closing(batch)
        await asyncio.gather(*_closing)


def _begin_closing(batch: str) -> None:
    if station := _stations.pop(batch, None):
        task = asyncio.create_task(station.aclose())
        _closing.add(task)
        task.add_done_callback(_closing.discard)
