"""The events, under the name that programs import them by."""

from conductor.records.events import (
    AnswerChecked,
    AttemptFinished,
    CodeExecuted,
    ConductorReplied,
    Event,
    ExpertCalled,
    ExpertReplied,
    ModelCalled,
    Notice,
    RoundStarted,
    RunFinished,
    RunStarted,
    TextWritten,
)

__all__ = [
    "AnswerChecked",
    "AttemptFinished",
    "CodeExecuted",
    "ConductorReplied",
    "Event",
    "ExpertCalled",
    "ExpertReplied",
    "ModelCalled",
    "Notice",
    "RoundStarted",
    "RunFinished",
    "RunStarted",
    "TextWritten",
]
