"""Decides whether an answer is accepted, and what backs it."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace

from conductor.answers.blocks import is_no_solution
from conductor.checks import UserChecks
from conductor.checks.evidence import computed_by
from conductor.dialects.prompts import prompt
from conductor.dialects.references import BadReferenceError, expand_answer
from conductor.dialects.turn import Answer
from conductor.records.run import Backing, Outcome
from conductor.session import Session
from conductor.session.context import consult
from experts import Reply

_CHECKS = ("check", "tests", "self-check")


@dataclass(frozen=True)
class Verdict:
    accepted: Outcome | None = None
    refuted: Outcome | None = None
    """What to keep of an answer that a check rejected, should no better one come."""
    feedback: str = ""
    """What to tell the conductor, if it wasn't accepted."""


class Gate:
    def __init__(self, session: Session, references: bool = False) -> None:
        self._session = session
        self._references = references
        self._user_checks = UserChecks(session)

    async def judge(self, round_number: int, answer: Answer, outputs: Sequence[Reply]) -> Verdict:
        session, text = self._session, answer.text
        if self._references:
            try:
                text = expand_answer(text, session.request.task, outputs)
            except BadReferenceError as error:
                return Verdict(feedback=str(error))
        explanation = answer.explanation or None
        if is_no_solution(text):
            return Verdict(Outcome("no_solution", reason="The model found no solution.", explanation=explanation))
        outcome = Outcome("answered", text, "claimed", explanation=explanation, is_prose=answer.is_prose)

        if self._user_checks.given:
            check = await self._user_checks.run(round_number, text)
            outcome = replace(outcome, backing=self._backing(check.source, check.code, check.reason))
            if check.answer != text:  # it told of other code than was tested
                outcome = replace(outcome, answer=check.answer, explanation=None)
            if check.passed:
                return Verdict(replace(outcome, evidence="checked"))
            feedback = prompt("rejected", source=check.source, reason=check.reason)
            return Verdict(refuted=replace(outcome, status="exhausted", evidence="refuted"), feedback=feedback)

        if source := await computed_by(text, outputs, session.comparer):
            backing = self._backing(source.expert, source.code or "", source.value or source.output)
            outcome = replace(outcome, evidence="computed", backing=backing)
        return Verdict(outcome)

    async def rerun(self, answer: str, backing: Backing) -> tuple[bool, str]:
        """Whether what backed `answer` still does, and its output."""
        session = self._session
        if backing.source in ("check", "tests"):
            check = await self._user_checks.run(0, answer)
            return check.passed, check.reason
        if backing.source == "self-check":
            execution = await session.execute("0", backing.source, backing.code)
            return execution.status == "ok", execution.stdout.strip()
        reply = await consult(session, "0", session.registry.find(backing.source), backing.code)
        return await computed_by(answer, [reply], session.comparer) is not None, reply.output

    def _backing(self, source: str, code: str, output: str) -> Backing:
        session, files = self._session, self._session.request.files
        if session.journal.is_stored and (source == "tests" or session.workspace.files()):
            command = ["runs", "rerun", session.request.id]
        elif source in _CHECKS or session.registry.find(source).traits.runs_code:
            command = ["exec", "-", *(word for file in files for word in ("--file", file.name))]
        else:
            command = ["expert", source, "-"]
        return Backing(source=source, code=code, output=output, rerun=shlex.join(["conductor", *command]))
