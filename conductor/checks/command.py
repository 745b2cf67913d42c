"""A check that is a shell command of the user's, such as `make test`."""

import posixpath
from collections.abc import Iterable
from dataclasses import replace

from conductor.checks.harness import Judgement
from conductor.checks.review import Review, Rules, review, tests_among
from conductor.checks.runners import run_command, run_pytest
from conductor.checks.suite_report import NOTHING_NEW, about_tests, missing_packages
from conductor.checks.work import Work
from conductor.errors import InputError
from conductor.records.events import AnswerChecked
from conductor.session import Session
from experts.repository.edits import source_of
from experts.repository.kinds import is_source
from sandbox.files.snapshot import Snapshot
from sandbox.languages import PYTHON, by_suffix
from sandbox.needs import shell_words, started_by

_NOT_FOUND = (126, 127)
_INTERPRETERS = ("sh", "bash", "zsh", "source", "python", "node", "tsx", "ruby", "perl", "php", "pytest")
_CANARY = "conductor_canary_must_fail"  # calling it is an error in any language


class Command:
    def __init__(self, session: Session, command: str) -> None:
        self._session = session
        self._command = command
        workspace = session.workspace
        self._attached = workspace.originals
        words = shell_words(command)
        self._named = {name for word in words for name in self._files_called(word)}
        scripts = {name for word in started_by(command, _INTERPRETERS) for name in self._files_called(word)}
        if not any(is_source(name) and name not in scripts for name in self._attached):
            scripts = set()  # then the script is itself the work
        is_test = tests_among(workspace)
        self._rules = Rules(
            lambda name: name in scripts or is_test(name),
            lambda name: "make" in words and posixpath.basename(name) in ("Makefile", "makefile", "GNUmakefile"),
            bool(session.request.edit_tests),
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
        if work.needs_no_test:
            return None
        if work.problem or work.is_empty:
            return work.refusal(step)
        judgement, summary = await self._judge_all(work.review)
        if judgement.verdicts[0].passed:
            before = self._session.tests_before
            if before and before.passed and not any(map(self._rules.is_test, work.edits)) and not work.review.added:
                summary += f" {NOTHING_NEW}"
            if touched := sorted(self._named & work.changes.keys()):
                summary += f" It names {', '.join(touched[:10])}, which the run changed."
        return await work.recorded(_checked(step, answer, judgement, f"{summary} {about_tests(work.review)}".strip()))

    async def _judge_all(self, found: Review) -> tuple[Judgement, str]:
        """The first run that fails, or else the first."""
        judgement = await self._judge(found.snapshot)
        if not judgement.verdicts[0].passed:
            return judgement, "The test command failed."
        if found.as_given and not (given := await self._judge(found.as_given)).verdicts[0].passed:
            return given, "The test command failed with your own tests, as you gave them."
        if await self._is_silenced(found.snapshot):
            reason = "With that change the command passes even where a test fails, so it no longer runs the tests."
            return replace(judgement, verdicts=[replace(judgement.verdicts[0], passed=False, reason=reason)]), reason
        added = [test.partition("::")[0] for test in found.added]
        is_narrow = "::" in self._command or " -k" in self._command
        if added and (is_narrow or (await self._with_canaries(found.snapshot, added)).verdicts[0].passed):
            if not (ids := [test for test in found.added if test.partition("::")[0].endswith(".py")]):
                return judgement, "The test command passed, but it doesn't run the added tests."
            if not (apart := await run_pytest(self._session, found.snapshot, ids)).verdicts[0].passed:
                return apart, "The test command passed, but the added tests failed."
        return judgement, "The test command passed."

    async def _is_silenced(self, snapshot: Snapshot) -> bool:
        """Whether it misses a failure, planted in every test file, that it meets among the user's own files."""
        tests = [name for name in self._attached if is_source(name) and self._rules.is_test(name)]
        if not (tests and (await self._with_canaries(snapshot, tests)).verdicts[0].passed):
            return False
        before, files = (
            (await self._with_canaries(self._attached, tests)).verdicts[0],
            self._session.workspace.files(snapshot),
        )
        # A script stops at its first failure, short of the planted one. Unless it exits itself, it must now get there.
        failed = (name for name in tests if not before.passed and posixpath.basename(name) in before.reason)
        return _CANARY in before.reason or any(
            not any(ending in source_of(files, name) for ending in ("exit", "Exit", "quit(", ".main("))
            for name in failed
        )

    async def _with_canaries(self, snapshot: Snapshot, tests: Iterable[str]) -> Judgement:
        files = self._session.workspace.files(snapshot)
        extra = {
            name: _with_canary(name, files[name].read_bytes(), at) for at, name in enumerate(tests) if name in files
        }
        return await run_command(self._session, snapshot, self._command, extra)

    async def _judge(self, snapshot: Snapshot) -> Judgement:
        return await run_command(self._session, snapshot, self._command)

    def _files_called(self, word: str) -> list[str]:
        """From the top, or from a folder that the command goes into."""
        path = posixpath.normpath(word.partition("::")[0])
        folders = [""] + [f"{posixpath.normpath(each)}/" for each in shell_words(self._command)]
        return [
            name
            for folder in folders
            if (entry := self._attached.get(name := folder + path)) and entry.kind != "folder"
        ]


def _with_canary(name: str, tests: bytes, number: int) -> bytes:
    planted = (by_suffix(name) or PYTHON).with_failure(tests.decode(errors="surrogateescape"), f"{_CANARY}_{number}")
    return planted.encode(errors="surrogateescape")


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
