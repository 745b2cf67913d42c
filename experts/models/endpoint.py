"""Any OpenAI-compatible endpoint, through the openai SDK. Retries are ours alone, as `failures` decides."""

import asyncio
import json
import random
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any
from urllib.parse import parse_qsl

import aiohttp
import httpx2
import openai

from experts.models import ollama
from experts.models.failures import Classifier, Failure, Remedy
from experts.models.gbnf import to_gbnf
from experts.models.options import ModelOptions
from experts.models.protocol import Completion, Query
from experts.models.replies import MalformedReplyError, Reply, ReportedError, UnfinishedReplyError
from experts.models.responses import as_chat_stream, as_responses_request
from experts.models.wire import wire_message, wire_tool

_ROOM = re.compile(r"max_(completion_)?tokens|in the (completion|output)|output tokens")
_LIMIT = re.compile(r"(?<![\w.-])(?:\d{1,3}(?:,\d{3}){1,2}|\d{3,7})(?![\w-])")  # not the date in a model's name
_MOST_ADAPTATIONS = 6
_LEAST_ROOM = 256
_FIRST_WAIT = 0.5  # seconds, doubled for each retry
_FAILURES = (
    *(ReportedError, MalformedReplyError, UnfinishedReplyError),
    *(openai.APIConnectionError, httpx2.RequestError, aiohttp.ClientError, TimeoutError),
)


class EndpointModel:
    def __init__(self, spec: ModelOptions, *, embedded: bool = False) -> None:
        """An `embedded` model's server is our own: no proxy leads to it, and nothing that we send it is optional."""
        self.name = spec.name
        self.guided = spec.guided
        self._spec = spec
        self._adapts = not embedded
        self._uses_responses = spec.api == "responses"
        self._refused: set[str] = {"temperature"} if spec.temperature is None else set()
        self._most_tokens: int | None = None
        self._tokens_per_character = 0.25
        self._gives_finish_reasons = False
        self._ollama: ollama.OllamaContext | None = None
        base_url, _, query = (spec.base_url or "").partition("?")
        self._client = openai.AsyncOpenAI(
            base_url=base_url or None,
            default_query=dict(parse_qsl(query, keep_blank_values=True)),  # such as Azure's api-version
            api_key=spec.api_key or "none",  # the SDK wants one even where the server doesn't
            max_retries=0,
            timeout=httpx2.Timeout(None, connect=10),
            # With many calls at once, the default client's pool costs more than all the rest of a run.
            http_client=openai.DefaultAioHttpClient(trust_env=not embedded),
        )
        address = str(self._client.base_url.copy_with(userinfo=b"")).rstrip("/")
        self._classifier = Classifier(spec, spec.name if embedded else address)

    @property
    def context_tokens(self) -> int | None:
        """The size of its context, where the server has told."""
        return self._ollama.tokens if self._ollama else None

    async def generate(self, query: Query, on_text: Callable[[str], None] | None = None) -> Completion:
        checked_against = self.context_tokens
        if self._ollama:
            await self._ollama.require_fit(query)
        completion = await self._persist(query, on_text)
        if self._ollama:
            await self._ollama.measure()
            self._ollama.require_room_for(completion)
            if self.context_tokens != checked_against:
                await self._ollama.require_fit(query)
        return completion

    async def aclose(self) -> None:
        await self._client.close()

    async def _persist(self, query: Query, on_text: Callable[[str], None] | None) -> Completion:
        """Ask until there is a whole reply, or a failure that neither a change nor another try can mend."""
        adaptations = retries = 0
        has_images = any(message.images for message in query.messages)
        while True:
            body, reply = self._body(query), Reply(on_text, strict=self.guided)
            used_responses = self._uses_responses
            try:
                await self._send(body, reply, query)
                return self._completion(reply, query, body)
            except _FAILURES as error:
                failure = self._classifier.classify(error, has_images=has_images, began_to_reply=reply.began)
            finally:
                self._learn_from(reply)
            if failure.remedy is Remedy.GIVE_MORE_ROOM:
                return Completion("", cut_off=True)
            if failure.remedy is Remedy.OFFER_TOOLS and query.tools:  # then the call itself was malformed
                failure = replace(
                    failure, remedy=Remedy.TRY_AGAIN if retries < self._spec.retries else Remedy.GIVE_UP_TASK
                )
            if failure.remedy is Remedy.USE_RESPONSES and not used_responses:
                self._uses_responses = True
            elif (
                failure.remedy is Remedy.SHORTEN
                and adaptations < _MOST_ADAPTATIONS
                and (room := _room_within_limit(failure.complaint, body))
            ):
                adaptations += 1
                query = replace(query, max_tokens=room)
            elif (
                failure.remedy is Remedy.SHORTEN and _ROOM.search(failure.complaint) and query.max_tokens > _LEAST_ROOM
            ):
                query = replace(query, max_tokens=query.max_tokens // 2)  # it counts the reply's room as used
            elif failure.remedy is Remedy.GIVE_UP_TASK and failure.complaint and adaptations < _MOST_ADAPTATIONS:
                adaptations += 1
                self._adapt(body, failure)
            elif reply.said_done and not self._gives_finish_reasons and "stream" in body:
                self._refused.add("stream")  # its streams can't be told from broken ones, and a JSON body can
            elif failure.remedy is Remedy.TRY_AGAIN and retries < self._spec.retries:
                backoff = min(_FIRST_WAIT * 2**retries, 8) * random.uniform(0.75, 1)
                await asyncio.sleep(backoff if failure.delay is None else failure.delay)
                retries += 1
            else:
                raise failure.error()
            reply.start_over()

    async def _send(self, body: dict[str, Any], reply: Reply, query: Query) -> None:
        path, read = ("/responses", as_chat_stream) if self._uses_responses else ("/chat/completions", aiter)
        body = as_responses_request(body, query) if self._uses_responses else body
        async with asyncio.timeout(self._spec.timeout):
            try:
                # The raw reply, as the SDK doesn't validate it and servers differ.
                response = await self._client.post(path, cast_to=httpx2.Response, body=body, stream=True)
            except openai.APIStatusError as error:
                raise ReportedError(error.status_code, error.body or error.message, error.response.headers) from None
            try:
                await reply.read(read(response.aiter_bytes()))
            finally:
                await response.aclose()  # which is what stops the server, if it is still writing

    def _learn_from(self, reply: Reply) -> None:
        self._gives_finish_reasons |= bool(reply.finish_reason)
        if reply.fingerprint == ollama.FINGERPRINT and not self._ollama:
            self._ollama = ollama.OllamaContext(self._client, self.name, self._spec.timeout)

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

    def _adapt(self, body: dict[str, Any], failure: Failure) -> None:
        """Learn from a refusal that names a parameter which we can do without. Any other is raised."""
        complaint = failure.complaint.replace("max_output_tokens", "max_tokens")
        named = {name for name in body if re.search(rf"\b{re.escape(name)}\b", complaint)}
        if "stream" in body and re.search(r"\bstreaming\b", complaint, re.I) and "stream_options" not in named:
            named.add("stream")
        ours = named - {"model", "messages", "tools", *self._spec.request}
        if not (ours and self._adapts):
            if users := sorted(named & self._spec.request.keys()):
                advice = f"Change or remove {' and '.join(users)} in [request]."
                raise replace(failure, remedy=Remedy.STOP_EVERYTHING).error(advice)
            has_tools = "tools" in body and re.search(r"\btool", complaint, re.I)
            raise failure.error("If it takes no tools, use --dialect text." if has_tools else "")
        for name in ours:
            lower = [int(number.replace(",", "")) for number in _LIMIT.findall(complaint) if name.startswith("max_")]
            if lower := [number for number in lower if number < body[name] and number not in (400, 422)]:
                self._most_tokens = max(lower)
            else:
                self._refused.add(name)

    def _completion(self, reply: Reply, query: Query, body: dict[str, Any]) -> Completion:
        completion = reply.completion(body.get("max_completion_tokens") or body.get("max_tokens") or query.max_tokens)
        read, written, size = completion.prompt_tokens, completion.completion_tokens, _characters(query)
        if read is None and completion.looped:  # usage comes last, so a reply that we stopped has none
            read = round(size * self._tokens_per_character)
        elif read and size > 1000 and not any(message.images for message in query.messages):
            self._tokens_per_character = read / size
        cost = completion.cost
        if cost is None and read is not None and written is not None:
            cost = self._spec.cost(read, written, completion.cached_tokens, reply.usage.cache_written)
        return replace(completion, prompt_tokens=read, cost=cost)


def _room_within_limit(complaint: str, body: dict[str, Any]) -> int | None:
    """A limit on tokens a minute counts the reply's room as used. None if less room wouldn't do."""
    if not (found := re.search(r"Limit:? (\d+), Requested:? (\d+)", complaint)):
        return None
    over = int(found[2]) - int(found[1])
    room = int(body.get("max_completion_tokens") or body.get("max_tokens") or 0) - over
    return room if over > 0 and room >= _LEAST_ROOM else None


def _characters(query: Query) -> int:
    texts = [message.content for message in query.messages]
    texts += [call.arguments for message in query.messages for call in message.tool_calls]
    return sum(map(len, texts + [json.dumps(wire_tool(tool)) for tool in query.tools]))
