"""The user's check and tests, executed in the sandbox."""

from functools import partial

from conductor.checks.command import Command
from conductor.checks.function import load_failure, run_check
from conductor.checks.named import kept_tests, named_tests
from conductor.checks.pairs import Pairs, has_pairs
from conductor.checks.suite import Suite
from conductor.errors import InputError
from conductor.records.events import AnswerChecked
from conductor.records.run import Request
from conductor.session import Session

_NEEDS_PYTEST = "import importlib.util\nassert importlib.util.find_spec('pytest')\ndef check(answer): ..."


class UserChecks:
    def __init__(self, session: Session) -> None:
        request = session.request
        self._session = session
        self._check = request.check
        self._tests: dict[str, Suite | Pairs | Command] = {}
        """By the name of their step."""
        if request.test_command:
            self._tests["command"] = Command(session, request.test_command)
        if request.tests:
            are_pairs = all(has_pairs(kept_tests(session.workspace, path)) for path, _ in named_tests(request))
            self._tests["tests"] = (Pairs if are_pairs else Suite)(session, request.tests)
        self.given = self.are_given(request)

    @staticmethod
    def are_given(request: Request) -> bool:
        return request.check is not None or bool(request.tests or request.test_command)

    async def load(self) -> None:
        """Find the user's mistakes before any model call is paid for, and what the tests say before any change."""
        session = self._session
        if self.given:
            await session.get_sandbox()
        if self._check is not None and (failure := await load_failure(session, self._check)):
            raise InputError(f"The check can't be loaded: {failure}")
        if isinstance(self._tests.get("tests"), Suite) and (failure := await load_failure(session, _NEEDS_PYTEST)):
            raise InputError(f"The tests can't be run, as this sandbox has no pytest: {failure}")
        for tests in self._tests.values():
            before, earlier = await tests.before(), session.tests_before
            if before and not (before.passed and earlier and not earlier.passed):
                session.tests_before = before

    async def run(self, round_number: int, answer: str, language: str = "") -> AnswerChecked | None:
        """The first rejection, or else the last pass. None where tests that passed before have nothing new to judge."""
        journal, result = self._session.journal, None
        await self._session.finish_files()
        if self._check is not None:
            step = f"{round_number}.check"
            result = journal.done(AnswerChecked, step) or await run_check(self._session, step, self._check, answer)
            journal.emit(result)
        for name, tests in self._tests.items():
            if result is None or result.passed:
                step = f"{round_number}.{name}"
                run = partial(tests.run, language=language) if isinstance(tests, Pairs) else tests.run
                if tested := journal.done(AnswerChecked, step) or await run(step, answer):
                    journal.emit(result := tested)
        return result
