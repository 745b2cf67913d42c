"""The one stream that the terminal, the store, the service and tracing all read.

A `step` names a call's place in the run: `3` is the conductor's call in round 3, `3.1` its first expert call, and
`3.1/2` the second thing which that expert asked of its context. `resume` finds finished work by it. The steps of a
later attempt begin with its number, as in `2:3.1`. A call that the code of `3.1/1` makes is `3.1/1/` and a digest.
"""

import time
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from conductor.records.run import Evidence, Request, Run, Spend
from experts import Reply
from experts.models import ToolCall
from sandbox import Execution


class _Event(BaseModel):
    run_id: str = ""
    seq: int = Field(default=0, description="Counts from 1 within a run, and goes on after a resume.")
    at: float = Field(default_factory=time.time, description="Unix time.")
    attempt: int = Field(default=1, description="Which of the run's independent attempts it belongs to.")


class RunStarted(_Event):
    """Also the first event after a resume."""

    type: Literal["run_started"] = "run_started"
    request: Request
    model: str
    base_url: str | None = Field(default=None, description="Left out if it holds credentials or a query.")


class RoundStarted(_Event):
    type: Literal["round_started"] = "round_started"
    round: int


class ModelCalled(_Event):
    type: Literal["model_called"] = "model_called"
    step: str
    expert: str = Field(description="Who asked: an expert's name, or `Conductor`.")
    model: str
    text: str
    cut_off: bool = False
    spend: Spend
    seconds: float
    tool_calls: tuple[ToolCall, ...] = ()
    looped: bool = Field(default=False, description="It was stopped for repeating itself.")


class ConductorReplied(_Event):
    type: Literal["conductor_replied"] = "conductor_replied"
    round: int
    text: str = Field(description="As it joins the history: without reasoning or invented output.")
    remark: str = Field(default="", description="What it said before its calls or its answer.")


class ExpertCalled(_Event):
    type: Literal["expert_called"] = "expert_called"
    step: str
    expert: str
    instruction: str


def is_from_code(step: str) -> bool:
    return step.count("/") > 1


class CodeExecuted(_Event):
    type: Literal["code_executed"] = "code_executed"
    step: str
    expert: str
    code: str
    language: str = "python"
    execution: Execution
    snapshot: int | None = Field(default=None, description="Which of the attempt's snapshots of the files it found.")


class ExpertReplied(_Event):
    type: Literal["expert_replied"] = "expert_replied"
    step: str
    reply: Reply
    seconds: float


class AnswerChecked(_Event):
    type: Literal["answer_checked"] = "answer_checked"
    step: str
    source: Literal["check", "tests", "self-check", "examples", "trial", "schema"]
    answer: str
    passed: bool
    reason: str
    code: str
    summary: str = Field(default="", description="What it passed or failed, in a sentence.")
    score: int | None = Field(default=None, description="How many cases it passed, where they are counted.")
    diff: str | None = Field(default=None, description="The changes that were tested.")
    failing: list[str] = Field(default=[], description="The tests that failed, by node id.")
    crashed: bool = Field(default=False, description="The code raised an error, as against giving a wrong result.")


class ApprovalDecided(_Event):
    type: Literal["approval_decided"] = "approval_decided"
    step: str
    expert: str
    approved: bool


class AttemptFinished(_Event):
    """Only in a run that makes more than one attempt."""

    type: Literal["attempt_finished"] = "attempt_finished"
    method: str = Field(description="How it went about the task, in a few words.")
    answer: str | None
    evidence: Evidence | None


class Notice(_Event):
    type: Literal["notice"] = "notice"
    level: Literal["info", "warning"] = "info"
    message: str


class RunFinished(_Event):
    type: Literal["run_finished"] = "run_finished"
    run: Run
    unreachable: Literal["model", "sandbox"] | None = Field(default=None, description="What failed, if one did.")


Event = Annotated[
    RunStarted
    | RoundStarted
    | ModelCalled
    | ConductorReplied
    | ExpertCalled
    | CodeExecuted
    | ExpertReplied
    | AnswerChecked
    | ApprovalDecided
    | AttemptFinished
    | Notice
    | RunFinished,
    Field(discriminator="type"),
]


class TextWritten(BaseModel):
    """A piece of a model's reply, while it is being written. It is never stored, and goes only to those who ask.

    The `model_called` event of the same step ends it. A step that is tried again starts over after that event.
    """

    type: Literal["text_written"] = "text_written"
    run_id: str
    attempt: int
    step: str
    expert: str
    text: str
