"""Notices from a server's own counts that it has dropped messages, which some do without a word."""

from collections.abc import Sequence
from dataclasses import dataclass

from conductor.records.run import Budget
from conductor.session.spending import CHARACTERS_PER_TOKEN
from experts.models import Completion, ContextOverflowError, Message, Query

_ADVICE = "Raise its context size (Ollama: OLLAMA_CONTEXT_LENGTH), or set context_tokens."
_MOST_CHARACTERS_PER_TOKEN = 2 * CHARACTERS_PER_TOKEN
_SLACK = 0.05  # a gateway may send the next call to a provider that counts a little differently


@dataclass
class _Chat:
    """A conversation, as of its latest call that the server read whole."""

    query: Query
    tokens: int
    most_characters: int | None = None
    """What is known to fit, once more did not."""


class ContextWatch:
    def __init__(self) -> None:
        self._chats: dict[tuple[Message, ...], _Chat] = {}

    def require_fit(self, query: Query) -> None:
        chat = self._chats.get(_opening(query))
        if chat and chat.most_characters and characters(query.messages) > chat.most_characters:
            raise ContextOverflowError(f"The server drops messages when the history is this long. {_ADVICE}")

    def dropped_messages(self, query: Query, completion: Completion) -> bool:
        """Whether the conversation grew, and the server's count did not grow with it. `require_fit` then raises."""
        if not (tokens := completion.prompt_tokens):
            return False
        chat = self._chats.setdefault(_opening(query), _Chat(query, tokens))
        if _grew_uncounted(chat, query, tokens + completion.cached_tokens):
            size = characters(chat.query.messages)
            chat.most_characters = min(size * max(tokens, chat.tokens) // chat.tokens, characters(query.messages) - 1)
            return True
        chat.query, chat.tokens = query, tokens
        return False


def blind_spots(query: Query, completion: Completion, budget: Budget) -> list[str]:
    """Warnings of what can't be made sure of."""
    warnings = []
    if completion.cost is None and budget.max_cost:
        warnings.append("The model's price is unknown, so max_cost can't hold. Set `prices`, or use max_tokens.")
    # Some servers leave cached tokens out of the count.
    read, sent = (completion.prompt_tokens or 0) + completion.cached_tokens, characters(query.messages)
    if read and sent > 2000 and read < sent / _MOST_CHARACTERS_PER_TOKEN:
        warnings.append(
            f"The server counted far fewer prompt tokens than were sent, so it may be dropping messages. {_ADVICE}"
        )
    return warnings


def characters(messages: Sequence[Message]) -> int:
    return sum(len(message.content) for message in messages)


def _opening(query: Query) -> tuple[Message, ...]:
    return tuple(query.messages[:2])


def _grew_uncounted(chat: _Chat, query: Query, tokens: int) -> bool:
    before = list(chat.query.messages)
    added = query.messages[len(before) :]
    if not added or list(query.messages[: len(before)]) != before or query.tools != chat.query.tools:
        return False
    # A count that is tiny, or never changes, is not a count of the whole prompt.
    if (
        chat.tokens < characters(before) / _MOST_CHARACTERS_PER_TOKEN
        or tokens == chat.tokens
        or tokens < chat.tokens / 2
    ):
        return False
    words = sum(len(message.content.split()) for message in added)
    fewest_added = min(words, characters(added) / 6)
    return tokens < chat.tokens * (1 - _SLACK) + fewest_added
