"""A run that is one call to one expert. It is how a call with side effects is recorded, and can await approval."""

from conductor.answers.answer import Answer
from conductor.records.events import RoundStarted
from conductor.session import Session
from conductor.session.context import consult
from conductor.session.outcome import Outcome

STEP = "1.1"


async def call_directly(session: Session, expert: str) -> Outcome:
    session.journal.emit(RoundStarted(round=1))
    reply = await consult(session, STEP, session.registry.find(expert), session.request.task)
    return (
        Outcome("answered", Answer("text", reply.output)) if reply.ok else Outcome("no_solution", reason=reply.output)
    )
