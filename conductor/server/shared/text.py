"""Carries the text of replies from the worker that is writing them to the servers whose clients read along."""

import asyncio
from collections.abc import Iterator

from pydantic import BaseModel

from conductor.records.events import TextWritten
from conductor.server.shared.news import News
from conductor.server.work.live import LiveRun
from conductor.transcript import ends_writing

_EVERY_SECONDS = 0.1
_LONGEST_PIECE = 1000  # characters, which JSON may write with six bytes each


class Piece(BaseModel):
    """It knows its place, so a reader can tell what it has heard already, and what belongs before an event."""

    written: TextWritten
    offset: int
    events: int
    """How many the run had by then."""

    def add_to(self, live: LiveRun) -> None:
        written, known = self.written, live.draft_of(self.written.attempt, self.written.step)
        is_over = any(ends_writing(written, event) for event in live.events[self.events :])
        if not is_over and self.offset <= len(known) and (new := written.text[len(known) - self.offset :]):
            live.write(written.model_copy(update={"text": new}))


class Relay:
    """It sends nothing until somebody wants it."""

    def __init__(self, live: LiveRun, news: News) -> None:
        self._live, self._news = live, news
        self._sent: dict[tuple[int, str], str] = {}
        self._sending: asyncio.Task[None] | None = None

    def start_over(self) -> None:
        self._sent.clear()
        self._sending = self._sending or asyncio.create_task(self._keep_sending())

    def stop(self) -> None:
        if self._sending:
            self._sending.cancel()

    async def _keep_sending(self) -> None:
        while True:
            if pieces := [piece.model_dump_json() for piece in self._unsent()]:
                await self._news.tell("text", self._live.request.id, *pieces)
            await asyncio.sleep(_EVERY_SECONDS)

    def _unsent(self) -> Iterator[Piece]:
        drafts = self._live.drafts
        for key, draft in drafts.items():
            sent = self._sent.get(key, "")
            for offset in range(len(sent) if draft.text.startswith(sent) else 0, len(draft.text), _LONGEST_PIECE):
                part = draft.model_copy(update={"text": draft.text[offset : offset + _LONGEST_PIECE]})
                yield Piece(written=part, offset=offset, events=len(self._live.events))
        self._sent = {key: draft.text for key, draft in drafts.items()}
