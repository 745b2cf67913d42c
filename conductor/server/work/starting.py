"""Accepts runs: new ones, retries and resumed ones. Each is stored before its client has its id."""

import asyncio
import shutil
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from conductor.checks.schema import require_usable
from conductor.engine import Accepted, Engine
from conductor.errors import InputError
from conductor.records.run import Budget, PendingCall, Request
from conductor.records.run_files import is_upload
from conductor.records.stored import Order, StoredRun, UnknownRunError
from conductor.server.config import ServiceSettings
from conductor.server.refusals import Refusal, not_ended
from conductor.server.schemas import Decision, RunLimits, Task
from conductor.server.work import uploads
from conductor.server.work.admission import Admission, to_the_end
from conductor.server.work.limits import capped, within
from conductor.server.work.live import LiveRun
from conductor.server.work.queue import Queue
from conductor.server.work.runs import UNSTORED_FILES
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


class Starter:
    def __init__(self, engine: Engine, config: ServiceSettings, admission: Admission, queue: Queue) -> None:
        self._engine, self._settings = engine, engine.settings
        self._config = config
        self._admission = admission
        self._queue, self._runs = queue, queue.runs
        self._schema_turns = Turns(_SCHEMAS_AT_ONCE)

    async def start(self, owner: str, task: Task, waits: bool = False) -> LiveRun:
        """A client that `waits` is promised nothing before the run's end."""
        self._require_room(owner, sum(upload.size for upload in task.files))
        earlier = await self.ended_run(owner, task.follows, "follows") if task.follows else None
        request = self._request(owner, task, earlier)
        if task.answer_schema is not None:
            caller.set(owner)
            async with self._schema_turns.take():
                await require_usable(task.answer_schema)
        thread = earlier.summary.thread if earlier else request.id
        has_files = task.files or task.test_files or task.tests is not None
        save_files = partial(uploads.save, task, request, self._engine.store) if has_files else None
        return await self._accept(request, thread, save_files, waits)

    async def retry(self, owner: str, run_id: str) -> LiveRun:
        """A new run of the same request."""
        self._require_room(owner)
        stored, earlier = await self.ended_run(owner, run_id), None
        if stored.request.follows:
            with suppress(UnknownRunError):
                earlier = await self.ended_run(owner, stored.request.follows)
        request = uploads.as_first_asked(stored, earlier, self._settings)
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
            raise not_ended()
        stored.request.budget = Budget(**budget)
        return await self._go_on(stored)

    async def decide(self, owner: str, run_id: str, decision: Decision) -> LiveRun:
        self._require_room(owner)
        stored = await self.ended_run(owner, run_id, resuming=True)
        call = stored.run and stored.run.approval
        if not call or decision.step not in (None, call.step) or self._runs.find(owner, run_id):
            raise Refusal(409, "not_waiting", "This run is not waiting for a decision on that call.")
        return await self._go_on(stored, (call, decision.approved))

    async def ended_run(self, owner: str, run_id: str, param: str | None = None, resuming: bool = False) -> StoredRun:
        """One that a client may build on."""
        if (live := self._runs.find(owner, run_id)) and not live.ended:
            raise not_ended(param)
        stored = await self._runs.stored(owner, run_id)
        if stored.summary.is_going and not stored.run:
            raise not_ended(param)
        request = stored.request
        writes_out = request.out and resuming
        if writes_out or not all(map(is_upload, filter(None, [*request.files, request.tests]))):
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

    async def _accept(
        self, request: Request, thread: str, save_files: Callable[[], None] | None, waits: bool = False
    ) -> LiveRun:
        if not self._settings.store:  # its files must outlast it, if only until they are sent
            request.out = self._engine.store.folder(request.id) / UNSTORED_FILES
        try:
            if save_files:
                await asyncio.to_thread(save_files)
            accepted = await self._engine.accept(request, to_order=self._queue.keeps_orders)
        except BaseException:
            shutil.rmtree(self._engine.store.folder(request.id), ignore_errors=True)
            raise
        try:
            return await self._submit(accepted, thread, waits)
        except BaseException:
            if not self._settings.store:
                shutil.rmtree(self._engine.store.folder(request.id), ignore_errors=True)
            raise

    async def _go_on(self, stored: StoredRun, decision: tuple[PendingCall, bool] | None = None) -> LiveRun:
        await self._runs.released(stored.summary.id)
        accepted = await self._engine.reopen(stored)
        accepted.decision = decision
        return await self._submit(accepted, stored.summary.thread)

    async def _submit(self, accepted: Accepted, thread: str, waits: bool = False) -> LiveRun:
        try:
            experts = self._engine.experts_of.get(accepted.request.owner)
            order = Order(
                request=accepted.request,
                model=self._settings.model or DEFAULT_MODEL,
                notices=accepted.notices,
                decision=accepted.decision,
                experts=None if experts is None else list(experts),
                after=len(accepted.events),
            )
            if (clean := self._engine.redact(text := order.model_dump_json())) != text:
                order = Order.model_validate_json(clean)
            return await self._queue.submit(accepted, order, thread, waits)
        except BaseException:
            await to_the_end(accepted.aclose())
            raise
