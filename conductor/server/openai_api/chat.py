"""OpenAI's Chat Completions API. A model's name picks the strategy."""

import json
import time
from collections.abc import AsyncIterator
from functools import partial
from typing import Any, Literal

from fastapi import APIRouter, Request, Response
from fastapi.sse import format_sse_event
from pydantic import BaseModel, Field

from conductor.records.run import Spend
from conductor.server.http.transport import ERRORS, KEEP_ALIVE, KEYED, Owner, TheService
from conductor.server.openai_api.answering import Backed, Ending, Pieces, Question, Said, answer
from conductor.server.openai_api.chat_request import MODELS, ChatRequest, FunctionCall, require_model
from conductor.server.openai_api.conversation import Conversation
from conductor.server.refusals import as_refusal

router = APIRouter(prefix="/v1", tags=["OpenAI-compatible"], responses=ERRORS, dependencies=[KEYED])
_FIELDS = {"progress": "reasoning_content", "content": "content", "refusal": "refusal"}


class ModelInfo(BaseModel):
    id: str
    object: Literal["model"] = "model"
    created: int = 0
    owned_by: str = "metaconductor"


class ModelList(BaseModel):
    object: Literal["list"] = "list"
    data: list[ModelInfo]


class ChatToolCall(BaseModel):
    id: str
    type: Literal["function"] = "function"
    function: FunctionCall


class ChatReplyMessage(BaseModel):
    role: Literal["assistant"] = "assistant"
    content: str | None = Field(default=None, description="The answer.")
    reasoning_content: str | None = Field(default=None, description="The rounds, and what backs the answer.")
    refusal: str | None = Field(default=None, description="Why there is no answer that fits the schema.")
    tool_calls: list[ChatToolCall] | None = Field(default=None, description="The answer, if a tool was forced.")


class ChatChoice(BaseModel):
    index: int = 0
    message: ChatReplyMessage
    finish_reason: Literal["stop", "length", "tool_calls"]
    logprobs: None = None


class ChatUsage(BaseModel):
    prompt_tokens: int
    completion_tokens: int
    total_tokens: int
    prompt_tokens_details: dict[str, int]


class _ChatReply(BaseModel):
    id: str
    object: Literal["chat.completion"] = "chat.completion"
    created: int
    model: str
    choices: list[ChatChoice]
    usage: ChatUsage | None = Field(description="Null where the model's endpoint reports none.")


class ChatReply(Backed, _ChatReply):
    pass


@router.get("/models")
async def list_models() -> ModelList:
    """Each strategy, and `passthrough`: one plain model call, for a chat front end's titles and tags."""
    return ModelList(data=[ModelInfo(id=name) for name in MODELS])


@router.get("/models/{model}")
async def read_model(model: str) -> ModelInfo:
    require_model(model)
    return ModelInfo(id=model)


@router.post(
    "/chat/completions",
    response_model=ChatReply,
    responses={200: {"content": {"text/event-stream": {}}, "description": "A chat completion, or its chunks."}},
)
async def complete_chat(chat: ChatRequest, request: Request, service: TheService, owner: Owner) -> Response:
    """Progress is `reasoning_content` and the bare answer `content`.

    The fields `explanation`, `evidence`, `agreement` and `run` say what backs it. Hanging up cancels the run.
    """
    form = chat.form_with(chat.response_format, "response_format")
    chat.require_supported()
    most = chat.max_completion_tokens or chat.max_tokens
    question = Question(chat, Conversation(chat.messages, "messages"), form, chat.stops, most)
    return await answer(service, owner, request, question, partial(_whole, chat), partial(_chunks, chat))


async def _whole(chat: ChatRequest, reply_id: str, pieces: Pieces) -> Response:
    head = _head(chat, reply_id)
    everything = [piece async for piece in pieces]
    said, ending = [piece for piece in everything if isinstance(piece, Said)], everything[-1]
    assert isinstance(ending, Ending)
    texts = {kind: "".join(piece.text for piece in said if piece.kind == kind) for kind in {each.kind for each in said}}
    message = ChatReplyMessage.model_validate({_FIELDS[kind]: text for kind, text in texts.items() if kind in _FIELDS})
    if "arguments" in texts:
        function = FunctionCall.model_construct(name=said[-1].tool, arguments=texts["arguments"])
        message.tool_calls = [ChatToolCall(id=f"call_{reply_id}", function=function)]
    choice = ChatChoice(message=message, finish_reason=_finish_reason(ending, "arguments" in texts))
    reply = _ChatReply(**head, choices=[choice], usage=_usage(ending.spend))
    return Response(json.dumps(reply.model_dump() | ending.backed), media_type="application/json")


async def _chunks(chat: ChatRequest, reply_id: str, pieces: Pieces) -> AsyncIterator[bytes]:
    head, is_call = _head(chat, reply_id) | {"object": "chat.completion.chunk"}, False

    def chunk(delta: dict[str, Any] | None, finish_reason: str | None = None, **more: Any) -> bytes:
        choices = [] if delta is None else [{"index": 0, "delta": delta, "finish_reason": finish_reason}]
        return format_sse_event(data_str=json.dumps({**head, "choices": choices, **more}))

    yield chunk({"role": "assistant", "content": ""})
    try:
        async for piece in pieces:
            if piece is None:
                yield KEEP_ALIVE
            elif isinstance(piece, Ending):
                yield chunk({}, _finish_reason(piece, is_call), **piece.backed)
                if chat.stream_options and chat.stream_options.include_usage:
                    usage = _usage(piece.spend)
                    yield chunk(None, usage=usage and usage.model_dump())
            elif isinstance(piece, Said) and piece.kind == "arguments":
                if not is_call:
                    function = {"name": piece.tool, "arguments": ""}
                    call = {"index": 0, "id": f"call_{reply_id}", "type": "function", "function": function}
                    yield chunk({"tool_calls": [call]})
                is_call = True
                yield chunk({"tool_calls": [{"index": 0, "function": {"arguments": piece.text}}]})
            elif isinstance(piece, Said):
                yield chunk({_FIELDS[piece.kind]: piece.text})
    except Exception as error:
        yield format_sse_event(data_str=as_refusal(error).json())
    yield format_sse_event(data_str="[DONE]")


def _head(chat: ChatRequest, reply_id: str) -> dict[str, Any]:
    return {"id": f"chatcmpl-{reply_id}", "created": int(time.time()), "model": chat.model}


def _finish_reason(ending: Ending, is_call: bool) -> Literal["stop", "length", "tool_calls"]:
    return "tool_calls" if is_call else "length" if ending.cut_short else "stop"


def _usage(spend: Spend) -> ChatUsage | None:
    if spend.total_tokens is None:
        return None
    return ChatUsage(**spend.model_dump(), prompt_tokens_details={"cached_tokens": spend.cached_tokens})
