"""Procrastinate's connection to the database. Its worker stops at any failure, so this waits through an outage."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any, LiteralString, TypeVar

import psycopg
from procrastinate import App, PsycopgConnector
from procrastinate.connector import Notify
from procrastinate.exceptions import ConnectorException
from psycopg_pool import AsyncConnectionPool, PoolClosed

_T = TypeVar("_T")
_RETRY_SECONDS = 0.3


class _PatientConnector(PsycopgConnector):
    async def execute_query_async(self, query: LiteralString, **arguments: Any) -> None:
        try:
            await _patiently(partial(super().execute_query_async, query, **arguments))
        except ConnectorException as error:  # a job can't be marked as done once it has been replaced
            if not isinstance(error.__cause__, psycopg.errors.RaiseException):
                raise

    async def execute_query_one_async(self, query: LiteralString, **arguments: Any) -> dict[str, Any]:
        return dict(await _patiently(partial(super().execute_query_one_async, query, **arguments)))

    async def execute_query_all_async(self, query: LiteralString, **arguments: Any) -> list[dict[str, Any]]:
        return list(await _patiently(partial(super().execute_query_all_async, query, **arguments)))

    async def listen_notify(self, on_notification: Notify, channels: Iterable[str]) -> None:
        await _patiently(partial(super().listen_notify, on_notification, channels))


async def _patiently(query: Callable[[], Awaitable[_T]]) -> _T:
    while True:
        try:
            return await query()
        except ConnectorException as error:
            if not isinstance(error.__cause__, psycopg.OperationalError) or isinstance(error.__cause__, PoolClosed):
                raise
        await asyncio.sleep(_RETRY_SECONDS)


async def _configure(connection: psycopg.AsyncConnection[Any]) -> None:
    """Taking and ending jobs needn't wait for the disk. If a crash undoes either, the run's order sets it right."""
    await connection.set_autocommit(True)
    await connection.execute("SET synchronous_commit = off")


@asynccontextmanager
async def queue_at(address: str) -> AsyncIterator[App]:
    logging.getLogger("psycopg.pool").setLevel(logging.ERROR)  # an outage is logged once, by us
    logging.getLogger("procrastinate").setLevel(logging.ERROR)
    pool: Any = AsyncConnectionPool(
        address,
        open=False,
        min_size=1,
        max_size=3,
        timeout=2,
        reconnect_timeout=2,  # or its pauses would double throughout an outage
        configure=_configure,
    )
    await pool.open()
    try:
        async with App(connector=_PatientConnector()).open_async(pool) as app:
            yield app
    finally:
        with suppress(TimeoutError):
            await pool.close(1)
