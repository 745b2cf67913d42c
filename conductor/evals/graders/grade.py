"""What a grader returns."""

from pydantic import BaseModel

from conductor.answers.algebra import Finding, Verdict

__all__ = ["Finding", "Grade", "UngradableError", "Verdict"]


class Grade(BaseModel):
    """`undecided`: the grader can't tell. `error`: the task is malformed or the grader failed."""

    answer: str | None
    verdict: Verdict
    detail: str = ""


class UngradableError(Exception):
    """No answer could be graded: the fault is the task's or the grader's."""
