"""OpenAI's Responses API. A response is a run, and one that names an earlier response is its follow-up."""

import asyncio
import json
import time
from collections.abc import AsyncIterator
from functools import partial
from typing import Any, Literal

from fastapi import APIRouter, Request, Response
from fastapi.sse import format_sse_event
from pydantic import BaseModel, Field

from conductor.records.events import CodeExecuted
from conductor.records.run import Spend
from conductor.records.stored import UnknownRunError
from conductor.server.http.transport import ERRORS, KEEP_ALIVE, KEYED, Owner, TheService
from conductor.server.openai_api.answering import Backed, Ending, Pieces, Question, answer
from conductor.server.openai_api.conversation import Conversation
from conductor.server.openai_api.response_items import Json, Output
from conductor.server.openai_api.responses_request import ResponseRequest, no_previous_response
from conductor.server.openai_api.stored_files import Container, Shelf
from conductor.server.refusals import as_refusal

router = APIRouter(prefix="/v1", tags=["OpenAI-compatible"], responses=ERRORS, dependencies=[KEYED])


class ResponseUsage(BaseModel):
    input_tokens: int
    input_tokens_details: dict[str, int]
    output_tokens: int
    output_tokens_details: dict[str, int] = {"reasoning_tokens": 0}
    total_tokens: int


class _Reply(BaseModel):
    id: str
    object: Literal["response"] = "response"
    created_at: int
    model: str
    status: Literal["in_progress", "completed", "incomplete", "failed"] = "in_progress"
    output: list[Json] = Field(
        default=[],
        description="`reasoning` and `code_interpreter_call` items, and last a `message` or a forced `function_call`.",
    )
    usage: ResponseUsage | None = Field(default=None, description="Null where the model's endpoint reports none.")
    error: dict[str, str] | None = None
    incomplete_details: dict[str, str] | None = None
    instructions: str | None
    previous_response_id: str | None
    metadata: dict[str, str] | None
    text: Json
    tools: list[Json]
    tool_choice: str | Json
    parallel_tool_calls: bool = False


class ResponseReply(Backed, _Reply):
    pass


@router.post(
    "/responses",
    response_model=ResponseReply,
    responses={200: {"content": {"text/event-stream": {}}, "description": "A response, or its events."}},
)
async def create_response(asked: ResponseRequest, request: Request, service: TheService, owner: Owner) -> Response:
    """Progress is `reasoning`, and the answer the last item.

    With the `code_interpreter` tool, each execution is a `code_interpreter_call`, and each file is cited.
    The fields `explanation`, `evidence`, `agreement` and `run` say what backs it. Hanging up cancels the run.
    """
    form = asked.form_with(asked.text.format if asked.text else None, "text.format")
    asked.require_supported()
    shelf, named = Shelf(service, owner), asked.interpreter and asked.interpreter.container
    container = await asyncio.to_thread(shelf.container, named) if isinstance(named, str) else Container()
    follows = asked.follows() or container.run_id
    file_ids = [*container.file_ids, *asked.file_ids()]
    uploads = await asyncio.to_thread(shelf.uploads, file_ids) if file_ids else []
    question = Question(
        asked,
        Conversation(asked.messages(), "input", whole=not follows),
        form,
        max_tokens=asked.max_output_tokens,
        follows=follows,
        instructions=asked.instructions or "",
        keep=asked.store is not False,
        uploads=uploads,
        on_start=partial(shelf.note_run, container) if isinstance(named, str) and asked.store is not False else None,
    )
    try:
        return await answer(service, owner, request, question, partial(_whole, asked), partial(_frames, asked))
    except UnknownRunError:
        raise no_previous_response("previous_response_id" if asked.previous_response_id else "input") from None


async def _whole(asked: ResponseRequest, reply_id: str, pieces: Pieces) -> Response:
    *_, last = [
        event
        async for event in _events(_begun(asked, reply_id), Output(reply_id, bool(asked.interpreter)), pieces)
        if event
    ]
    return Response(json.dumps(last["response"]), media_type="application/json")


async def _frames(asked: ResponseRequest, reply_id: str, pieces: Pieces) -> AsyncIterator[bytes]:
    reply, output = _begun(asked, reply_id), Output(reply_id, bool(asked.interpreter))
    try:
        async for event in _events(reply, output, pieces):
            yield _frame(event) if event else KEEP_ALIVE
    except Exception as error:
        reply.status, reply.output = "failed", output.items
        reply.error = {"code": "server_error", "message": as_refusal(error).detail}
        yield _frame(output.event("failed", response=reply.model_dump()))


async def _events(reply: _Reply, output: Output, pieces: Pieces) -> AsyncIterator[Json | None]:
    for name in ("created", "in_progress"):
        yield output.event(name, response=reply.model_dump())
    async for piece in pieces:
        if piece is None:
            yield None
        elif isinstance(piece, Ending):
            for event in output.close(piece.run.files if piece.run and piece.run.stored else ()):
                yield event
            reply.status, reply.output, reply.usage = "completed", output.items, _usage(piece.spend)
            if piece.cut_short:
                reply.status, reply.incomplete_details = "incomplete", {"reason": "max_output_tokens"}
            yield output.event(reply.status, response=reply.model_dump() | piece.backed)
        else:
            for event in output.executed(piece) if isinstance(piece, CodeExecuted) else output.say(piece):
                yield event


def _begun(asked: ResponseRequest, reply_id: str) -> _Reply:
    """A response repeats its request's options."""
    defaults: dict[str, Any] = {"text": {"format": {"type": "text"}}, "tools": [], "tool_choice": "auto"}
    given = asked.model_dump(include=set(defaults), by_alias=True, exclude_unset=True, exclude_none=True)
    return _Reply(
        id=f"resp_{reply_id}",
        created_at=int(time.time()),
        **asked.model_dump(include={"model", "instructions", "previous_response_id", "metadata"}),
        **defaults | {name: value for name, value in given.items() if value},
    )


def _frame(event: Json) -> bytes:
    return format_sse_event(data_str=json.dumps(event), event=event["type"])


def _usage(spend: Spend) -> ResponseUsage | None:
    if spend.prompt_tokens is None or spend.completion_tokens is None:
        return None
    return ResponseUsage(
        input_tokens=spend.prompt_tokens,
        input_tokens_details={"cached_tokens": spend.cached_tokens, "cache_write_tokens": 0},
        output_tokens=spend.completion_tokens,
        total_tokens=spend.prompt_tokens + spend.completion_tokens,
    )
