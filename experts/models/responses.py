"""OpenAI's Responses API, put in the terms of Chat Completions, so that one client serves both."""

import json
from collections.abc import AsyncIterator, Iterator
from typing import Any

from experts.models.images import data_url
from experts.models.protocol import Message, Query
from experts.models.replies import lines

_Json = dict[str, Any]
_ONLY_IN_CHAT = ("messages", "tools", "stop", "seed", "stream_options", "grammar", "structured_outputs")


def as_responses_request(chat: _Json, query: Query) -> _Json:
    """Nothing is stored at the provider, so the reasoning comes back encrypted, to be sent again."""
    body = {name: value for name, value in chat.items() if name not in _ONLY_IN_CHAT}
    for name in body.keys() & {"max_tokens", "max_completion_tokens"}:
        body["max_output_tokens"] = body.pop(name)
    if "reasoning_effort" in body:
        body["reasoning"] = {"effort": body.pop("reasoning_effort")}
    if "verbosity" in body:
        body["text"] = {"verbosity": body.pop("verbosity")}
    if "tools" in chat:
        body["tools"] = [{"type": "function", **tool["function"], "strict": False} for tool in chat["tools"]]
    items = [item for message in query.messages for item in _items(message)]
    return {"store": False, "include": ["reasoning.encrypted_content"], **body, "input": items}


def _items(message: Message) -> Iterator[_Json]:
    if message.role == "tool":
        yield {"type": "function_call_output", "call_id": message.tool_call_id, "output": message.content}
        return
    for call in message.tool_calls:
        yield from json.loads(call.extra or "{}").get("call", {}).get("reasoning_items", ())
    if message.images:
        images = [{"type": "input_image", "image_url": data_url(path)} for path in message.images]
        yield {"role": message.role, "content": [*images, {"type": "input_text", "text": message.content}]}
    elif message.content:
        yield {"role": message.role, "content": message.content}
    for call in message.tool_calls:
        yield {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.arguments}


async def as_chat_stream(body: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """What can't be read is passed on as it is, for the reader to complain of."""
    others, has_text = [], False
    async for line in lines(body):
        if not line.startswith(b"data:"):
            others += [] if line.startswith((b"event:", b":")) else [line]
            continue
        try:
            event = json.loads(line[5:])
            has_text |= event["type"] == "response.output_text.delta"
            chunk = _of_event(event, has_text)
        except (ValueError, LookupError, TypeError, AttributeError):
            yield line + b"\n"
            continue
        if chunk:
            yield b"data: " + json.dumps(chunk).encode() + b"\n"
    if whole := b"\n".join(others).strip():
        try:
            yield b"data: " + json.dumps(_of_response(json.loads(whole), False)).encode() + b"\n"
        except (ValueError, LookupError, TypeError, AttributeError):
            yield whole


def _of_event(event: _Json, has_text: bool) -> _Json | None:
    match event["type"].removeprefix("response."):
        case "output_text.delta":
            return {"choices": [{"delta": {"content": event["delta"]}}]}
        case "reasoning_summary_text.delta" | "reasoning_text.delta":
            return {"choices": [{"delta": {"reasoning": event["delta"]}}]}
        case "completed" | "incomplete" | "failed":
            return _of_response(event["response"], has_text)
        case "error":
            return {"error": event.get("error") or event}
    return None


def _of_response(response: _Json, has_text: bool) -> _Json:
    if response.get("error"):
        return {"error": response["error"]}
    output, usage = response["output"], response.get("usage") or {}
    parts = [part for item in output if item["type"] == "message" for part in item["content"]]
    calls = [
        {"index": at, "id": item["call_id"], "function": {"name": item["name"], "arguments": item["arguments"]}}
        for at, item in enumerate(item for item in output if item["type"] == "function_call")
    ]
    if calls and (reasoning := [item for item in output if item.get("encrypted_content")]):
        calls[0]["reasoning_items"] = reasoning
    text = "" if has_text else "".join(part.get("text") or part.get("refusal") or "" for part in parts)
    reason = (response.get("incomplete_details") or {}).get("reason") or "stop"
    ending = "length" if reason == "max_output_tokens" else reason
    counts = {"prompt_tokens": usage.get("input_tokens"), "completion_tokens": usage.get("output_tokens")}
    return {
        "choices": [{"delta": {"content": text, "tool_calls": calls}, "finish_reason": ending}],
        "usage": {**counts, "prompt_tokens_details": usage.get("input_tokens_details")},
    }
