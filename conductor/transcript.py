"""Puts a run in one line of reading, for the terminal and for chat clients.

Attempts and experts may write at the same time. One reply is passed on as it is written, and all else waits.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from conductor.records import events
from conductor.records.events import Event, TextWritten

_MOST_FROM_CODE = 3


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class ReplyBegins:
    expert: str | None
    """None for the conductor."""


@dataclass(frozen=True)
class ReplyEnds:
    pass


Part = Event | Heading | ReplyBegins | str | ReplyEnds
"""A `str` is a piece of the reply that has begun. Text that was already shown is blank in an event."""


class Transcript:
    def __init__(self) -> None:
        self._waiting: list[Event | TextWritten] = []
        self._writer: TextWritten | None = None
        self._line_ends = ""
        self._written: dict[tuple[int, str], str] = {}
        self._rounds: dict[int, int] = {}
        self._from_code: dict[str, set[str]] = {}
        self._several = False
        self._place: tuple[int, int] | None = None
        """The attempt and the round that the last heading named."""

    def add(self, item: Event | TextWritten) -> Iterator[Part]:
        """What can be shown now."""
        self._several |= item.attempt > 1
        if self._writer and not _belongs_to(self._writer, item):
            self._waiting.append(item)
            # A notice may say that the writer has failed, and a warning should not wait.
            if not (isinstance(item, events.Notice) or _abandons(self._writer, item)):
                return
            yield from self._end_reply()
        else:
            yield from self._pass_on(item)
        if not self._writer:
            waiting, self._waiting = self._waiting, []
            for each in waiting:
                yield from self.add(each)

    def has_shown(self, text: str, attempt: int | None = None, within: str = "") -> bool:
        """Whether each line of `text` was in a streamed reply: of this attempt, and at a step that begins so."""
        written = "\n".join(
            reply for (its, step), reply in self._written.items() if attempt in (None, its) and step.startswith(within)
        )
        return bool(written) and all(line.strip() in written for line in text.splitlines())

    def _pass_on(self, item: Event | TextWritten) -> Iterator[Part]:
        match item:
            case TextWritten():
                yield from self._write(item)
            case events.ModelCalled():
                yield from self._end_reply()
            case events.RoundStarted():
                self._rounds[item.attempt] = item.round
                # Beside another attempt, the heading waits until there is something to put under it.
                if not self._place or self._place[0] == item.attempt:
                    yield from self._heading(item.attempt)
            case events.ConductorReplied():
                if item.remark and not self.has_shown(item.remark, item.attempt):
                    yield from self._heading(item.attempt)
                    yield item
            case events.ExpertCalled() | events.ExpertReplied() if self._is_one_of_many(item):
                pass
            case events.ExpertCalled() | events.ExpertReplied() | events.AnswerChecked():
                yield from self._heading(item.attempt)
                yield self._without_repeats(item)
            case events.AttemptFinished():
                self._place = None
                yield item
            case _:
                yield item

    def _is_one_of_many(self, event: events.ExpertCalled | events.ExpertReplied) -> bool:
        """A program may make thousands of calls, so only its first few are shown. The run's record has them all."""
        if not events.is_from_code(event.step):
            return False
        shown = self._from_code.setdefault(event.step.rpartition("/")[0], set())
        if len(shown) < _MOST_FROM_CODE:
            shown.add(event.step)
        return event.step not in shown

    def _without_repeats(self, event: Event) -> Event:
        match event:
            case events.ExpertCalled() if self.has_shown(event.instruction, event.attempt):
                return event.model_copy(update={"instruction": ""})
            case events.ExpertReplied(reply=reply) if not reply.code:  # a program's output is news, whatever it says
                if self.has_shown(reply.output, event.attempt, f"{event.step}/"):
                    return event.model_copy(update={"reply": reply.model_copy(update={"output": ""})})
            case events.AnswerChecked() if "\n" in event.answer and self.has_shown(event.answer, event.attempt):
                return event.model_copy(update={"answer": ""})
        return event

    def _heading(self, attempt: int) -> Iterator[Heading]:
        number = self._rounds.get(attempt, 0)
        if self._place != (attempt, number) and (number or self._several):
            self._place = (attempt, number)
            named = f"Attempt {attempt}, round {number}" if number else f"Attempt {attempt}"
            yield Heading(named if self._several else f"Round {number}")

    def _write(self, piece: TextWritten) -> Iterator[Part]:
        text = self._line_ends + piece.text
        if not self._writer:
            if not (text := text.lstrip("\r\n")):
                return
            self._writer = piece
            yield from self._heading(piece.attempt)
            yield ReplyBegins(None if piece.expert == "Conductor" else piece.expert)
        key = (piece.attempt, piece.step)
        self._written[key] = self._written.get(key, "") + piece.text
        # Line ends wait for what follows them, so that no reply ends in blank lines and no CRLF is split.
        shown = text.rstrip("\r\n")
        self._line_ends = text[len(shown) :]
        if shown:
            yield shown

    def _end_reply(self) -> Iterator[Part]:
        if self._writer:
            self._writer, self._line_ends = None, ""
            yield ReplyEnds()


def ends_writing(piece: TextWritten, item: Event) -> bool:
    """Whether no more can follow `piece` in its reply."""
    return _belongs_to(piece, item) or _abandons(piece, item)


def _belongs_to(piece: TextWritten, item: Event | TextWritten) -> bool:
    return isinstance(item, TextWritten | events.ModelCalled) and (item.attempt, item.step) == (
        piece.attempt,
        piece.step,
    )


def _abandons(piece: TextWritten, item: Event | TextWritten) -> bool:
    """A call that fails or is cancelled has no `model_called`, so the end of what made the call ends it."""
    match item:
        case events.RunFinished():
            return True
        case events.AttemptFinished() | events.RoundStarted():
            return item.attempt == piece.attempt
        case events.ExpertReplied():
            return piece.step.startswith(f"{item.step}/")
    return False
