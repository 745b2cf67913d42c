"""What a run is asked to do, and how it ended."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Literal, TypeVar
from uuid import uuid4

from pydantic import BaseModel, ConfigDict, Field, JsonValue, computed_field

Strategy = Literal[
    "conductor",
    "paper",
    "paper-no-python",
    "standard",
    "cot",
    "expert-static",
    "expert-dynamic",
    "multipersona",
    "python",
]
DialectName = Literal["auto", "text", "tools", "guided"]
Status = Literal["answered", "no_solution", "exhausted", "failed", "cancelled", "waiting"]
Evidence = Literal["checked", "self_checked", "computed", "claimed", "refuted"]

EVIDENCE_MEANS: dict[Evidence, str] = {
    "checked": "your check, your tests or the task's examples ran on this answer and passed",
    "self_checked": "a check written without seeing the answer passed it, and rejected a decoy",
    "computed": "it is the output of the calculator or of executed code",
    "claimed": "only a model says so",
    "refuted": "the last check that ran rejected it",
}

MOST_ATTEMPTS = 64
_Number = TypeVar("_Number", int, float)


class Budget(BaseModel):
    """A run's limits. Each is checked before every model call."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    max_rounds: int = Field(default=15, ge=1)
    max_tokens: int | None = Field(default=None, ge=1)
    max_cost: float | None = Field(default=None, gt=0, description="US dollars.")
    max_seconds: float | None = Field(default=None, gt=0)


class Request(BaseModel):
    """One task. What is left as None comes from the settings."""

    task: str
    background: str = Field(default="", description="What was said before the task, such as a chat's earlier turns.")
    established: str = Field(default="", description="What earlier turns were given or computed, for tracing numbers.")
    id: str = Field(default_factory=lambda: uuid4().hex[:16], pattern=r"^[0-9a-f]{16}$")
    strategy: Strategy | None = None
    budget: Budget | None = None
    self_check: bool | None = None
    files: list[Path] = []
    check: str | None = Field(default=None, description="Python source that defines check(answer).")
    tests: Path | None = None
    out: Path | None = None
    namespace: str | None = None
    follows: str | None = Field(default=None, description="The earlier run that this one asks about.")
    owner: str = Field(default="", pattern=r"^[\w-]*$", description="Whose run it is, where a service has keys.")
    dialect: DialectName | None = None
    instructions: str | None = Field(default=None, description="The user's standing instructions to the conductor.")
    attempts: int | None = Field(default=None, ge=1, le=MOST_ATTEMPTS, description="At most this many, and a vote.")
    answer_schema: dict[str, Any] | None = Field(default=None, description="The answer must be JSON that fits this.")
    test_ids: list[str] = Field(default=[], description="Paths or pytest node ids to run, in place of all of `tests`.")
    test_command: str | None = Field(default=None, description="A shell command that exits with 0 if the work passes.")
    expert: str | None = Field(default=None, description="The task goes straight to this expert, with no conductor.")
    edit_tests: bool | None = Field(default=None, description="The run may change the tests that it was given.")
    setup: str | None = Field(default=None, description="A shell command that prepares the files, and is run once.")


class Spend(BaseModel):
    """What model calls used. None means unknown, which is not zero."""

    calls: int = 0
    prompt_tokens: int | None = 0
    completion_tokens: int | None = 0
    cached_tokens: int = 0
    cost: float | None = Field(default=0, description="US dollars.")

    @computed_field  # type: ignore[prop-decorator]
    @property
    def total_tokens(self) -> int | None:
        return _plus(self.prompt_tokens, self.completion_tokens)

    def add(self, other: Spend) -> None:
        self.calls += other.calls
        self.prompt_tokens = _plus(self.prompt_tokens, other.prompt_tokens)
        self.completion_tokens = _plus(self.completion_tokens, other.completion_tokens)
        self.cached_tokens += other.cached_tokens
        self.cost = _plus(self.cost, other.cost)


class Usage(Spend):
    """A run's spend, in all and by who made the call."""

    by_expert: dict[str, Spend] = {}


class Backing(BaseModel):
    """What was executed behind a run's evidence, so that a reader can rerun it with no model."""

    source: str = Field(description="The kind of check, as in `answer_checked`, or the expert that computed.")
    code: str
    output: str
    rerun: str = Field(default="", description="The command that reruns it. Where it has a `-`, it reads `code`.")
    summary: str = Field(default="", description="What the answer passed or failed, in a sentence.")


class PendingCall(BaseModel):
    """A call that needs approval, exactly as it would be made."""

    step: str
    expert: str
    instruction: str
    arguments: dict[str, Any] | None = Field(default=None, description="The instruction as read, if it has any.")


class TracedNumber(BaseModel):
    """A number in the answer, and where it came from."""

    text: str = Field(description="As the answer writes it.")
    start: int = Field(description="Where in the answer, in characters.")
    source: Literal["output", "task", "none"] = Field(description="`task` includes earlier turns and files' previews.")
    step: str | None = Field(default=None, description="The expert's call whose output has it.")
    line: str | None = Field(default=None, description="That output's line.")


class Near(BaseModel):
    """Attempts whose numbers are within 1% of the answer's, and neither equal to them nor rounded from them."""

    attempts: int = Field(description="How many there are.")
    lowest: str = Field(description="Of their answers and the run's.")
    highest: str


class Rival(BaseModel):
    """An answer that some attempts gave, and the run didn't."""

    answer: str | None = Field(description="None where they found no solution.")
    attempts: list[int] = Field(description="Which attempts gave it.")
    evidence: Evidence | None
    backing: Backing | None


class Agreement(BaseModel):
    """How the run's independent attempts compare."""

    attempts: int = Field(description="How many were made.")
    agreeing: int = Field(description="How many of them reached the run's answer, or its least agreed part.")
    winner: int | None = Field(default=None, description="The attempt whose work and files are the run's.")
    parts: dict[str, int] = Field(default={}, description="How many reached each of several values.")
    near: Near | None = None
    rivals: list[Rival] = Field(default=[], description="The best backed comes first.")
    failed: list[int] = Field(default=[], description="Attempts that an outage or a limit ended. They are not counted.")
    passed: int | None = Field(default=None, description="How many passed the check, if the run's answer did.")

    def __str__(self) -> str:
        if self.passed:
            alike = f", and {self.agreeing} of those agree" if self.passed > 1 else ""
            return f"{self.passed} of {self.attempts} independent attempts passed the check{alike}"
        return f"{self.agreeing} of {self.attempts} independent attempts reached this answer"


class Run(BaseModel):
    """How a run ended."""

    id: str
    task: str
    strategy: Strategy
    model: str
    status: Status
    answer: str | None = Field(default=None, description="For people.")
    language: str | None = Field(default=None, description="Of the answer, if that is code.")
    values: dict[str, JsonValue] = Field(default={}, description="Its values by name. A lone one is `answer`.")
    numbers: list[TracedNumber] = Field(default=[], description="Where the run has files, or executed something.")
    evidence: Evidence | None = Field(default=None, description="None where there is no answer.")
    backing: Backing | None = None
    reason: str | None = Field(default=None, description="Why it ended with no acceptable answer.")
    approval: PendingCall | None = Field(default=None, description="What a run that is `waiting` waits for.")
    rounds: int = 0
    usage: Usage = Usage()
    experts: list[str] = Field(default=[], description="The experts consulted, one entry a call.")
    files: list[str] = Field(default=[], description="Files that its code made or changed.")
    backend: str | None = Field(default=None, description="The sandbox, if code ran.")
    seconds: float = 0
    stored: bool = False
    explanation: str | None = Field(default=None, description="The working, apart from the bare answer.")
    agreement: Agreement | None = Field(default=None, description="None where only one attempt was made.")
    diff: str | None = Field(default=None, description="This turn's changes to the files, as `git apply` takes them.")
    total_diff: str | None = Field(
        default=None, description="With those of earlier turns that are not applied yet. None if there are none."
    )
    saved: dict[str, str] = Field(default={}, description="Where each of `files` is: in `out`, or else in the store.")

    @computed_field  # type: ignore[prop-decorator]
    @property
    def ok(self) -> bool:
        """Whether it may be shown as a success."""
        return self.status == "answered" and self.evidence != "refuted"


def _plus(a: _Number | None, b: _Number | None) -> _Number | None:
    return None if a is None or b is None else a + b
