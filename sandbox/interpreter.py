"""An interpreter keeps its variables from step to step. If its process goes, it runs the steps again in a new one."""

from __future__ import annotations

import hashlib
import re
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Protocol, TypeVar, runtime_checkable

from sandbox.cell import Cell
from sandbox.errors import SandboxError
from sandbox.exchange import Exchange, NeverStartedError, with_note
from sandbox.history import History, Step, applied, difference
from sandbox.idle import Idle, Kernel
from sandbox.job import Job, store
from sandbox.limits import Limits
from sandbox.protocol import Execution, Sandbox
from sandbox.transfer import Changes, Snapshot, on_host_disk
from sandbox.turns import Turns, caller
from sandbox.versions import Manifest
from sandbox.workspace import Workspace

T = TypeVar("T")

_UNDONE = "What this step did to the variables is undone. Those from earlier steps are still there."
_GONE = "The variables from earlier steps are gone, as those steps could not be run again. Define them again."
_MAY_DIFFER = "The variables were rebuilt by running the earlier steps again, and some may now have other values."
_CHANCE, _SEEDED = re.compile(r"random|\.sample\(|\.now\(|uuid"), re.compile(r"seed|random_state|default_rng\(\w")


@runtime_checkable
class InteractiveSandbox(Sandbox, Protocol):
    """What `open_sandbox` returns: a sandbox that also takes standard input, and has interpreters."""

    @property
    def packages(self) -> list[str]:
        """The notable packages that code can import. Empty where that isn't known."""

    async def run(
        self, code: str, *, limits: Limits | None = None, workspace: Workspace | None = None, stdin: str | bytes = b""
    ) -> Execution: ...

    def interpreter(self, workspace: Workspace, *, limits: Limits | None = None) -> Interpreter:
        """It goes on from the steps that `workspace` records, and starts nothing until its first."""


class _Pool(Protocol):
    idle: Idle

    @property
    def name(self) -> str: ...

    async def submit(self, code: str, perform: Callable[[Job], Execution]) -> Execution: ...

    def in_new_cell(self, job: Job, limits: Limits, room_mib: int, use: Callable[[Cell], T]) -> T: ...

    def discard(self, cell: Cell) -> None: ...


class _RebuildError(Exception):
    pass


class Interpreter:
    def __init__(self, pool: _Pool, workspace: Workspace, limits: Limits) -> None:
        self._pool, self._workspace, self._limits = pool, workspace, limits
        self.history = History(workspace)
        self._caller = caller.get()
        self._one_at_a_time = Turns(1)
        self._job: Job | None = None
        self._closed = False

    async def run(self, code: str, *, timeout: float | None = None, key: str = "") -> Execution:
        """Run one step. Cancelling undoes it. A `key` that was used before replaces that step and all after it."""
        limits = self._limits if timeout is None else Limits(**{**self._limits.model_dump(), "timeout": timeout})
        async with self._one_at_a_time.take():
            return await self._pool.submit(code, lambda job: self._step(job, code, limits, key))

    async def aclose(self) -> None:
        self._closed = True
        if self._job:
            self._job.cancel()
        self._pool.idle.end(self)

    def _step(self, job: Job, code: str, limits: Limits, key: str) -> Execution:
        """A rebuild and its step are one job, so that a busy pool can't end the kernel between them."""
        self._job = job
        if self._closed:
            raise SandboxError("The interpreter is closed.")
        if (repeated := self.history.find(key)) is not None:
            self.history.forget_from(repeated)
            self._pool.idle.end(self)
        remembered, run = self.history.remembered(), partial(self._run, job, code, limits, key)
        if kernel := self._pool.idle.take(self):
            if not kernel.cell.abandoned and (
                kernel.ran.issuperset(remembered) or kernel.ran.issuperset(self.history.needed_by(code))
            ):
                with suppress(NeverStartedError):  # it ended while idle, or has no room for new files
                    return run(kernel)
            else:
                self._pool.discard(kernel.cell)
        again = remembered if remembered and self.history.needed_by(code) else []
        with on_host_disk():
            room = self._workspace._snapshot().room_mib(limits)
            if again:  # those steps start from the files as they were attached
                room = max(room, self._workspace._snapshot(at={}).room_mib(limits))
        start = partial(self._pool.in_new_cell, job, limits, room)
        try:
            return start(lambda cell: run(Kernel(cell, self._caller, room), again))
        except (_RebuildError, NeverStartedError):
            if not again:
                raise
            return start(lambda cell: run(Kernel(cell, self._caller, room), starts_over=True))

    def _run(
        self,
        job: Job,
        code: str,
        limits: Limits,
        key: str,
        kernel: Kernel,
        again: Sequence[int] = (),
        starts_over: bool = False,
    ) -> Execution:
        try:
            with job.using(kernel.cell):
                notes = [_GONE] if starts_over else self._rebuild(kernel, again)
                execution, step = self._perform(job, kernel, code, limits, key)
                step.starts_over = starts_over
                kernel.ran.add(len(self.history.steps))
                self.history.add(step)
        except BaseException:
            self._pool.discard(kernel.cell)
            raise
        if step.kept:
            self._pool.idle.put(self, kernel)
            if self._closed:
                self._pool.idle.end(self)
        else:
            self._pool.discard(kernel.cell)
            notes += [_UNDONE] if self.history.remembered() else []
        for note in notes:
            execution.stderr = with_note(execution.stderr, note)
        return execution

    def _perform(self, job: Job, kernel: Kernel, code: str, limits: Limits, key: str) -> tuple[Execution, Step]:
        workspace, began = self._workspace, time.monotonic()
        with on_host_disk(), workspace._lock:
            snapshot, found = workspace._snapshot(), workspace._manifest()
        wrote = {}
        with Changes(workspace.folder) as changes:
            execution = self._exchange(kernel, code, limits, snapshot, changes)
            job.check()
            if changes:
                with on_host_disk(), workspace._lock:
                    before = workspace._manifest()
                    store(changes, workspace, execution)
                    after = workspace._manifest()
                    wrote = difference(before, after) | {name: after.get(name) for name in execution.files}
                    if not changes.failure:  # or the next step would lose what this one wrote
                        kernel.mirror.follow(changes, workspace._snapshot())
        return execution, Step(
            key=key,
            code=code,
            ok=execution.status == "ok",
            kept=kernel.kept_bytes is not None,
            starts_over=False,
            output=_digest(execution),
            seconds=time.monotonic() - began,
            given=difference(self.history.manifest(), found),
            wrote=wrote,
        )

    def _rebuild(self, kernel: Kernel, numbers: Sequence[int]) -> list[str]:
        """Each step finds the files as it did the first time, and what it writes is dropped. Returns any notes."""
        manifest: Manifest = {}
        rewritten: set[str] = set()
        may_differ = False
        for number, step in enumerate(self.history.steps if numbers else ()):
            found = applied(manifest, step.given)
            manifest = applied(found, step.wrote)
            if number not in numbers:
                continue
            limits = self._limits.model_copy(update={"timeout": max(self._limits.timeout, 2 * step.seconds)})
            changes = Changes(None)
            execution = self._exchange(kernel, step.code, limits, self._workspace._snapshot(found), changes)
            if kernel.kept_bytes is None:
                raise _RebuildError
            kernel.mirror.follow(changes, self._workspace._snapshot(manifest))
            kernel.ran.add(number)
            rewritten.update(changes.files)
            may_differ |= _digest(execution) != step.output
        kernel.mirror.distrust(rewritten)
        code = "\n".join(self.history.steps[number].code for number in numbers)
        return [_MAY_DIFFER] if may_differ or (_CHANCE.search(code) and not _SEEDED.search(code)) else []

    def _exchange(self, kernel: Kernel, code: str, limits: Limits, snapshot: Snapshot, changes: Changes) -> Execution:
        lacking = kernel.mirror.lacking(snapshot)
        exchange = Exchange(kernel.cell, limits, lacking, changes, kernel.room_mib)
        execution = exchange.run(code, self._pool.name, keep=True)
        kernel.kept_bytes = exchange.kept_bytes
        return execution


def _digest(execution: Execution) -> str:
    """Of how it ended and what it printed, but for the addresses in Python's own `<x at 0x7f…>`."""
    printed = re.sub(r" at 0x[0-9a-f]+", "", execution.stdout)
    return hashlib.sha256(f"{execution.status} {printed}".encode()).hexdigest()[:16]
