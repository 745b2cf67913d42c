"""Solves and grades one task of a batch, on this machine or on a cluster's worker."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol

from conductor.engine import Engine
from conductor.errors import InputError, UnreachableError
from conductor.evals.marking import Marker
from conductor.evals.results import RUN_FIELDS, Row
from conductor.records.events import Event, Notice
from conductor.records.run import Request, Run, Strategy
from conductor.strategies import STRATEGIES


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
    def __init__(self, engine: Engine, marker: Marker) -> None:
        self._engine = engine
        self._marker = marker

    async def prepare(self, strategies: Iterable[Strategy]) -> None:
        self._engine.model()
        await self._engine.experts()
        if any(STRATEGIES[name].executes for name in strategies):
            await self._engine.warm()

    async def solve(self, job: Job) -> Attempt:
        events: list[Event] = []
        try:
            request = Request(task=job.prompt, strategy=job.strategy, check=job.check)
            run = await self._engine.solve(request, events.append)
        except UnreachableError as error:
            if error.permanent:
                raise
            return Attempt(failure(self._engine.redact(str(error)), job.grader, error.run), unreachable=True)
        except Exception as error:
            reason = str(error) if isinstance(error, InputError) else repr(error)
            return Attempt(failure(self._engine.redact(reason), job.grader))
        fields = _run_fields(run)
        row = {"task_key": job.key, "input": job.input, "target": job.target, **fields}
        warnings = tuple(event.message for event in events if isinstance(event, Notice) and event.level == "warning")
        return Attempt({**await self._marker.mark(row, job.grader), **fields}, warnings=warnings)


def _run_fields(run: Run) -> Row:
    fields = {**run.model_dump(mode="json"), "output": run.answer, "run_id": run.id, "seconds": round(run.seconds, 3)}
    return {name: fields[name] for name in RUN_FIELDS}
