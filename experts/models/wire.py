"""Messages and tools, as a chat completion request holds them."""

import json
from typing import Any

from experts.models.images import data_url
from experts.models.protocol import Message, Tool


def wire_message(message: Message) -> dict[str, Any]:
    wire: dict[str, Any] = {"role": message.role, "content": message.content}
    if message.images:
        images = [{"type": "image_url", "image_url": {"url": data_url(path)}} for path in message.images]
        wire["content"] = [
            *images,
            {"type": "text", "text": message.content},
        ]  # a small model answers what it read last
    for call in message.tool_calls:
        extra, function = json.loads(call.extra or "{}"), {"name": call.name, "arguments": call.arguments}
        own = {name: value for name, value in extra.get("call", {}).items() if name != "reasoning_items"}
        wire.setdefault("tool_calls", []).append({"id": call.id, "type": "function", "function": function, **own})
        wire |= extra.get("message", {})
    if message.tool_call_id is not None:
        wire["tool_call_id"] = message.tool_call_id
    return wire


def wire_tool(tool: Tool) -> dict[str, Any]:
    function = {"name": tool.name, "description": tool.description, "parameters": dict(tool.parameters)}
    return {"type": "function", "function": function}
