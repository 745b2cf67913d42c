"""The async core that every front end drives. An engine belongs to one event loop, and serves many runs at once."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from conductor.changes.transaction import undo_unfinished
from conductor.checks import UserChecks
from conductor.engine.accepted import Accepted
from conductor.engine.applying import apply_result, revert
from conductor.engine.defaults import completed
from conductor.engine.direct import consult_alone, reply_among
from conductor.engine.opening import opened, temporary_folder, throwaway
from conductor.engine.programs import checked_input, checked_language, save_files
from conductor.engine.refresh import Refreshed, refresh_from
from conductor.engine.rerun import rerun
from conductor.engine.resources import Resources
from conductor.engine.runner import record_unstarted, run_session, strategy_of
from conductor.errors import InputError, needs_extra, unreachable
from conductor.inputs import open_workspace, readable, require_text, require_writable
from conductor.projects.context import project_of
from conductor.projects.set_up import SetUp
from conductor.records.events import Event, ModelCalled
from conductor.records.journal import Journal, Listener, TextListener
from conductor.records.redaction import redact
from conductor.records.run import Budget, PendingCall, Request, Run
from conductor.records.run_files import copy_notes
from conductor.records.stored import StoredRun
from conductor.session import Session
from conductor.session.approval import Approvals, Approver, wait_for_a_decision
from conductor.session.interpreters import Interpreters
from conductor.session.outcome import Outcome
from conductor.settings import Settings
from experts import Reply
from experts.models import Model, ModelError
from experts.models.profiles import Profile, profile_of
from experts.registry import Entry, Registry
from sandbox import Execution, Limits, Sandbox, SandboxError, Workspace, profiling
from sandbox.files.snapshot import Snapshot

if TYPE_CHECKING:
    from conductor.records.store import RunStore

_log = logging.getLogger("conductor")


class Engine:
    """`notify` hears of what belongs to no one run: downloads, image builds, the sandbox chosen, broken plugins."""

    def __init__(
        self,
        settings: Settings,
        *,
        model: Model | None = None,
        experts: Sequence[Any] = (),
        notify: Callable[[str], None] = _log.warning,
    ) -> None:
        self.settings = settings
        self._resources = Resources(settings, model, experts, notify)
        self.notify = notify
        self._set_up = SetUp(settings, self._resources.sandbox, notify)
        self.secrets = settings.secrets()
        self.keeps_interpreters = False
        """Whether a run's interpreter stays alive for the next turn."""
        self.copies_outputs = True
        """Whether what a run made is also put in its folder, for people to open."""
        self.approver: Approver | None = None
        self.experts_of: dict[str, Sequence[str]] = {}
        """For each owner who may use only some."""
        self._undo_unfinished()
        self._tracing = None
        if settings.tracing:
            with needs_extra("otel"):
                from conductor.records.tracing import Tracing
            self._tracing = Tracing()

    @cached_property
    def store(self) -> RunStore:
        """Opened when it is first needed, as its libraries take a while to import."""
        return self.settings.open_store()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *failure: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        await self._resources.aclose()
        if "store" in vars(self):
            self.store.close()
        if self._tracing:
            await asyncio.to_thread(self._tracing.close)

    def redact(self, text: str) -> str:
        return redact(text, self.secrets)

    def model(self) -> Model:
        return self._resources.model()

    def judge(self) -> Model:
        return self._resources.judge()

    async def sandbox(self) -> Sandbox:
        with _reachable():
            return await self._resources.sandbox()

    async def experts(self, owner: str = "") -> list[Entry]:
        return (await self._registry(owner)).entries

    async def _registry(self, owner: str) -> Registry:
        registry = await self._resources.registry()
        return registry.limited_to(self.experts_of[owner]) if owner in self.experts_of else registry

    async def warm(self) -> None:
        with _reachable():
            await self._resources.warm()

    async def solve(
        self, request: Request, on_event: Listener | None = None, on_text: TextListener | None = None
    ) -> Run:
        """Bad input raises before the first event. Once `run_started` is emitted, `run_finished` always follows."""
        async with await self.accept(request) as accepted:
            return await self.run(accepted, on_event, on_text)

    async def accept(self, request: Request, to_order: bool = False) -> Accepted:
        """Check the request, and store all that it starts from. `to_order` is for a new run that a service promises."""
        require_text(request.task, "The task")
        require_text(request.background, "The conversation", may_be_empty=True)
        profile = Profile() if request.expert else profile_of(self.model().name, self.settings.profile)
        earlier = await self._stored(request.follows, request.owner or None) if request.follows else None
        request = request.model_copy(update={"files": [file.absolute() for file in request.files]})
        request_in_full = completed(request, earlier, self.settings, profile)
        async with opened(
            request_in_full, self.store, self.notify, keep=self.settings.store, to_order=to_order
        ) as accepted:
            if earlier or accepted.request.files or accepted.request.tests or request.out:
                await accepted.prepare(request.files, earlier, self.store, self.settings.home)
            return accepted

    async def run(
        self, accepted: Accepted, on_event: Listener | None = None, on_text: TextListener | None = None
    ) -> Run:
        listeners = [listener for listener in (on_event, self._tracing and self._tracing.listener()) if listener]
        if not accepted.request.expert:
            self.model()
        with _reachable(), readable():
            session = await self._session(accepted, listeners, on_text)
            user_checks = UserChecks(session)
            if strategy_of(accepted.request).executes and not accepted.request.expert:
                await self._resources.warm_for_run()
            await self._set_up(accepted.workspace, accepted.request.setup, accepted.store is not None)
            await user_checks.load()
            await self._look_into(accepted.workspace)
            session.project = await project_of(session)
            accepted.has_started = True
            return await run_session(session, accepted.notices, self.copies_outputs)

    async def set_aside(self, accepted: Accepted, outcome: Outcome, on_event: Listener | None = None) -> Run:
        """Store a run that never had its turn, so that `resume` does what `run` would have."""
        session = await self._session(accepted, [on_event] if on_event else [])
        accepted.has_started = True
        return await record_unstarted(session, accepted.notices, outcome)

    async def resume(
        self,
        run_id: str,
        on_event: Listener | None = None,
        on_text: TextListener | None = None,
        *,
        owner: str | None = None,
        budget: Mapping[str, float] = {},
        decision: tuple[PendingCall, bool] | None = None,
    ) -> Run:
        """Go on with a run, repeating no finished call. One that ran out of `budget` needs more."""
        stored = await self._stored(run_id, owner)
        if stored.run and stored.run.status in ("answered", "no_solution"):
            return stored.run
        limits = Budget.model_validate({**dict(stored.request.budget or Budget()), **budget})
        stored.request.budget = limits
        async with await self.reopen(stored) as accepted:
            accepted.workspace.update(ending=None)
            accepted.decision = decision
            return await self.run(accepted, on_event, on_text)

    async def reopen(self, stored: StoredRun) -> Accepted:
        """A stored run, as ours to go on with."""
        async with opened(stored.request, self.store, self.notify, stored=stored) as accepted:
            return accepted

    async def rerun(self, run_id: str) -> tuple[bool, str]:
        """Execute again what backs a stored run's answer, with no model: whether it holds, and its output."""
        stored = await self._stored(run_id)
        if not (stored.run and stored.run.answer and (backing := stored.run.backing)):
            raise InputError(f"Nothing was executed to back run {stored.summary.id}.")
        with readable():
            source = await asyncio.to_thread(self.store.workspace, stored.summary.id, stored)
        async with self._trial(stored.request, source) as session:
            await asyncio.to_thread(copy_notes, self.store.folder(stored.summary.id), session.folder)
            return await rerun(session, stored, source, stored.run.answer, backing)

    async def refresh(self, run_id: str, files: Sequence[str], out: Path | None = None) -> Refreshed:
        """Do a stored analysis again, with no model, on `files` in place of those that it had."""
        stored = await self._stored(run_id)
        require_writable(out)
        with readable():
            source = await asyncio.to_thread(self.store.workspace, stored.summary.id, stored)
        async with self._trial(stored.request, source) as session:
            return await refresh_from(files, out, session, stored, source)

    async def apply(self, accepted: Accepted, run: Run) -> list[Path]:
        """Make the run's changes to the user's files. Returns those."""
        self._undo_unfinished()
        async with self._trial(accepted.request, accepted.workspace) as session:
            return await apply_result(run, accepted.workspace, session)

    async def revert(self, accepted: Accepted, before: Snapshot) -> list[Path]:
        """Undo `apply`, but not what the user has done since. `before` is what the originals were."""
        async with self._trial(accepted.request, accepted.workspace) as session:
            return await revert(before, accepted.workspace, session)

    async def consult(
        self,
        name: str,
        instruction: str | Mapping[str, Any],
        *,
        files: Sequence[Path] = (),
        out: Path | None = None,
        namespace: str | None = None,
        owner: str = "",
        on_event: Listener | None = None,
    ) -> Reply:
        """One expert, with no conductor. A mapping is its arguments. A call with side effects is stored as a run."""
        require_text(name, "The expert's name")
        entry = (await self._registry(owner)).find(name)
        instruction = instruction if isinstance(instruction, str) else entry.instruction_for(instruction)
        require_text(instruction, "The instruction")
        namespace = namespace or self.settings.namespace
        request = Request(task=instruction, files=list(files), out=out, namespace=namespace, owner=owner)
        if entry.has_side_effects:
            return await self._consult_on_record(request.model_copy(update={"expert": entry.name}), on_event)
        async with self._trial(request, None, [on_event] if on_event else []) as session:
            session.workspace = await asyncio.to_thread(open_workspace, session.folder, files, out, self.notify)
            session.has_model = self._resources.model_was_chosen
            if session.has_model:
                await self._look_into(session.workspace)
            reply = await consult_alone(session, entry, instruction)
            if out:
                await asyncio.to_thread(session.workspace.export, out)
            return reply

    async def _consult_on_record(self, request: Request, on_event: Listener | None) -> Reply:
        events: list[Event] = []

        def listen(event: Event) -> None:
            events.append(event)
            if on_event:
                on_event(event)

        async with await self.accept(request) as accepted:
            accepted.request = accepted.request.model_copy(update={"files": [], "out": None})  # it has its own copy
            run = await self.run(accepted, listen)
            if request.out:
                await asyncio.to_thread(accepted.workspace.export, request.out)
        return reply_among(events, run, request.expert or "")

    async def execute(
        self,
        code: str,
        *,
        limits: Limits | None = None,
        files: Sequence[Path] = (),
        out: Path | None = None,
        stdin: str | bytes = b"",
        language: str = "python",
    ) -> Execution:
        require_text(code, "The code", may_be_empty=True)
        given, language = checked_input(stdin), checked_language(language)
        with temporary_folder() as folder, _reachable():
            opening = partial(open_workspace, folder, files, out, self.notify)
            workspace = await asyncio.to_thread(opening) if files else opening()
            sandbox = await self._resources.sandbox()
            await self._set_up(workspace)
            limits = workspace.fit(limits or self.settings.limits)
            execution = await sandbox.run(code, limits=limits, workspace=workspace, stdin=given, language=language)
            return await save_files(execution, workspace, out)

    @asynccontextmanager
    async def _trial(
        self, request: Request, source: Workspace | None, listeners: Sequence[Listener] = ()
    ) -> AsyncIterator[Session]:
        """A session that leaves nothing behind, on a copy of `source`."""
        with temporary_folder() as folder, _reachable(), readable():
            workspace = throwaway(folder, source.contents if source else None)
            if source:
                workspace.take_over(source)
            yield await self._session(Accepted(request, None, folder, workspace), listeners)

    async def _session(
        self, accepted: Accepted, listeners: Sequence[Listener], on_text: TextListener | None = None
    ) -> Session:
        request, store = accepted.request, accepted.store
        can_wait = store is not None or self.approver is not wait_for_a_decision
        registry = await self._registry(request.owner)
        shared = self.store if self.settings.database_url else None
        session = Session(
            request=request,
            settings=self.settings,
            journal=Journal(request.id, store, listeners, self.secrets, accepted.events, on_text),
            workspace=accepted.workspace,
            registry=registry if accepted.experts is None else registry.limited_to(accepted.experts),
            notebook=shared.notebook(request.owner, accepted.hold) if shared else None,
            has_model=not request.expert or self._resources.model_was_chosen,
            approvals=Approvals(self.approver if can_wait else None, self.settings.approve, accepted.decision),
            learned=self._resources.learned,
            folder=accepted.folder,
            get_model=self._resources.model,
            get_sandbox=self._resources.sandbox,
            comparer=self._resources.comparer,
            interpreters=Interpreters(stay_alive=self.keeps_interpreters and store is not None),
        )
        for event in accepted.events:
            if isinstance(event, ModelCalled):
                session.spending.count(event, characters=len(event.text))
        return session

    async def _look_into(self, workspace: Workspace) -> None:
        """Without a sandbox, the previews have only each file's first lines."""
        if workspace.base and profiling.to_profile(workspace):
            with suppress(SandboxError):
                await profiling.profile(workspace, await self._resources.sandbox(), workspace.fit(self.settings.limits))

    async def _stored(self, run_id: str, owner: str | None = None) -> StoredRun:
        return await asyncio.to_thread(self.store.load, run_id, owner)

    def _undo_unfinished(self) -> None:
        for message in undo_unfinished(self.settings.home):
            self.notify(message)


@contextmanager
def _reachable() -> Iterator[None]:
    try:
        yield
    except (ModelError, SandboxError) as error:
        raise unreachable(error) from None
