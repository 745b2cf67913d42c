"""What the parent and the worker say to each other, one JSON line at a time."""

import json
from typing import Any, NamedTuple


class Request(NamedTuple):
    source: str
    timeout: float
    memory: float


class Answer(NamedTuple):
    text: str
    value: str | None = None
    """None for a refusal."""
    is_prose: bool = False


def encode(message: Request | Answer) -> bytes:
    return json.dumps(message).encode() + b"\n"


def decode(line: bytes) -> Any:
    return json.loads(line)


def out_of_memory(request: Request) -> Answer:
    return Answer(f"The calculation was stopped at the memory limit of {request.memory:g} MiB.")
