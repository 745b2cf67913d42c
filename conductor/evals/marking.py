"""Gives a result its verdict: by a grader where there is a target, else by the task's own check."""

import re
from collections.abc import Awaitable, Callable

from conductor.answers.blocks import is_no_solution
from conductor.errors import InputError
from conductor.evals.graders import GRADERS, Grader, extract_answer
from conductor.evals.graders.code import looks_like_tests
from conductor.evals.graders.number import WHOLE_NUMBER, target_number
from conductor.evals.results import Row
from conductor.evals.tasks import as_text
from sandbox import Sandbox

AUTO = "auto"
NO_TARGET = "there is no target"

_OPTION = re.compile(r"\([A-Za-z]\)")
_FORMULA = re.compile(r"\\[a-zA-Z]|[\^√π]|\b(?:sqrt|pi)\b|\d\*\*\d")
_WORD = re.compile(r"\b(?!(?:sqrt|sin|cos|tan|log|exp|and)\b)[^\W\d_]{3}")
_ALGEBRA = re.compile(r"[\d=+*/<>]")
_PAIR = re.compile(r"-?\d+,\d\d?")  # -2,1 is two roots or one decimal
_SEVERAL = re.compile(r"\d(?:, ?|,? (?:and|or) )(?:\w ?= ?)?-?\d")
# Read as algebra, two dates or codes could come out equal.
_DATE_OR_CODE = re.compile(r"\d+(?:[-/:]\d+){2,}|\d\d?\.\d\d?\.\d+|[^\W\d]+-?\d\w*")


class Marker:
    def __init__(self, sandbox: Callable[[], Awaitable[Sandbox]]) -> None:
        self._sandbox = sandbox
        self._graders: dict[str, Grader] = {}

    def require(self, name: str) -> None:
        """Find a wrong name or a missing library before any work is done."""
        if name not in (AUTO, *GRADERS):
            raise InputError(f"There is no grader named {name!r}. Choose from: {', '.join((AUTO, *GRADERS))}.")
        if name != AUTO:
            self._grader(name)

    async def mark(self, row: Row, grader: str) -> Row:
        """The row's `answer`, `verdict`, `detail` and `grader`."""
        try:
            answer, verdict, detail = await self._judge(row, grader)
        except InputError as error:  # a stored row names a grader that is unknown or needs an extra
            answer, verdict, detail = extract_answer(as_text(row.get("output"))), "error", str(error)
        return {"answer": answer or None, "verdict": verdict, "detail": detail, "grader": grader}

    async def aclose(self) -> None:
        for grader in self._graders.values():
            await grader.aclose()

    async def _judge(self, row: Row, name: str) -> tuple[str | None, str, str]:
        target, output = as_text(row.get("target")), as_text(row.get("output"))
        run = row if row.get("task_key") else {}  # in other files these names may mean anything
        if run.get("status") in ("failed", "cancelled"):
            return None, "error", as_text(run.get("reason"))
        if run.get("status") == "no_solution" and target and is_no_solution(target):
            return output or "No solution", "correct", "the target also says that there is no solution"
        grader = self._grader(_suited_to(target, output) if name == AUTO else name)
        if target or not grader.needs_target:
            grade = await grader.grade(input=as_text(row.get("input")), target=target or None, output=output)
            return grade.answer, grade.verdict, grade.detail
        if run.get("evidence") == "checked":
            return output, "correct", "it passed the check"
        if run.get("evidence") == "refuted" and (run.get("backing") or {}).get("source") == "check":
            return output, "wrong", "the check rejected it"
        return extract_answer(output), "undecided", NO_TARGET

    def _grader(self, name: str) -> Grader:
        if name not in self._graders:
            self._graders[name] = Grader(name, self._sandbox)
        return self._graders[name]


def _suited_to(target: str, output: str) -> str:
    if looks_like_tests(target):
        return "code"
    if _OPTION.fullmatch(target) or (len(target) == 1 and target.isalpha() and _OPTION.match(extract_answer(output))):
        return "choice"
    if not target or _DATE_OR_CODE.fullmatch(target):
        return "exact"
    if _PAIR.fullmatch(target) and _SEVERAL.search(extract_answer(output)):
        return "math"
    if WHOLE_NUMBER.fullmatch(target) or target_number(target):
        return "math" if _FORMULA.search(output) and _FORMULA.search(extract_answer(output)) else "number"
    if _FORMULA.search(target) or (_ALGEBRA.search(target) and not _WORD.search(target)):
        return "math"
    return "exact"
