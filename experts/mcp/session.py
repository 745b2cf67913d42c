"""One life of an MCP server: starting or reaching it, and stopping it."""

from __future__ import annotations

import asyncio
import logging
import os
import threading
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, TextIO

from experts.mcp.server import VARIABLE, McpServer

if TYPE_CHECKING:
    from mcp import Client
    from mcp.types import CallToolResult, Tool

_SDK_LOGGERS = ("mcp.", "client", "httpx2")
_in_a_session = ContextVar("in_a_session", default=False)


class Session:
    """A task of its own holds the client, as the SDK wants it entered and left in one task."""

    _client: Client
    _task: asyncio.Task[None]

    def __init__(self, server: McpServer) -> None:
        self.tools: list[Tool] = []
        self.log = bytearray()
        """The end of the server's stderr, or its last HTTP error."""
        self._server = server
        self._ready = asyncio.Event()
        self._leave = asyncio.Event()
        self._error: Exception | None = None

    @property
    def usable(self) -> bool:
        return self._ready.is_set() and not self._leave.is_set()

    async def start(self) -> None:
        with _unlogged():
            self._task = asyncio.create_task(self._live())
        try:
            await asyncio.wait_for(self._ready.wait(), self._server.start_timeout)
        except TimeoutError:
            self._error = TimeoutError(f"no answer within {self._server.start_timeout:g} s (`start_timeout`)")
        finally:
            if not self.usable:
                await self.stop()
        if not self.usable:
            raise self._error or ConnectionError("it was closed")

    async def call(self, tool: str, arguments: dict[str, Any]) -> CallToolResult:
        with _unlogged():
            return await self._client.call_tool(tool, arguments)

    async def stop(self) -> None:
        self._leave.set()
        await asyncio.shield(self._task)

    async def _live(self) -> None:
        import anyio

        # Unlike `Task.cancel`, a scope of anyio's lets the SDK finish killing the process.
        async with anyio.create_task_group() as group:
            group.start_soon(self._hold_client)
            await self._leave.wait()
            group.cancel_scope.cancel()
        self._ready.set()

    async def _hold_client(self) -> None:
        try:
            async with _connected(self._server, self.log) as self._client:
                page = await self._client.list_tools()
                self.tools += page.tools
                while page.next_cursor:
                    page = await self._client.list_tools(cursor=page.next_cursor)
                    self.tools += page.tools
                self._ready.set()
                await self._leave.wait()
        except Exception as error:
            self._error = self._error or error
        finally:
            self._leave.set()


@asynccontextmanager
async def _connected(server: McpServer, log: bytearray) -> AsyncIterator[Client]:
    import httpx2
    from mcp import Client, StdioServerParameters, stdio_client
    from mcp.client.streamable_http import streamable_http_client

    async def note_refusal(response: httpx2.Response) -> None:  # the SDK's error leaves out the status
        if response.is_error and response.request.method == "POST":
            log[:] = f"HTTP {response.status_code} {response.reason_phrase}".encode()

    if server.url:
        headers = {name: _expanded(value.get_secret_value()) for name, value in server.headers.items()}
        timeout = httpx2.Timeout(30, read=None)
        async with (
            httpx2.AsyncClient(headers=headers, timeout=timeout, event_hooks={"response": [note_refusal]}) as http,
            Client(streamable_http_client(_expanded(server.url), http_client=http)) as client,
        ):
            yield client
    else:
        parameters = StdioServerParameters(
            command=_expanded(server.command or ""),
            args=[_expanded(argument) for argument in server.args],
            env={name: _expanded(value.get_secret_value()) for name, value in server.env.items()},
        )
        with _keeping_the_end(log) as stderr:
            async with Client(stdio_client(parameters, stderr)) as client:
                yield client


@contextmanager
def _keeping_the_end(log: bytearray) -> Iterator[TextIO]:
    """A server's chatter would garble the terminal, but its last words explain a failure."""
    reading, writing = os.pipe()

    def read() -> None:
        while chunk := os.read(reading, 65536):
            log[:] = (log + chunk)[-8192:]
        os.close(reading)

    reader = threading.Thread(target=read, daemon=True)
    reader.start()
    try:
        with os.fdopen(writing, "w") as stream:
            yield stream
    finally:
        reader.join(0.2)


def _expanded(text: str) -> str:
    if unset := [name for name in VARIABLE.findall(text) if name not in os.environ]:
        raise LookupError(f"the environment variable {unset[0]} is not set")
    return VARIABLE.sub(lambda variable: os.environ[variable[1]], text)


@contextmanager
def _unlogged() -> Iterator[None]:
    """The SDK logs addresses and whatever stray lines a server prints, secrets and all."""
    for name in list(logging.root.manager.loggerDict):
        if name.startswith(_SDK_LOGGERS):
            logging.getLogger(name).addFilter(_is_someone_elses)
    before = _in_a_session.set(True)
    try:
        yield
    finally:
        _in_a_session.reset(before)


def _is_someone_elses(record: logging.LogRecord) -> bool:
    return not _in_a_session.get()
