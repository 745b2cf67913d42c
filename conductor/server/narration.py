"""A run in words, for chat clients and agents. They render Markdown, so what a model or program wrote is fenced."""

import re

from conductor.records import events
from conductor.records.run import EVIDENCE_MEANS, Run
from conductor.server.privacy import PublicEvent
from experts.text import shorten

_STEP_CHARACTERS = 2000
_BACKING_CHARACTERS = 8000


def headline(event: PublicEvent) -> str | None:
    match event:
        case events.RoundStarted():
            return f"Round {event.round}"
        case events.ExpertCalled():
            return f"To Expert {event.expert}"
        case events.ExpertReplied(reply=reply):
            return f"Expert {reply.expert} {'replied' if reply.ok else 'failed'}"
        case events.AnswerChecked():
            return f"The {event.source} {'passed' if event.passed else 'rejected'} the answer"
    return None


def narrate(event: PublicEvent) -> str:
    """Empty for an event that a reader can do without."""
    match event:
        case events.RoundStarted():
            return f"**{headline(event)}**\n\n"
        case events.ConductorReplied() if event.remark:
            return fenced(event.remark)
        case events.ExpertCalled():
            return f"{headline(event)}:\n{fenced(event.instruction)}"
        case events.ExpertReplied():
            return f"{headline(event)}:\n{fenced(event.reply.output)}"
        case events.AnswerChecked():
            return f"{headline(event)}:\n" + fenced(f"{event.answer}\n\n{event.reason}".strip())
        case events.Notice():
            return fenced(event.message)
        case events.RunFinished():
            return evidence(event.run)
    return ""


def evidence(run: Run) -> str:
    if not run.evidence:
        return ""
    said = f"Evidence: {run.evidence} ({EVIDENCE_MEANS[run.evidence]}).\n\n"
    if backing := run.backing:
        said += f"What was executed ({backing.source}):\n{fenced(backing.code, _BACKING_CHARACTERS)}"
        said += f"Its output:\n{fenced(backing.output)}" if backing.output else ""
    return said


def conclusion(run: Run) -> str:
    """The answer alone if it was accepted. Anything less must not look like one."""
    if run.ok:
        return run.answer or ""
    if run.status == "no_solution":
        return "No solution was found."
    said = f"No accepted answer. {run.reason or ''}".strip()
    return f"{said}\n\nThe last attempt ({run.evidence}):\n{run.answer}" if run.answer else said


def fenced(text: str, most: int = _STEP_CHARACTERS) -> str:
    text = shorten(text, most)
    fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", text))])
    return f"{fence}\n{text}\n{fence}\n\n"
