"""The user's check and tests, executed in the sandbox."""

from conductor.checks.function import load_failure, run_check
from conductor.checks.suite import Suite
from conductor.errors import InputError
from conductor.records.events import AnswerChecked
from conductor.records.run import Request
from conductor.session import Session

_NEEDS_PYTEST = "import importlib.util\nassert importlib.util.find_spec('pytest')\ndef check(answer): ..."


class UserChecks:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._check = session.request.check
        self._suite = Suite(session, session.request.tests) if session.request.tests else None
        self.given = self.are_given(session.request)

    @staticmethod
    def are_given(request: Request) -> bool:
        return request.check is not None or request.tests is not None

    async def load(self) -> None:
        """Find the user's mistakes before any model call is paid for."""
        if self.given:
            await self._session.get_sandbox()
        if self._check is not None and (failure := await load_failure(self._session, self._check)):
            raise InputError(f"The check can't be loaded: {failure}")
        if self._suite and (failure := await load_failure(self._session, _NEEDS_PYTEST)):
            raise InputError(f"The tests can't be run, as this sandbox has no pytest: {failure}")

    async def run(self, round_number: int, answer: str) -> AnswerChecked:
        """The first rejection, or else the last pass."""
        journal, result = self._session.journal, None
        if self._check is not None:
            step = f"{round_number}.check"
            result = journal.done(AnswerChecked, step) or await run_check(self._session, step, self._check, answer)
            journal.emit(result)
        if self._suite and (result is None or result.passed):
            step = f"{round_number}.tests"
            result = journal.done(AnswerChecked, step) or await self._suite.run(step, answer)
            journal.emit(result)
        assert result, "the user gave no check"
        return result
