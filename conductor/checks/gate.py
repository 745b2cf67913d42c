"""Decides whether an answer is accepted, and what backs it."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace

from conductor.answers.blocks import is_no_solution
from conductor.answers.code import code_in
from conductor.checks import UserChecks
from conductor.checks.evidence import computed_by
from conductor.checks.examples import code_to_try, try_code
from conductor.checks.schema import fit, only_value
from conductor.dialects.briefing import code_task
from conductor.dialects.prompts import prompt
from conductor.dialects.references import BadReferenceError, expand_answer
from conductor.dialects.turn import Answer
from conductor.records.events import AnswerChecked
from conductor.records.run import Backing, Outcome
from conductor.session import Session
from conductor.session.context import consult
from experts import Reply
from experts.text import fences
from sandbox import SandboxUnavailableError

_CHECKS = ("check", "tests", "self-check", "examples", "trial")
_DISPUTES_AN_EXAMPLE = re.compile(
    r"\b(?:example|sample|doctest|assert(?:ion)?|test case|expected (?:output|result|value))s?\b[^.\n]{0,60}? "
    r"(?:(?:is|are|seems?|appears?|looks?|must)(?: to)?(?: be)? (?:wrong|incorrect|mistaken|a (?:typo|mistake))"
    r"|contradicts?|has a (?:typo|mistake))\b",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Verdict:
    accepted: Outcome | None = None
    refuted: Outcome | None = None
    """What to keep of an answer that a check rejected, should no better one come."""
    feedback: str = ""
    """What to tell the conductor, if it wasn't accepted."""


class Gate:
    def __init__(self, session: Session, references: bool = False, tries_code: bool = False) -> None:
        self._session = session
        self._references = references
        self._tries_code = tries_code and session.request.answer_schema is None
        self._task = code_task(session.request)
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
        if session.request.answer_schema is not None:
            fitted = await fit(session, round_number, text)
            if fitted.feedback:
                return Verdict(refuted=Outcome("exhausted", text, "refuted"), feedback=fitted.feedback)
            text, answer = fitted.text, replace(answer, is_prose=fitted.is_prose)
        elif session.request.check is not None:
            text = self._unfenced(text)
        outcome = Outcome("answered", text, "claimed", explanation=explanation, is_prose=answer.is_prose)

        if self._user_checks.given:
            check = await self._user_checks.run(round_number, text)
            # The user's check has the last word, though it may never have run the code.
            tried = await self._try(round_number, text) if check.passed and check.source == "check" else None
            if tried and not tried.passed:
                session.journal.warn(f"Your check passed this code, but: {tried.summary}")
            return self._verdict(outcome, check)
        if tried := await self._try(round_number, text):
            return self._verdict(outcome, tried)
        if source := await self._computed_by(text, outputs):
            backing = self._backing(source.expert, source.code or "", source.value or source.output)
            outcome = replace(outcome, evidence="computed", backing=backing)
        return Verdict(outcome)

    async def rerun(self, answer: str, backing: Backing) -> tuple[bool, str]:
        """Whether what backed `answer` still does, and its output."""
        session = self._session
        if backing.source in ("check", "tests"):
            check = await self._user_checks.run(0, answer)
            return check.passed, check.reason
        if backing.source in ("examples", "trial"):
            check = await try_code(session, "0", answer, code_to_try(answer, self._task) or answer, self._task)
            return check.passed, check.reason
        if backing.source == "self-check":
            execution = await session.execute("0", backing.source, backing.code)
            return execution.status == "ok", execution.stdout.strip()
        reply = await consult(session, "0", session.registry.find(backing.source), backing.code)
        return await self._computed_by(answer, [reply]) is not None, reply.value or reply.output

    def _verdict(self, outcome: Outcome, check: AnswerChecked) -> Verdict:
        backing = self._backing(check.source, check.code, check.reason, check.summary)
        outcome = replace(outcome, backing=backing, score=check.score, tested=check.step.rpartition(":")[2])
        if check.answer != outcome.answer:  # it told of other code than was tested
            outcome = replace(outcome, answer=check.answer, explanation=None)
        if check.passed:
            return Verdict(outcome if check.source == "trial" else replace(outcome, evidence="checked"))
        best = self._session.best
        has_scores = best.score is not None and check.score is not None
        gain = (check.score or 0) - (best.score or 0) if has_scores else 1
        if check.source == "examples" and check.score != -1 and gain >= 0 and _disputes(outcome):
            return Verdict(outcome)
        told = {"examples": "failed_examples", "trial": "failed_trial"}.get(check.source, "rejected")
        refuted = replace(outcome, status="exhausted", evidence="refuted") if gain > 0 else best
        return Verdict(refuted=refuted, feedback=prompt(told, source=check.source, reason=check.reason))

    async def _try(self, round_number: int, answer: str) -> AnswerChecked | None:
        session, step = self._session, f"{round_number}.examples"
        if not (self._tries_code and (code := code_to_try(answer, self._task))):
            return None
        try:
            check = session.journal.done(AnswerChecked, step) or await try_code(session, step, answer, code, self._task)
        except SandboxUnavailableError as error:
            session.journal.warn(f"The code in the answer was not run. {error}")
            return None
        session.journal.emit(check)
        return check

    async def _computed_by(self, answer: str, outputs: Sequence[Reply]) -> Reply | None:
        source = await computed_by(answer, outputs, self._session.comparer)
        if source or self._session.request.answer_schema is None:
            return source
        return await computed_by(only_value(answer), outputs, self._session.comparer)

    def _unfenced(self, answer: str) -> str:
        blocks = fences(answer)
        if len(blocks) == 1 and (self._task.wants_code or blocks[0].end - blocks[0].start >= len(answer.strip())):
            return blocks[0].body
        return (blocks and self._task.wants_code and code_in(answer)) or answer

    def _backing(self, source: str, code: str, output: str, summary: str = "") -> Backing:
        session, files = self._session, self._session.request.files
        needs_the_run = source == "tests" or (source == "examples" and self._task.samples)
        if session.journal.is_stored and (needs_the_run or session.workspace.number):
            command = ["runs", "rerun", session.request.id]
        elif source in _CHECKS or session.registry.find(source).traits.runs_code:
            command = ["exec", "-", *(word for file in files for word in ("--file", file.name))]
        else:
            command = ["expert", source, "-"]
        rerun = shlex.join(["conductor", *command])
        return Backing(source=source, code=code, output=output, rerun=rerun, summary=summary)


def _disputes(outcome: Outcome) -> bool:
    """People mistype examples, and a model that says so may be right."""
    return bool(_DISPUTES_AN_EXAMPLE.search(outcome.explanation or ""))
