"""Any OpenAI-compatible endpoint, through the openai SDK, whose retries are the only ones."""

import errno
import json
import os
import re
from collections.abc import Sequence
from typing import Any

import aiohttp
import httpx2
import openai

from experts.models.gbnf import to_gbnf
from experts.models.images import data_url
from experts.models.protocol import Completion, ContextOverflowError, ImagesRefusedError, Message, ModelError
from experts.models.spec import ModelSpec
from experts.text import shorten

_OVERFLOW = re.compile(r"context[ _](length|size|window)|prompt is too long|too many (input )?tokens", re.I)
_ROOM = re.compile(r"max_(completion_)?tokens|in the (completion|output)|output tokens")
_LIMIT = re.compile(r"(?<![\w.-])(?:\d{1,3}(?:,\d{3}){1,2}|\d{3,7})(?![\w-])")  # not the date in a model's name
_NO_IMAGES = re.compile(r"image|vision|multimodal|content.{0,40}string", re.I)
_NO_QUOTA = re.compile(r"insufficient_quota|insufficient (balance|credits)", re.I)
_MOST_ADAPTATIONS = 6


class EndpointModel:
    def __init__(self, spec: ModelSpec) -> None:
        self.name = spec.name
        self.guided = spec.guided
        self._spec = spec
        self._refused: set[str] = set()
        self._most_tokens: int | None = None
        self._client = openai.AsyncOpenAI(
            base_url=spec.base_url,
            api_key=spec.api_key or "none",  # the SDK wants one even where the server doesn't
            max_retries=spec.retries,
            timeout=httpx2.Timeout(spec.timeout, connect=10),
            # With many calls at once, the default client's pool costs more than all the rest of a run.
            http_client=openai.DefaultAioHttpClient(event_hooks={"response": [_never_retry_no_quota]}),
        )
        self._where = str(self._client.base_url.copy_with(userinfo=b"", query=None)).rstrip("/")

    async def complete(
        self, messages: Sequence[Message], *, max_tokens: int, stop: Sequence[str] = (), pattern: str | None = None
    ) -> Completion:
        adaptations = 0
        while True:
            body = self._body(messages, max_tokens, stop, pattern)
            try:
                # The raw reply, as the SDK doesn't validate it and servers differ.
                response = await self._client.post("/chat/completions", cast_to=httpx2.Response, body=body)
                return self._completion(response.text)
            except openai.APIStatusError as error:
                adaptations += 1
                failure = self._failure(error.status_code, error.body or error.message, messages)
                refusal = error.status_code in (400, 422) and type(failure) is ModelError
                if isinstance(failure, ContextOverflowError) and _ROOM.search(str(error.body)) and max_tokens > 256:
                    max_tokens //= 2  # this server counts the room for the reply as used
                elif not (refusal and adaptations <= _MOST_ADAPTATIONS and self._adapt(body, str(error.body))):
                    raise failure from None
            except openai.APIConnectionError as error:
                raise self._connection_failure(error) from None

    async def aclose(self) -> None:
        await self._client.close()

    def _body(
        self, messages: Sequence[Message], max_tokens: int, stop: Sequence[str], pattern: str | None
    ) -> dict[str, Any]:
        # Ollama ignores the newer name silently, while those that refuse the older one say so.
        room = "max_completion_tokens" if "max_tokens" in self._refused else "max_tokens"
        optional: dict[str, Any] = {
            room: min(max_tokens, self._most_tokens or max_tokens),
            "temperature": self._spec.temperature,
            "stop": list(stop) or None,
        }
        if pattern and self.guided:
            optional |= {"grammar": to_gbnf(pattern), "structured_outputs": {"regex": pattern}}  # llama.cpp, vLLM
        accepted = {name: value for name, value in optional.items() if value is not None and name not in self._refused}
        return {"model": self.name, "messages": [_wire(message) for message in messages], **accepted}

    def _adapt(self, body: dict[str, Any], complaint: str) -> bool:
        """Learn from a refusal that names a parameter. False if it names none."""
        named = [name for name in body.keys() - {"model", "messages"} if re.search(rf"\b{name}\b", complaint)]
        for name in named:
            lower = [int(number.replace(",", "")) for number in _LIMIT.findall(complaint) if name.startswith("max_")]
            if lower := [number for number in lower if number < body[name] and number not in (400, 422)]:
                self._most_tokens = max(lower)
            else:
                self._refused.add(name)
        return bool(named)

    def _completion(self, text: str) -> Completion:
        try:
            reply = json.loads(text)
            if error := reply.get("error") or reply["choices"][0].get("error"):
                raise self._failure(200, error, ())
            choice, usage = reply["choices"][0], reply.get("usage") or {}
            if choice.get("finish_reason") in ("error", "content_filter"):
                raise ModelError(f"{self._where} gave up on the reply: {choice['finish_reason']}.")
            content = choice["message"].get("content") or choice["message"].get("refusal") or ""
            if not isinstance(content, str):
                content = "".join(part.get("text", "") for part in content if part.get("type") == "text")
            cached = (usage.get("prompt_tokens_details") or {}).get("cached_tokens")
            return Completion(
                content,
                cut_off=choice.get("finish_reason") == "length",
                prompt_tokens=_count(usage.get("prompt_tokens")),
                completion_tokens=_count(usage.get("completion_tokens")),
                cached_tokens=_count(cached or usage.get("prompt_cache_hit_tokens")) or 0,
                cost=self._cost(usage, _count(cached) or 0),
            )
        except (ValueError, LookupError, TypeError, AttributeError):
            raise ModelError(
                f"{self._where} sent something that is not a whole chat completion: {self._quote(text)}. "
                "Check --base-url, which usually ends in /v1."
            ) from None

    def _cost(self, usage: dict[str, Any], cached: int) -> float | None:
        if isinstance(usage.get("cost"), int | float):
            return float(usage["cost"])
        read, written = _count(usage.get("prompt_tokens")), _count(usage.get("completion_tokens"))
        if read is None or written is None:
            return None
        return self._spec.cost(read, written, cached)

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
        return ModelError(f"{self._where} answered with an error ({status}): {said}.")

    def _connection_failure(self, error: BaseException) -> ModelError:
        while error.__cause__ and not isinstance(error, aiohttp.ClientError):  # the SDK calls nearly all a time-out
            error = error.__cause__
        if isinstance(error, aiohttp.SocketTimeoutError):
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


def _wire(message: Message) -> dict[str, Any]:
    if not message.images:
        return {"role": message.role, "content": message.content}
    images = [{"type": "image_url", "image_url": {"url": data_url(path)}} for path in message.images]
    return {"role": message.role, "content": [{"type": "text", "text": message.content}, *images]}


def _count(value: object) -> int | None:
    return value if isinstance(value, int) else None
