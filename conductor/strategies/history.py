"""What the conductor reads. It only grows, so that prefix caches hit, until it no longer fits the context."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from conductor.answers.blocks import own_words, remark
from conductor.dialects.guidance import reply_pattern
from conductor.dialects.prompts import prompt
from conductor.records.events import ConductorReplied, RoundStarted
from conductor.session import CHARACTERS_PER_TOKEN, Session
from conductor.strategies.dispatch import Result
from experts.models import ContextOverflowError, Message
from experts.text import shorten
from experts.tmid import t_mid

CONDUCTOR = "Conductor"
_INVENTED_OUTPUT = '\'s output:\n"""'
_LONGEST_OUTPUT, _SHORTEST_OUTPUT = 16_000, 250


@dataclass
class _Turn:
    """The conductor's words, and what it was told in return."""

    words: str
    results: Sequence[Result] = ()
    notes: list[str] = field(default_factory=list)
    room: int = _LONGEST_OUTPUT
    """Characters for each part."""


class History:
    def __init__(self, session: Session, opening: Sequence[Message]) -> None:
        self._session = session
        self._opening = list(opening)
        self._turns: list[_Turn] = []
        self._guided = session.get_model().guided

    async def next_reply(self, round_number: int, last: bool) -> str:
        """Ask the conductor, and keep its own words."""
        session = self._session
        session.journal.emit(RoundStarted(round=round_number))
        results = self._turns[-1].results if self._turns else None
        pattern = reply_pattern(session, results, last) if self._guided else None
        words = own_words(await self._ask(str(round_number), pattern))
        self._turns.append(_Turn(words))
        session.journal.emit(ConductorReplied(round=round_number, text=words, remark=remark(words)))
        return words

    def add_outputs(self, results: Sequence[Result]) -> None:
        self._turns[-1].results = results
        if any(result.repeated for result in results):
            self.add_note(prompt("repeated"))

    def add_note(self, note: str) -> None:
        if self._turns:
            self._turns[-1].notes.append(note)
        else:
            self._opening[-1] = Message("user", f"{self._opening[-1].content}\n\n{note}")

    async def _ask(self, step: str, pattern: str | None) -> str:
        # A quarter of the context is left for the reply.
        most = (self._session.settings.context_tokens or 0) * CHARACTERS_PER_TOKEN * 3 // 4
        if most and self._size() > most:
            self._shrink_to(most * 3 // 4)
        # The stop also cuts short a model that only quotes an output, so a second try goes without it.
        stop = [] if pattern or (self._turns and not self._turns[-1].results) else [_INVENTED_OUTPUT]
        while True:
            try:
                return await self._session.ask(step, CONDUCTOR, self._messages(), stop=stop, pattern=pattern)
            except ContextOverflowError:
                if not self._shrink_to(self._size() * 2 // 3):
                    raise

    def _shrink_to(self, size: int) -> bool:
        """Old outputs give way first, then the latest, then whole old turns. False if nothing could."""
        before = self._size()
        for turns in (self._turns[:-1], self._turns[-1:]):
            while self._size() > size and (longest := max(turns, key=lambda turn: turn.room, default=None)):
                if longest.room <= _SHORTEST_OUTPUT:
                    break
                longest.room //= 2
        while self._size() == before and len(self._turns) > 1:
            del self._turns[0]
        if self._size() < before:
            self._session.journal.warn("The history was shortened to fit the model's context. The task is whole.")
        return self._size() < before

    def _size(self) -> int:
        return sum(len(message.content) for message in self._messages())

    def _messages(self) -> list[Message]:
        messages = list(self._opening)
        for turn in self._turns:
            words = turn.words if turn.room == _LONGEST_OUTPUT else shorten(turn.words, 2 * turn.room)
            told = [self._block(result, turn.room) for result in turn.results]
            told += [shorten(note, 2 * turn.room) for note in turn.notes]
            messages += [Message("assistant", words or "(nothing)"), Message("user", "\n\n".join(told))]
        return messages

    def _block(self, result: Result, room: int) -> str:
        block = t_mid(result.reply.expert, shorten(result.reply.output, room))
        return block if self._session.plain or self._guided else f"{block}\nThat is <<output {result.number}>>."
