"""An interpreter keeps its variables from step to step. They are saved after each, for when its process goes."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Protocol, TypeVar

from pydantic import TypeAdapter

from sandbox.calls import Experts
from sandbox.cell import Cell
from sandbox.errors import SandboxError
from sandbox.exchange import Exchange, NeverStartedError, with_note
from sandbox.files.snapshot import laid_over
from sandbox.history import Step
from sandbox.idle import Idle, Kernel
from sandbox.job import Job, store
from sandbox.limits import Limits
from sandbox.protocol import Execution, Options
from sandbox.transfer import Changes, Parcel
from sandbox.turns import Turns, caller
from sandbox.variables import Losses, Saved, describe_losses, describe_total_loss
from sandbox.workspace import Workspace

T = TypeVar("T")

_UNDONE = "What this step did to the variables is undone. Those from earlier steps are still there."
_LOAD_SECONDS = 60
_LOSSES = TypeAdapter[Losses](Losses)


class _Pool(Protocol):
    idle: Idle
    options: Options

    @property
    def name(self) -> str: ...

    async def submit(self, code: str, perform: Callable[[Job], Execution], experts: Experts | None) -> Execution: ...

    def in_new_cell(self, job: Job, limits: Limits, room_mib: int, use: Callable[[Cell], T]) -> T: ...

    def in_background(self, work: Callable[[], None]) -> Future[None]: ...

    def discard(self, cell: Cell) -> None: ...


class _NotLoadedError(Exception):
    pass


class Interpreter:
    """It goes on from the steps that its workspace records, in their process if that is still alive."""

    def __init__(self, pool: _Pool, workspace: Workspace, limits: Limits) -> None:
        self._pool, self._workspace, self._limits = pool, workspace, limits
        self._history, self._variables = workspace.history, workspace.variables
        self._caller = caller.get()
        self._one_at_a_time = Turns(1)
        self._job: Job | None = None
        self._saving: Future[None] | None = None
        self._has_kernel = False
        self._closed = False

    async def run(
        self, code: str, *, timeout: float | None = None, key: str = "", experts: Experts | None = None
    ) -> Execution:
        """Run one step. Cancelling undoes it. A `key` that was used before replaces that step and all after it."""
        limits = self._limits if timeout is None else Limits(**{**self._limits.model_dump(), "timeout": timeout})
        async with self._one_at_a_time.take():
            return await self._pool.submit(code, lambda job: self._step(job, code, limits, key), experts)

    async def finish_files(self) -> Execution | None:
        """Close archives and the like that were left open, as the end of a script would. That is a step too."""
        await self._saved()
        saved = self._variables.saved
        names = saved.unclosed if saved and self._has_kernel and saved.after == self._history.latest else []
        return await self.run("\n".join(f"{name}.close()" for name in names)) if names else None

    def losses(self) -> str:
        """What the next step is known to lack, in a sentence."""
        if not (latest := self._history.latest) or self._pool.idle.has(latest):
            return ""
        saved = self._current()
        return describe_total_loss(saved.failure) if saved.failure else describe_losses(saved.gone) * bool(saved.gone)

    async def aclose(self, stay_alive: bool = False) -> None:
        """Waits until the variables are saved. With `stay_alive`, the process awaits the next turn's interpreter."""
        self._closed = True
        if self._job:
            self._job.cancel()
        try:
            await self._saved()
        finally:
            if self._has_kernel and (latest := self._history.latest):
                self._pool.idle.set_aside(latest) if stay_alive else self._pool.idle.end(latest)

    async def _saved(self) -> None:
        if self._saving and not self._saving.done():
            await asyncio.shield(asyncio.wrap_future(self._saving))

    def _current(self) -> Saved:
        saved = self._variables.saved
        return saved if saved and saved.after == self._history.latest else Saved(failure="They were not saved.")

    def _step(self, job: Job, code: str, limits: Limits, key: str) -> Execution:
        """Loading and the step are one job, so that a busy pool can't end the kernel between them."""
        self._job = job
        if self._saving:
            self._saving.result()
        if self._closed:
            raise SandboxError("The interpreter is closed.")
        if (repeated := self._history.find(key)) is not None:
            self._workspace.go_to(self._workspace.at(self._history.steps[repeated].found))
            self._history.replace(self._history.steps[:repeated])
        parcel, latest = Parcel.of(self._workspace), self._history.latest
        run, shape = partial(self._run, job, code, limits, key), (self._limits, parcel.import_roots)
        if kernel := latest and self._pool.idle.take(latest):
            if kernel.cell.abandoned or kernel.shape != shape:
                self._pool.discard(kernel.cell)
            else:
                with suppress(NeverStartedError):  # it ended while idle, or has no room for new files
                    return run(kernel)
        room = parcel.room_mib(limits)

        def start(saved: Saved | None, failure: str = "") -> Execution:
            return self._pool.in_new_cell(
                job, limits, room, lambda cell: run(Kernel(cell, self._caller, room, shape), saved, failure)
            )

        if latest is None:
            return start(None)
        try:
            return start(None, saved.failure) if (saved := self._current()).failure else start(saved)
        except _NotLoadedError as error:
            return start(None, str(error))

    def _run(
        self,
        job: Job,
        code: str,
        limits: Limits,
        key: str,
        kernel: Kernel,
        to_load: Saved | None = None,
        failure: str = "",
    ) -> Execution:
        workspace = self._workspace
        try:
            with job.using(kernel.cell):
                gone = self._load(job, kernel, to_load) if to_load else {}
                found, parcel = workspace.number, replace(Parcel.of(workspace), present=kernel.present)
                known = [] if failure or not self._history.latest else self._current().parts
                saving = {"known": known, "most_bytes": self._pool.options.saved_variables_mib << 20}
                with Changes(workspace.contents) as changes:
                    exchange = Exchange(kernel.cell, limits, parcel, changes, kernel.room_mib, job.calls())
                    execution = exchange.run(code, self._pool.name, keep=True, save=saving)
                    job.check()
                    store(changes, workspace, execution, kernel.cell)
        except BaseException:
            self._pool.discard(kernel.cell)
            raise
        # What could not be stored stays out of the picture, or the next step would remove it.
        kernel.present = parcel.snapshot if changes.failure else laid_over(parcel.snapshot, changes.delta)
        kernel.kept_bytes = exchange.kept_bytes or 0
        step = Step(
            key=key,
            code=code,
            ok=execution.status == "ok",
            kept=exchange.kept_bytes is not None,
            starts_over=bool(failure),
            found=found,
            left=workspace.number,
            wrote=execution.files,
        )
        self._history.steps.append(step)
        execution.lost = describe_total_loss(failure) if failure else describe_losses(gone) if gone else None
        for note in filter(None, [execution.lost, _UNDONE if self._history.latest and not step.kept else None]):
            execution.stderr = with_note(execution.stderr, note)
        if step.kept:
            self._has_kernel = True
            self._saving = self._pool.in_background(partial(self._save, kernel, exchange, step, known))
        else:
            self._pool.discard(kernel.cell)
            workspace.save_if_possible()
        return execution

    def _save(self, kernel: Kernel, exchange: Exchange, step: Step, known: list[str]) -> None:
        """While the model reads the step's result."""
        self._workspace.save_if_possible()
        with Changes(self._variables.parts) as parts:
            try:
                saved = exchange.receive_variables(parts, known, self._pool.options.saved_variables_mib << 20)
            except SandboxError as error:
                kernel.cell.interrupt()
                saved = Saved(failure=f"Saving them failed. {error}")
            if not parts.failure:
                with parts.storing():
                    self._variables.replace(saved.model_copy(update={"after": step.id}), parts.staged)
            if error_on_disk := parts.failure:
                why = f"They could not be stored: {error_on_disk.strerror or error_on_disk}."
                self._variables.replace(Saved(after=step.id, failure=why, unclosed=saved.unclosed), {})
        self._pool.idle.put(step.id, kernel)

    def _load(self, job: Job, kernel: Kernel, saved: Saved) -> dict[str, str]:
        """Returns why each variable that didn't come back is gone."""
        try:
            parts = [self._variables.parts.path(digest, "the variables") for digest in saved.parts]
            sizes = [path.stat().st_size for path in parts]
        except OSError as error:
            raise _NotLoadedError(str(error)) from None
        parcel = replace(Parcel.of(self._workspace), variables=parts)
        limits = self._limits.model_copy(update={"timeout": _LOAD_SECONDS, "output_bytes": 1 << 20})
        load = {"stream": sizes[: len(saved.stream)], "buffers": sizes[len(saved.stream) :]}
        exchange = Exchange(kernel.cell, limits, parcel, changes := Changes(None), kernel.room_mib)
        try:
            execution = exchange.run("", self._pool.name, keep=True, load=load)
        except NeverStartedError:
            raise
        except SandboxError as error:
            job.check()
            raise _NotLoadedError(f"Loading them failed. {error}") from None
        kernel.present = laid_over(parcel.snapshot, changes.delta)
        with suppress(ValueError):
            if execution.status == "ok" and exchange.kept_bytes is not None:
                return saved.gone | _LOSSES.validate_json(execution.stdout.rstrip().rpartition("\n")[2])
        stopped = {"memory": "It needs more memory than the limit.", "timeout": "It took too long."}
        raise _NotLoadedError(f"Loading them failed. {stopped.get(execution.status, execution.stderr[-300:].strip())}")
