"""What the processes tell each other, through PostgreSQL's notifications. These can be lost, so they only save time."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Literal

import psycopg
from sqlalchemy import func, select

from conductor.records.shared.postgres import CHANNEL, Postgres
from conductor.records.stored import StoreError

Kind = Literal["changed", "cancel", "wants-text", "text"]
Hearer = Callable[[str, str], None]
"""It is given the kind and the details."""
_RETRY_SECONDS = 0.5


class News:
    def __init__(self, database: Postgres) -> None:
        self._database = database
        self._hearers: dict[str, list[Hearer]] = {}
        self._listening: asyncio.Task[None] | None = None

    @contextmanager
    def of(self, run_id: str, hear: Hearer) -> Iterator[None]:
        self.listen()
        self._hearers.setdefault(run_id, []).append(hear)
        try:
            yield
        finally:
            self._hearers[run_id].remove(hear)
            if not self._hearers[run_id]:
                del self._hearers[run_id]

    async def tell(self, kind: Kind, run_id: str, *details: str) -> None:
        """Each of `details` is one message, of under 8,000 bytes."""

        def send() -> None:
            with suppress(StoreError), self._database.reading() as connection:
                for each in details or [""]:
                    connection.execute(select(func.pg_notify(CHANNEL, f"{kind} {run_id} {each}")))

        await asyncio.to_thread(send)

    def listen(self) -> None:
        self._listening = self._listening or asyncio.create_task(self._keep_listening())

    async def aclose(self) -> None:
        if self._listening:
            self._listening.cancel()
            await asyncio.wait([self._listening])

    async def _keep_listening(self) -> None:
        while True:
            with suppress(psycopg.Error):  # whoever needs the database says that it is down
                async with await psycopg.AsyncConnection.connect(self._database.address, autocommit=True) as connection:
                    await connection.execute(f"LISTEN {CHANNEL}")
                    for run_id in list(self._hearers):  # we may have missed some
                        self._pass_on("changed", run_id)
                    async for message in connection.notifies():
                        self._pass_on(*message.payload.split(" ", 2))
            await asyncio.sleep(_RETRY_SECONDS)

    def _pass_on(self, kind: str, run_id: str = "", details: str = "") -> None:
        for hear in list(self._hearers.get(run_id, ())):
            hear(kind, details)
