"""Notes by namespace and key, wherever they are kept."""

import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from typing import NamedTuple, TypeVar

from experts.memory.terms import han_characters, note_terms, query_terms
from experts.protocol import ExpertError

MOST_KEY_CHARACTERS = 200
MOST_VALUE_CHARACTERS = 100_000
MOST_QUERY_CHARACTERS = 500
_T = TypeVar("_T")


class Note(NamedTuple):
    key: str
    value: str
    stored_at: str

    def terms(self) -> list[str]:
        """A word in the key counts twice."""
        return note_terms(self.key) * 2 + note_terms(self.value)


class Notes(ABC):
    """One namespace."""

    def store(self, key: str, value: str) -> bool:
        """Whether it replaced a note."""
        _check_length("key", key, MOST_KEY_CHARACTERS)
        _check_length("value", value, MOST_VALUE_CHARACTERS)
        replaced = self.forget(key)
        self.add(Note(key, value, datetime.now(UTC).isoformat(timespec="seconds")))
        return replaced

    def unused_key(self) -> str:
        number = self._numbers_used() + 1
        while self.recall(f"note {number}"):
            number += 1
        return f"note {number}"

    def search(self, text: str, limit: int = 5) -> list[Note]:
        """The most relevant first."""
        _check_length("search", text, MOST_QUERY_CHARACTERS)
        for terms in filter(None, (query_terms(text), han_characters(text))):
            if found := self._best(terms, limit):
                return found
        return []

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def __iter__(self) -> Iterator[Note]:
        """The oldest first."""

    @abstractmethod
    def add(self, note: Note) -> None:
        """No other may have its key."""

    @abstractmethod
    def recall(self, key: str) -> Note | None: ...

    @abstractmethod
    def newest(self, limit: int) -> list[Note]: ...

    @abstractmethod
    def forget(self, key: str) -> bool:
        """Whether there was such a note."""

    @abstractmethod
    def forget_all(self) -> int: ...

    @abstractmethod
    def _numbers_used(self) -> int: ...

    @abstractmethod
    def _best(self, terms: list[str], limit: int) -> list[Note]:
        """By BM25, and among equals the newest."""


class Notebook(ABC):
    """One owner's namespaces."""

    @abstractmethod
    def namespaces(self) -> list[str]:
        """Those that have notes."""

    @abstractmethod
    def use(self, namespace: str, work: Callable[[Notes], _T], write: bool) -> _T:
        """All of `work`'s changes are made, or none."""


def folded_key(key: str) -> str:
    """`Best_Move` and `best move` are one key. `N` and `n` are two, as in mathematics."""
    words = unicodedata.normalize("NFC", key).replace("_", " ").split()
    return " ".join(word.casefold() if len(word) > 1 else word for word in words) or key


def _check_length(what: str, text: str, most: int) -> None:
    if len(text) > most:
        raise ExpertError(
            f"A {what} may have {most:,} characters, and this one has {len(text):,}. Nothing was changed."
        )
