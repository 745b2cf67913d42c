"""What the chat endpoint, the native API and MCP all do with the engine."""

import asyncio
import tempfile
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from conductor.engine import Engine
from conductor.errors import InputError, UnreachableError, unreachable
from conductor.records.events import Event, RunFinished
from conductor.records.run import Run
from conductor.records.stored import StoreError
from conductor.server import files
from conductor.server.config import ServiceSettings
from conductor.server.privacy import discreet, public_execution, public_reply
from conductor.server.refusals import Refusal, is_disk_full, log
from conductor.server.schemas import Consultation, Consulted, Executed, ExpertInfo, Program
from conductor.server.work.admission import Admission, result_of
from conductor.server.work.carrying import Carrier
from conductor.server.work.limits import capped
from conductor.server.work.metrics import Metrics
from conductor.server.work.outage import SandboxHealth, is_outage
from conductor.server.work.queue import LocalQueue, Queue
from conductor.server.work.starting import Starter
from conductor.session.approval import wait_for_a_decision
from experts.models import Completion, ContextOverflowError, ImagesRefusedError, Message, ModelError, Query
from sandbox import Limits

_T = TypeVar("_T")


class Service:
    def __init__(self, engine: Engine, config: ServiceSettings, outlives: bool = True) -> None:
        """Unless it `outlives` this process, a run ends with it."""
        engine.secrets += config.keys
        engine.keeps_interpreters, engine.copies_outputs = True, False
        engine.approver, engine.experts_of = wait_for_a_decision, config.experts_by_owner()
        self.engine = engine
        self.config = config
        self.admission = Admission(config)
        self.metrics = Metrics(self.admission)
        self._sandbox = SandboxHealth(engine)
        carrier = Carrier(engine, self.admission, self.metrics, self._sandbox, self._watch)
        if outlives and engine.settings.store and engine.store.is_shared:
            from conductor.server.shared.queue import SharedQueue

            self.queue: Queue = SharedQueue(engine, config, self.admission, carrier)
        elif outlives and not config.work:
            raise InputError("A server that does no work needs workers, and so a `database_url`, with `store` on.")
        else:
            self.queue = LocalQueue(engine, config, self.admission, carrier, outlives)
        self.runs = self.queue.runs
        self.starter = Starter(engine, config, self.admission, self.queue)
        self._warm = False

    async def warm(self) -> None:
        await self._sandbox.warm()
        self._warm = True
        self.queue.begin_work()

    async def aclose(self) -> None:
        """Stop what is going on, and store what isn't stored yet."""
        await self.queue.aclose()

    async def why_not_ready(self) -> str | None:
        if self.admission.draining:
            return "The server is shutting down."
        if not await self._sandbox.works(within=3):
            return "The sandbox is out of reach."
        if not self._warm:
            return "The server is starting."
        try:
            if self.engine.settings.store:
                self.runs.keeper.require_room()
        except Refusal as refusal:
            return refusal.detail
        return await self.queue.why_not_ready()

    async def experts(self, owner: str) -> list[ExpertInfo]:
        return [
            ExpertInfo(
                name=entry.name,
                description=entry.description,
                available=entry.expert is not None,
                problem=entry.problem and discreet(entry.problem),
                parameters=entry.parameters,
                purpose=entry.purpose,
            )
            for entry in await self.engine.experts(owner)
        ]

    async def consult(self, owner: str, name: str, asked: Consultation) -> Consulted:
        ended: list[Run] = []

        def listen(event: Event) -> None:
            self.metrics.observe(event)
            ended.extend([event.run] if isinstance(event, RunFinished) else [])

        async def work(attached: list[Path], out: Path) -> Consulted:
            reply = await self.engine.consult(
                name,
                asked.instruction or asked.arguments or {},
                files=attached,
                out=out,
                namespace=asked.namespace or self.engine.settings.namespace or "default",
                owner=owner,
                on_event=listen,
            )
            record = {"run_id": ended[0].id, "approval": ended[0].approval} if ended and ended[0].stored else {}
            return Consulted(**dict(public_reply(reply)), **record, outputs=await self._outputs(out))

        return await result_of(self._spawn(owner, asked.files, work))

    async def execute(self, owner: str, program: Program) -> Executed:
        if owner in self.engine.experts_of and not any(e.traits.runs_code for e in await self.engine.experts(owner)):
            raise Refusal(403, "expert_not_allowed", "This key may not run code.")
        limits = Limits(**capped(dict(program), dict(self.engine.settings.limits)))

        async def work(attached: list[Path], out: Path) -> Executed:
            execution = await self.engine.execute(
                self.engine.redact(program.code),
                limits=limits,
                files=attached,
                out=out,
                stdin=program.stdin,
                language=program.language,
            )
            self.metrics.executions.labels(execution.status).inc()
            return Executed(**dict(public_execution(execution)), outputs=await self._outputs(out))

        return await result_of(self._spawn(owner, program.files, work))

    def pass_through(
        self,
        owner: str,
        messages: Sequence[Message],
        images: Sequence[files.Upload],
        max_tokens: int | None,
        on_text: Callable[[str], None] | None,
    ) -> asyncio.Task[Completion]:
        """One model call, and nothing stored. The messages name their images by the uploads' names."""
        most = self.engine.settings.max_output_tokens

        async def work(attached: list[Path], out: Path) -> Completion:
            paths = {Path(path.name): path for path in attached}
            sent = [Message(each.role, each.content, tuple(paths[name] for name in each.images)) for each in messages]
            try:
                completion = await self.engine.model().generate(Query(sent, min(max_tokens or most, most)), on_text)
            except (ContextOverflowError, ImagesRefusedError) as error:
                raise InputError(str(error)) from None
            except ModelError as error:
                raise unreachable(error) from None
            self.metrics.count_call(completion.prompt_tokens, completion.completion_tokens)
            return completion

        return self._spawn(owner, images, work)

    def _spawn(
        self, owner: str, uploads: Sequence[files.Upload], work: Callable[[list[Path], Path], Awaitable[_T]]
    ) -> asyncio.Task[_T]:
        async def among_files() -> _T:
            async with self.admission.turns.take():
                with tempfile.TemporaryDirectory(prefix="conductor-", ignore_cleanup_errors=True) as folder:
                    return await work(files.save(uploads, Path(folder, "in")), Path(folder, "out"))

        task = self.admission.spawn(owner, among_files)
        self._watch(task)
        return task

    async def _outputs(self, out: Path) -> list[files.Download]:
        return await asyncio.to_thread(lambda: files.downloads(files.within(out), self.config.max_body_bytes))

    def _watch(self, task: asyncio.Task[Any]) -> None:
        task.add_done_callback(self._note_failure)

    def _note_failure(self, task: asyncio.Task[Any]) -> None:
        """The log gets the details that clients don't."""
        error = None if task.cancelled() else task.exception()
        self._sandbox.has_failed |= is_outage(error)
        if isinstance(error, UnreachableError | StoreError) or (error and is_disk_full(error)):
            log.error("%s", error)
        elif error and not isinstance(error, InputError):
            log.error("Some work failed unexpectedly.", exc_info=error)
