"""What a client may see of a run. The server's paths and addresses stay in its log and its store."""

import re
from typing import Literal

from pydantic import BaseModel, Field

from conductor.records import events
from conductor.records.run import Run, Strategy
from experts import Reply
from sandbox import Execution

_ADDRESS = re.compile(r"\b[a-z][a-z+]{1,12}://[^\s'\"()]*[^\s'\"().,:]|\b\d{1,3}(?:\.\d{1,3}){3}\b(?::\d+)?")
_AT_ADDRESS = re.compile(rf" at (?:{_ADDRESS.pattern})")
_AS_SUBJECT = re.compile(rf"(?:^|(?<=\. ))(?:{_ADDRESS.pattern})(?= [a-z])")
_WITHIN_SENTENCE = r"(?:(?!\. )[^\n]){0,200}"
_ADVICE = re.compile(
    rf"(?<=[.)]) (?:Check|Set|Raise|Lower|See|Use|Try|Run|Start|Install|Give|Pass|Add|Or|If)\b{_WITHIN_SENTENCE}?"
    rf"(?: --[a-z]|\b[A-Za-z]+_[A-Za-z]|`conductor |\bpip install ){_WITHIN_SENTENCE}(?:\.|$)"
)
_IN_WORDS = {"max_cost": "the limit on cost", "max_tokens": "the limit on tokens", "max_rounds": "the limit on rounds"}
_SETTING = re.compile(rf"(?<= )(?:{'|'.join(_IN_WORDS)})(?= )")
_FOLDERS = re.compile(r"(?<![\w./])(?:/[^\s/'\"]+)+/")
_OUR_FAILURE = re.compile(r"Expert .{1,80}? (?:failed|is unavailable): ")


class RunStarted(BaseModel):
    """Also the first event after a resume."""

    type: Literal["run_started"] = "run_started"
    run_id: str
    seq: int
    at: float
    attempt: int
    model: str
    strategy: Strategy | None
    task: str
    background: str
    files: list[str] = Field(description="The names of the attached files and folders.")
    check: str | None
    tests: bool = Field(description="Whether it was given tests, or a command that tests it.")
    follows: str | None
    attempts: int | None


PublicEvent = (
    RunStarted
    | events.RoundStarted
    | events.ModelCalled
    | events.ConductorReplied
    | events.ExpertCalled
    | events.CodeExecuted
    | events.ExpertReplied
    | events.AnswerChecked
    | events.ApprovalDecided
    | events.AttemptFinished
    | events.Notice
    | events.RunFinished
)


def discreet(message: str) -> str:
    """For our own messages only: a user's, a model's or a program's text is never changed.

    Advice on flags, variables and settings goes too, as only the server's operator could take it.
    """
    message = _SETTING.sub(lambda name: _IN_WORDS[name[0]], _ADVICE.sub("", message))
    message = _AS_SUBJECT.sub("The model's endpoint", _AT_ADDRESS.sub("", message))
    return _FOLDERS.sub("…/", _ADDRESS.sub("its address", message))


def public_run(run: Run) -> Run:
    reason = run.reason and discreet(run.reason)
    return run.model_copy(update={"model": discreet(run.model), "reason": reason, "saved": {}})


def public_execution(execution: Execution) -> Execution:
    return execution.model_copy(update={"saved": {}})


def public_reply(reply: Reply) -> Reply:
    if not reply.ok and _OUR_FAILURE.match(reply.output):
        return reply.model_copy(update={"output": discreet(reply.output)})
    return reply


def public_event(event: events.Event) -> PublicEvent:
    match event:
        case events.RunStarted(request=request):
            return RunStarted(
                **event.model_dump(include={"run_id", "seq", "at", "attempt"}),
                **request.model_dump(include={"strategy", "task", "background", "check", "follows", "attempts"}),
                model=discreet(event.model),
                files=[file.name for file in request.files],
                tests=bool(request.tests or request.test_command),
            )
        case events.ModelCalled():
            return event.model_copy(update={"model": discreet(event.model)})
        case events.ExpertReplied():
            return event.model_copy(update={"reply": public_reply(event.reply)})
        case events.Notice():
            return event.model_copy(update={"message": discreet(event.message)})
        case events.RunFinished():
            return event.model_copy(update={"run": public_run(event.run)})
    return event
