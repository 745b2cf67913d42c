"""The async core that every front end drives. An engine belongs to one event loop, and serves many runs at once."""

import asyncio
import logging
import tempfile
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from pathlib import Path
from typing import Any, Self

from conductor.changes.diff import note_originals
from conductor.checks import UserChecks
from conductor.checks.gate import Gate
from conductor.checks.named import with_named_tests
from conductor.engine.follow_up import continued, with_uploads_in
from conductor.engine.programs import checked_input, save_files
from conductor.engine.resources import Resources
from conductor.engine.runner import record_unstarted, run_session, strategy_of
from conductor.errors import InputError, needs_extra, unreachable
from conductor.inputs import open_workspace, require_text
from conductor.records.events import Event, ModelCalled
from conductor.records.folders import copy_run_folder, mark_inherited
from conductor.records.journal import Journal, Listener, TextListener
from conductor.records.redaction import redact
from conductor.records.run import Budget, Outcome, Request, Run
from conductor.records.store import RunStore, StoredRun, StoreError
from conductor.session import Session
from conductor.session.context import consult
from conductor.session.interpreters import as_found_by
from conductor.settings import Settings
from experts import Reply
from experts.models import Model, ModelError
from experts.models.images import is_image
from experts.registry import Entry
from sandbox import Execution, InteractiveSandbox, Limits, SandboxError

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
        self.store = RunStore(settings.home)
        self._resources = Resources(settings, model, experts, notify)
        self._notify = notify
        self.secrets = settings.secrets()
        self._tracing = None
        if settings.tracing:
            with needs_extra("otel"):
                from conductor.records.tracing import Tracing
            self._tracing = Tracing()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *failure: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        await self._resources.aclose()
        self.store.close()
        if self._tracing:
            await asyncio.to_thread(self._tracing.close)

    def redact(self, text: str) -> str:
        return redact(text, self.secrets)

    def model(self) -> Model:
        return self._resources.model()

    async def sandbox(self) -> InteractiveSandbox:
        with _reachable():
            return await self._resources.sandbox()

    async def experts(self) -> list[Entry]:
        return (await self._resources.registry()).entries

    async def warm(self) -> None:
        with _reachable():
            await self._resources.warm()

    async def solve(
        self, request: Request, on_event: Listener | None = None, on_text: TextListener | None = None
    ) -> Run:
        """Bad input raises before the first event. Once `run_started` is emitted, `run_finished` always follows."""
        return await self._run(await self._completed(request), on_event, on_text)

    async def set_aside(self, request: Request, outcome: Outcome, on_event: Listener | None = None) -> Run:
        """Store a run that never had its turn, so that `resume` does what `solve` would have."""
        request = await self._completed(request)
        listeners = [on_event] if on_event else []
        async with self._session(request, listeners, keep=self.settings.store, copy_of=request.follows) as session:
            return await record_unstarted(session, outcome)

    async def _completed(self, request: Request) -> Request:
        """With what the earlier run and the settings add."""
        require_text(request.task, "The task")
        require_text(request.background, "The conversation", may_be_empty=True)
        settings = self.settings
        if request.follows:
            earlier = await self._stored(request.follows, request.owner or None)
            request = continued(request, earlier, settings, self._notify)
        request = with_named_tests(request)
        instructions = settings.instructions if request.instructions is None else request.instructions
        require_text(instructions, "The text of the instructions", may_be_empty=True)
        return request.model_copy(
            update={
                "strategy": request.strategy or settings.strategy,
                "budget": request.budget or settings.budget,
                "self_check": settings.self_check if request.self_check is None else request.self_check,
                "namespace": request.namespace or settings.namespace,
                "dialect": request.dialect or settings.dialect,
                "instructions": instructions,
                "attempts": request.attempts or settings.attempts,
                "files": [file.absolute() for file in request.files],
                "tests": request.tests and request.tests.absolute(),
                "out": request.out and request.out.absolute(),
            }
        )

    async def resume(
        self,
        run_id: str,
        on_event: Listener | None = None,
        on_text: TextListener | None = None,
        *,
        owner: str | None = None,
        budget: Mapping[str, float] = {},
    ) -> Run:
        """Go on with a run, repeating no finished call. One that ran out of `budget` needs more."""
        stored = await self._stored(run_id, owner)
        if stored.run and stored.run.status in ("answered", "no_solution"):
            return stored.run
        limits = Budget.model_validate({**dict(stored.request.budget or Budget()), **budget})
        return await self._run(stored.request.model_copy(update={"budget": limits}), on_event, on_text, stored.events)

    async def rerun(self, run_id: str) -> tuple[bool, str]:
        """Execute again what backs a stored run's answer, with no model: whether it holds, and its output."""
        stored = await self._stored(run_id)
        if not (stored.run and stored.run.answer and (backing := stored.run.backing)):
            raise InputError(f"Nothing was executed to back run {stored.summary.id}.")
        async with self._session(stored.request, copy_of=stored.run.id) as session:
            session.has_model = False
            session.workspace = as_found_by(backing.code, session.workspace, session.folder / "rerun")
            return await Gate(session).rerun(stored.run.answer, backing)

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
        """One expert, with no conductor. A mapping is its arguments. Only notes in a lasting namespace are stored."""
        require_text(name, "The expert's name")
        entry = (await self._resources.registry()).find(name)
        instruction = instruction if isinstance(instruction, str) else entry.instruction_for(instruction)
        require_text(instruction, "The instruction")
        namespace = namespace or self.settings.namespace
        request = Request(task=instruction, files=list(files), out=out, namespace=namespace, owner=owner)
        async with self._session(request, [on_event] if on_event else []) as session:
            session.has_model = self._resources.model_was_chosen
            if entry.traits.takes_images and not entry.parameters and "<<image" not in instruction:
                instruction += "".join(f"\n<<image {file}>>" for file in session.workspace.files() if is_image(file))
            reply = await consult(session, "1.1", entry, instruction)
            if out:
                await asyncio.to_thread(session.workspace.export, out)
            return reply

    async def execute(
        self,
        code: str,
        *,
        limits: Limits | None = None,
        files: Sequence[Path] = (),
        out: Path | None = None,
        stdin: str | bytes = b"",
    ) -> Execution:
        require_text(code, "The code", may_be_empty=True)
        given = checked_input(stdin)
        with _temporary_folder() as folder, _reachable():
            workspace = open_workspace(folder, files, out)
            sandbox = await self._resources.sandbox()
            limits = workspace.fit(limits or self.settings.limits)
            execution = await sandbox.run(code, limits=limits, workspace=workspace, stdin=given)
            return await save_files(execution, workspace, out)

    async def _run(
        self, request: Request, on_event: Listener | None, on_text: TextListener | None, earlier: Sequence[Event] = ()
    ) -> Run:
        listeners = [listener for listener in (on_event, self._tracing and self._tracing.listener()) if listener]
        self.model()
        keep = self.settings.store or bool(earlier)
        async with self._session(request, listeners, earlier, keep, request.follows, on_text) as session:
            for event in earlier:
                if isinstance(event, ModelCalled):
                    session.spending.count(event, characters=len(event.text))
            user_checks = UserChecks(session)
            if strategy_of(request).executes:
                await self._resources.warm_for_run()
            if session.workspace.originals():
                await asyncio.to_thread(note_originals, session)
            await user_checks.load()
            return await run_session(session)

    @asynccontextmanager
    async def _session(
        self,
        request: Request,
        listeners: Sequence[Listener] = (),
        earlier: Sequence[Event] = (),
        keep: bool = False,
        copy_of: str | None = None,
        on_text: TextListener | None = None,
    ) -> AsyncIterator[Session]:
        """`copy_of` is a run whose files and notes this one starts with."""
        async with AsyncExitStack() as stack:
            stack.enter_context(_reachable())
            store = self.store if keep else None
            try:
                if store:
                    await stack.enter_async_context(store.claimed(request.id))
            except StoreError as error:
                store = None
                self._notify(f"This run goes on without being stored. {error}")
            folder = store.folder(request.id) if store else stack.enter_context(_temporary_folder())
            inherited = self.store.folder(copy_of) if copy_of else None
            if inherited and inherited.exists() and not earlier:
                await asyncio.to_thread(copy_run_folder, inherited, folder)
                mark_inherited(folder, open_workspace(folder, []).outputs())
                request = with_uploads_in(folder, request)
            yield Session(
                request=request,
                settings=self.settings,
                journal=Journal(request.id, store, listeners, self.secrets, earlier, on_text),
                workspace=open_workspace(folder, request.files, request.out),
                registry=await self._resources.registry(),
                folder=folder,
                get_model=self._resources.model,
                get_sandbox=self._resources.sandbox,
                comparer=self._resources.comparer,
                inherited=inherited,
            )

    async def _stored(self, run_id: str, owner: str | None = None) -> StoredRun:
        stored = await asyncio.to_thread(self.store.load, run_id, owner)
        stored.request = with_uploads_in(self.store.folder(stored.request.id), stored.request)
        return stored


@contextmanager
def _reachable() -> Iterator[None]:
    try:
        yield
    except (ModelError, SandboxError) as error:
        raise unreachable(error) from None


@contextmanager
def _temporary_folder() -> Iterator[Path]:
    """A place that doesn't exist yet, within a private folder."""
    with tempfile.TemporaryDirectory(prefix="conductor-", ignore_cleanup_errors=True) as parent:
        yield Path(parent, "run")
