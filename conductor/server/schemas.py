"""What the native API and MCP take and return. No field names an endpoint, a path or a sandbox."""

import json
from itertools import chain
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, computed_field, model_validator

from conductor.inputs import require_text
from conductor.records.run import EVIDENCE_MEANS, Evidence, PendingCall, Run, Status, Strategy
from conductor.server.files import Download, Uploads
from conductor.wording import is_disputed
from experts import Reply
from sandbox import Execution


def _text(text: str) -> str:
    require_text(text, "it", may_be_empty=True)
    return text


def _filled(text: str) -> str:
    require_text(text, "it")
    return text


def _storable(schema: dict[str, Any]) -> dict[str, Any]:
    _text(json.dumps(schema, ensure_ascii=False, allow_nan=False))
    level: list[Any] = [schema]
    for _ in range(_DEEPEST_SCHEMA):
        nested = (each.values() if isinstance(each, dict) else each for each in level if isinstance(each, dict | list))
        level = list(chain.from_iterable(nested))
    if level:
        raise ValueError(f"it is nested more than {_DEEPEST_SCHEMA} deep")
    return schema


_DEEPEST_SCHEMA = 64
RUN_ID = r"^[0-9a-f]{16}$"
Text = Annotated[str, AfterValidator(_text)]
Filled = Annotated[str, Field(min_length=1), AfterValidator(_filled)]
Namespace = Annotated[str, Field(pattern=r"^[\w. -]{1,100}$")]
Attempts = Annotated[
    int | None, Field(ge=1, description="At most this many independent attempts, and a vote. The server has a limit.")
]
JsonSchema = Annotated[dict[str, Any], AfterValidator(_storable)]
Thread = Annotated[str, Field(description="The id of the first run in its conversation.")]
State = Status | Literal["queued", "running", "interrupted"]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class RunLimits(Strict):
    max_rounds: int | None = Field(default=None, ge=1)
    max_tokens: int | None = Field(default=None, ge=1, le=10**12, description="For the whole run.")
    max_cost: float | None = Field(default=None, gt=0, description="US dollars.")
    max_seconds: float | None = Field(default=None, gt=0, le=10**7)


class _Question(Strict):
    task: Filled = Field(description="The whole problem.", examples=["What is 2^100 mod 97?"])
    background: Text = Field(default="", description="What was said before the task.")
    instructions: Text | None = Field(default=None, description="Standing instructions, beside the server's own.")
    strategy: Strategy | None = None
    files: Uploads = Field(default=[], description="Put in the working directory of the run's code.")
    check: Text | None = Field(
        default=None,
        description="Python that defines check(answer), which must return True. "
        "In a follow-up, an empty text drops the earlier check and tests.",
    )
    tests: Text | None = Field(default=None, description="A pytest file's source, which the work must pass.")
    test_files: list[Filled] = Field(
        default=[],
        max_length=1000,
        description="Which of `files` the work must pass: names, folders or pytest node ids.",
    )
    edit_tests: bool | None = Field(default=None, description="The run may change the tests that it was given.")
    setup: Text | None = Field(default=None, description="A shell command that is run in the sandbox first, once.")
    test_command: Filled | None = Field(
        default=None, description="A shell command that exits with 0 if the work passes."
    )
    answer_schema: JsonSchema | None = Field(default=None, description="The answer must be JSON that fits this schema.")
    self_check: bool | None = Field(default=None, description="With no check or tests, get a second opinion.")
    attempts: Attempts = None
    follows: str | None = Field(default=None, pattern=RUN_ID, description="An earlier run that this one asks about.")
    namespace: Namespace | None = Field(default=None, description="Keep notes in this lasting memory namespace.")


class Task(RunLimits, _Question):
    pass


class Consultation(Strict):
    instruction: Filled | None = Field(default=None, description="All that the expert will see.", examples=["2^10"])
    arguments: dict[str, Any] | None = Field(default=None, description="In its place, for an expert with `parameters`.")
    files: Uploads = Field(default=[], description="Put in the working directory of any code.")
    namespace: Namespace | None = Field(default=None, description="Where notes are kept; `default` unless set.")

    @model_validator(mode="after")
    def _one_of_the_two(self) -> Self:
        if (self.instruction is None) == (self.arguments is None):
            raise ValueError("Give either `instruction` or `arguments`.")
        return self


class Program(Strict):
    code: Text = Field(examples=["print(6 * 7)"])
    language: str = Field(default="python", description="Or javascript, typescript, c, cpp, java, go, rust or bash.")
    files: Uploads = Field(default=[], description="Put in the working directory.")
    stdin: Text = Field(default="", description="The program's standard input.")
    timeout: float | None = Field(default=None, gt=0, description="Seconds.")
    memory_mib: int | None = Field(default=None, ge=64)


class RunLine(BaseModel):
    """A line in a list of runs. The task and the answer are cut short."""

    id: str
    started: float
    task: str
    strategy: str
    status: State
    answer: str | None = None
    evidence: Evidence | None = None
    thread: Thread
    follows: str | None
    disputed: bool = False


class RunState(Run):
    """A run, ended or not."""

    status: State  # type: ignore[assignment]
    started: float = Field(description="Unix time.")
    thread: Thread
    follows: str | None

    def line(self) -> RunLine:
        short = {"task": self.task[:300], "answer": self.answer and self.answer[:300], "disputed": self.disputed}
        return RunLine(**dict(self) | short)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def evidence_means(self) -> str | None:
        return self.evidence and EVIDENCE_MEANS[self.evidence]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def disputed(self) -> bool:
        """Whether half of its attempts, or more, did not reach its answer."""
        return is_disputed(self.agreement)


class ExpertInfo(BaseModel):
    name: str
    description: str
    available: bool
    problem: str | None
    parameters: dict[str, Any] | None = Field(description="The JSON schema of its `arguments`, if it takes any.")
    purpose: str = Field(default="", exclude=True)


class Decision(Strict):
    approved: bool
    step: str | None = Field(default=None, description="Of the call that you saw. If another is waiting, it is a 409.")


class Consulted(Reply):
    run_id: str | None = Field(default=None, description="Of the run that records a call with side effects.")
    approval: PendingCall | None = Field(default=None, description="It is not made until that run is approved.")
    outputs: list[Download] = Field(description="The files that its code made or changed.")


class Executed(Execution):
    outputs: list[Download] = Field(description="The content of `files`.")
