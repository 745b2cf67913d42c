"""A run that any worker may be working on, for a client who waits for it here. All that it shows is stored."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import suppress

from pydantic import ValidationError

from conductor.checks import UserChecks
from conductor.errors import ModelUnreachableError, SandboxUnreachableError
from conductor.records.events import Event, ModelCalled, RunFinished, RunStarted, TextWritten
from conductor.records.run import Request, Run
from conductor.records.store import RunStore
from conductor.records.stored import StoreError, UnknownRunError
from conductor.server.refusals import Refusal
from conductor.server.schemas import RunState
from conductor.server.shared.news import News
from conductor.server.shared.text import Piece
from conductor.server.work.live import LiveRun

POLL_SECONDS = 2.0
"""In case a notification is lost."""
_FIRST_LOOK_SECONDS = 0.1
"""For what was written just before we began to listen."""


class RemoteRun(LiveRun):
    """It watches the store from when it is first followed. `stop` cancels the run, wherever that is.

    `await_start` raises if its worker refuses it.
    """

    def __init__(
        self,
        request: Request,
        thread: str,
        keep_alive: float,
        earlier: Sequence[Event],
        store: RunStore,
        news: News,
        watchers: set[asyncio.Task[Run]],
        stop: Callable[[], None],
        await_start: Callable[[], Awaitable[None]],
    ) -> None:
        super().__init__(request, thread, keep_alive, True, earlier)
        self._store, self._news, self._watchers, self._stop = store, news, watchers, stop
        self._await_start = await_start
        self._is_watched = self._wants_text = self._has_changed = False
        self._pieces: list[Piece] = []
        self._heard = asyncio.Event()

    def cancel(self) -> None:
        if not self.ended:
            self._stop()

    async def announce(self) -> None:
        """Only a new run's checks are left for its worker to refuse."""
        if UserChecks.are_given(self.request) and not (self.queued or self.events):
            await self._await_start()

    def follow(self, after: int = 0) -> AsyncIterator[Event | None]:
        self._watch()
        return super().follow(after)

    def follow_with_text(self, after: int = 0) -> AsyncIterator[Sequence[Event | TextWritten]]:
        self._wants_text = True
        self._watch()
        return super().follow_with_text(after)

    def state(self) -> RunState:
        state = super().state()  # if we stop watching, the run goes on
        return state.model_copy(update={"status": "queued", "reason": None}) if state.status == "interrupted" else state

    def _watch(self) -> None:
        if not self._is_watched:
            self._is_watched, self.task = True, asyncio.create_task(self._until_it_ends())
            self._watchers.add(self.task)
            self.task.add_done_callback(self._stop_watching)

    def _stop_watching(self, task: asyncio.Task[Run]) -> None:
        self._watchers.discard(task)
        if not task.cancelled():
            task.exception()  # its worker has logged it
        self.end()

    def _hear(self, kind: str, details: str) -> None:
        if kind == "changed":
            self._has_changed = True
        elif kind == "text" and self._wants_text:
            with suppress(ValidationError):
                self._pieces.append(piece := Piece.model_validate_json(details))
                self._has_changed |= piece.events > len(self.events)
        else:
            return
        self._heard.set()

    async def _until_it_ends(self) -> Run:
        with self._news.of(self.request.id, self._hear):
            patience = _FIRST_LOOK_SECONDS
            while True:
                with suppress(TimeoutError):
                    async with asyncio.timeout(patience):
                        await self._heard.wait()
                is_silent, patience = not self._heard.is_set(), POLL_SECONDS
                self._heard.clear()
                if (is_silent or self._has_changed) and (ending := await self._catch_up(is_silent)):
                    return _result(ending)
                self._take_pieces()

    async def _catch_up(self, after_silence: bool) -> RunFinished | None:
        self._has_changed = False
        with suppress(StoreError):  # the run waits for the store, and so do we
            page = await asyncio.to_thread(self._next_events, after_silence)
            for event in page:
                self._take_pieces()
                self._add_whole(event)
                if isinstance(event, RunFinished):
                    return event
            if self._wants_text and any(isinstance(event, RunStarted) for event in page):
                await self._news.tell("wants-text", self.request.id)
        return None

    def _next_events(self, after_silence: bool) -> list[Event]:
        """Fails if the run was withdrawn or deleted, and so will have no more."""
        is_over = after_silence and not self._is_going()
        if not (page := self._store.all_events(self.request.id, len(self.events))) and is_over:
            raise Refusal(503, "cancelled", "It was cancelled before it ended.", None, {"x-should-retry": "false"})
        return page

    def _is_going(self) -> bool:
        try:
            return self._store.summary(self.request.id).is_going
        except UnknownRunError:
            return False

    def _add_whole(self, event: Event) -> None:
        """A reply's last words come with its event, and not as a piece."""
        draft = self.drafts.get((event.attempt, event.step)) if isinstance(event, ModelCalled) else None
        if draft and isinstance(event, ModelCalled) and event.text.startswith(draft.text) and event.text != draft.text:
            self.write(draft.model_copy(update={"text": event.text[len(draft.text) :]}))
        self.add(event)

    def _take_pieces(self) -> None:
        while self._pieces and self._pieces[0].events <= len(self.events):
            self._pieces.pop(0).add_to(self)


def _result(ending: RunFinished) -> Run:
    """It fails as the run did where it was carried out."""
    run = ending.run
    if ending.unreachable:
        raise (ModelUnreachableError if ending.unreachable == "model" else SandboxUnreachableError)(run.reason or "")
    if run.status == "cancelled":
        raise asyncio.CancelledError
    return run
