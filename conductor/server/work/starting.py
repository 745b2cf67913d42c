"""Accepts runs: new ones, retries and resumed ones. One whose id a client has is stored whole, started or not."""

import asyncio
import shutil
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any

from conductor.checks.schema import require_usable
from conductor.engine import Accepted, Engine
from conductor.errors import InputError
from conductor.records.events import Event, RunFinished, RunStarted
from conductor.records.journal import Journal, Listener, TextListener
from conductor.records.run import Budget, Request, Run
from conductor.records.store import StoredRun, UnknownRunError
from conductor.server.config import ServiceSettings
from conductor.server.refusals import Refusal, as_refusal
from conductor.server.schemas import Decision, RunLimits, Task
from conductor.server.work import uploads
from conductor.server.work.admission import Admission
from conductor.server.work.limits import capped, within
from conductor.server.work.live import LiveRun
from conductor.server.work.metrics import Metrics
from conductor.server.work.runs import UNSTORED_FILES, Runs
from conductor.session.outcome import Outcome
from experts.models.spec import DEFAULT_MODEL
from sandbox.turns import Turns, caller

_MOST_ATTEMPTS_UNLESS_SET = 5
_SCHEMAS_AT_ONCE = 4
_PASSED_ON = {
    "background",
    "check",
    "test_command",
    "answer_schema",
    "self_check",
    "attempts",
    "follows",
    "namespace",
    "edit_tests",
    "setup",
}
_Solve = Callable[[Listener, TextListener], Awaitable[Run]]


class Starter:
    def __init__(
        self,
        engine: Engine,
        config: ServiceSettings,
        admission: Admission,
        runs: Runs,
        metrics: Metrics,
        watch: Callable[[asyncio.Task[Any]], None],
    ) -> None:
        self._engine, self._settings = engine, engine.settings
        self._config = config
        self._admission = admission
        self._runs = runs
        self._metrics = metrics
        self._watch = watch
        self._schema_turns = Turns(_SCHEMAS_AT_ONCE)

    async def start(self, owner: str, task: Task) -> LiveRun:
        self._require_room(owner, sum(upload.size for upload in task.files))
        earlier = await self.ended_run(owner, task.follows, "follows") if task.follows else None
        request = self._request(owner, task, earlier)
        if task.answer_schema is not None:
            caller.set(owner)
            async with self._schema_turns.take():
                await require_usable(task.answer_schema)
        thread = earlier.summary.thread if earlier else request.id
        return await self._accept(request, thread, partial(uploads.save, task, request, self._engine.store))

    async def retry(self, owner: str, run_id: str) -> LiveRun:
        """A new run of the same request."""
        self._require_room(owner)
        stored, earlier = await self.ended_run(owner, run_id), None
        if stored.request.follows:
            with suppress(UnknownRunError):
                earlier = await self.ended_run(owner, stored.request.follows)
        request = uploads.as_first_asked(stored, earlier, self._engine.store, self._settings)
        request.budget = Budget(**within(dict(request.budget or {}), dict(self._settings.budget)))
        thread = earlier.summary.thread if earlier else request.id
        return await self._accept(request, thread, partial(uploads.send_again, request, stored, self._engine.store))

    async def resume(self, owner: str, run_id: str, limits: RunLimits) -> LiveRun:
        """It gets the server's limits, unless `limits` are lower."""
        self._require_room(owner)
        stored = await self.ended_run(owner, run_id, resuming=True)
        budget, before = capped(dict(limits), dict(self._settings.budget)), dict(stored.request.budget or Budget())
        if stored.summary.status in ("answered", "no_solution"):
            raise Refusal(409, "run_finished", "This run has its answer, so there is nothing to go on with.")
        if stored.summary.status == "exhausted" and within(budget, before) == budget:
            message = "This run gave up, and it can't have higher limits than it had. Try it again from the start."
            raise Refusal(409, "run_exhausted", message)
        if self._runs.find(owner, run_id):
            raise _not_ended()
        live = LiveRun(stored.request, stored.summary.thread, self._config.keep_alive_seconds, True, stored.events)
        return self._launch(live, partial(self._engine.resume, run_id, owner=owner, budget=budget))

    async def decide(self, owner: str, run_id: str, decision: Decision) -> LiveRun:
        self._require_room(owner)
        stored = await self.ended_run(owner, run_id, resuming=True)
        call = stored.run and stored.run.approval
        if not call or decision.step not in (None, call.step) or self._runs.find(owner, run_id):
            raise Refusal(409, "not_waiting", "This run is not waiting for a decision on that call.")
        live = LiveRun(stored.request, stored.summary.thread, self._config.keep_alive_seconds, True, stored.events)
        return self._launch(live, partial(self._engine.resume, run_id, owner=owner, decision=(call, decision.approved)))

    async def ended_run(self, owner: str, run_id: str, param: str | None = None, resuming: bool = False) -> StoredRun:
        """One that a client may build on."""
        if (live := self._runs.find(owner, run_id)) and not live.ended:
            raise _not_ended(param)
        stored = await self._runs.stored(owner, run_id)
        if stored.summary.status == "running":
            raise _not_ended(param)
        request, ours = stored.request, self._engine.store.folder(run_id).parent.absolute()
        writes_out = request.out and resuming
        if writes_out or not all(path.is_relative_to(ours) for path in filter(None, [*request.files, request.tests])):
            raise InputError("That run uses files on the server's disk, so it can only go on from a terminal there.")
        return stored

    def _require_room(self, owner: str, size: int = 0) -> None:
        self._admission.require_room(owner)
        if self._settings.store:
            self._runs.keeper.require_room(size)

    def _request(self, owner: str, task: Task, earlier: StoredRun | None) -> Request:
        settings, ours = self._settings, dict(self._settings.budget)
        capped(dict(task), {"attempts": self._config.max_attempts or settings.attempts or _MOST_ATTEMPTS_UNLESS_SET})
        asked = {name: value for name, value in capped(dict(task), ours).items() if getattr(task, name) is not None}
        inherited = dict(earlier.request.budget or {}) if earlier else {}
        request = Request(
            task=self._engine.redact(task.task),
            strategy=task.strategy or (earlier.request.strategy if earlier else settings.strategy),
            budget=Budget(**within(inherited, ours) | asked),
            owner=owner,
            **task.model_dump(include=_PASSED_ON),
        )
        if task.instructions is not None:
            request.instructions = f"{settings.instructions}\n\n{task.instructions}".strip()
        return request

    async def _accept(self, request: Request, thread: str, save_files: Callable[[], None]) -> LiveRun:
        if not self._settings.store:  # its files must outlast it, if only until they are sent
            request.out = self._engine.store.folder(request.id) / UNSTORED_FILES
        accepted = None
        try:
            await asyncio.to_thread(save_files)
            accepted = await self._engine.accept(request)
            live = LiveRun(request, thread, self._config.keep_alive_seconds, self._settings.store)
            return self._launch(live, partial(self._engine.run, accepted), accepted)
        except BaseException:
            if accepted:
                await accepted.aclose()
            shutil.rmtree(self._engine.store.folder(request.id), ignore_errors=True)
            raise

    def _launch(self, live: LiveRun, solve: _Solve, accepted: Accepted | None = None) -> LiveRun:
        def listen(event: Event) -> None:
            self._metrics.observe(event)
            live.add(event)

        async def work() -> Run:
            try:
                async with self._admission.turns.take():
                    return await solve(listen, live.write)
            except (Exception, asyncio.CancelledError) as error:
                if accepted and not live.events and (live.announced or isinstance(error, asyncio.CancelledError)):
                    await _to_the_end(asyncio.create_task(self._set_aside(live, accepted, error, listen)))
                raise
            finally:
                if accepted:
                    await _to_the_end(asyncio.create_task(accepted.aclose()))

        live.task = self._admission.spawn(live.request.owner, work)
        live.queued = self._admission.queued > 0
        self._runs.add(live)
        self._watch(live.task)
        return live

    async def _set_aside(self, live: LiveRun, accepted: Accepted, error: BaseException, listen: Listener) -> None:
        """Record a run that was cancelled in the queue, or refused when its turn came."""
        request, settings = live.request, self._settings
        if isinstance(error, asyncio.CancelledError):
            outcome = Outcome("cancelled", reason="It was cancelled before it started.")
        else:
            outcome = Outcome("failed", reason=as_refusal(error).detail)
        with suppress(Exception):  # what kept it from starting may stop this too
            await self._engine.set_aside(accepted, outcome, listen)
        if not live.started:  # as it is marked unstored, the keeper stores it
            fields = request.model_dump(include={"id", "task", "strategy"})
            run = Run(**fields, model=settings.model or DEFAULT_MODEL, status=outcome.status, reason=outcome.reason)
            journal = Journal(request.id, None, [listen], self._engine.secrets)
            journal.emit(RunStarted(request=request.model_copy(update={"dialect": settings.dialect}), model=run.model))
            journal.emit(RunFinished(run=run))


def _not_ended(param: str | None = None) -> Refusal:
    return Refusal(409, "run_not_ended", "That run has not ended yet.", param)


async def _to_the_end(task: asyncio.Task[None]) -> None:
    while not task.done():
        with suppress(asyncio.CancelledError):
            await asyncio.wait([task])
