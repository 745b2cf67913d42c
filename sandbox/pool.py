"""The one implementation of `Sandbox`: a pool of cells that each serve one job or interpreter,
started ahead and removed behind.

Cells block, so they live on threads, and the pool is tied to no event loop.
"""

from __future__ import annotations

import asyncio
import os
import re
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AsyncExitStack, suppress
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeVar

from sandbox.calls import Experts
from sandbox.cell import Cell, Cells
from sandbox.errors import SandboxError
from sandbox.exchange import Exchange, NeverStartedError, with_note
from sandbox.idle import Idle
from sandbox.interpreter import Interpreter
from sandbox.job import Job, Request, store
from sandbox.limits import Limits
from sandbox.opening import despite_cancelling
from sandbox.protocol import Execution, Options
from sandbox.transfer import Changes, Parcel
from sandbox.turns import Turns
from sandbox.workspace import Workspace

T = TypeVar("T")

MAX_CODE_CHARACTERS = 8_000_000
_PRELOAD = ["sympy", "numpy", "cloudpickle", "hashlib"]
_LEAST_MIB_FOR_PRELOAD = 256
_MOST_WAITING = 1024
_MISSING_MODULE = re.compile(r"^(?:E +)?ModuleNotFoundError: No module named '(\w{1,80})'", re.MULTILINE)


class Pool:
    def __init__(self, cells: Cells[Any], options: Options) -> None:
        self.options = options
        self._cells, self._limits, self._size = cells, options.limits, options.pool_size
        self._shape = cells.shape(options.limits, 0)
        at_once = max(8, os.cpu_count() or 1, self._size)
        self._running = ThreadPoolExecutor(_MOST_WAITING, "sandbox-job")  # turns limit those at work
        self._starting = ThreadPoolExecutor(at_once, "sandbox-start")
        self._removing = ThreadPoolExecutor(at_once, "sandbox-remove")
        self._background = ThreadPoolExecutor(at_once, "sandbox-save")
        self._lock = threading.Lock()
        self._spares: deque[Future[Cell]] = deque()
        self._jobs: set[Job] = set()
        self._turns = Turns(at_once)
        self.idle = Idle(options.idle_interpreters, options.idle_memory_mib << 20, self.discard)
        self._warm = False
        self._closed: Future[None] | None = None

    @property
    def name(self) -> str:
        return self._cells.name

    @cached_property
    def packages(self) -> list[str]:
        return self._cells.packages()

    def warm(self) -> None:
        self._warm = True
        self._refill()

    async def run(
        self,
        code: str,
        *,
        limits: Limits | None = None,
        workspace: Workspace | None = None,
        stdin: str | bytes = b"",
        experts: Experts | None = None,
    ) -> Execution:
        given = stdin.encode(errors="replace") if isinstance(stdin, str) else stdin
        return await self.submit(
            code, lambda job: self._run_once(job, code, limits or self._limits, workspace, given), experts
        )

    def interpreter(self, workspace: Workspace, *, limits: Limits | None = None) -> Interpreter:
        return Interpreter(self, workspace, limits or self._limits)

    async def submit(self, code: str, perform: Callable[[Job], Execution], experts: Experts | None = None) -> Execution:
        """Wait for a turn, and have `perform` run `code` on a thread. Cancelling interrupts the job's cell."""
        if len(code) > MAX_CODE_CHARACTERS:
            note = with_note("", f"The code was not run: it is longer than {MAX_CODE_CHARACTERS:,} characters.")
            return Execution(status="error", stderr=note, backend=self.name)
        requests: asyncio.Queue[Request | None] = asyncio.Queue()
        loop = asyncio.get_running_loop()
        job = Job((lambda asked: loop.call_soon_threadsafe(requests.put_nowait, asked)) if experts else None)
        async with AsyncExitStack() as turn:
            await turn.enter_async_context(self._turns.take())
            with self._lock:
                if self._closed:
                    raise SandboxError("The sandbox is closed.")
                self._jobs.add(job)
                work = self._running.submit(self._work, job, perform)
            try:
                ended = asyncio.wrap_future(work)
                ended.add_done_callback(lambda _: ended.cancelled() or ended.exception())  # seen, if we are cancelled
                ended.add_done_callback(lambda _: requests.put_nowait(None))
                while experts and (request := await requests.get()):
                    await turn.aclose()  # an expert may take long, or need a sandbox itself
                    replies = await experts(request[0])
                    await turn.enter_async_context(self._turns.take())
                    if request[1].set_running_or_notify_cancel():
                        request[1].set_result(replies)
                return await ended
            except BaseException:
                job.cancel()
                if job.cell and not work.done():
                    await despite_cancelling(work)  # or it could write to a workspace that the caller is deleting
                raise
            finally:
                with self._lock:
                    self._jobs.discard(job)

    def in_new_cell(self, job: Job, limits: Limits, room_mib: int, use: Callable[[Cell], T]) -> T:
        """`use` must `discard` the cell in the end."""
        shape = self._cells.shape(limits, room_mib)
        if shape == self._shape and (spare := self._take_spare()) and spare.exception() is None:
            with suppress(NeverStartedError):  # it may have died while it waited, as when the engine restarts
                return use(spare.result())
        job.check()
        return use(self._cells.start(shape, []))

    def in_background(self, work: Callable[[], None]) -> Future[None]:
        return self._background.submit(work)

    def discard(self, cell: Cell) -> None:
        try:
            self._removing.submit(_soon, cell.close)
        except RuntimeError:  # the pool has closed
            cell.close()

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
        self._running.shutdown()
        self._background.shutdown()
        self.idle.clear()
        self._removing.shutdown()
        self._starting.shutdown()
        self._cells.close()

    def _refill(self) -> None:
        preload = _PRELOAD if self._limits.memory_mib >= _LEAST_MIB_FOR_PRELOAD else []
        with self._lock:
            while self._warm and not self._closed and len(self._spares) < self._size:
                self._spares.append(self._starting.submit(self._cells.start, self._shape, preload))

    def _take_spare(self) -> Future[Cell] | None:
        with self._lock:
            return self._spares.popleft() if self._spares else None

    def _work(self, job: Job, perform: Callable[[Job], Execution]) -> Execution:
        began = time.perf_counter()
        try:
            execution = perform(job)
        finally:
            if self._warm and len(self._spares) < self._size:
                self._removing.submit(_soon, self._refill)
        if execution.status == "error" and (missing := _MISSING_MODULE.search(execution.stderr)):
            installed = f" Installed: {', '.join(self.packages)}." if self.packages else ""
            execution.stderr = with_note(execution.stderr, self._cells.advice_on_missing(missing[1]) + installed)
        execution.seconds = time.perf_counter() - began
        return execution

    def _run_once(self, job: Job, code: str, limits: Limits, workspace: Workspace | None, stdin: bytes) -> Execution:
        parcel = replace(Parcel.of(workspace) if workspace else Parcel(), stdin=stdin)

        def run_in(cell: Cell) -> Execution:
            try:
                with job.using(cell), Changes(parcel.contents) as changes:
                    execution = Exchange(cell, limits, parcel, changes, calls=job.calls()).run(code, self.name)
                    job.check()
                    store(changes, workspace, execution, cell)
                return execution
            finally:
                self.discard(cell)

        return self.in_new_cell(job, limits, parcel.room_mib(limits), run_in)


def _soon(action: Callable[[], None]) -> None:
    time.sleep(0.003)  # lets the result reach its caller before this work takes the interpreter and the cores
    action()


def _close_spare(spare: Future[Cell]) -> None:
    spare.result().close()
