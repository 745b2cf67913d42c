"""Reading a chat completion, streamed or whole, in the many shapes that servers give it."""

import json
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

from experts.models.loops import LoopWatch
from experts.models.protocol import Completion, ToolCall


class ReportedError(Exception):
    """The server's own error: an HTTP status, or one `in_reply` after a 200."""

    def __init__(self, status: int, detail: object, *, in_reply: bool) -> None:
        super().__init__(status)  # the detail may echo a key
        self.status = status
        self.detail = detail
        self.in_reply = in_reply


class MalformedReplyError(Exception):
    """Holds what was sent in place of a whole reply."""


@dataclass
class _PartialCall:
    index: object
    id: str
    name: str = ""
    arguments: str = ""


class Reply:
    def __init__(self, on_text: Callable[[str], None] | None, *, strict: bool) -> None:
        self.finish_reason: str | None = None
        self._on_text = on_text
        self._content = LoopWatch(strict=strict)
        self._reasoning = LoopWatch()
        self._call_text = LoopWatch()
        self._calls: list[_PartialCall] = []
        self._usage: dict[str, Any] = {}
        self._pieces = 0
        self._looped = False
        self._is_reasoning = False

    async def read(self, body: AsyncIterator[bytes]) -> None:
        """Returns early if the reply loops. The body decides whether it is a stream, as headers are often wrong."""
        streamed, others = False, []
        async for line in _lines(body):
            field, _, data = line.partition(b":")
            if field not in (b"data", b"error"):
                others.append(line)
            elif data.strip() == b"[DONE]":
                break
            elif data.strip():
                streamed = True
                self.add(data if field == b"data" else b'{"error":%s}' % data)
                if self._looped:
                    return
        if not streamed:
            self.add(b"\n".join(others), whole=True)
        elif not self.finish_reason:
            raise MalformedReplyError(f"a stream that ended with no finish reason, after {self._content.text[-80:]!r}")

    def add(self, data: bytes, *, whole: bool = False) -> None:
        text = data.decode(errors="replace")
        try:
            reasoning, content = self._take(json.loads(text), whole)
        except (ValueError, LookupError, TypeError, AttributeError):
            raise MalformedReplyError(text.strip() or "an empty reply") from None
        self._pass_on(reasoning, is_reasoning=True)
        self._pass_on(content, is_reasoning=False)

    def start_over(self) -> None:
        """What a listener has been given can't be taken back, so it is told."""
        if self._pieces:
            self._pass_on("\n[The reply broke off, and starts again.]\n", is_reasoning=False)

    def _pass_on(self, piece: str, *, is_reasoning: bool) -> None:
        """Reasoning that came apart gets the tags that it has when it comes inline."""
        if piece and self._on_text:
            tag = "" if is_reasoning == self._is_reasoning else "<think>" if is_reasoning else "</think>\n"
            self._is_reasoning = is_reasoning
            self._on_text(tag + piece)

    def completion(self) -> Completion:
        usage, calls = self._usage, self._calls
        written = _count(usage.get("completion_tokens"))
        if self._looped:  # the last call is unfinished, and the others may be one call many times
            calls = list({(call.name, call.arguments): call for call in calls[:-1]}.values())
        details = usage.get("prompt_tokens_details")
        cached = details.get("cached_tokens") if isinstance(details, dict) else None
        return Completion(
            self._content.without_repeats() if self._looped else self._content.text,
            cut_off=self.finish_reason == "length" and not self._looped,
            prompt_tokens=_count(usage.get("prompt_tokens")),
            completion_tokens=written or self._pieces if self._looped else written,
            cached_tokens=_count(cached or usage.get("prompt_cache_hit_tokens")) or 0,
            cost=float(usage["cost"]) if isinstance(usage.get("cost"), int | float) else None,
            # Some servers want exactly nine letters or digits in an id.
            tool_calls=tuple(ToolCall(call.id or uuid4().hex[:9], call.name, call.arguments) for call in calls),
            looped=self._looped,
        )

    def _take(self, chunk: dict[str, Any], whole: bool) -> tuple[str, str]:
        choice = (chunk.get("choices") or [{}])[0]
        if error := chunk.get("error") or choice.get("error") or (chunk.get("object") == "error" and chunk):
            status = _count(error.get("code")) if isinstance(error, dict) else None
            raise ReportedError(status if status and 400 <= status < 600 else 200, error, in_reply=True)
        if timings := chunk.get("timings"):  # llama.cpp can count as it goes
            cached = timings.get("cache_n", 0)
            counts = {"prompt_tokens": timings["prompt_n"] + cached, "completion_tokens": timings["predicted_n"]}
            self._usage |= {**counts, "prompt_cache_hit_tokens": cached}
        self._usage |= chunk.get("usage") or {}
        self.finish_reason = choice.get("finish_reason") or self.finish_reason
        delta = choice["message"] if whole else choice.get("delta") or {}
        content = _text(delta.get("content") or delta.get("refusal") or "")
        reasoning = delta.get("reasoning_content") or delta.get("reasoning")
        reasoning = reasoning if isinstance(reasoning, str) else ""
        calls = "".join(self._take_call(part, whole) for part in delta.get("tool_calls") or ())
        self._pieces += bool(content or reasoning or calls)
        # Each watch must get its piece, so no `or`.
        stuck = any([self._content.add(content), self._reasoning.add(reasoning), self._call_text.add(calls)])
        # A reply that came to its own end was not stuck, however it repeats.
        self._looped = stuck and (self.finish_reason == "length" if whole else not self.finish_reason)
        return reasoning, content

    def _take_call(self, part: dict[str, Any], whole: bool) -> str:
        function = part.get("function") or {}
        index, call_id, name = part.get("index"), str(part.get("id") or ""), function.get("name") or ""
        arguments = function.get("arguments")
        arguments = "" if arguments is None else arguments if isinstance(arguments, str) else json.dumps(arguments)
        call = next((call for call in reversed(self._calls) if index is None or call.index == index), None)
        # Some servers give every call the same index, or none: then a new id or a second name begins the next.
        if call and call_id and call.id:
            begins = call_id != call.id and bool(name)
        else:
            begins = bool(call and name and call.name and (index is None or _is_json(call.arguments)))
        if whole or begins or call is None:
            self._calls.append(call := _PartialCall(index, call_id))
        call.id, call.name = call.id or call_id, call.name or name
        call.arguments += arguments
        return name + arguments


async def _lines(body: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """Split as bytes, since text would also split at separators that JSON leaves unescaped."""
    rest = b""
    async for block in body:
        *lines, rest = (rest + block).split(b"\n")
        for line in lines:
            yield line
    yield rest


def _text(content: Any) -> str:
    if isinstance(content, str):
        return content
    return "".join(part.get("text", "") for part in content if part.get("type") == "text")


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except ValueError:
        return False
    return True


def _count(value: object) -> int | None:
    return value if isinstance(value, int) else None
