"""What a program may ask of the host while it runs. All that it sends is treated as hostile."""

from __future__ import annotations

import json
from collections.abc import Awaitable, Callable, Sequence
from typing import Annotated, Literal

from pydantic import BaseModel, Field, JsonValue, TypeAdapter, ValidationError

from sandbox.worker.consulting import MOST_REPLY_BYTES, MOST_TOGETHER
from sandbox.worker.submitting import MOST_BYTES

_MOST_SUBMITS = 64


class Submission(BaseModel):
    """What a program handed in with `submit`."""

    values: dict[str, JsonValue] = Field(min_length=1, description="By name. A lone one is `answer`.")
    text: str = Field(description="The same, for people.")


class ExpertCall(BaseModel):
    expert: str = Field(max_length=200)
    kind: Literal["call", "ask", "search"] = "call"
    args: list[JsonValue] = []
    keywords: dict[str, JsonValue] = {}


Returned = dict[str, JsonValue]
"""A `result`, or an `error` that is raised in the program."""
Experts = Callable[[Sequence[ExpertCall]], Awaitable[list[Returned]]]


class _Submit(BaseModel):
    name: Literal["submit"]
    arguments: Submission


class _Consult(BaseModel):
    name: Literal["experts"]
    arguments: list[ExpertCall] = Field(min_length=1, max_length=MOST_TOGETHER)


_CALL: TypeAdapter[_Submit | _Consult] = TypeAdapter(Annotated[_Submit | _Consult, Field(discriminator="name")])


class Calls:
    """Of one job. `consult` blocks until the experts have replied."""

    def __init__(self, consult: Callable[[Sequence[ExpertCall]], list[Returned]] | None = None) -> None:
        self.submission: Submission | None = None
        self._consult = consult
        self._count = self._bytes = 0

    @property
    def are_too_many(self) -> bool:
        """Of those that no expert answers."""
        return self._count > 2 * _MOST_SUBMITS

    def answer(self, payload: bytes) -> bytes:
        """The return frame's content."""
        reply = json.dumps(self._answer(payload)).encode()
        too_large = {"error": f"The calls were made, but their replies are over {MOST_REPLY_BYTES >> 20} MiB in all."}
        return reply if len(reply) <= MOST_REPLY_BYTES else json.dumps(too_large).encode()

    def _answer(self, payload: bytes) -> dict[str, object]:
        try:
            call = _CALL.validate_json(payload)
            json.dumps(call.model_dump(), allow_nan=False)
        except (ValidationError, ValueError):
            self._count += 1
            return {"error": "The host can't read that. A call takes valid text, and finite numbers."}
        if isinstance(call, _Consult):
            if self._consult is None:
                return {"result": [{"error": "Experts can only be called by the code of a run."}]}
            return {"result": self._consult(call.arguments)}
        self._count += 1
        self._bytes += len(payload)
        if self._count > _MOST_SUBMITS or self._bytes > 3 * MOST_BYTES:
            return {"error": f"A program may call submit {_MOST_SUBMITS} times, with {MOST_BYTES // 1024} KiB in all."}
        self.submission = _joined(self.submission, call.arguments) if self.submission else call.arguments
        return {"result": None}


def _joined(earlier: Submission, later: Submission) -> Submission:
    """A program may hand in its parts one by one. A name that comes again is numbered."""
    values = dict(earlier.values)
    for name, value in later.values.items():
        values[f"{name} {len(values) + 1}" if name in values else name] = value
    return Submission(values=values, text=f"{earlier.text}\n{later.text}")
