"""What a program may ask of the host while it runs. All that it sends is treated as hostile."""

from __future__ import annotations

import json
from typing import Literal

from pydantic import BaseModel, Field, JsonValue, ValidationError

from sandbox.worker.submitting import MOST_BYTES

_MOST_CALLS = 64


class Submission(BaseModel):
    """What a program handed in with `submit`."""

    values: dict[str, JsonValue] = Field(min_length=1, description="By name. A lone one is `answer`.")
    text: str = Field(description="The same, for people.")


class _Call(BaseModel):
    name: Literal["submit"]
    arguments: Submission


class Calls:
    """Of one job."""

    def __init__(self) -> None:
        self.submission: Submission | None = None
        self._count = self._bytes = 0

    @property
    def are_too_many(self) -> bool:
        return self._count > 2 * _MOST_CALLS

    def answer(self, payload: bytes) -> dict[str, object]:
        """The return frame's content. An `error` is raised in the program."""
        self._count += 1
        self._bytes += len(payload)
        if self._count > _MOST_CALLS or self._bytes > 3 * MOST_BYTES:
            return {"error": f"A program may call submit {_MOST_CALLS} times, with {MOST_BYTES // 1024} KiB in all."}
        try:
            given = _Call.model_validate_json(payload).arguments
            json.dumps(given.values, allow_nan=False)
        except (ValidationError, ValueError):
            return {"error": "The host can't read that. submit takes valid text, and finite numbers."}
        self.submission = _joined(self.submission, given) if self.submission else given
        return {"result": None}


def _joined(earlier: Submission, later: Submission) -> Submission:
    """A program may hand in its parts one by one. A name that comes again is numbered."""
    values = dict(earlier.values)
    for name, value in later.values.items():
        values[f"{name} {len(values) + 1}" if name in values else name] = value
    return Submission(values=values, text=f"{earlier.text}\n{later.text}")
