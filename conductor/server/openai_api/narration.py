"""A run in words, for chat clients and agents. They render Markdown, so what a model or program wrote is fenced."""

import re
from collections.abc import Iterable, Iterator

from conductor.answers.answer import new_numbers
from conductor.answers.value import value_of
from conductor.records import events
from conductor.records.run import EVIDENCE_MEANS, Run
from conductor.server.privacy import PublicEvent, discreet, public_reply
from conductor.transcript import Heading, Part, ReplyBegins, ReplyEnds, Transcript
from conductor.wording import describe_agreement, describe_attempt, describe_dissent, describe_unsourced, is_disputed
from experts.text import fenced as as_code
from experts.text import is_program, shorten
from sandbox.languages import PYTHON

_STEP_CHARACTERS = 2000
_BACKING_CHARACTERS = 8000
_OPEN_FENCE = "`" * 6


def headline(event: PublicEvent) -> str | None:
    match event:
        case events.RoundStarted():
            return f"Round {event.round}" if event.attempt == 1 else f"Attempt {event.attempt}, round {event.round}"
        case events.ExpertCalled():
            return f"To Expert {event.expert}"
        case events.ExpertReplied(reply=reply):
            return f"Expert {reply.expert} {'replied' if reply.ok else 'failed'}"
        case events.AnswerChecked():
            return f"The {event.source} {'passed' if event.passed else 'rejected'} the answer"
        case events.AttemptFinished():
            return describe_attempt(event)
    return None


class Narrator:
    """Tells one run, an event or a piece of text at a time."""

    def __init__(self) -> None:
        self._transcript = Transcript()
        self._remarks: list[str] = []
        self._ticks = ""
        """The backticks that end the open reply so far."""

    def tell(self, items: Iterable[events.Event | events.TextWritten]) -> Iterator[str | events.CodeExecuted]:
        """Words, and each execution in its place. Nothing comes of what must wait its turn."""
        words = ""
        for part in (part for item in items for part in self._transcript.add(item)):
            if isinstance(part, events.CodeExecuted):
                yield from filter(None, (words, part))
                words = ""
            else:
                words += self._words(part)
        if words:
            yield words

    def _words(self, part: Part) -> str:
        match part:
            case Heading():
                return f"**{part.text}**\n\n"
            case ReplyBegins(expert):
                self._ticks = ""
                return (f"Expert {_plain(expert)} writes:\n" if expert else "") + f"{_OPEN_FENCE}\n"
            case str():
                return self._within_fence(part)
            case ReplyEnds():
                return f"\n{_OPEN_FENCE}\n\n"
            case events.ConductorReplied():
                self._remarks.append(shorten(part.remark, _STEP_CHARACTERS))
                return fenced(part.remark)
            case events.ExpertCalled():
                return _titled(part, part.instruction)
            case events.ExpertReplied():
                return _titled(part, public_reply(part.reply).output)
            case events.AnswerChecked():
                return _titled(part, f"{part.answer}\n\n{part.reason}".strip())
            case events.AttemptFinished():
                return _titled(part, part.answer or "")
            case events.Notice():
                return fenced(discreet(part.message))
            case events.RunFinished(run=run):
                return (
                    ("" if self._has_told(run.explanation or "") else explanation(run)) + changes(run) + evidence(run)
                )
        return ""

    def _has_told(self, text: str) -> bool:
        return self._transcript.has_shown(text) or any(text in remark for remark in self._remarks)

    def _within_fence(self, piece: str) -> str:
        """The fence was opened before its text was known, so a zero-width space breaks up a run that would close it."""
        before = self._ticks
        text = re.sub(f"{_OPEN_FENCE[1:]}(?=`)", "\\g<0>\u200b", before + piece)
        self._ticks = text[len(text.rstrip("`")) :]
        return text[len(before) :]


def _titled(event: PublicEvent, text: str) -> str:
    title = _plain(headline(event) or "")
    return f"{title}:\n{fenced(text)}" if text else f"{title}.\n\n"


def _plain(words: str) -> str:
    """A model chooses its experts' names."""
    return re.sub(r"[\\`*<\[\]]", r"\\\g<0>", " ".join(words.split()))


def explanation(run: Run) -> str:
    return f"Explanation:\n{fenced(run.explanation, len(run.explanation))}" if run.explanation else ""


def changes(run: Run) -> str:
    is_news = run.diff and run.diff.strip() != (run.answer or "").strip()
    return f"Changes to the attached files:\n{fenced(run.diff or '', _BACKING_CHARACTERS)}" if is_news else ""


def evidence(run: Run) -> str:
    said = f"Evidence: {run.evidence} ({EVIDENCE_MEANS[run.evidence]}).\n\n" if run.evidence else ""
    said += f"**{unsourced}.**\n\n" if (unsourced := describe_unsourced(run)) else ""
    if run.agreement:
        sentence = f"{describe_agreement(run.agreement)}."
        said += f"**{sentence}**\n\n" if is_disputed(run.agreement) else f"{sentence}\n\n"
        said += "".join(f"{heading}:\n{fenced(text)}" for heading, text in describe_dissent(run.agreement))
    if backing := run.backing:
        said += f"{_plain(backing.summary)}\n\n" if backing.summary else ""
        said += f"What was executed ({backing.source}):\n{fenced(backing.code, _BACKING_CHARACTERS)}"
        said += f"Its output:\n{fenced(backing.output)}" if backing.output else ""
    return said


def in_full(run: Run) -> str:
    """For a chat. A closing sentence is not the whole of what was argued, so the argument comes with it."""
    if run.ok and run.answer and run.language not in (None, PYTHON.name) and not run.diff:
        return f"{as_code(run.answer, run.language or '')}\n\n{run.explanation or ''}".strip()
    if not (run.ok and run.answer and run.explanation) or run.diff or is_program(run.answer):
        return conclusion(run)
    value = value_of(run.answer)
    only_restates = run.evidence == "claimed" and value.numbers and not new_numbers(value, run.task)
    return f"{run.explanation}\n\n{run.answer}" if only_restates or not run.values else run.answer


def conclusion(run: Run) -> str:
    """The answer alone if it was accepted. Anything less must not look like one."""
    if run.ok:
        return run.answer or ""
    if run.status == "no_solution":
        return "No solution was found."
    if call := run.approval:
        whole = fenced(call.instruction, len(call.instruction))
        asked = f"Expert {_plain(call.expert)} needs approval for this call:\n{whole}"
        return f"{asked}A person can decide on this server's page, or with POST /v1/runs/{run.id}/approval."
    said = f"No accepted answer. {run.reason or ''}".strip()
    return f"{said}\n\nThe last attempt ({run.evidence}):\n{run.answer}" if run.answer else said


def fenced(text: str, most: int = _STEP_CHARACTERS) -> str:
    text = shorten(text, most)
    fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", text))])
    return f"{fence}\n{text}\n{fence}\n\n"
