"""The one implementation of `Sandbox`: a pool of single-use cells, started ahead and removed behind.

Cells block, so they live on threads, and the pool is tied to no event loop.
"""

from __future__ import annotations

import asyncio
import os
import re
import threading
import time
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from sandbox.cell import Cell, Cells
from sandbox.errors import SandboxError
from sandbox.exchange import Exchange, NeverStartedError, with_note
from sandbox.limits import Limits
from sandbox.opening import despite_cancelling
from sandbox.protocol import Execution, Options
from sandbox.transfer import Changes, Snapshot, on_host_disk
from sandbox.workspace import Workspace

MAX_CODE_CHARACTERS = 8_000_000
_PRELOAD = ["sympy", "numpy"]
_LEAST_MIB_FOR_PRELOAD = 256
_MISSING_MODULE = re.compile(r"^(?:E +)?ModuleNotFoundError: No module named '(\w{1,80})'", re.MULTILINE)


class _Job:
    def __init__(self) -> None:
        self.cancelled = False
        self.cell: Cell | None = None

    def cancel(self) -> None:
        self.cancelled = True
        if self.cell:
            self.cell.interrupt()


class Pool:
    def __init__(self, cells: Cells[Any], options: Options) -> None:
        self.options = options
        self._cells, self._limits, self._size = cells, options.limits, options.pool_size
        self._shape = cells.shape(options.limits, 0)
        at_once = max(8, os.cpu_count() or 1, self._size)
        self._running = ThreadPoolExecutor(at_once, "sandbox-job")
        self._starting = ThreadPoolExecutor(at_once, "sandbox-start")
        self._removing = ThreadPoolExecutor(at_once, "sandbox-remove")
        self._lock = threading.Lock()
        self._spares: deque[Future[Cell]] = deque()
        self._jobs: set[_Job] = set()
        self._warm = False
        self._closed: Future[None] | None = None

    @property
    def name(self) -> str:
        return self._cells.name

    def warm(self) -> None:
        self._warm = True
        self._refill()

    async def run(self, code: str, *, limits: Limits | None = None, workspace: Workspace | None = None) -> Execution:
        if len(code) > MAX_CODE_CHARACTERS:
            note = with_note("", f"The code was not run: it is longer than {MAX_CODE_CHARACTERS:,} characters.")
            return Execution(status="error", stderr=note, backend=self.name)
        job = _Job()
        with self._lock:
            if self._closed:
                raise SandboxError("The sandbox is closed.")
            self._jobs.add(job)
            work = self._running.submit(self._work, job, code, limits or self._limits, workspace)
        try:
            return await asyncio.wrap_future(work)
        except BaseException:
            job.cancel()
            if job.cell and not work.done():
                await despite_cancelling(work)  # or it could write to a workspace that the caller is deleting
            raise
        finally:
            with self._lock:
                self._jobs.discard(job)

    async def aclose(self) -> None:
        with self._lock:
            if not self._closed:
                for job in self._jobs:
                    job.cancel()
                closer = ThreadPoolExecutor(1, "sandbox-close")
                self._closed = closer.submit(self._close)
                closer.shutdown(wait=False)
        await despite_cancelling(self._closed)
        self._closed.result()

    def _close(self) -> None:
        while spare := self._take_spare():
            if not spare.cancel():
                self._removing.submit(_close_spare, spare)
        for threads in (self._running, self._starting, self._removing):
            threads.shutdown()
        self._cells.close()

    def _refill(self) -> None:
        preload = _PRELOAD if self._limits.memory_mib >= _LEAST_MIB_FOR_PRELOAD else []
        with self._lock:
            while self._warm and not self._closed and len(self._spares) < self._size:
                self._spares.append(self._starting.submit(self._cells.start, self._shape, preload))

    def _take_spare(self) -> Future[Cell] | None:
        with self._lock:
            return self._spares.popleft() if self._spares else None

    def _work(self, job: _Job, code: str, limits: Limits, workspace: Workspace | None) -> Execution:
        began = time.perf_counter()
        with on_host_disk():
            snapshot = workspace._snapshot() if workspace else Snapshot()
        shape = self._cells.shape(limits, snapshot.room_mib(limits))

        def run_in(cell: Cell) -> Execution:
            job.cell = cell
            try:
                _refuse_if_cancelled(job)
                with Changes(workspace.folder if workspace else None) as changes:
                    execution = Exchange(cell, limits, snapshot, changes).run(code, self.name)
                    _refuse_if_cancelled(job)
                    with on_host_disk():
                        execution.files = workspace._commit(changes) if workspace and changes else sorted(changes.files)
                return execution
            finally:
                job.cell = None
                self._removing.submit(self._replace, cell)

        execution = None
        if shape == self._shape and (spare := self._take_spare()) and spare.exception() is None:
            with suppress(NeverStartedError):  # it may have died while it waited, as when the engine restarts
                execution = run_in(spare.result())
        if execution is None:
            _refuse_if_cancelled(job)
            execution = run_in(self._cells.start(shape, []))
        if execution.status == "error" and (missing := _MISSING_MODULE.search(execution.stderr)):
            execution.stderr = with_note(execution.stderr, self._cells.advice_on_missing(missing[1]))
        execution.seconds = time.perf_counter() - began
        return execution

    def _replace(self, cell: Cell) -> None:
        time.sleep(0.003)  # lets the result reach its caller before this work takes the interpreter and the cores
        try:
            self._refill()
        finally:
            cell.close()


def _refuse_if_cancelled(job: _Job) -> None:
    if job.cancelled:
        raise SandboxError("The sandbox was closed while the job ran.")


def _close_spare(spare: Future[Cell]) -> None:
    spare.result().close()
