"""A run that is one call to one expert. It is how a call with side effects is recorded, and can await approval."""

from collections.abc import Sequence

from conductor.answers.answer import Answer
from conductor.records.events import Event, ExpertReplied, RoundStarted
from conductor.records.run import Run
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


def reply_among(events: Sequence[Event], run: Run, expert: str) -> Reply:
    replies = (event.reply for event in events if isinstance(event, ExpertReplied) and event.step == STEP)
    return next(replies, Reply(expert=expert, ok=False, output=f"{run.reason} Run {run.id} is {run.status}."))
