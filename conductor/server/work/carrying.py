"""Carries accepted runs out in this process. One whose id a client has gets an ending, whether it started or not."""

import asyncio
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from typing import Any

from conductor.engine import Accepted, Engine
from conductor.errors import InputError, ModelUnreachableError, SandboxIsBackError, SandboxUnreachableError
from conductor.records.events import Event, RunStarted
from conductor.records.journal import Journal, Listener
from conductor.records.run import Request, Run
from conductor.records.stored import Hold, StoreError
from conductor.server.privacy import discreet
from conductor.server.refusals import as_refusal
from conductor.server.work.admission import Admission, to_the_end
from conductor.server.work.live import LiveRun
from conductor.server.work.metrics import Metrics
from conductor.server.work.outage import SandboxHealth, is_outage
from conductor.session.outcome import Outcome
from experts.models.spec import DEFAULT_MODEL

MOST_STARTS = 10
"""A run that takes its server down with it must not do so for ever."""


class Carrier:
    def __init__(
        self,
        engine: Engine,
        admission: Admission,
        metrics: Metrics,
        sandbox: SandboxHealth,
        watch: Callable[[asyncio.Task[Any]], None],
    ) -> None:
        self._engine, self._admission, self._metrics = engine, admission, metrics
        self._sandbox, self._watch = sandbox, watch

    def launch(self, live: LiveRun, accepted: Accepted) -> None:
        """It closes `accepted` in the end. One that the client was told of is past the limits already."""

        def listen(event: Event) -> None:
            if not (accepted.hold and accepted.hold.is_lost):
                self._metrics.observe(event)
            live.add(event)

        async def work() -> Run:
            try:
                async with self._admission.turns.take():
                    while True:
                        with suppress(SandboxIsBackError):
                            return await self._run(accepted, listen, live)
                        if live.started:
                            accepted.events, accepted.notices = list(live.events), []
            except (Exception, asyncio.CancelledError) as error:
                if len(live.events) == len(accepted.events):  # once it has an event, the engine ends it
                    await to_the_end(self.set_aside(accepted, error, listen, live.announced or live.started))
                raise
            finally:
                await to_the_end(accepted.aclose())

        if accepted.hold and accepted.hold.order:
            accepted.hold.await_sandbox = self._sandbox.patience_for(live.request.id)
        live.task = self._admission.spawn(live.request.owner, work, is_admitted=live.announced)
        live.queued = self._admission.queued > 0
        self._watch(live.task)

    async def _run(self, accepted: Accepted, listen: Listener, live: LiveRun) -> Run:
        if accepted.events:
            accepted.workspace.update(ending=None)
        try:
            return await self._engine.run(accepted, listen, live.write)
        except SandboxUnreachableError as error:
            # It failed before it began, as while its check was loaded.
            if not error.run and is_outage(error) and accepted.hold and accepted.hold.await_sandbox:
                await accepted.hold.await_sandbox(error)
            raise

    async def take_up(self, hold: Hold) -> Accepted | None:
        """An ordered run, as ours. None if it can never go on, and has been ended."""
        store, run_id = self._engine.store, hold.run_id
        async with AsyncExitStack() as stack:
            await stack.enter_async_context(store.claimed(hold))
            order = hold.order
            assert order, "a hold for an order needs one"
            events = [] if hold.finds_nothing else await asyncio.to_thread(store.all_events, run_id)
            try:
                if sum(isinstance(event, RunStarted) for event in events[order.after :]) >= MOST_STARTS:
                    raise InputError(f"Its server stopped {MOST_STARTS} times while it was working on this run.")
                has_files = store.folder(run_id).exists()
                workspace = await asyncio.to_thread(store.workspace, run_id) if has_files else store.workspace(run_id)
            except (InputError, OSError) as error:
                await self._record(order.request, events, Outcome("failed", reason=discreet(str(error))), [])
                return None
            accepted = Accepted(order.request, store, store.folder(run_id), workspace, events, hold=hold)
            accepted.notices = [] if events else order.notices
            accepted.decision, accepted.experts = order.decision, order.experts
            stack.push_async_callback(accepted.tidy)
            accepted.closing = stack.pop_all()
            return accepted

    async def set_aside(self, accepted: Accepted, error: BaseException, listen: Listener, is_known: bool) -> None:
        """End a run that was cancelled in the queue, or refused when its turn came. `is_known` to its client."""
        hold, is_cancelled = accepted.hold, isinstance(error, asyncio.CancelledError)
        order = hold.order if hold else None
        if hold and (hold.is_lost or (hold.is_patient and isinstance(error, StoreError))):
            return  # its order stands
        is_as_it_was = bool(accepted.events) and (not order or order.after == len(accepted.events))
        if is_as_it_was or not (is_known or is_cancelled):
            await self.withdraw(accepted)
            return
        outcome = _ending_for(error, has_begun=bool(accepted.events))
        try:
            await self._engine.set_aside(accepted, outcome, listen)
        except Exception:  # what kept it from starting may stop this too
            accepted.has_started = True
            await self._record(accepted.request, accepted.events, outcome, [listen], accepted.store is not None)

    async def withdraw(self, accepted: Accepted) -> None:
        if (store := accepted.store) and (hold := accepted.hold) and hold.order:
            with suppress(StoreError):  # then it is taken up later, and ends as one that its client knows of
                await asyncio.wrap_future(store.soon(hold.run_id, lambda: store.withdraw(hold)))

    async def _record(
        self, request: Request, events: list[Event], outcome: Outcome, listeners: list[Listener], keep: bool = True
    ) -> None:
        engine, fields = self._engine, request.model_dump(include={"id", "task", "strategy"})
        run = Run(**fields, model=engine.settings.model or DEFAULT_MODEL, status=outcome.status, reason=outcome.reason)
        journal = Journal(request.id, engine.store if keep else None, listeners, engine.secrets, events)
        journal.emit(RunStarted(request=request, model=run.model))
        await journal.finish(run, outcome.unreachable)


def _ending_for(error: BaseException, has_begun: bool) -> Outcome:
    match error:
        case asyncio.CancelledError():
            return Outcome(
                "cancelled", reason="It was cancelled." if has_begun else "It was cancelled before it started."
            )
        case ModelUnreachableError():
            return Outcome("failed", reason=str(error), unreachable="model")
        case SandboxUnreachableError():
            return Outcome("failed", reason=str(error), unreachable="sandbox")
    return Outcome("failed", reason=as_refusal(error).detail)
