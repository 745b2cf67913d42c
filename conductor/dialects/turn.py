"""A conversation as the loop sees it, whatever went over the wire."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from conductor.answers.answer import Answer
from experts import Reply
from experts.models import ToolCall

MOST_CALLS = 16
LONGEST_OUTPUT = 16_000


@dataclass(frozen=True)
class Call:
    expert: str
    instruction: str
    problem: str | None = None
    """Why it can't be made, for the conductor to read."""


@dataclass(frozen=True)
class Turn:
    """One reply of the conductor's. An answer beside calls was written before their outputs were known."""

    words: str
    """What joins the history: no reasoning, no invented output, and nothing after the last call."""
    calls: Sequence[Call] = ()
    answer: Answer | None = None
    remark: str = ""
    """What it said before its calls or its answer."""
    calls_left_out: int = 0
    tool_calls: tuple[ToolCall, ...] = ()
    """The calls as they came, if they were native ones."""
    edits: bool = False
    """Its calls are its fences, as edits. An answer beside them needs only that they were made."""
    problem: str = ""
    """Why it is neither a call nor an answer, where there is more to say than that."""


@dataclass(frozen=True)
class Result:
    reply: Reply
    number: int
    """Its place among the attempt's outputs."""
    repeated: bool


@dataclass
class Exchange:
    """A turn, and what the conductor was told in return."""

    turn: Turn
    results: Sequence[Result] = ()
    notes: list[str] = field(default_factory=list)
    images: tuple[Path, ...] = ()
    """What its calls drew, for a model that takes images."""
    room: int = LONGEST_OUTPUT
    """Characters for each part, which shrink when the history no longer fits."""
