"""Gives a result its verdict: by a grader where there is a target, else by the task's own check."""

from collections.abc import Awaitable, Callable

from conductor.answers.answer import is_no_solution
from conductor.errors import InputError
from conductor.evals.graders import Grader, extract_answer
from conductor.evals.results import Row
from conductor.evals.tasks import as_text
from experts.models import Model
from sandbox import Sandbox

NO_TARGET = "there is no target"


class Marker:
    def __init__(self, sandbox: Callable[[], Awaitable[Sandbox]], judge: Callable[[], Model] | None = None) -> None:
        self._sandbox, self._model = sandbox, judge
        self._graders: dict[str, Grader] = {}

    def require(self, name: str) -> None:
        """Find a wrong name or a missing library before any work is done."""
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
        grader = self._grader(name)
        if name == "tests":
            summary = (run.get("backing") or {}).get("summary") or as_text(run.get("reason"))
            has_passed = run.get("evidence") == "checked" and (run.get("backing") or {}).get("source") == "tests"
            return output, "correct" if has_passed else "wrong" if run else "undecided", summary
        if target or not grader.needs_target:
            grade = await grader.grade(input=as_text(row.get("input")), target=target or None, output=output)
            return grade.answer, grade.verdict, grade.detail
        if run.get("evidence") == "checked":
            return output, "correct", "it passed the check"
        if run.get("evidence") == "refuted" and (run.get("backing") or {}).get("source") in ("check", "tests"):
            return output, "wrong", "the check rejected it"
        return extract_answer(output), "undecided", NO_TARGET

    def _grader(self, name: str) -> Grader:
        if name not in self._graders:
            self._graders[name] = Grader(name, self._sandbox, self._model)
        return self._graders[name]
