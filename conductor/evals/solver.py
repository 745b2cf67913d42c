"""Solves and grades one task of a batch, on this machine or on a cluster's worker."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from conductor.engine import Engine
from conductor.errors import InputError, UnreachableError
from conductor.evals.marking import Marker
from conductor.evals.outage import Outage
from conductor.evals.results import RUN_FIELDS, Row
from conductor.records.events import Event, Notice
from conductor.records.run import Request, Run, Strategy
from conductor.strategies import STRATEGIES

_MOST_TRIES = 3
"""A task that fails this often, though the model and the sandbox answer in between, is itself at fault."""


@dataclass(frozen=True)
class Job:
    """All that a worker is told of a task."""

    key: str
    strategy: Strategy
    prompt: str
    check: str | None
    input: str
    target: str
    grader: str
    files: tuple[str, ...] = ()
    tests: tuple[str, ...] = ()


@dataclass(frozen=True)
class Attempt:
    fields: Row
    unreachable: bool = False
    warnings: tuple[str, ...] = ()


class Solves(Protocol):
    async def prepare(self, strategies: Iterable[Strategy]) -> None:
        """Raise now what would fail every task."""

    async def solve(self, job: Job) -> Attempt:
        """A failure of this task is a row. Only what would fail every task is raised."""


def failure(reason: str, grader: str, run: Run | None = None) -> Row:
    return {
        "answer": None,
        "verdict": "error",
        "detail": reason,
        "grader": grader,
        **(_run_fields(run) if run else dict.fromkeys(RUN_FIELDS)),
        "status": "failed",
        "reason": reason,
    }


class Solver:
    def __init__(self, engine: Engine, marker: Marker, wait: float, notify: Callable[[str], None]) -> None:
        self._engine = engine
        self._outage = Outage(engine, wait, notify)
        self._marker = marker

    async def prepare(self, strategies: Iterable[Strategy]) -> None:
        self._engine.model()
        await self._engine.experts()
        if any(STRATEGIES[name].executes for name in strategies):
            await self._engine.warm()

    async def solve(self, job: Job) -> Attempt:
        events: list[Event] = []
        await self._outage.passed()
        run = await self._try(job, events)
        for _ in range(_MOST_TRIES - 1):
            if isinstance(run, UnreachableError) and run.outage:
                await self._outage.wait_out(run)
                run = await self._try(job, events, run.run)
        if isinstance(run, UnreachableError):
            if run.permanent:
                raise run
            return Attempt(failure(self._engine.redact(str(run)), job.grader, run.run), unreachable=True)
        if isinstance(run, Exception):
            reason = str(run) if isinstance(run, InputError) else repr(run)
            return Attempt(failure(self._engine.redact(reason), job.grader))
        fields = _run_fields(run)
        row = {"task_key": job.key, "input": job.input, "target": job.target, **fields}
        warnings = tuple(event.message for event in events if isinstance(event, Notice) and event.level == "warning")
        return Attempt({**await self._marker.mark(row, job.grader), **fields}, warnings=warnings)

    async def _try(self, job: Job, events: list[Event], begun: Run | None = None) -> Run | Exception:
        """A stored run is resumed, so that its finished calls are not paid for twice."""
        try:
            if begun and begun.stored:
                return await self._engine.resume(begun.id, events.append)
            request = Request(
                task=job.prompt,
                strategy=job.strategy,
                check=job.check,
                files=[*map(Path, job.files)],
                test_ids=list(job.tests),
            )
            return await self._engine.solve(request, events.append)
        except Exception as error:
            return error


def _run_fields(run: Run) -> Row:
    fields = {**run.model_dump(mode="json"), "output": run.answer, "run_id": run.id, "seconds": round(run.seconds, 3)}
    return {name: fields[name] for name in RUN_FIELDS}
