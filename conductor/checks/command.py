"""A check that is a shell command of the user's, such as `make test`."""

from conductor.checks.harness import Judgement, run_harness
from conductor.checks.suite import is_test_code
from conductor.checks.suite_report import missing_packages
from conductor.checks.work import Work, with_originals
from conductor.errors import InputError
from conductor.records.events import AnswerChecked
from conductor.session import Session
from sandbox.files.snapshot import Snapshot

_NOT_FOUND = (126, 127)


class Command:
    def __init__(self, session: Session, command: str) -> None:
        self._session = session
        self._command = command
        self._attached = session.workspace.originals

    async def before(self) -> AnswerChecked:
        if (await self._session.get_sandbox()).name == "restricted":
            raise InputError("The restricted sandbox starts no process, so it can't run a test command.")
        workspace = self._session.workspace
        judgement = await self._judge(base := with_originals(workspace, workspace.base, self._is_protected))
        verdict = judgement.verdicts[0]
        faults = verdict.details if base == self._attached else {}  # an earlier turn's are the model's to mend
        if faults.get("status") in _NOT_FOUND:
            raise InputError(f"The test command can't be run in the sandbox:\n{verdict.reason}")
        if missing := [name for name in faults.get("missing", ()) if name not in self._session.request.task]:
            raise InputError(missing_packages(missing))
        summary = f"Before any change, the test command {'passed already' if verdict.passed else 'failed'}."
        check = _checked("0.command", "", judgement, summary)
        return check.model_copy(update={"reason": f"$ {self._command}\n{check.reason}\n{summary}"})

    async def run(self, step: str, answer: str) -> AnswerChecked:
        work = await Work.of(self._session, answer, self._is_protected)
        if work.problem or work.is_empty:
            reason = work.problem or "No file was edited. Edit the files, or answer with a unified diff."
            return AnswerChecked(step=step, source="tests", answer=answer, passed=False, reason=reason, code="")
        judgement = await self._judge(work.snapshot)
        summary = f"The test command {'passed' if judgement.verdicts[0].passed else 'failed'}."
        return await work.recorded(_checked(step, answer, judgement, summary))

    def _is_protected(self, name: str) -> bool:
        """The user's tests, and scripts that the command runs, are used as they were attached."""
        is_runner = name in self._command.replace("./", " ").split() and not name.endswith(".py")
        is_runner |= name == "Makefile" and "make" in self._command.split()
        return (name in self._attached and (is_runner or is_test_code(name))) or name.endswith("conftest.py")

    async def _judge(self, snapshot: Snapshot) -> Judgement:
        seconds = self._session.settings.test_timeout
        return await run_harness(self._session, ["command.txt"], {"COMMAND": self._command}, snapshot, seconds=seconds)


def _checked(step: str, answer: str, judgement: Judgement, summary: str) -> AnswerChecked:
    verdict = judgement.verdicts[0]
    return AnswerChecked(
        step=step,
        source="tests",
        answer=answer,
        passed=verdict.passed,
        reason=verdict.reason,
        code=judgement.program,
        summary=summary,
    )
