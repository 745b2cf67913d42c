"""What a dialect does: it opens the conversation, shapes each request, reads each reply and renders the results."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from conductor.dialects.briefing import Briefing
from conductor.dialects.turn import LONGEST_OUTPUT, Exchange, Result, Turn
from experts.models import Completion, Message, Tool
from experts.text import shorten
from experts.tmid import t_mid

INVENTED_OUTPUT = '\'s output:\n"""'


@dataclass(frozen=True)
class Asking:
    """What a request holds besides its messages."""

    stop: Sequence[str] = ()
    pattern: str | None = None
    tools: Sequence[Tool] = ()


class Dialect(ABC):
    reminder: str
    """For a reply that holds neither a call nor an answer."""

    def __init__(self, briefing: Briefing) -> None:
        self.briefing = briefing

    @abstractmethod
    def t_init(self) -> list[Message]:
        """The history's start. What is the same for every task comes first, where a prefix cache can keep it."""

    @abstractmethod
    def read(self, reply: Completion, earlier: Sequence[Exchange]) -> Turn: ...

    def asking(self, earlier: Sequence[Exchange], last_round: bool) -> Asking:
        # The stop also cuts short a model that only quotes an output, so a second try goes without it.
        return Asking(stop=[] if earlier and not earlier[-1].results else [INVENTED_OUTPUT])

    def render(self, exchange: Exchange) -> list[Message]:
        told = [*(self.output(result, exchange.room) for result in exchange.results), *self.notes(exchange)]
        return [
            Message("assistant", self.words(exchange) or "(nothing)"),
            Message("user", "\n\n".join(told), exchange.images),
        ]

    def output(self, result: Result, room: int) -> str:
        return t_mid(result.reply.expert, shorten(result.reply.output, room))

    def words(self, exchange: Exchange) -> str:
        words = exchange.turn.words
        return words if exchange.room == LONGEST_OUTPUT else shorten(words, 2 * exchange.room)

    def notes(self, exchange: Exchange) -> list[str]:
        return [shorten(note, 2 * exchange.room) for note in exchange.notes]
