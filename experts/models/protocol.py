"""What a model takes, returns and raises."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol


@dataclass(frozen=True)
class Message:
    role: Literal["system", "user", "assistant"]
    content: str
    images: tuple[Path, ...] = ()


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


class ModelError(Exception):
    """The model gave no usable reply. The message names the cause and the fix."""

    def __init__(self, message: str, *, permanent: bool = False) -> None:
        super().__init__(message)
        self.permanent = permanent


class ContextOverflowError(ModelError):
    """The messages don't fit the model's context."""


class ImagesRefusedError(ModelError):
    """The model takes no images."""


class Model(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def guided(self) -> bool:
        """Whether it obeys `pattern`. Such a model is given the compact prompt."""

    async def complete(
        self, messages: Sequence[Message], *, max_tokens: int, stop: Sequence[str] = (), pattern: str | None = None
    ) -> Completion:
        """The next message. `stop` only saves tokens: a model may ignore it."""

    async def aclose(self) -> None: ...
