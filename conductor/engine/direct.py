"""A run that is one call to one expert. It is how a call with side effects is recorded, and can await approval."""

from conductor.answers.answer import Answer
from conductor.records.events import RoundStarted
from conductor.session import Session
from conductor.session.context import consult
from conductor.session.outcome import Outcome
from experts import Reply
from experts.models.images import is_image
from experts.registry import Entry

STEP = "1.1"


async def consult_alone(session: Session, entry: Entry, instruction: str) -> Reply:
    if entry.traits.takes_images and not entry.parameters and "<<image" not in instruction:
        instruction += "".join(f"\n<<image {file}>>" for file in session.workspace.files() if is_image(file))
    return await consult(session, STEP, entry, instruction)


async def call_directly(session: Session, expert: str) -> Outcome:
    session.journal.emit(RoundStarted(round=1))
    reply = await consult_alone(session, session.registry.find(expert), session.request.task)
    return (
        Outcome("answered", Answer("text", reply.output)) if reply.ok else Outcome("no_solution", reason=reply.output)
    )
