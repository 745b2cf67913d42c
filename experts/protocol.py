"""What an expert is, what it is given, and what it returns."""

from __future__ import annotations

from collections.abc import Awaitable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from pydantic import BaseModel, JsonValue, computed_field

from experts.tmid import t_mid
from sandbox.calls import Submission

if TYPE_CHECKING:
    from experts.models import Model
    from sandbox import Execution


class ExpertError(Exception):
    """An expert can't do what it was asked. The conductor reads the message."""


class StopRun(Exception):
    """The run's budget is spent. Let it pass through your expert."""


@dataclass(frozen=True)
class Output:
    """An expert's result, for when a plain value doesn't say enough."""

    text: Any
    """What the conductor reads. Here and in `value`, a number, list, dict or model is written out as text."""
    ok: bool = True
    value: Any = None
    """The bare result, whole, if `text` says more or less than that. References to this output stand for it."""
    code: str | None = None
    """An instruction that makes this expert compute the result again, with no model.

    It makes an answer that equals the result `computed`, and `conductor runs rerun` sends it back.
    """
    partial: bool = False
    """Some of the result was left out for its length, so no reference may stand for it."""
    files: Mapping[str, Any] = field(default_factory=dict)
    """Files for the run, by name: each a text, bytes, a `Path`, a matplotlib figure or a Pillow image."""
    data: Any = None
    """What a program that calls this expert gets, if not `value` or `text`. JSON must be able to carry it."""
    removed: Sequence[str] = ()
    """The run's files to remove, by name."""
    submission: Submission | None = None
    """What its program handed in with `submit`. That is the attempt's answer."""


class Reply(BaseModel):
    """An expert's result as the conductor gets it."""

    expert: str
    ok: bool
    output: str
    value: str | None = None
    code: str | None = None
    partial: bool = False
    files: list[str] = []
    """The names of the files that it returned."""
    data: tuple[JsonValue] | None = None
    """Its result as a program gets it, where that is not a text."""
    submission: Submission | None = None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def tmid(self) -> str:
        return t_mid(self.expert, self.output)


class Context(Protocol):
    """An expert's way to the model and the sandbox. It counts, limits and records each call, and has no history."""

    @property
    def options(self) -> Mapping[str, Any]:
        """This expert's table under `[options]` in the settings."""

    @property
    def files(self) -> Mapping[str, Path]:
        """The run's files, attached or made by code, by name. Read them, never write them."""

    @property
    def file_listing(self) -> str:
        """The attached files' names, sizes and previews, for a prompt."""

    @property
    def run_folder(self) -> Path:
        """A folder for this run's data, which is kept and deleted with the run. No sandbox sees it."""

    @property
    def home(self) -> Path:
        """A folder for lasting data. Each of a service's keys has its own."""

    @property
    def namespace(self) -> str | None:
        """The lasting memory namespace that the user named."""

    @property
    def has_model(self) -> bool:
        """False where the user consults one expert and has chosen no model."""

    async def ask(
        self,
        prompt: str,
        *,
        system: str | None = None,
        images: Sequence[str] = (),
        pattern: str | None = None,
        model: Model | None = None,
    ) -> str:
        """One model call with fresh eyes.

        `images` are names in `files`. `pattern` is a regular expression that guides a model which can be guided.
        """

    async def execute(self, code: str, *, timeout: float | None = None, language: str = "python") -> Execution:
        """Run a program in the sandbox, among the run's files."""

    async def execute_step(self, code: str) -> tuple[Execution, str]:
        """The same, and among the run's variables if it keeps them. Also returns a program that does it by itself."""


class Expert(Protocol):
    """Anything with a name, a description for the conductor's roster, and `consult`.

    `consult` may also take typed arguments and `options`, as `expert` explains.

    Optional: the traits that `experts.traits` explains; `timeout`, its time limit in seconds; and
    `async def aclose()`, which is called at shutdown.
    """

    @property
    def name(self) -> str: ...

    @property
    def description(self) -> str: ...

    def consult(self, instruction: str, context: Context) -> Awaitable[str | Output] | str | Output: ...
