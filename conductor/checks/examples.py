"""Runs the code in an answer: on the task's own examples or, if there are none, just to see that it runs."""

from dataclasses import astuple
from functools import partial

from conductor.answers.answer import Answer
from conductor.answers.code import defined_in, programs_in
from conductor.answers.code_task import CodeTask
from conductor.answers.other_code import other_language
from conductor.checks.calls import judge_calls
from conductor.checks.cases import run_cases
from conductor.checks.harness import Judgement, run_harness
from conductor.records.events import AnswerChecked
from conductor.session import Session
from experts.text import fences, python_fences
from sandbox.languages import Language

_MOST_SHOWN = 2


def code_to_try(answer: Answer, task: CodeTask) -> str | None:
    """The code in an answer. Where examples wait for it, whatever stands in its place, which then fails them."""
    if other_language(answer.language):
        return answer.text
    if not task.is_python or answer.language not in ("", "python"):
        return None
    text = answer.text
    code = "\n\n".join(programs_in(text))
    if task.wants_code and task.has_examples and (code or python_fences(fences(text)) or not fences(text)):
        return code or text
    return code if defined_in(code) or answer.kind == "code" else None


async def try_code(
    session: Session, step: str, answer: str, code: str, task: CodeTask, language: Language
) -> AnswerChecked:
    """A pass from the source `trial` says only that nothing was found against it."""
    checked = partial(AnswerChecked, step=step, answer=answer)
    task = task.as_met_by(code) if language.is_native else task.in_language(language)
    if task.samples and (tally := await run_cases(session, code, task.samples, language=language)).could_start:
        summary = _summary(tally.passed, len(task.samples))
        return checked(
            source="examples",
            passed=not tally.failure,
            reason=tally.failure or summary,
            code=tally.program,
            summary=summary,
            score=tally.passed,
            crashed=tally.crashed,
        )
    judgement = await (_judge_python(session, code, task) if language.is_native else judge_calls(session, code, task))
    has_examples = bool(task.examples or task.calls)
    checked = partial(checked, code=judgement.program)
    *results, ending = judgement.verdicts
    if ending.details.get("unread") and not task.examples:
        summary = "It could not be run to its end here, and nothing tested it."
        return checked(source="trial", passed=True, reason=f"{summary}\n{ending.reason}", summary=summary)
    if not ending.details.get("finished"):
        source = "examples" if has_examples else "trial"
        return checked(
            source=source,
            passed=False,
            reason=ending.reason,
            summary="It does not compile." if ending.details.get("failed_to_build") else "It fails when it is run.",
            score=-1,
            crashed=True,
        )
    if not (read := [result for result in results if not result.details.get("unread")]):
        summary = "It ran without error, but nothing tested its results."
        return checked(source="trial", passed=True, reason=summary, summary=summary)
    failures = [result.reason for result in read if not result.passed]
    summary = _summary(len(read) - len(failures), len(read))
    if not (language.is_native or failures) and len(read) < len(task.calls):
        # The code chose its own parameters, so it may be at fault where an example doesn't fit them.
        summary = f"It passed {len(read)} of the task's {len(task.calls)} examples, and could not be tried on the rest."
        return checked(source="trial", passed=True, reason=summary, summary=summary)
    if unread := len(results) - len(read):
        summary += f" {unread} more could not be read."
    reason = "\n\n".join(failures[:_MOST_SHOWN]) or summary
    return checked(
        source="examples",
        passed=not failures,
        reason=reason,
        summary=summary,
        score=len(read) - len(failures),
        crashed=any(result.details.get("raised") for result in read),
    )


async def _judge_python(session: Session, code: str, task: CodeTask) -> Judgement:
    seconds = session.settings.case_timeout
    constants = {"CODE": code, "NAMES": list(task.names), "EXAMPLES": list(map(astuple, task.examples))}
    return await run_harness(
        session,
        "examples",
        {**constants, "SECONDS": seconds, "AS_SCRIPT": not task.examples},
        seconds=seconds * (len(task.examples) + 2),
    )


def _summary(passed: int, count: int) -> str:
    if count == 1:
        return f"It {'passed' if passed else 'failed'} the task's one example."
    return f"It passed {'' if passed == count else f'{passed} of '}the task's {count} examples."
