"""Runs each task under each strategy, and does nothing that the results file already holds."""

import gc
import hashlib
import json
import shlex
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain, islice, product
from typing import Literal, NamedTuple

from conductor.errors import InputError, UnreachableError
from conductor.evals.concurrency import for_each
from conductor.evals.ledger import Earlier, Ledger, grading_digest
from conductor.evals.marking import Marker
from conductor.evals.progress import Progress
from conductor.evals.results import (
    BATCH_FIELDS,
    REPEAT_MARK,
    RUN_FIELDS,
    SAMPLED_WITH,
    Identity,
    Row,
    own_fields,
    variant_key,
)
from conductor.evals.sampling import changes
from conductor.evals.solver import Job, Solves, failure
from conductor.evals.tasks import Task, as_text
from conductor.records.run import Strategy
from conductor.terminal import say

_MOST_WARNINGS = 10
_GIVE_UP_AFTER = 25
"""New tasks in a row that the model or the sandbox failed, though neither seemed to be down."""


@dataclass(frozen=True)
class Plan:
    tasks: Iterable[Task]
    prompt: Callable[[str], str]
    """Adds the rules to a bare input."""
    strategies: Sequence[Strategy]
    model: str
    grader: str
    check: str | None = None
    limit: int | None = None
    variant: Row = field(default_factory=dict)
    sampling: Row = field(default_factory=dict)
    repeats: int = 1


class _Step(NamedTuple):
    need: Literal["nothing", "solving", "retrying", "regrading"]
    job: Job
    task: Task
    earlier: Earlier | None


class Batch:
    def __init__(self, plan: Plan, ledger: Ledger, solver: Solves, marker: Marker) -> None:
        self._plan, self._ledger, self._solver, self._marker = plan, ledger, solver, marker
        self._reached = False
        self._warned: set[str] = set()
        self._failed_in_a_row: list[str] = []

    async def run(self, concurrency: int) -> Counter[str]:
        """The verdicts of all the plan's rows, earlier ones too."""
        self._require_same_sampling()
        self._set_aside_changed_tasks()
        needs: Counter[str] = Counter()
        done: Counter[str] = Counter()
        for step in self._steps():
            needs[step.need] += 1
            if step.earlier and step.need == "nothing":
                done[step.earlier.verdict] += 1
        self._announce(needs)
        if needs["solving"] or needs["retrying"]:
            await self._solver.prepare(self._plan.strategies)
        # Retries come last, so that tasks which always fail can't hold up the others.
        order = [need for need in ("regrading", "solving", "retrying") if needs[need]]
        steps = chain.from_iterable(map(self._steps_that_need, order))
        progress = Progress(needs.total(), done)
        try:
            with progress, _rare_collections():
                await for_each(steps, lambda step: self._take(step, progress), concurrency)
        finally:
            say(f"{progress}. Results: {self._ledger.path}")
            if progress.verdicts.total() < needs.total() or progress.verdicts["error"]:
                say("Run the same command again to go on. It retries errors, and keeps the rest.")
            else:
                say(f"Next: conductor report {shlex.quote(str(self._ledger.path))}", "dim")
        if self._failed_in_a_row and not (self._reached or done):
            raise UnreachableError(self._failed_in_a_row[-1])
        return progress.verdicts

    async def _take(self, step: _Step, progress: Progress) -> None:
        job = step.job
        row = own_fields(step.task, BATCH_FIELDS) | self._what_ran(job)
        fault = failure(step.task.fault, job.grader) if step.task.fault else None
        if step.earlier and step.need == "regrading":
            stored = self._ledger.read(step.earlier.start)
            kept = {name: stored.get(name) for name in (SAMPLED_WITH, *RUN_FIELDS)}
            fields = (fault or await self._marker.mark(stored | row, job.grader)) | kept
        else:
            fields = fault or await self._solve(job)
        row |= fields | {"task_key": job.key}
        self._ledger.append(row)
        progress.add(row)
        if step.need == "solving" and len(self._failed_in_a_row) >= _GIVE_UP_AFTER:
            raise UnreachableError(f"{_GIVE_UP_AFTER} tasks in a row failed. The last: {self._failed_in_a_row[-1]}")

    def _what_ran(self, job: Job) -> Row:
        plan = self._plan
        return {"strategy": job.strategy, "model": plan.model, "variant": plan.variant, SAMPLED_WITH: plan.sampling}

    async def _solve(self, job: Job) -> Row:
        attempt = await self._solver.solve(job)
        for warning in attempt.warnings:
            if warning not in self._warned and len(self._warned) < _MOST_WARNINGS:
                self._warned.add(warning)
                say(f"Warning: {warning}", "yellow")
        if attempt.unreachable:
            self._failed_in_a_row.append(attempt.fields["detail"])
        elif attempt.fields["status"] != "failed":
            self._reached, self._failed_in_a_row = True, []
        return attempt.fields

    def _keyed(self, limit: int | None) -> Iterator[tuple[str, str, Task]]:
        """A task is known by its id, text and files. With no id, by its text and how often that came before."""
        seen: Counter[bytes] = Counter()
        for task in islice(self._plan.tasks, limit):
            prompt = self._plan.prompt(task.text("input"))
            known_by = [
                task.text("id"),
                prompt,
                task.check or self._plan.check,
                *task.files.values(),
                *task.tests.values(),
            ]
            digest = hashlib.sha256(json.dumps(known_by).encode())
            if not task.text("id"):
                seen[text := digest.digest()[:12]] += 1
                digest.update(str(seen[text]).encode())
            yield digest.hexdigest()[:24], prompt, task

    def _steps(self) -> Iterator[_Step]:
        plan, variant = self._plan, variant_key(self._plan.variant)
        for own_key, prompt, task in self._keyed(plan.limit):
            for repeat, strategy in product(range(1, plan.repeats + 1), plan.strategies):
                key = own_key if repeat == 1 else f"{own_key}{REPEAT_MARK}{repeat}"
                texts, paths = (task.text("input"), task.text("target")), (tuple(task.files), tuple(task.tests))
                job = Job(key, strategy, prompt, task.check or plan.check, *texts, plan.grader, *paths)
                earlier = self._ledger.earlier.get(Identity(key, strategy, plan.model, variant))
                yield _Step(self._need(task, earlier), job, task, earlier)

    def _steps_that_need(self, need: str) -> Iterator[_Step]:
        return (step for step in self._steps() if step.need == need)

    def _need(self, task: Task, earlier: Earlier | None) -> Literal["nothing", "solving", "retrying", "regrading"]:
        if not earlier:
            return "solving"
        if not earlier.ran:
            return "retrying"
        same = earlier.grading == grading_digest(own_fields(task, BATCH_FIELDS) | {"grader": self._plan.grader})
        return "nothing" if same and earlier.verdict != "error" else "regrading"

    def _require_same_sampling(self) -> None:
        plan = self._plan
        for strategy in plan.strategies:
            before = self._ledger.samplings.get((strategy, plan.model, variant_key(plan.variant)), plan.sampling)
            if changed := changes(before, plan.sampling):
                raise InputError(
                    f"{self._ledger.path} holds results that were sampled with other settings: {'; '.join(changed)}. "
                    "Set them back to go on, or name another file with --out."
                )

    def _set_aside_changed_tasks(self) -> None:
        ledger = self._ledger
        if not ledger.earlier:
            return
        gone = {key.task_key.partition(REPEAT_MARK)[0]: row.id for key, row in ledger.earlier.items()}
        stored, stored_ids, reused_ids = len(gone), set(gone.values()), set()
        for key, _, task in self._keyed(None):
            gone.pop(key, None)
            reused_ids |= {as_text(task.id)} & stored_ids
            if not gone:
                return
        changed = {key for key, id in gone.items() if id in reused_ids}
        if changed and len(gone) == stored and any(row.ran for row in ledger.earlier.values()):
            raise InputError(
                f"{ledger.path} holds other tasks under the same ids: their text, files, rules or check differ. "
                "Name another file with --out."
            )
        if changed:
            ledger.set_aside(changed)
            say(f"Tasks that have changed: {len(changed):,}. Their earlier results move to {ledger.aside}.")
        if kept := len(gone) - len(changed):
            say(f"{ledger.path} also holds the results of {kept:,} other tasks, which stay as they are.")

    def _announce(self, needs: Counter[str]) -> None:
        if others := sorted({key.model for key in self._ledger.earlier} - {self._plan.model}):
            say(f"{self._ledger.path} also holds results of {', '.join(others)}, which stay as they are.")
        if any(key.variant != variant_key(self._plan.variant) for key in self._ledger.earlier):
            say(f"{self._ledger.path} also holds results of other attempts, dialect or instructions, which stay.")
        if needs["solving"] < needs.total():
            words = {"nothing": "done", "regrading": "to regrade", "retrying": "to retry", "solving": "to solve"}
            say(
                "Resuming: " + ", ".join(f"{needs[need]:,} {word}" for need, word in words.items() if needs[need]) + "."
            )


@contextmanager
def _rare_collections() -> Iterator[None]:
    """Runs wait long enough for their objects to grow old, so the collector would go through them again and again."""
    usual = gc.get_threshold()
    gc.set_threshold(20_000)
    try:
        yield
    finally:
        gc.set_threshold(*usual)
