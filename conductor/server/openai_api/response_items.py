"""Puts the output items of a response together, and gives the events that tell a client of each step."""

from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any

from conductor.records.events import CodeExecuted
from conductor.server.openai_api.answering import Kind, Said
from conductor.server.openai_api.stored_files import container_file_id

Json = dict[str, Any]
_MOST_CITED = 100
_ITEMS: dict[Kind, tuple[str, str]] = {
    "progress": ("rs", "reasoning"),
    "content": ("msg", "message"),
    "refusal": ("msg", "message"),
    "arguments": ("fc", "function_call"),
}
_TEXTS: dict[Kind, tuple[str, str]] = {
    "progress": ("reasoning_summary_text", "text"),
    "content": ("output_text", "text"),
    "refusal": ("refusal", "refusal"),
    "arguments": ("function_call_arguments", "arguments"),
}
"""What its events are called, and the field that holds the whole text."""


class Output:
    """Each event must be sent before the next is asked for, as the items in them go on changing."""

    def __init__(self, reply_id: str, has_interpreter: bool) -> None:
        self._has_interpreter = has_interpreter
        self.items: list[Json] = []
        self._reply_id = reply_id
        self._numbers = count()
        self._open: Kind | None = None
        self._texts: list[str] = []

    def event(self, name: str, /, **fields: Any) -> Json:
        return {"type": f"response.{name}", "sequence_number": next(self._numbers), **fields}

    def say(self, said: Said) -> Iterator[Json]:
        if self._open != said.kind:
            yield from self.close()
            yield from self._begin(said)
        self._texts.append(said.text)
        yield self._about_text(f"{_TEXTS[said.kind][0]}.delta", delta=said.text)

    def executed(self, event: CodeExecuted) -> Iterator[Json]:
        if not self._has_interpreter:  # a client may fail at a call to a tool that it never offered
            return
        yield from self.close()
        yield self._add("ci", "code_interpreter_call", container_id=f"cntr_{self._reply_id}", code="", outputs=[])
        yield self._about_item("code_interpreter_call.in_progress")
        yield self._about_item("code_interpreter_call_code.delta", delta=event.code)
        yield self._about_item("code_interpreter_call_code.done", code=event.code)
        yield self._about_item("code_interpreter_call.interpreting")
        yield self._about_item("code_interpreter_call.completed")
        execution = event.execution
        outputs = [{"type": "logs", "logs": text} for text in (execution.stdout, execution.stderr) if text]
        yield self._finish("completed" if execution.status == "ok" else "failed", code=event.code, outputs=outputs)

    def close(self, files: Sequence[str] = ()) -> Iterator[Json]:
        if not (kind := self._open):
            return
        text, (name, field) = "".join(self._texts), _TEXTS[kind]
        if kind == "arguments":
            yield self._about_text(f"{name}.done", arguments=text, name=self.items[-1]["name"])
            yield self._finish(arguments=text)
        else:
            part = _part(kind, text)
            for number, name in enumerate(files[:_MOST_CITED] if kind == "content" and self._has_interpreter else ()):
                part["annotations"].append(citation := self._citation(name, text))
                where = {"content_index": 0, "annotation_index": number}
                yield self._about_item("output_text.annotation.added", **where, annotation=citation)
            yield self._about_text(f"{name}.done", **{field: text})
            yield self._about_part("done", part)
            yield self._finish(summary=[part]) if kind == "progress" else self._finish(content=[part])
        self._open, self._texts = None, []

    def _citation(self, name: str, text: str) -> Json:
        start = text.rfind(name)
        span = {"start_index": max(0, start), "end_index": start + len(name) if start >= 0 else 0}
        where = {"container_id": f"cntr_{self._reply_id}", "file_id": container_file_id(name), "filename": name}
        return {"type": "container_file_citation", **where, **span}

    def _begin(self, said: Said) -> Iterator[Json]:
        self._open = kind = said.kind
        if kind == "arguments":
            yield self._add(*_ITEMS[kind], call_id=f"call_{self._reply_id}", name=said.tool, arguments="")
            return
        fields: Json = {"summary": []} if kind == "progress" else {"role": "assistant", "content": []}
        yield self._add(*_ITEMS[kind], **fields)
        yield self._about_part("added", _part(kind, ""))

    def _add(self, prefix: str, kind: str, **fields: Any) -> Json:
        item_id = f"{prefix}_{self._reply_id}_{len(self.items)}"
        self.items.append({"id": item_id, "type": kind, "status": "in_progress", **fields})
        return self.event("output_item.added", output_index=len(self.items) - 1, item=self.items[-1])

    def _finish(self, status: str = "completed", **fields: Any) -> Json:
        self.items[-1] |= {"status": status, **fields}
        return self.event("output_item.done", output_index=len(self.items) - 1, item=self.items[-1])

    def _about_item(self, event: str, /, **fields: Any) -> Json:
        return self.event(event, item_id=self.items[-1]["id"], output_index=len(self.items) - 1, **fields)

    def _about_part(self, state: str, part: Json) -> Json:
        if self._open == "progress":
            return self._about_item(f"reasoning_summary_part.{state}", summary_index=0, part=part)
        return self._about_item(f"content_part.{state}", content_index=0, part=part)

    def _about_text(self, event: str, /, **fields: Any) -> Json:
        places: dict[Kind | None, Json] = {
            "progress": {"summary_index": 0},
            "content": {"content_index": 0, "logprobs": []},
            "refusal": {"content_index": 0},
        }
        return self._about_item(event, **places.get(self._open, {}), **fields)


def _part(kind: Kind, text: str) -> Json:
    if kind == "content":
        return {"type": "output_text", "text": text, "annotations": [], "logprobs": []}
    return {"type": "summary_text", "text": text} if kind == "progress" else {"type": "refusal", "refusal": text}
