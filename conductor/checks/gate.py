"""Decides whether an answer is accepted, and what backs it."""

import shlex
from collections.abc import Sequence
from dataclasses import replace

from conductor.answers.blocks import is_no_solution
from conductor.checks import UserChecks
from conductor.checks.evidence import computed_by
from conductor.checks.self_check import SelfCheck
from conductor.dialects.prompts import prompt
from conductor.dialects.references import BadReferenceError, expand_answer
from conductor.records.events import AnswerChecked
from conductor.records.run import Backing, Evidence, Outcome
from conductor.session import Session
from conductor.session.context import consult
from experts import Reply

_MOST_DOUBTS = 2


class Gate:
    def __init__(self, session: Session) -> None:
        self._session = session
        self.user_checks = UserChecks(session)
        self._self_check = SelfCheck(session)
        self._doubted: list[str] = []

    async def judge(self, round_number: int, answer: str, outputs: Sequence[Reply], last: bool) -> Outcome | str:
        """The run's outcome, or what to tell the conductor so that it tries again."""
        session = self._session
        if session.request.strategy == "conductor":
            try:
                answer = expand_answer(answer, session.request.task, outputs)
            except BadReferenceError as error:
                return str(error)
        if is_no_solution(answer):
            return Outcome("no_solution", reason="The model found no solution.")
        unchecked = Outcome("answered", answer, "claimed")
        if source := computed_by(answer, outputs):
            backing = self._backing(source.expert, source.code or "", source.value or source.output)
            unchecked = Outcome("answered", answer, "computed", backing)

        if self.user_checks.given:
            check = await self.user_checks.run(round_number, answer)
            if check.passed:
                return self._outcome(check, "checked")
            session.best = replace(self._outcome(check, "refuted"), status="exhausted")
            return prompt("rejected", source=check.source, reason=check.reason)

        session.best = unchecked  # it stands if time runs out during the self-check
        if not self._worth_a_self_check(source) or not (own := await self._self_check.run(round_number, answer)):
            return unchecked
        if own.passed:
            return self._outcome(own, "self_checked")
        refuted = replace(self._outcome(own, "refuted"), reason="A self-check, which may be wrong, rejected it.")
        if last or answer in self._doubted or len(self._doubted) >= _MOST_DOUBTS:
            return refuted
        self._doubted.append(answer)
        session.best = replace(refuted, status="exhausted")
        return prompt("doubted", code=self._self_check.source, reason=own.reason)

    async def rerun(self, answer: str, backing: Backing) -> tuple[bool, str]:
        """Whether what backed `answer` still does, and its output."""
        if backing.source in ("check", "tests"):
            check = await self.user_checks.run(0, answer)
            return check.passed, check.reason
        if backing.source == "self-check":
            execution = await self._session.execute("0", backing.source, backing.code)
            return execution.status == "ok", execution.stdout.strip()
        reply = await consult(self._session, "0", self._session.registry.find(backing.source), backing.code)
        return computed_by(answer, [reply]) is not None, reply.output

    def keep_unformatted(self, reply: str) -> None:
        """Text that is no final answer is still better than nothing, should the run end without one."""
        if reply and self._session.best.evidence in (None, "claimed"):
            self._session.best = Outcome("exhausted", reply, "claimed")

    def _worth_a_self_check(self, source: Reply | None) -> bool:
        """A program can hold a slip that a check would catch, but a small model's check is the likelier slip."""
        session = self._session
        if session.request.strategy != "conductor" or not session.request.self_check:
            return False
        return source is None or (source.expert != "Calculator" and not session.get_model().guided)

    def _outcome(self, check: AnswerChecked, evidence: Evidence) -> Outcome:
        return Outcome("answered", check.answer, evidence, self._backing(check.source, check.code, check.reason))

    def _backing(self, source: str, code: str, output: str) -> Backing:
        session, files = self._session, self._session.request.files
        if session.journal.is_stored and (source == "tests" or session.workspace.files()):
            command = ["runs", "rerun", session.request.id]
        elif source in ("Python", "check", "self-check", "tests"):
            command = ["exec", "-", *(word for file in files for word in ("--file", file.name))]
        else:
            command = ["expert", source, "-"]
        return Backing(source=source, code=code, output=output, rerun=shlex.join(["conductor", *command]))
