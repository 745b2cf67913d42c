"""A check that is a shell command of the user's, such as `make test`."""

from collections.abc import Sequence
from dataclasses import replace

from conductor.checks.canaries import is_silenced, with_canaries
from conductor.checks.command_files import CommandFiles
from conductor.checks.exits import with_failing_exits
from conductor.checks.harness import Judgement
from conductor.checks.review import Rules, review, split_tests, tests_among
from conductor.checks.runners import run_command, run_pytest
from conductor.checks.suite_report import NOTHING_NEW, about_tests, missing_packages
from conductor.checks.work import Work
from conductor.errors import InputError
from conductor.records.events import AnswerChecked
from conductor.session import Session
from experts.repository.edits import source_of
from experts.repository.kinds import is_source
from sandbox.files.snapshot import Snapshot, laid_over, parents
from sandbox.languages import by_suffix

_NOT_FOUND = (126, 127)
_NO_TESTS = "The command passed, as it did before. But no tests were found among the files, so it may have run none."


class Command:
    def __init__(self, session: Session, command: str) -> None:
        self._session = session
        self._command = command
        self._attached = session.workspace.originals
        self._files = files = CommandFiles(session.workspace, command)
        is_test, may_edit = tests_among(session.workspace), bool(session.request.edit_tests)
        self._rules = Rules(
            lambda name: name in files.scripts or is_test(name) or files.is_makefile(name),
            lambda name: files.is_makefile(name) and not (may_edit and name in self._attached),
            may_edit,
        )

    async def before(self) -> AnswerChecked:
        if (await self._session.get_sandbox()).name == "restricted":
            raise InputError("The restricted sandbox starts no process, so it can't run a test command.")
        workspace = self._session.workspace
        judgement = await self._judge(base := review(workspace, workspace.base, self._rules).snapshot)
        verdict = judgement.verdicts[0]
        faults = verdict.details if base == self._attached else {}  # an earlier turn's are the model's to mend
        if faults.get("status") in _NOT_FOUND:
            raise InputError(f"The test command can't be run in the sandbox:\n{verdict.reason}")
        if missing := [name for name in faults.get("missing", ()) if name not in self._session.request.task]:
            raise InputError(missing_packages(missing))
        summary = f"Before any change, the test command {'passed already' if verdict.passed else 'failed'}."
        check = _checked("0.command", "", judgement, summary)
        return check.model_copy(update={"reason": f"$ {self._command}\n{check.reason}\n{summary}"})

    async def run(self, step: str, answer: str) -> AnswerChecked | None:
        work = await Work.of(self._session, answer, self._rules)
        is_testable = not (work.needs_no_test or work.problem or work.is_empty)
        judgement = await self._judge_without_products(work) if is_testable else None
        if work.needs_no_test:
            return None
        if work.is_empty or not judgement:
            return work.refusal(step)
        judgement, summary = await self._confirmed(work, judgement)
        before, score = self._session.tests_before, None
        if judgement.verdicts[0].passed:
            if before and before.passed and not self._tests_in(work.snapshot):
                summary, score = _NO_TESTS, 0
            elif before and before.passed and not any(map(self._rules.is_test, work.edits)) and not work.review.added:
                summary += f" {NOTHING_NEW}"
            if touched := sorted(self._files.used & work.changes.keys()):
                summary += f" It uses {', '.join(touched[:10])}, which the run changed."
        check = _checked(step, answer, judgement, f"{summary} {about_tests(work.review)}".strip())
        return await work.recorded(check.model_copy(update={"score": score}))

    async def _judge_without_products(self, work: Work) -> Judgement:
        """A new file that the command itself makes is left from the model's run of it, and is no part of the work."""
        new = [name for name in work.snapshot if name not in self._attached]
        judgement = await self._judge(work.snapshot, new)
        if not (products := judgement.verdicts[0].details.get("written")):
            return judgement
        with_folders = [*products, *{each for name in products for each in parents(name)}.intersection(new)]
        without = await self._judge(laid_over(work.snapshot, dict.fromkeys(with_folders)), products)
        if without.verdicts[0].details.get("written") != products:
            return judgement  # it only rewrites them, as a formatter does
        await work.discard(with_folders, self._rules)
        return without

    async def _confirmed(self, work: Work, judgement: Judgement) -> tuple[Judgement, str]:
        """An exit status of 0 doesn't say that the tests ran. Returns the first run that fails, or else the first."""
        session, command, found = self._session, self._command, work.review
        if not judgement.verdicts[0].passed:
            return judgement, "The test command failed."
        if found.as_given and not (given := await self._judge(found.as_given)).verdicts[0].passed:
            return given, "The test command failed with your own tests, as you gave them."
        if reason := await self._why_no_pass(work):
            return replace(judgement, verdicts=[replace(judgement.verdicts[0], passed=False, reason=reason)]), reason
        added = [test.partition("::")[0] for test in found.added]
        is_narrow = "::" in command or " -k" in command
        if added and (is_narrow or (await with_canaries(session, command, found.snapshot, added)).passed):
            if not (ids := [test for test in found.added if test.partition("::")[0].endswith(".py")]):
                return judgement, "The test command passed, but it doesn't run the added tests."
            if not (apart := await run_pytest(session, found.snapshot, ids)).verdicts[0].passed:
                return apart, "The test command passed, but the added tests failed."
        return judgement, "The test command passed."

    async def _why_no_pass(self, work: Work) -> str:
        session, tests = self._session, self._tests_in(self._attached)
        if await is_silenced(session, self._command, work.snapshot, list(tests)):
            return "With that change the command passes even where a test fails, so it no longer runs the tests."
        given, failing = session.workspace.files(self._attached), {}
        for name in work.changes:
            if (language := by_suffix(name)) and not self._rules.is_test(name):
                alike = (text for each, text in tests.items() if (by_suffix(each) or language).exits == language.exits)
                old, new = source_of(given, name).replace("\r\n", "\n"), work.text(name)
                if (altered := with_failing_exits(old, new, "\n".join(alike), language)) != new:
                    failing[name] = altered.encode(errors="replace")
        if failing and not (await run_command(session, work.snapshot, self._command, failing)).verdicts[0].passed:
            return f"A new exit in {', '.join(failing)} ends the tests before they have finished. That is no pass."
        return ""

    def _tests_in(self, snapshot: Snapshot) -> dict[str, str]:
        """Their source, by file."""
        files = self._session.workspace.files(snapshot)
        return {
            name: text
            for name in filter(is_source, files)
            if (text := source_of(files, name) if self._rules.is_test(name) else split_tests(files, name)[1])
        }

    async def _judge(self, snapshot: Snapshot, watched: Sequence[str] = ()) -> Judgement:
        return await run_command(self._session, snapshot, self._command, watched=watched)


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
