"""What the conductor reads. It only grows, so that prefix caches hit, until it no longer fits the context."""

from collections.abc import Sequence
from dataclasses import replace

from conductor.dialects import Dialect
from conductor.dialects.prompts import prompt
from conductor.dialects.turn import MOST_CALLS, Exchange, Result, Turn
from experts import Reply
from experts.models import Message

_SHORTEST_OUTPUT = 250


class History:
    def __init__(self, dialect: Dialect) -> None:
        self.exchanges: list[Exchange] = []
        self._dialect = dialect
        self._opening = dialect.t_init()
        self._dropped = 0
        self.shows_images = True

    def add_turn(self, turn: Turn) -> None:
        self.exchanges.append(Exchange(turn))

    def add_results(self, results: Sequence[Result]) -> None:
        latest = self.exchanges[-1]
        latest.results = results
        if latest.turn.calls_left_out:
            self.add_note(prompt("excess", most=MOST_CALLS, count=f"{latest.turn.calls_left_out:,}"))
        if any(result.repeated for result in results):
            self.add_note(prompt("repeated"))

    def add_reminder(self) -> None:
        self.add_note(self.exchanges[-1].turn.problem or self._dialect.reminder)

    def add_note(self, note: str) -> None:
        if self.exchanges:
            self.exchanges[-1].notes.append(note)
        else:
            self._opening[-1] = replace(self._opening[-1], content=f"{self._opening[-1].content}\n\n{note}")

    def outputs(self) -> list[Reply]:
        return [result.reply for exchange in self.exchanges for result in exchange.results]

    def messages(self) -> list[Message]:
        shown = self.exchanges[self._dropped :]
        messages = [*self._opening, *(message for exchange in shown for message in self._dialect.render(exchange))]
        return messages if self.shows_images else [replace(message, images=()) for message in messages]

    def size(self) -> int:
        """In characters."""
        messages = self.messages()
        arguments = [call.arguments for message in messages for call in message.tool_calls]
        return sum(map(len, [*(message.content for message in messages), *arguments]))

    def shrink_to(self, size: int) -> bool:
        """Old outputs give way first, then the latest, then whole old turns. False if nothing could."""
        before = self.size()
        for exchanges in (self.exchanges[self._dropped : -1], self.exchanges[-1:]):
            while self.size() > size and (longest := max(exchanges, key=lambda each: each.room, default=None)):
                if longest.room <= _SHORTEST_OUTPUT:
                    break
                longest.room //= 2
        while self.size() == before and self._dropped < len(self.exchanges) - 1:
            self._dropped += 1
        return self.size() < before
