"""The OpenAI-compatible endpoint. A model's name picks the strategy."""

import asyncio
import json
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from typing import Any
from uuid import uuid4

from fastapi import APIRouter, Request, Response

from conductor.records.run import Spend
from conductor.server.admission import cancel_once, result_of
from conductor.server.chat_request import MODELS, PASS_THROUGH, ChatRequest, require_model
from conductor.server.live import LiveRun
from conductor.server.narration import conclusion, narrate
from conductor.server.privacy import public_event
from conductor.server.refusals import as_refusal
from conductor.server.service import Service
from conductor.server.transport import ERRORS, KEEP_ALIVE, KEYED, EventStream, Owner, TheService, while_connected
from experts.models import Completion
from experts.text import without_reasoning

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


_Pieces = AsyncIterator[str | _Answer | None]
"""Progress, None for a quiet while, and last the answer."""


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
    """Progress is `reasoning_content` and the answer `content`. The fields `evidence` and `run` say what backs it.

    Hanging up cancels the run.
    """
    chat.require_supported()
    task: asyncio.Task[Any]
    if chat.model == PASS_THROUGH:
        task = service.pass_through(owner, *chat.conversation(), chat.max_completion_tokens or chat.max_tokens)
        live, reply_id, pieces = None, uuid4().hex, _passed_through(service, task, chat)
    else:
        live = service.runs.start(owner, chat.task())
        task, reply_id, pieces = live.task, live.request.id, _conducted(live, chat)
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


async def _conducted(live: LiveRun, chat: ChatRequest) -> _Pieces:
    said = ""
    async for event in live.follow():
        if event is None:
            yield None
            continue
        said += narrate(public_event(event))
        if said and event is live.events[-1]:  # events come in bursts, and one chunk is cheaper than several
            yield said
            said = ""
    await result_of(live.task)
    run = live.state()
    extra = {"evidence": run.evidence, "run": run.model_dump(mode="json")}
    yield _Answer(chat.cut_at_stop(conclusion(run)), run.status == "exhausted", run.usage, extra)


async def _passed_through(service: Service, task: asyncio.Task[Completion], chat: ChatRequest) -> _Pieces:
    while (await asyncio.wait([task], timeout=service.config.keep_alive_seconds))[1]:
        yield None
    reply = await result_of(task)
    spend = Spend(
        prompt_tokens=reply.prompt_tokens, completion_tokens=reply.completion_tokens, cached_tokens=reply.cached_tokens
    )
    yield _Answer(chat.cut_at_stop(service.redact(without_reasoning(reply.text))), reply.cut_off, spend)


async def _whole(head: dict[str, Any], pieces: _Pieces) -> Response:
    *progress, answer = [piece async for piece in pieces if piece]
    assert isinstance(answer, _Answer)
    message = {"role": "assistant", "content": answer.content, "reasoning_content": "".join(map(str, progress)) or None}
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
                yield KEEP_ALIVE if piece is None else chunk({"reasoning_content": piece})
    except Exception as error:
        yield f"data: {as_refusal(error).json()}\n\n{_DONE}"
