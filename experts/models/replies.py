"""Reading a chat completion, streamed or whole, in the many shapes that servers give it."""

import json
import re
from collections.abc import AsyncIterator, Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any
from uuid import uuid4

from experts.models.loops import LoopWatch
from experts.models.protocol import Completion, ToolCall
from experts.models.usage import Usage, read_usage

# Each provider has its own words. A reply that ends for any other reason is not whole.
_WHOLE = {
    "stop",
    "tool_calls",
    "function_call",
    "tool_use",
    "end_turn",
    "stop_sequence",
    "eos",
    "eos_token",
    "complete",
}
_OUT_OF_ROOM = {"length", "max_tokens", "model_length"}


class ReportedError(Exception):
    """The server's own error. Its status is 200 if it came within a reply and names no other."""

    def __init__(self, status: int, detail: object, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(status)  # the detail may echo a key
        self.status = status
        self.headers = headers or {}
        detail = _unlisted(detail)
        self.detail = detail.get("error") or detail if isinstance(detail, dict) else detail


class MalformedReplyError(Exception):
    """Holds what was sent in place of a chat completion."""


class UnfinishedReplyError(Exception):
    """A chat completion that doesn't say that it is whole."""

    def __init__(self, what: str = "", reason: str | None = None) -> None:
        super().__init__(what)
        self.reason = reason


@dataclass
class _PartialCall:
    index: object
    id: str
    name: str = ""
    arguments: str = ""
    extra: dict[str, Any] = field(default_factory=dict)


class Reply:
    def __init__(self, on_text: Callable[[str], None] | None, *, strict: bool) -> None:
        self.finish_reason: str | None = None
        self.fingerprint: object = None
        self.said_done = False
        """It was a stream, and ended with the line that closes one."""
        self._on_text = on_text
        self._content = LoopWatch(strict=strict)
        self._reasoning = LoopWatch()
        self._call_text = LoopWatch()
        self._calls: list[_PartialCall] = []
        self._to_send_back: dict[str, Any] = {}
        self._usage: dict[str, Any] = {}
        self._pieces = 0
        self._looped = False
        self._is_reasoning = False
        self._has_message = False

    @property
    def began(self) -> bool:
        return self._pieces > 0

    @property
    def usage(self) -> Usage:
        usage = read_usage(self._usage)
        return replace(usage, written=usage.written or self._pieces) if self._looped else usage

    async def read(self, body: AsyncIterator[bytes]) -> None:
        """Returns early if the reply loops. The body decides whether it is a stream, as headers are often wrong."""
        streamed, others = False, []
        async for line in lines(body):
            name, _, data = line.partition(b":")
            if name not in (b"data", b"error"):
                others.append(line)
            elif data.strip() == b"[DONE]":
                self.said_done = True
                break
            elif data.strip():
                streamed = True
                self.add(data if name == b"data" else b'{"error":%s}' % data)
                if self._looped:
                    return
        if not streamed:
            self.add(b"\n".join(others), whole=True)
        if self.finish_reason and self.finish_reason.lower() not in _WHOLE | _OUT_OF_ROOM:
            raise UnfinishedReplyError(reason=self.finish_reason)
        # A JSON body shows by its last brace that it is all there, so it alone may lack a finish reason.
        if streamed and not self.finish_reason:
            raise UnfinishedReplyError(f"its stream ended with no finish reason, after {self._content.text[-80:]!r}")
        if not (streamed or self._has_message or self._is_out_of_room):
            raise UnfinishedReplyError("its completion holds no message")

    @property
    def _is_out_of_room(self) -> bool:
        return (self.finish_reason or "").lower() in _OUT_OF_ROOM

    def add(self, data: bytes, *, whole: bool = False) -> None:
        text = data.decode(errors="replace")
        try:
            reasoning, content = self._take(_unlisted(json.loads(text)), whole)
        except (ValueError, LookupError, TypeError, AttributeError):
            raise MalformedReplyError(text.strip() or "an empty reply") from None
        self._pass_on(reasoning, is_reasoning=True)
        self._pass_on(content, is_reasoning=False)

    def start_over(self) -> None:
        """What a listener has been given can't be taken back, so it is told."""
        if self.began:
            self._pass_on("\n[The reply broke off, and starts again.]\n", is_reasoning=False)

    def _pass_on(self, piece: str, *, is_reasoning: bool) -> None:
        """Reasoning that came apart gets the tags that it has when it comes inline."""
        if piece and self._on_text:
            tag = "" if is_reasoning == self._is_reasoning else "<think>" if is_reasoning else "</think>\n"
            self._is_reasoning = is_reasoning
            self._on_text(tag + piece)

    def completion(self, room: int) -> Completion:
        """`room` is the number of tokens that it was allowed."""
        usage, calls = self.usage, self._calls
        if self._looped:  # the last call is unfinished, and the others may be one call many times
            calls = list({(call.name, call.arguments): call for call in calls[:-1]}.values())
        cut_off = self._is_out_of_room if self.finish_reason else (usage.written or 0) >= room
        return Completion(
            self._content.without_repeats() if self._looped else self._content.text,
            cut_off=cut_off and not self._looped,
            prompt_tokens=usage.read,
            completion_tokens=usage.written,
            cached_tokens=usage.cached,
            cost=usage.cost,
            # Some servers want exactly nine letters or digits in an id.
            tool_calls=tuple(ToolCall(c.id or uuid4().hex[:9], c.name, c.arguments, self._extra(c)) for c in calls),
            looped=self._looped,
        )

    def _extra(self, call: _PartialCall) -> str:
        parts = {"call": call.extra, "message": self._to_send_back if call is self._calls[0] else {}}
        return json.dumps(kept) if (kept := {name: part for name, part in parts.items() if part}) else ""

    def _keep_reasoning(self, delta: dict[str, Any]) -> None:
        kept = self._to_send_back
        if isinstance(text := delta.get("reasoning_content"), str):
            kept["reasoning_content"] = kept.get("reasoning_content", "") + text
        for piece in delta.get("reasoning_details") or ():
            details = kept.setdefault("reasoning_details", [])
            last, name = details[-1] if details else {}, "summary" if "summary" in piece else "text"
            if (
                name in last
                and "data" not in piece
                and all(piece.get(key) == last.get(key) for key in ("type", "index"))
            ):
                last |= {key: value for key, value in piece.items() if value} | {
                    name: last[name] + (piece.get(name) or "")
                }
            else:
                details.append(dict(piece))

    def _take(self, chunk: dict[str, Any], whole: bool) -> tuple[str, str]:
        choice = (chunk.get("choices") or [{}])[0]
        if error := chunk.get("error") or choice.get("error") or (chunk.get("object") == "error" and chunk):
            code = str(error.get("code") or error.get("status_code")) if isinstance(error, dict) else ""
            raise ReportedError(int(code) if re.fullmatch(r"[45]\d\d", code) else 200, error)
        if whole and "choices" not in chunk:
            raise LookupError
        if timings := chunk.get("timings"):  # llama.cpp can count as it goes
            cached = timings.get("cache_n", 0)
            counts = {"prompt_tokens": timings["prompt_n"] + cached, "completion_tokens": timings["predicted_n"]}
            self._usage |= {**counts, "prompt_cache_hit_tokens": cached}
        self._usage |= chunk.get("usage") or {}
        self.fingerprint = chunk.get("system_fingerprint") or self.fingerprint
        self.finish_reason = str(choice.get("finish_reason") or "") or self.finish_reason
        self._has_message = bool(choice.get("message"))
        delta = choice.get("message" if whole else "delta") or {}
        self._keep_reasoning(delta)
        content = _text(delta.get("content") or delta.get("refusal") or "")
        reasoning = delta.get("reasoning_content") or delta.get("reasoning")
        reasoning = reasoning if isinstance(reasoning, str) else ""
        calls = "".join(self._take_call(part, whole) for part in delta.get("tool_calls") or ())
        self._pieces += bool(content or reasoning or calls)
        # Each watch must get its piece, so no `or`.
        stuck = any([self._content.add(content), self._reasoning.add(reasoning), self._call_text.add(calls)])
        # A reply that came to its own end was not stuck, however it repeats.
        self._looped = stuck and (self._is_out_of_room if whole else not self.finish_reason)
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
        call.extra |= {name: part[name] for name in ("extra_content", "reasoning_items") if part.get(name)}
        return name + arguments


async def lines(body: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """Split as bytes, since text would also split at separators that JSON leaves unescaped."""
    rest = b""
    async for block in body:
        *whole, rest = (rest + block).split(b"\n")
        for line in whole:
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


def _unlisted(body: Any) -> Any:
    """Gemini sends its error as a list of one."""
    return body[0] if isinstance(body, list) and len(body) == 1 else body
