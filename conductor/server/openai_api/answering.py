"""Answers a request of either of OpenAI's APIs, as pieces that each route frames in its own way."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine, Sequence
from dataclasses import dataclass
from typing import Any, Literal, cast
from uuid import uuid4

from fastapi import Request, Response
from pydantic import BaseModel, Field

from conductor.errors import InputError
from conductor.records.events import CodeExecuted, Event, TextWritten
from conductor.records.run import Agreement, Evidence, Spend, Strategy
from conductor.server.files import Upload
from conductor.server.http.transport import EventStream, while_connected
from conductor.server.openai_api.chat_request import PASS_THROUGH, Asking
from conductor.server.openai_api.content import with_extras
from conductor.server.openai_api.conversation import Conversation
from conductor.server.openai_api.forms import Form
from conductor.server.openai_api.narration import Narrator, conclusion, in_full
from conductor.server.openai_api.passthrough import ContentFilter
from conductor.server.refusals import Refusal
from conductor.server.schemas import RunState, Task
from conductor.server.work.admission import cancel_once, result_of
from conductor.server.work.live import LiveRun
from conductor.server.work.service import Service
from experts.models import Completion

_LONGEST_PIECE = 8000  # characters: clients limit the length of a stream's lines
Kind = Literal["progress", "content", "refusal", "arguments"]


@dataclass(frozen=True)
class Question:
    asking: Asking
    conversation: Conversation
    form: Form | None
    stops: Sequence[str] = ()
    max_tokens: int | None = None
    follows: str | None = None
    instructions: str = ""
    keep: bool = True
    uploads: Sequence[Upload] = ()
    on_start: Callable[[str], object] | None = None
    """It is given the run's id."""


@dataclass(frozen=True)
class Said:
    kind: Kind
    text: str
    tool: str = ""
    """Whose arguments they are."""


class Backed(BaseModel):
    """What a strategy's reply has beside OpenAI's fields."""

    explanation: str | None = None
    evidence: Evidence | None = Field(default=None, description="Fitting a schema doesn't count as a check.")
    agreement: Agreement | None = None
    run: RunState | None = None


@dataclass(frozen=True)
class Ending:
    cut_short: bool
    spend: Spend
    run: RunState | None = None

    @property
    def backed(self) -> dict[str, Any]:
        run = self.run
        if run is None:
            return {}
        backed = Backed(explanation=run.explanation, evidence=run.evidence, agreement=run.agreement, run=run)
        return backed.model_dump(mode="json")


Pieces = AsyncIterator[Said | CodeExecuted | Ending | None]
"""None stands for a quiet while, and the ending comes last."""


async def answer(
    service: Service,
    owner: str,
    request: Request,
    question: Question,
    whole: Callable[[str, Pieces], Coroutine[Any, Any, Response]],
    streamed: Callable[[str, Pieces], AsyncIterator[bytes]],
) -> Response:
    """`whole` and `streamed` are given the reply's id. Hanging up cancels the work."""
    if question.asking.model == PASS_THROUGH:
        live, reply_id, (task, pieces) = None, uuid4().hex, _pass_through(service, owner, question)
    else:
        live = await service.starter.start(owner, await _task(service, owner, question), waits=True)
        reply_id, pieces = live.request.id, _conducted(service, live, live.follow_with_text(), question)

    def close() -> None:
        live.cancel() if live else cancel_once(task)
        if live and not question.keep:
            service.runs.discard(owner, reply_id)

    stream = None
    try:
        if live and question.on_start:
            await asyncio.to_thread(question.on_start, reply_id)
        if not question.asking.stream:
            return await while_connected(request, whole(reply_id, pieces))
        if live:
            await while_connected(request, live.announce())
        stream = EventStream(streamed(reply_id, pieces), on_close=close)
        return stream
    finally:
        if stream is None:
            close()


async def _task(service: Service, owner: str, question: Question) -> Task:
    conversation, follows = question.conversation, question.follows
    if not follows and (run_id := conversation.last_run_with_files):
        try:
            await service.starter.ended_run(owner, run_id)
        except (InputError, Refusal):
            pass  # it was deleted, but its pictures came back with the conversation
        else:
            follows = run_id
            conversation.leave_out_what_is_in(run_id)
    task, background = conversation.task_and_background()
    return Task(
        task=task,
        background=background,
        instructions=question.instructions,
        files=list({upload.name: upload for upload in (*question.uploads, *conversation.uploads)}.values()),
        strategy=cast(Strategy, question.asking.model),
        attempts=question.asking.attempts,
        answer_schema=question.form.schema if question.form else None,
        follows=follows,
    )


async def _conducted(
    service: Service, live: LiveRun, bursts: AsyncIterator[Sequence[Event | TextWritten]], question: Question
) -> Pieces:
    narrator, asking, form = Narrator(), question.asking, question.form
    async for burst in bursts:
        told = list(narrator.tell(item for item in burst if asking.stream or not isinstance(item, TextWritten)))
        for part in told:
            for piece in _in_pieces("progress", part) if isinstance(part, str) else [part]:
                yield piece
        # Also for a burst that must wait its turn, or the stream could stay silent for long.
        if not any(isinstance(part, str) for part in told):
            yield None
    await result_of(live.task)
    run = live.state()
    text = in_full(run) if form is None else conclusion(run)
    if form is None:
        text = text[: min((text.index(stop) for stop in question.stops if stop in text), default=len(text))]
        shown = service.config.evidence_in_content if asking.evidence_in_content is None else asking.evidence_in_content
        content = await asyncio.to_thread(lambda: with_extras(text, run, service.runs.files_of(run.id), shown))
        said = _in_pieces("content", content)
    elif not run.ok:  # a program will parse the content, so it must never hold a sentence
        said = _in_pieces("refusal", text)
    elif form.tools:
        tool, arguments = form.call(text)
        said = _in_pieces("arguments", arguments, tool)
    else:
        said = _in_pieces("content", text)
    for piece in said:
        yield piece
    yield Ending(run.status == "exhausted" and form is None, run.usage, run)


def _in_pieces(kind: Kind, text: str, tool: str = "") -> list[Said]:
    starts = range(0, len(text) or 1, _LONGEST_PIECE)
    return [Said(kind, text[start : start + _LONGEST_PIECE], tool) for start in starts]


def _pass_through(service: Service, owner: str, question: Question) -> tuple[asyncio.Task[Completion], Pieces]:
    written: asyncio.Queue[str | None] = asyncio.Queue()
    messages, images = [turn.message for turn in question.conversation.turns], question.conversation.images_only()
    on_text = written.put_nowait if question.asking.stream else None
    task = service.pass_through(owner, messages, images, question.max_tokens, on_text)
    task.add_done_callback(lambda _: written.put_nowait(None))

    async def pieces() -> Pieces:
        content, streamed = ContentFilter(service.engine.secrets, question.stops), False
        while True:
            try:
                async with asyncio.timeout(service.config.keep_alive_seconds):
                    piece = await written.get()
            except TimeoutError:
                piece = ""
            if piece is None:
                break
            streamed |= bool(piece)
            yield Said("content", text) if (text := content.feed(piece)) else None
        reply = await result_of(task)
        yield Said("content", content.feed("" if streamed else reply.text) + content.flush())
        counts = {name: getattr(reply, name) for name in ("prompt_tokens", "completion_tokens", "cached_tokens")}
        yield Ending(reply.cut_off and not content.stopped, Spend(**counts))

    return task, pieces()
