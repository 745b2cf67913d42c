"""The OpenAI-compatible endpoint. A model's name picks the strategy."""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, field
from typing import Any
from uuid import uuid4

from fastapi import APIRouter, Request, Response

from conductor.records.events import Event, TextWritten
from conductor.records.run import Spend
from conductor.server.admission import cancel_once, result_of
from conductor.server.chat_request import MODELS, PASS_THROUGH, ChatRequest, require_model
from conductor.server.live import LiveRun
from conductor.server.narration import Narrator, conclusion
from conductor.server.passthrough import ContentFilter
from conductor.server.refusals import as_refusal
from conductor.server.service import Service
from conductor.server.transport import ERRORS, KEEP_ALIVE, KEYED, EventStream, Owner, TheService, while_connected
from experts.models import Completion

router = APIRouter(prefix="/v1", tags=["OpenAI-compatible"], responses=ERRORS, dependencies=[KEYED])
_DONE = "data: [DONE]\n\n"


@dataclass(frozen=True)
class _Answer:
    content: str
    cut_short: bool
    spend: Spend
    extra: dict[str, Any] = field(default_factory=dict)

    @property
    def finish_reason(self) -> str:
        return "length" if self.cut_short else "stop"

    @property
    def usage(self) -> dict[str, Any] | None:
        """None where the model's endpoint reported none."""
        if self.spend.total_tokens is None:
            return None
        counts = self.spend.model_dump(include={"prompt_tokens", "completion_tokens", "total_tokens"})
        return counts | {"prompt_tokens_details": {"cached_tokens": self.spend.cached_tokens}}


_Pieces = AsyncIterator[dict[str, str] | _Answer | None]
"""Deltas, None for a quiet while, and last the answer, with the content that no delta had."""


@router.get("/models")
async def list_models() -> dict[str, Any]:
    """Each strategy, and `passthrough`: one plain model call, for a chat front end's titles and tags."""
    return {"object": "list", "data": [_model(name) for name in MODELS]}


@router.get("/models/{model}")
async def read_model(model: str) -> dict[str, Any]:
    require_model(model)
    return _model(model)


@router.post(
    "/chat/completions",
    responses={200: {"content": {"text/event-stream": {}}, "description": "A chat completion, or its chunks."}},
)
async def complete_chat(chat: ChatRequest, request: Request, service: TheService, owner: Owner) -> Response:
    """Progress is `reasoning_content` and the bare answer `content`.

    The fields `explanation`, `evidence`, `agreement` and `run` say what backs it. Hanging up cancels the run.
    """
    chat.require_supported()
    task: asyncio.Task[Any]
    if chat.model == PASS_THROUGH:
        written: asyncio.Queue[str | None] = asyncio.Queue()
        most = chat.max_completion_tokens or chat.max_tokens
        task = service.pass_through(owner, *chat.conversation(), most, written.put_nowait if chat.stream else None)
        task.add_done_callback(lambda _: written.put_nowait(None))
        live, reply_id, pieces = None, uuid4().hex, _passed_through(service, task, written, chat)
    else:
        live = service.runs.start(owner, chat.task())
        task, reply_id, pieces = live.task, live.request.id, _conducted(live, live.follow_with_text(), chat)
    head = {"id": f"chatcmpl-{reply_id}", "created": int(time.time()), "model": chat.model}
    try:
        if not chat.stream:
            return await while_connected(request, _whole(head, pieces))
        if live:
            await while_connected(request, live.announce())
    except BaseException:
        cancel_once(task)
        raise
    with_usage = bool(chat.stream_options and chat.stream_options.include_usage)
    return EventStream(_chunks(head, pieces, with_usage), on_close=lambda: cancel_once(task))


def _model(name: str) -> dict[str, Any]:
    return {"id": name, "object": "model", "created": 0, "owned_by": "metaconductor"}


async def _conducted(live: LiveRun, bursts: AsyncIterator[Sequence[Event | TextWritten]], chat: ChatRequest) -> _Pieces:
    narrator = Narrator()
    async for burst in bursts:
        said = "".join(narrator.tell(item) for item in burst if chat.stream or not isinstance(item, TextWritten))
        # Also for a burst that must wait its turn, or the stream could stay silent for long.
        yield {"reasoning_content": said} if said else None
    await result_of(live.task)
    run = live.state()
    whole = run.model_dump(mode="json")
    extra = {name: whole[name] for name in ("explanation", "evidence", "agreement")} | {"run": whole}
    yield _Answer(chat.cut_at_stop(conclusion(run)), run.status == "exhausted", run.usage, extra)


async def _passed_through(
    service: Service, task: asyncio.Task[Completion], written: asyncio.Queue[str | None], chat: ChatRequest
) -> _Pieces:
    content, streamed = ContentFilter(service.engine.secrets, chat.stops), False
    while True:
        try:
            async with asyncio.timeout(service.config.keep_alive_seconds):
                piece = await written.get()
        except TimeoutError:
            piece = ""
        if piece is None:
            break
        streamed |= bool(piece)
        yield {"content": text} if (text := content.feed(piece)) else None
    reply = await result_of(task)
    spend = Spend(
        prompt_tokens=reply.prompt_tokens, completion_tokens=reply.completion_tokens, cached_tokens=reply.cached_tokens
    )
    rest = content.feed("" if streamed else reply.text) + content.flush()
    yield _Answer(rest, reply.cut_off and not content.stopped, spend)


async def _whole(head: dict[str, Any], pieces: _Pieces) -> Response:
    *deltas, answer = [piece async for piece in pieces if piece]
    assert isinstance(answer, _Answer)
    progress = "".join(delta["reasoning_content"] for delta in deltas if isinstance(delta, dict))
    message = {"role": "assistant", "content": answer.content, "reasoning_content": progress or None}
    choice = {"index": 0, "message": message, "finish_reason": answer.finish_reason, "logprobs": None}
    body = {**head, "object": "chat.completion", "choices": [choice], "usage": answer.usage, **answer.extra}
    return Response(json.dumps(body), media_type="application/json")


async def _chunks(head: dict[str, Any], pieces: _Pieces, with_usage: bool) -> AsyncIterator[str]:
    def chunk(delta: dict[str, str] | None, finish_reason: str | None = None, **more: Any) -> str:
        choices = [] if delta is None else [{"index": 0, "delta": delta, "finish_reason": finish_reason}]
        return f"data: {json.dumps({**head, 'object': 'chat.completion.chunk', 'choices': choices, **more})}\n\n"

    yield chunk({"role": "assistant", "content": ""})
    try:
        async for piece in pieces:
            if isinstance(piece, _Answer):
                usage = chunk(None, usage=piece.usage) if with_usage else ""
                yield chunk({"content": piece.content}) + chunk({}, piece.finish_reason, **piece.extra) + usage + _DONE
            else:
                yield KEEP_ALIVE if piece is None else chunk(piece)
    except Exception as error:
        yield f"data: {as_refusal(error).json()}\n\n{_DONE}"
