"""A run's events: numbered, stripped of secrets, stored and passed on. After a resume, also what is already done."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from conductor.records.events import Event, ModelCalled, Notice, TextWritten
from conductor.records.store import RunStore, StoreError

Listener = Callable[[Event], None]
TextListener = Callable[[TextWritten], None]
_E = TypeVar("_E", bound=Event)


class Journal:
    def __init__(
        self,
        run_id: str,
        store: RunStore | None = None,
        listeners: Sequence[Listener] = (),
        secrets: Sequence[str] = (),
        earlier: Sequence[Event] = (),
    ) -> None:
        self.run_id = run_id
        self.events = list(earlier)
        self._store = store
        self._listeners = listeners
        self._secrets = secrets
        self._earlier = {key: event for event in earlier if (key := _key(event))}
        self._warned: set[str] = set()

    @property
    def is_stored(self) -> bool:
        return self._store is not None

    def done(self, kind: type[_E], step: str) -> _E | None:
        """This step's event, if it finished before the resume."""
        event = self._earlier.get((kind, step))
        return event if isinstance(event, kind) else None

    def emit(self, event: Event) -> None:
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

    def warn(self, message: str) -> None:
        """Say it once in a run."""
        if message not in self._warned:
            self._warned.add(message)
            self.emit(Notice(level="warning", message=message))

    def redact(self, text: str) -> str:
        """Also mends lone surrogates, which nothing can store or print."""
        for secret in self._secrets:
            text = text.replace(secret, "[secret]")
        return text.encode(errors="replace").decode()

    def _save(self, event: Event) -> str | None:
        try:
            if self._store:
                self._store.append(event)
        except StoreError as error:
            self._store = None
            return f"This run goes on without being stored. {error}"
        return None


def _key(event: Event) -> tuple[type, str] | None:
    if isinstance(event, ModelCalled) and event.cut_off:
        return None
    place = getattr(event, "step", None) or getattr(event, "round", None)
    return (type(event), str(place)) if place else None
