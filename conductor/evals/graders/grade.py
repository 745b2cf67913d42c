"""What a grader returns."""

from typing import Literal

from pydantic import BaseModel

Verdict = Literal["correct", "wrong", "undecided", "error"]

Finding = tuple[Verdict, str]
"""A verdict and its reason."""


class Grade(BaseModel):
    """`undecided`: the grader can't tell. `error`: the task is malformed or the grader failed."""

    answer: str | None
    verdict: Verdict
    detail: str = ""


class UngradableError(Exception):
    """No answer could be graded: the fault is the task's or the grader's."""
