"""A check that is a function, `check(answer)`."""

from collections.abc import Sequence

from conductor.checks.harness import Judgement, run_harness
from conductor.records.events import AnswerChecked
from conductor.session import Session


async def judge(session: Session, source: str, answers: Sequence[str]) -> Judgement:
    """One verdict an answer."""
    constants = {"TASK": session.request.task, "CHECK": source, "ANSWERS": list(answers)}
    return await run_harness(session, "function", constants)


async def load_failure(session: Session, source: str) -> str | None:
    verdict = (await judge(session, source, [])).verdicts[0]
    return None if verdict.passed else verdict.reason


async def run_check(session: Session, step: str, source: str, answer: str) -> AnswerChecked:
    judgement = await judge(session, source, [answer])
    verdict = judgement.verdicts[0]
    return AnswerChecked(
        step=step, source="check", answer=answer, passed=verdict.passed, reason=verdict.reason, code=judgement.program
    )
