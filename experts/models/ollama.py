"""Ollama makes a chat fit its context without a word. It drops the oldest messages, and the task is the oldest.

Its OpenAI-compatible route can't be told not to, so its own routes are asked for the context's size, and whether a
chat fits.
"""

import asyncio
import json
import re
from contextlib import suppress
from typing import Any

import aiohttp
import httpx2
import openai

from experts.models.images import data_url
from experts.models.protocol import Completion, ContextOverflowError, Message, Query
from experts.models.wire import wire_tool

FINGERPRINT = "fp_ollama"
_TEMPLATE_TOKENS = 512  # at most, for what a chat template adds of its own
_NO_ANSWER = (openai.OpenAIError, httpx2.RequestError, aiohttp.ClientError, TimeoutError)


class OllamaContext:
    def __init__(self, client: openai.AsyncOpenAI, model: str, timeout: float) -> None:
        self.tokens: int | None = None
        """The context's size. None until the model is loaded, and where only the OpenAI routes can be reached."""
        self._client = client
        self._model = model
        self._timeout = timeout
        self._root = str(client.base_url).rstrip("/").removesuffix("/v1")

    async def measure(self) -> None:
        """Each time, as the server may have been restarted with another size."""
        with suppress(*_NO_ANSWER, ValueError, LookupError, TypeError):
            async with asyncio.timeout(10):
                loaded = (await self._client.get(f"{self._root}/api/ps", cast_to=httpx2.Response)).json()["models"]
            names = (self._model.lower(), f"{self._model.lower()}:latest")
            sizes = [int(each["context_length"]) for each in loaded if each["name"].lower() in names]
            self.tokens = sizes[0] if sizes and sizes[0] else self.tokens

    async def require_fit(self, query: Query) -> None:
        """Where in doubt, Ollama reads the chat uncut. It caches what it reads, so the real call doesn't read again."""
        messages, tools = list(map(_native, query.messages)), list(map(wire_tool, query.tools))
        most_tokens = len(json.dumps([messages, tools], ensure_ascii=False).encode(errors="replace"))
        if not self.tokens or most_tokens + _TEMPLATE_TOKENS < self.tokens:
            return
        chat = {"model": self._model, "messages": messages, "tools": tools}
        body = {**chat, "truncate": False, "stream": False, "options": {"num_predict": 1}}
        with suppress(*_NO_ANSWER):  # the real call meets any other failure, and reports it
            try:
                async with asyncio.timeout(self._timeout):
                    await self._client.post(f"{self._root}/api/chat", cast_to=httpx2.Response, body=body)
            except openai.APIStatusError as error:
                if re.search("exceed.{0,30}context", str(error.body)):
                    raise self._overflow("The text is too long for") from None

    def require_room_for(self, reply: Completion) -> None:
        """When a reply fills the context, Ollama forgets the start of the chat and writes on."""
        used = (reply.prompt_tokens or 0) + (reply.completion_tokens or 0)
        if self.tokens and used >= self.tokens:
            raise self._overflow("The text and the reply together are too long for")

    def _overflow(self, what: str) -> ContextOverflowError:
        return ContextOverflowError(
            f"{what} the context of {self.tokens:,} tokens that Ollama gives {self._model}, and it would lose the "
            "task. Start Ollama with a larger OLLAMA_CONTEXT_LENGTH."
        )


def _native(message: Message) -> dict[str, Any]:
    native: dict[str, Any] = {"role": message.role, "content": message.content}
    if message.images:
        native["images"] = [data_url(path).partition(",")[2] for path in message.images]
    if message.tool_calls:
        native["tool_calls"] = [
            {"function": {"name": call.name, "arguments": _object(call.arguments)}} for call in message.tool_calls
        ]
    return native


def _object(arguments: str) -> dict[str, Any]:
    with suppress(ValueError):
        if isinstance(value := json.loads(arguments, strict=False), dict):
            return value
    return {"arguments": arguments}
