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
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AsyncExitStack, suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, TypeVar

from sandbox.calls import Experts
from sandbox.cell import Cell, Cells, Toolchains
from sandbox.errors import SandboxError, ToolchainError
from sandbox.exchange import Exchange, NeverStartedError, with_note
from sandbox.idle import Idle
from sandbox.interpreter import Interpreter
from sandbox.job import Job, Request, store
from sandbox.languages import by_name
from sandbox.limits import Limits
from sandbox.needs import Needs, why_stopped
from sandbox.opening import Notify, Opening, despite_cancelling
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
    def __init__(self, cells: Cells[Any], options: Options, notify: Notify = lambda message: None) -> None:
        self.options, self._notify = options, notify
        self._cells, self._limits, self._size = cells, options.limits, options.pool_size
        self._shape = cells.shape(options.limits, 0)
        at_once = max(8, os.cpu_count() or 1, self._size)
        self._running = ThreadPoolExecutor(_MOST_WAITING, "sandbox-job")  # turns limit those at work
        self._starting = ThreadPoolExecutor(at_once, "sandbox-start")
        self._removing = ThreadPoolExecutor(at_once, "sandbox-remove")
        self._background = ThreadPoolExecutor(at_once, "sandbox-save")
        self._lock = threading.Lock()
        self._spares: dict[Toolchains, deque[Future[Cell]]] = {(): deque()}
        """For Python, and for each set of toolchains that has been used."""
        self._unavailable: set[Toolchains] = set()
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
        language: str = "python",
        harness: str | None = None,
        command: str = "",
        keeps_products: bool = True,
    ) -> Execution:
        given = stdin.encode(errors="replace") if isinstance(stdin, str) else stdin
        row, limits = by_name(language), limits or self._limits
        if row.is_native and not (command or self.options.toolchains):
            return await self.submit(code, lambda job: self._run_once(job, code, limits, workspace, given), experts)
        files, command = workspace.snapshot if workspace else {}, code if row.is_shell else command
        needs = await self._equipped(Needs.of(row, code, command, files, self.options.toolchains))
        work: dict[str, object] = {"plan": needs.for_worker(limits, self._cells.shared_folder, harness is None)}
        if needs.toolchains and not keeps_products:
            work["products"] = [pattern for each in needs.toolchains for pattern in each.products]
        python = code if row.is_native else harness or ""
        execution = await self.submit(
            code, lambda job: self._run_once(job, python, limits, workspace, given, needs.toolchains, work), experts
        )
        return self._with_advice(execution, needs, limits) if execution.failed_to_build else execution

    async def _equipped(self, needs: Needs) -> Needs:
        """Without toolchains that were only a guess, and can't be had."""
        if not self._cells.starts_processes and not needs.language.is_native:
            raise ToolchainError(f"The {self.name} sandbox runs only Python. Use --sandbox docker or local.")
        if needs.is_a_guess and needs.toolchains in self._unavailable:
            return replace(needs, toolchains=())
        if needs.toolchains not in self._spares:
            try:
                await Opening(self._notify).run(partial(self._cells.equip, needs.toolchains))
            except ToolchainError as error:
                self._unavailable.add(needs.toolchains)
                if not needs.is_a_guess:
                    raise
                self._notify(str(error))
                return replace(needs, toolchains=())
            with self._lock:
                self._spares.setdefault(needs.toolchains, deque())
        return needs

    def _with_advice(self, execution: Execution, needs: Needs, limits: Limits) -> Execution:
        if program := needs.missing(execution):
            toolchain = next((each for each in needs.toolchains if program in each.programs), None)
            raise ToolchainError(f"The sandbox has no `{program}`. {self._cells.advice_on_toolchain(toolchain)}")
        if why := why_stopped(execution, limits):
            execution.stderr = with_note(execution.stderr, why)
        return execution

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

    def in_new_cell(
        self, job: Job, limits: Limits, room_mib: int, use: Callable[[Cell], T], toolchains: Toolchains = ()
    ) -> T:
        """`use` must `discard` the cell in the end."""
        shape = self._cells.shape(limits, room_mib)
        if shape == self._shape and (spare := self._take_spare(toolchains)) and spare.exception() is None:
            with suppress(NeverStartedError):  # it may have died while it waited, as when the engine restarts
                return use(spare.result())
        job.check()
        return use(self._cells.start(shape, [], toolchains))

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
        self._cells.abandon_starts()
        for toolchains in list(self._spares):
            while spare := self._take_spare(toolchains):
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
            for toolchains, spares in self._spares.items():
                while self._warm and not self._closed and len(spares) < self._size:
                    imports = [] if toolchains else preload
                    spares.append(self._starting.submit(self._cells.start, self._shape, imports, toolchains))

    def _take_spare(self, toolchains: Toolchains) -> Future[Cell] | None:
        with self._lock:
            return spares.popleft() if (spares := self._spares[toolchains]) else None

    def _work(self, job: Job, perform: Callable[[Job], Execution]) -> Execution:
        began = time.perf_counter()
        try:
            execution = perform(job)
        finally:
            if self._warm and min(map(len, list(self._spares.values()))) < self._size:
                self._removing.submit(_soon, self._refill)
        if execution.status == "error" and (missing := _MISSING_MODULE.search(execution.stderr)):
            installed = f" Installed: {', '.join(self.packages)}." if self.packages else ""
            execution.stderr = with_note(execution.stderr, self._cells.advice_on_missing(missing[1]) + installed)
        execution.seconds = time.perf_counter() - began
        return execution

    def _run_once(
        self,
        job: Job,
        code: str,
        limits: Limits,
        workspace: Workspace | None,
        stdin: bytes,
        toolchains: Toolchains = (),
        work: Mapping[str, Any] = {},
    ) -> Execution:
        parcel = replace(Parcel.of(workspace) if workspace else Parcel(), stdin=stdin)

        def run_in(cell: Cell) -> Execution:
            try:
                with job.using(cell), Changes(parcel.contents) as changes:
                    execution = Exchange(cell, limits, parcel, changes, calls=job.calls()).run(code, self.name, **work)
                    job.check()
                    store(changes, workspace, execution, cell)
                return execution
            finally:
                self.discard(cell)

        return self.in_new_cell(job, limits, parcel.room_mib(limits), run_in, toolchains)


def _soon(action: Callable[[], None]) -> None:
    time.sleep(0.003)  # lets the result reach its caller before this work takes the interpreter and the cores
    action()


def _close_spare(spare: Future[Cell]) -> None:
    spare.result().close()
