"""A run's events: numbered, stripped of secrets, stored and passed on. After a resume, also what is already done."""

import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Self, TypeVar

from conductor.records.events import AttemptFinished, Event, ModelCalled, Notice, TextWritten
from conductor.records.redaction import PieceRedactor, redact
from conductor.records.store import RunStore, StoreError

Listener = Callable[[Event], None]
TextListener = Callable[[TextWritten], None]
_E = TypeVar("_E", bound=Event)


@dataclass
class _Shared:
    """What changes, and must be the same for each attempt's view of the journal."""

    store: RunStore | None
    warned: set[str] = field(default_factory=set)


class Journal:
    def __init__(
        self,
        run_id: str,
        store: RunStore | None = None,
        listeners: Sequence[Listener] = (),
        secrets: Sequence[str] = (),
        earlier: Sequence[Event] = (),
        on_text: TextListener | None = None,
    ) -> None:
        self.run_id = run_id
        self.attempt = 1
        self.events = list(earlier)
        self._shared = _Shared(store)
        self._listeners = listeners
        self._on_text = on_text
        self._secrets = secrets
        self._earlier = {key: event for event in earlier if (key := _key(event))}

    @property
    def is_stored(self) -> bool:
        return self._shared.store is not None

    def for_attempt(self, number: int) -> Self:
        """A view that marks its events as that attempt's, and finds only that attempt's steps."""
        view = copy.copy(self)
        view.attempt = number
        return view

    def done(self, kind: type[_E], step: str) -> _E | None:
        """This step's event, if it finished before the resume."""
        event = self._earlier.get((kind, self.attempt, self._named(step)))
        return event if isinstance(event, kind) else None

    def emit(self, event: Event) -> None:
        event.attempt = self.attempt
        if hasattr(event, "step"):
            event.step = self._named(event.step)
        if _key(event) in self._earlier:
            return
        event.run_id, event.seq = self.run_id, len(self.events) + 1
        if self._secrets and (clean := self.redact(text := event.model_dump_json())) != text:
            event = type(event).model_validate_json(clean)
        self.events.append(event)
        failure = self._save(event)
        if failure and event.type == "run_finished":
            self.warn(failure)  # listeners may count on this event being the last
        for listener in self._listeners:
            listener(event)
        if failure:
            self.warn(failure)

    @contextmanager
    def writing(self, step: str, expert: str) -> Iterator[Callable[[str], None] | None]:
        """Takes the pieces of one reply. None if nobody listens."""
        if not (listener := self._on_text):
            yield None
            return
        redactor, step = PieceRedactor(self._secrets), self._named(step)

        def pass_on(text: str) -> None:
            if text:
                listener(TextWritten(run_id=self.run_id, attempt=self.attempt, step=step, expert=expert, text=text))

        yield lambda piece: pass_on(redactor.feed(piece))
        pass_on(redactor.flush())

    def warn(self, message: str) -> None:
        """Say it once in a run."""
        if message not in self._shared.warned:
            self._shared.warned.add(message)
            self.emit(Notice(level="warning", message=message))

    def redact(self, text: str) -> str:
        return redact(text, self._secrets)

    def _named(self, step: str) -> str:
        return step if self.attempt == 1 or ":" in step else f"{self.attempt}:{step}"

    def _save(self, event: Event) -> str | None:
        try:
            if self._shared.store:
                self._shared.store.append(event)
        except StoreError as error:
            self._shared.store = None
            return f"This run goes on without being stored. {error}"
        return None


def _key(event: Event) -> tuple[type, int, str] | None:
    if isinstance(event, ModelCalled) and event.cut_off:
        return None
    if isinstance(event, AttemptFinished):
        return AttemptFinished, event.attempt, event.answer or ""
    place = getattr(event, "step", None) or getattr(event, "round", None)
    return (type(event), event.attempt, str(place)) if place else None
