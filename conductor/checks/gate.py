"""Decides whether an answer is accepted, and what backs it."""

import json
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace

from conductor.answers.answer import Answer, code_answer, json_answer, stated_answer
from conductor.answers.code import code_in, programs_in
from conductor.answers.other_code import other_language
from conductor.checks import UserChecks
from conductor.checks.evidence import Tracer, has_data, numbers_of
from conductor.checks.examples import code_to_try, try_code
from conductor.checks.schema import fit
from conductor.checks.suite_report import NOTHING_CHANGED
from conductor.checks.work import NOT_EDITED
from conductor.dialects.briefing import code_task
from conductor.dialects.prompts import prompt
from conductor.dialects.references import REFERENCE, BadReferenceError, expand_answer
from conductor.records.events import AnswerChecked, ExpertReplied, Notice
from conductor.records.run import Backing
from conductor.session import Session
from conductor.session.context import consult
from conductor.session.outcome import Outcome
from experts import Reply
from experts.text import fences, python_fences
from sandbox import SandboxUnavailableError
from sandbox.languages import PYTHON

_CHECKS = ("check", "tests", "self-check", "examples", "trial")


@dataclass(frozen=True)
class Verdict:
    accepted: Outcome | None = None
    refuted: Outcome | None = None
    """What to keep of an answer that is sent back, should no better one come."""
    feedback: str = ""
    """What to tell the conductor, if it wasn't accepted."""
    check: AnswerChecked | None = None
    """What rejected it."""


class Gate:
    def __init__(self, session: Session, references: bool = False, tries_code: bool = False) -> None:
        self._session = session
        self._references = references
        self._tries_code = tries_code and session.request.answer_schema is None
        self._may_send_back = tries_code and not session.get_model().guided
        self._task = code_task(session.request)
        self._user_checks = UserChecks(session)

    async def judge(self, round_number: int, answer: Answer, outputs: Sequence[Reply]) -> Verdict:
        session = self._session
        if self._references and answer.submitted is None and REFERENCE.search(answer.text):
            try:
                written = expand_answer(answer.text, session.request.task, outputs)
            except BadReferenceError as error:
                return Verdict(feedback=str(error))
            answer = replace(stated_answer(written, answer.explanation), text=written)
        if answer.is_no_solution:
            reason = "The model found no solution."
            return Verdict(Outcome("no_solution", reason=reason, explanation=answer.explanation))
        if session.request.answer_schema is not None:
            fitted = await fit(session, round_number, _as_json(answer))
            if fitted.feedback:
                return Verdict(refuted=Outcome("exhausted", answer, "refuted"), feedback=fitted.feedback)
            answer = json_answer(fitted.text, answer.explanation)
        elif session.request.check is not None:
            answer = self._unfenced(answer)
        outcome, text = Outcome("answered", answer, "claimed"), answer.text

        if self._user_checks.given:
            if not (check := await self._user_checks.run(round_number, text, answer.language)):
                return self._untested(round_number, await self._traced(outcome, answer, outputs))
            # The user's check has the last word, though it may never have run the code.
            tried = await self._try(round_number, answer) if check.passed and check.source == "check" else None
            if tried and not tried.passed:
                session.journal.warn(f"Your check passed this code, but: {tried.summary}")
            return self._verdict(outcome, check)
        if tried := await self._try(round_number, answer):
            return self._verdict(outcome, tried)
        return self._with_second_chance(round_number, await self._traced(outcome, answer, outputs), outputs)

    def _untested(self, round_number: int, outcome: Outcome) -> Verdict:
        """Most likely the task was a question. Code may have been meant as an edit, so it goes back once."""
        session, before = self._session, self._session.tests_before
        assert before
        session.workspace.note_tested(before.step, session.workspace.base)
        backing = outcome.backing or self._backing("tests", before.code, before.reason, NOTHING_CHANGED)
        outcome = replace(outcome, backing=backing, tested=before.step)
        is_code = outcome.answer and outcome.answer.kind in ("code", "changes")
        if is_code and self._may_send_back and round_number < session.budget.max_rounds:
            self._may_send_back = False
            return Verdict(refuted=outcome, feedback=NOT_EDITED)
        return Verdict(outcome)

    async def _traced(self, outcome: Outcome, answer: Answer, outputs: Sequence[Reply]) -> Outcome:
        """A value is computed if an output means the same. A report is if all its numbers have a source."""
        session = self._session
        source, numbers = await Tracer.of(session).source(answer, outputs), await numbers_of(session, answer, outputs)
        replied = [
            e for e in session.journal.events if isinstance(e, ExpertReplied) and e.attempt == session.journal.attempt
        ]
        if source and answer.kind == "values":  # perhaps in another form, as a formula may be
            own = {"source": "output", "step": next((each.step for each in replied if each.reply is source), None)}
            numbers = [each.model_copy(update=own) if each.source == "none" else each for each in numbers]
        elif any(each.source == "none" for each in numbers):
            source = None
        elif answer.kind == "text" or has_data(session):
            steps = {each.step for each in numbers}
            source = source or next((each.reply for each in reversed(replied) if each.step in steps), None)
        if source is None:
            return replace(outcome, numbers=numbers)
        backing = self._backing(source.expert, source.code or "", source.value or source.output)
        return replace(outcome, evidence="computed", backing=backing, numbers=numbers)

    def _with_second_chance(self, round_number: int, outcome: Outcome, outputs: Sequence[Reply]) -> Verdict:
        """Once, for an analysis or a report. A lone value that is only claimed gets a second opinion instead."""
        session, unsourced = self._session, [each.text for each in outcome.numbers if each.source == "none"]
        is_report = outcome.answer and outcome.answer.kind == "text" and len(unsourced) < len(outcome.numbers)
        may_go_on = self._may_send_back and round_number + 1 < session.budget.max_rounds
        is_analysis = has_data(session) and (outputs or len(outcome.numbers) > 1 or session.request.self_check)
        if not (unsourced and may_go_on and (is_analysis or is_report)):
            return Verdict(outcome)
        self._may_send_back = False
        listed = ", ".join(list(dict.fromkeys(unsourced))[:20])
        session.journal.emit(Notice(message=f"No output has {listed}, so the answer goes back to the model."))
        return Verdict(refuted=outcome, feedback=prompt("unsourced" if outputs else "uncomputed", numbers=listed))

    async def rerun(
        self, answer: str, backing: Backing, lines: Sequence[str] = (), language: str = ""
    ) -> tuple[bool, str]:
        """Whether what backed `answer` still does, and its output. `lines` are those that its numbers came from."""
        session = self._session
        if backing.source in ("check", "tests"):
            if backing.summary == NOTHING_CHANGED:
                await self._user_checks.load()
            check = session.tests_before or await self._user_checks.run(0, answer, language)
            assert check
            return check.passed, check.reason
        if backing.source in ("examples", "trial"):
            other = other_language(language)
            code = answer if other else "\n\n".join(programs_in(answer)) or answer
            check = await try_code(session, "0", answer, code, self._task, other or PYTHON)
            return check.passed, check.reason
        if backing.source == "self-check":
            execution = await session.execute("0", backing.source, backing.code)
            return execution.status == "ok", execution.stdout.strip()
        reply = await consult(session, "0", session.registry.find(backing.source), backing.code)
        read = stated_answer if session.request.answer_schema is None else json_answer
        source = await Tracer(session.comparer, session.request.task).source(read(answer), [reply])
        output = reply.value or reply.output
        return source is not None or bool(lines and all(line in output for line in lines)), output

    def _verdict(self, outcome: Outcome, check: AnswerChecked) -> Verdict:
        backing = self._backing(check.source, check.code, check.reason, check.summary, outcome.answer)
        outcome = replace(outcome, backing=backing, score=check.score, tested=check.step.rpartition(":")[2])
        if check.answer != outcome.text:  # it told of other code than was tested
            said = outcome.answer.explanation if outcome.answer and not outcome.text else ""
            outcome = replace(outcome, answer=replace(stated_answer(check.answer, said), text=check.answer))
        if check.passed:
            tested_nothing = check.source == "trial" or check.score == 0
            return Verdict(outcome if tested_nothing else replace(outcome, evidence="checked"))
        best = self._session.best
        has_scores = best.score is not None and check.score is not None
        gain = (check.score or 0) - (best.score or 0) if has_scores else 1
        told = {"examples": "failed_examples", "trial": "failed_trial"}.get(check.source, "rejected")
        refuted = replace(outcome, status="exhausted", evidence="refuted") if gain > 0 else best
        return Verdict(refuted=refuted, feedback=prompt(told, source=check.source, reason=check.reason), check=check)

    async def _try(self, round_number: int, answer: Answer) -> AnswerChecked | None:
        session, step = self._session, f"{round_number}.examples"
        if not (self._tries_code and (code := code_to_try(answer, self._task))):
            return None
        try:
            check = session.journal.done(AnswerChecked, step)
            check = check or await try_code(
                session, step, answer.text, code, self._task, other_language(answer.language) or PYTHON
            )
        except SandboxUnavailableError as error:
            session.journal.warn(f"The code in the answer was not run. {error}")
            return None
        session.journal.emit(check)
        return check

    def _unfenced(self, answer: Answer) -> Answer:
        """A check gets code without the words around it."""
        blocks = fences(answer.text) if answer.kind == "text" else []
        code = blocks[0].body if len(blocks) == 1 else blocks and code_in(answer.text)
        language = "python" if python_fences(blocks) else blocks and blocks[0].tag
        return code_answer(code, answer.explanation, language or "text") if code else answer

    def _backing(self, source: str, code: str, output: str, summary: str = "", answer: Answer | None = None) -> Backing:
        session, files = self._session, self._session.request.files
        needs_the_run = source == "tests" or "experts." in code or (source == "examples" and self._task.samples)
        other = (
            answer and source in ("examples", "trial") and not self._task.samples and other_language(answer.language)
        )
        if session.journal.is_stored and (needs_the_run or other or session.workspace.number):
            command = ["runs", "rerun", session.request.id]
        elif other:
            command = ["exec", "-", "--language", other.name]
        elif source in _CHECKS or session.registry.find(source).traits.runs_code:
            command = ["exec", "-", *(word for file in files for word in ("--file", file.name))]
        else:
            command = ["expert", source, "-"]
        rerun = shlex.join(["conductor", *command])
        return Backing(source=source, code=code, output=output, rerun=rerun, summary=summary)


def _as_json(answer: Answer) -> str:
    if answer.submitted is None:
        return answer.text
    is_lone = answer.submitted.keys() == {"answer"}
    return json.dumps(answer.submitted["answer"] if is_lone else answer.submitted, ensure_ascii=False)
