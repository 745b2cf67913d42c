"""What a model takes, returns and raises."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Protocol


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    parameters: Mapping[str, Any]
    """A JSON schema."""


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: str
    """JSON text as the model wrote it, which may be malformed."""
    extra: str = ""
    """JSON of what came with the `call` and its `message`, such as a signature, and must go back as it came."""


@dataclass(frozen=True)
class Message:
    role: Literal["system", "user", "assistant", "tool"]
    content: str
    images: tuple[Path, ...] = ()
    tool_calls: tuple[ToolCall, ...] = ()
    tool_call_id: str | None = None
    """The call that a `tool` message answers."""


@dataclass(frozen=True)
class Completion:
    text: str
    cut_off: bool = False
    """It ran out of room."""
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    cached_tokens: int = 0
    cost: float | None = None
    """US dollars, where the price is known."""
    tool_calls: tuple[ToolCall, ...] = ()
    looped: bool = False
    """It was stopped for repeating itself, and `text` is without the repeats."""


@dataclass(frozen=True)
class Query:
    """All that one call asks of a model."""

    messages: Sequence[Message]
    max_tokens: int
    stop: Sequence[str] = ()
    """Only saves tokens: a model may ignore it."""
    pattern: str | None = None
    tools: Sequence[Tool] = ()
    temperature: float | None = None
    """None is the model's own setting."""
    seed: int | None = None


class ModelError(Exception):
    """The model gave no usable reply. The message names the cause and the fix.

    `permanent`: every call will fail until something is changed. `task_only`: the model is there, and this request
    is what it refused. With neither, the model is out of reach for now.
    """

    task_only = False

    def __init__(self, message: str, *, permanent: bool = False, task_only: bool = False) -> None:
        super().__init__(message)
        self.permanent = permanent
        self.task_only = (task_only or self.task_only) and not permanent


class ContextOverflowError(ModelError):
    """The messages don't fit the model's context."""

    task_only = True


class WantsToolsError(ModelError):
    """The model tried to call a tool, and none was offered."""

    task_only = True


class ImagesRefusedError(ModelError):
    """The model takes no images."""

    task_only = True


class Model(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def guided(self) -> bool:
        """Whether it obeys `pattern`. Such a model is given the compact prompt."""

    async def generate(self, query: Query, on_text: Callable[[str], None] | None = None) -> Completion:
        """The next message. `on_text` gets each piece as it comes, after any reasoning, which is in <think> tags."""

    async def aclose(self) -> None: ...
