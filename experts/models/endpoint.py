"""Any OpenAI-compatible endpoint, through the openai SDK. It retries a request, and we a reply that breaks off."""

import asyncio
import errno
import json
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import aiohttp
import httpx2
import openai

from experts.models.gbnf import to_gbnf
from experts.models.options import ModelOptions
from experts.models.protocol import Completion, ContextOverflowError, ImagesRefusedError, Message, ModelError, Query
from experts.models.replies import MalformedReplyError, Reply, ReportedError
from experts.models.wire import wire_message, wire_tool
from experts.text import shorten

_OVERFLOW = re.compile(r"context[ _](length|size|window)|prompt is too long|too many (input )?tokens", re.I)
_ROOM = re.compile(r"max_(completion_)?tokens|in the (completion|output)|output tokens")
_LIMIT = re.compile(r"(?<![\w.-])(?:\d{1,3}(?:,\d{3}){1,2}|\d{3,7})(?![\w-])")  # not the date in a model's name
_NO_IMAGES = re.compile(r"image|vision|multimodal|content.{0,40}string", re.I)
_NO_QUOTA = re.compile(r"insufficient_quota|insufficient (balance|credits)", re.I)
_MOST_ADAPTATIONS = 6


class EndpointModel:
    def __init__(self, spec: ModelOptions, *, embedded: bool = False) -> None:
        """An `embedded` model's server is our own: no proxy leads to it, and nothing that we send it is optional."""
        self.name = spec.name
        self.guided = spec.guided
        self._spec = spec
        self._adapts = not embedded
        self._refused: set[str] = set()
        self._most_tokens: int | None = None
        self._tokens_per_character = 0.25
        self._client = openai.AsyncOpenAI(
            base_url=spec.base_url,
            api_key=spec.api_key or "none",  # the SDK wants one even where the server doesn't
            max_retries=spec.retries,
            timeout=httpx2.Timeout(spec.timeout, connect=10),
            # With many calls at once, the default client's pool costs more than all the rest of a run.
            http_client=openai.DefaultAioHttpClient(
                event_hooks={"request": [_note_time], "response": [_never_retry_no_quota]}, trust_env=not embedded
            ),
        )
        address = str(self._client.base_url.copy_with(userinfo=b"", query=None)).rstrip("/")
        self._where = spec.name if embedded else address

    async def complete(
        self, messages: Sequence[Message], *, max_tokens: int, stop: Sequence[str] = (), pattern: str | None = None
    ) -> Completion:
        return await self.generate(Query(messages, max_tokens, stop, pattern))

    async def generate(self, query: Query, on_text: Callable[[str], None] | None = None) -> Completion:
        adaptations = breaks = 0
        while True:
            body, reply = self._body(query), Reply(on_text, strict=self.guided)
            try:
                await self._send(body, reply)
                return self._completion(reply, query)
            except ReportedError as error:
                failure, complaint = self._failure(error.status, error.detail, query.messages), str(error.detail)
                unexplained = type(failure) is ModelError and not failure.permanent
                if isinstance(failure, ContextOverflowError) and _ROOM.search(complaint) and query.max_tokens > 256:
                    query = replace(query, max_tokens=query.max_tokens // 2)  # it counts the reply's room as used
                    continue
                if unexplained and error.status in (400, 422) and adaptations < _MOST_ADAPTATIONS:
                    adaptations += 1
                    self._adapt(body, complaint, failure)
                    continue
                passing = unexplained and error.in_reply and (error.status == 429 or error.status >= 500)
            except MalformedReplyError as error:
                raise ModelError(
                    f"{self._where} sent something that is not a whole chat completion: {self._quote(error)}. "
                    "Check --base-url, which usually ends in /v1."
                ) from None
            except (openai.APIConnectionError, TimeoutError) as error:
                raise self._connection_failure(error) from None
            except (httpx2.RequestError, aiohttp.ClientError) as error:
                failure, passing = self._connection_failure(error), not isinstance(error, httpx2.ReadTimeout)
            if not passing or breaks == self._spec.retries:
                raise failure
            reply.start_over()
            await asyncio.sleep(min(0.5 * 2**breaks, 8))
            breaks += 1

    async def aclose(self) -> None:
        await self._client.close()

    async def _send(self, body: dict[str, Any], reply: Reply) -> None:
        try:
            # The raw reply, as the SDK doesn't validate it and servers differ.
            response = await self._client.post("/chat/completions", cast_to=httpx2.Response, body=body, stream=True)
        except openai.APIStatusError as error:
            raise ReportedError(error.status_code, error.body or error.message, in_reply=False) from None
        try:
            async with asyncio.timeout_at(response.request.extensions["sent_at"] + self._spec.timeout):
                await reply.read(response.aiter_bytes())
        finally:
            await response.aclose()  # which is what stops the server, if it is still writing

    def _body(self, query: Query) -> dict[str, Any]:
        # Ollama ignores the newer name silently, while those that refuse the older one say so.
        newer = "max_tokens" in self._refused or "max_completion_tokens" in self._spec.request
        room = min(query.max_tokens, self._most_tokens or query.max_tokens)
        optional: dict[str, Any] = {
            "max_completion_tokens" if newer else "max_tokens": room,
            "temperature": self._spec.temperature if query.temperature is None else query.temperature,
            "seed": query.seed,
            "stop": list(query.stop) or None,
            "tools": [wire_tool(tool) for tool in query.tools] or None,
        }
        if "stream" not in self._refused:
            optional |= {"stream": True, "stream_options": {"include_usage": True}}
        if (pattern := query.pattern) and self.guided:
            optional |= {"grammar": to_gbnf(pattern), "structured_outputs": {"regex": pattern}}  # llama.cpp, vLLM
        accepted = {name: value for name, value in optional.items() if value is not None and name not in self._refused}
        messages = [wire_message(message) for message in query.messages]
        return {"model": self.name, "messages": messages, **accepted, **self._spec.request}

    def _adapt(self, body: dict[str, Any], complaint: str, failure: ModelError) -> None:
        """Learn from a refusal that names a parameter which we can do without. Any other is raised."""
        named = {name for name in body if re.search(rf"\b{re.escape(name)}\b", complaint)}
        if "stream" in body and re.search(r"\bstreaming\b", complaint, re.I) and "stream_options" not in named:
            named.add("stream")
        ours = named - {"model", "messages", "tools", *self._spec.request}
        if not (ours and self._adapts):
            if users := sorted(named & self._spec.request.keys()):
                raise ModelError(f"{failure} Change or remove {' and '.join(users)} in [request].", permanent=True)
            if "tools" in body and re.search(r"\btool", complaint, re.I):
                raise ModelError(f"{failure} If it takes no tools, use --dialect text.")
            raise failure from None
        for name in ours:
            lower = [int(number.replace(",", "")) for number in _LIMIT.findall(complaint) if name.startswith("max_")]
            if lower := [number for number in lower if number < body[name] and number not in (400, 422)]:
                self._most_tokens = max(lower)
            else:
                self._refused.add(name)

    def _completion(self, reply: Reply, query: Query) -> Completion:
        if reply.finish_reason in ("error", "content_filter"):
            raise ModelError(f"{self._where} gave up on the reply: {reply.finish_reason}.")
        completion = reply.completion()
        read, written, size = completion.prompt_tokens, completion.completion_tokens, _characters(query)
        if read is None and completion.looped:  # usage comes last, so a reply that we stopped has none
            read = round(size * self._tokens_per_character)
        elif read and size > 1000 and not any(message.images for message in query.messages):
            self._tokens_per_character = read / size
        cost = completion.cost
        if cost is None and read is not None and written is not None:
            cost = self._spec.cost(read, written, completion.cached_tokens)
        return replace(completion, prompt_tokens=read, cost=cost)

    def _failure(self, status: int, detail: object, messages: Sequence[Message]) -> ModelError:
        said = self._quote(detail.get("message", detail) if isinstance(detail, dict) else detail)
        if status in (401, 403):
            key = "the key" if self._spec.api_key else "a request with no key"
            return ModelError(f"{self._where} refused {key}: {said}. Check {self._spec.key_name}.", permanent=True)
        if status == 402 or _NO_QUOTA.search(str(detail)):
            return ModelError(f"The account at {self._where} has no quota left: {said}.", permanent=True)
        if status != 429 and (status == 413 or _OVERFLOW.search(str(detail))):
            return ContextOverflowError(f"The text is too long for the context of {self.name}: {said}.")
        if any(message.images for message in messages) and _NO_IMAGES.search(str(detail)):
            return ImagesRefusedError(f"{self.name} can't take images ({said}). Declare a persona on a vision model.")
        if status in (404, 405) or "model_not_found" in str(detail):
            fix = "Check --model, and --base-url, which usually ends in /v1."
            return ModelError(f"{self._where} has no model {self.name} ({status}: {said}). {fix}", permanent=True)
        return ModelError(f"{self._where} answered with an error{'' if status == 200 else f' ({status})'}: {said}.")

    def _connection_failure(self, error: BaseException) -> ModelError:
        late = isinstance(error, TimeoutError)
        while error.__cause__ and not isinstance(error, aiohttp.ClientError):  # the SDK calls nearly all a time-out
            error = error.__cause__
        if late or isinstance(error, aiohttp.SocketTimeoutError):
            return ModelError(f"{self._where} did not answer in time. Check it, or raise model_timeout.")
        if isinstance(error, aiohttp.ClientPayloadError | aiohttp.ServerDisconnectedError):
            return ModelError(f"{self._where} hung up before its reply was whole. Check the server's log.")
        cause = os.strerror(error.errno) if isinstance(error, OSError) and error.errno == errno.ECONNREFUSED else error
        return ModelError(f"Can't reach {self._where} ({self._quote(cause)}). Check --base-url and the server.")

    def _quote(self, said: object) -> str:
        """Servers echo keys in their errors."""
        text = str(said).replace(self._spec.api_key, "[key]") if len(self._spec.api_key or "") > 3 else str(said)
        return " ".join(shorten(text, 400).split()).rstrip(".") or type(said).__name__


async def _never_retry_no_quota(response: httpx2.Response) -> None:
    if response.status_code == 429 and _NO_QUOTA.search((await response.aread()).decode(errors="replace")):
        response.headers["x-should-retry"] = "false"


async def _note_time(request: httpx2.Request) -> None:
    """The time limit is for one request, so it starts again with each of the SDK's retries."""
    request.extensions["sent_at"] = asyncio.get_running_loop().time()


def _characters(query: Query) -> int:
    texts = [message.content for message in query.messages]
    texts += [call.arguments for message in query.messages for call in message.tool_calls]
    return sum(map(len, texts + [json.dumps(wire_tool(tool)) for tool in query.tools]))
