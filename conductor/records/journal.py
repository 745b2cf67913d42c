"""A run's events: numbered, stripped of secrets, stored and passed on. After a resume, also what is already done."""

from __future__ import annotations

import asyncio
import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Literal, Self, TypeVar, cast

from conductor.records.events import (
    AttemptFinished,
    Event,
    ExpertCalled,
    ExpertReplied,
    ModelCalled,
    Notice,
    RunFinished,
    TextWritten,
    is_from_code,
)
from conductor.records.redaction import PieceRedactor, redact
from conductor.records.run import Run
from conductor.records.stored import Hold, StoreError

if TYPE_CHECKING:
    from conductor.records.store import RunStore

_SAVED_TOGETHER = 256
_RETRY_SECONDS = 0.5
Listener = Callable[[Event], None]
TextListener = Callable[[TextWritten], None]
_E = TypeVar("_E", bound=Event)


class _Saver:
    """Writes a run's events in the store's thread. What could not be written is tried again with the next event."""

    def __init__(self, store: RunStore, run_id: str, events: list[Event]) -> None:
        self.failure: StoreError | None = None
        self.hold = store.holds.get(run_id)
        self._store, self._run_id, self._events = store, run_id, events
        self._saved = self._tried = len(events)
        self._is_due = self._has_ended = False

    def save_soon(self) -> None:
        if not self._is_due:
            self._is_due = True
            asyncio.get_running_loop().call_later(self._store.gathering_seconds, self._queue_new)

    def _queue_new(self) -> None:
        if self._tried < len(self._events) and not (self._has_ended or (self.hold and self.hold.released.is_set())):
            self._store.soon(self._run_id, self._save_new)
        else:
            self._is_due = False

    async def save_now(self, *ending: RunFinished) -> None:
        self._has_ended |= bool(ending)
        while True:
            await asyncio.shield(asyncio.wrap_future(self._store.soon(self._run_id, lambda: self._save(*ending))))
            if not (self.failure and self.hold and self.hold.is_patient and not self.hold.is_lost):
                return
            await asyncio.sleep(_RETRY_SECONDS)

    def _save_new(self) -> None:
        self._is_due = False
        if self._tried < len(self._events):
            self._save()

    def _save(self, *ending: Event) -> None:
        events = self._events[self._saved :]
        self._tried = self._saved + len(events)
        try:
            if events or ending:
                self._store.restore([*events, *ending], self.hold)
        except StoreError as error:
            self.failure = error
        else:
            self.failure, self._saved = None, self._tried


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
        self._saver = _Saver(store, run_id, self.events) if store else None
        self.hold: Hold | None = self._saver.hold if self._saver else None
        self._warned: set[str] = set()
        self._listeners = listeners
        self._on_text = on_text
        self.secrets = secrets
        self._earlier = {key: event for event in earlier if (key := _key(event))}

    @property
    def is_stored(self) -> bool:
        return self._saver is not None and self._saver.failure is None

    def for_attempt(self, number: int) -> Self:
        """A view that marks its events as that attempt's, and finds only that attempt's steps."""
        view = copy.copy(self)
        view.attempt = number
        return view

    def done(self, kind: type[_E], step: str) -> _E | None:
        """This step's event, if it finished before the resume."""
        event = self._earlier.get((kind, self.attempt, self.named(step)))
        return event if isinstance(event, kind) else None

    def emit(self, event: Event) -> None:
        event.attempt = self.attempt
        if hasattr(event, "step"):
            event.step = self.named(event.step)
        if _key(event) in self._earlier:
            return
        self._pass_on(self._numbered(event))
        # A program's calls come by the thousand, and one that has side effects is flushed anyway.
        may_wait = isinstance(event, ExpertCalled | ExpertReplied) and is_from_code(event.step)
        if self._saver and not (may_wait and event.seq % _SAVED_TOGETHER):
            self._saver.save_soon()

    async def flush(self) -> bool:
        """Waits until all events so far are on disk. False if they should be, and can't."""
        if self._saver:
            await self._saver.save_now()
        return not (self._saver and self._saver.failure)

    async def finish(self, run: Run, unreachable: Literal["model", "sandbox"] | None = None) -> Run:
        """Emit the last event, once the store has taken or refused the run. Returns the run as it may be shown."""
        ending = self._numbered(RunFinished(run=run, attempt=self.attempt, unreachable=unreachable))
        try:
            if self._saver:
                await self._saver.save_now(ending)
        finally:
            ending.run.stored = self.is_stored
            if self._saver and self._saver.failure:
                warning = Notice(level="warning", message=f"This run could not be stored. {self._saver.failure}")
                self._pass_on(self._numbered(warning))
                ending.seq += 1
            self._pass_on(ending)
        return ending.run

    @contextmanager
    def writing(self, step: str, expert: str) -> Iterator[Callable[[str], None] | None]:
        """Takes the pieces of one reply. None if nobody listens."""
        if not (listener := self._on_text):
            yield None
            return
        redactor, step = PieceRedactor(self.secrets), self.named(step)

        def pass_on(text: str) -> None:
            if text:
                listener(TextWritten(run_id=self.run_id, attempt=self.attempt, step=step, expert=expert, text=text))

        yield lambda piece: pass_on(redactor.feed(piece))
        pass_on(redactor.flush())

    def warn(self, message: str) -> None:
        """Say it once in a run."""
        if message not in self._warned:
            self._warned.add(message)
            self.emit(Notice(level="warning", message=message))

    def redact(self, text: str) -> str:
        return redact(text, self.secrets)

    def named(self, step: str) -> str:
        return step if self.attempt == 1 or ":" in step else f"{self.attempt}:{step}"

    def _numbered(self, event: _E) -> _E:
        """Also without secrets."""
        event.run_id, event.seq = self.run_id, len(self.events) + 1
        if self.secrets and (clean := self.redact(text := event.model_dump_json())) != text:
            return cast(_E, type(event).model_validate_json(clean))
        return event

    def _pass_on(self, event: Event) -> None:
        self.events.append(event)
        for listener in self._listeners:
            listener(event)


def _key(event: Event) -> tuple[type, int, str] | None:
    if isinstance(event, ModelCalled) and event.cut_off:
        return None
    if isinstance(event, AttemptFinished):
        return AttemptFinished, event.attempt, event.answer or ""
    place = getattr(event, "step", None) or getattr(event, "round", None)
    return (type(event), event.attempt, str(place)) if place else None
