"""A server's life, over HTTP or stdio: starting, warming, draining and stopping."""

import asyncio
import logging
import os
import signal
import socket
import sys
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import aclosing, asynccontextmanager, contextmanager, suppress

import uvicorn
from mcp.server.stdio import stdio_server

from conductor.engine import Engine
from conductor.errors import ConductorError, InputError
from conductor.server.app import build_app
from conductor.server.config import ServiceSettings, is_loopback
from conductor.server.mcp.tools import build_mcp
from conductor.server.refusals import log
from conductor.server.work.service import Service
from conductor.settings import Settings
from conductor.terminal import harmless, say

_LAST_READ_SECONDS = 2


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Uvicorn would stop listening at once, but clients must be able to read their runs while we drain."""
        yield


@asynccontextmanager
async def listening(service: Service) -> AsyncIterator[str]:
    """Serves until the block ends, and then cancels what is still going on. Gives the URL."""
    config = service.config
    if not (is_loopback(config.host) or config.api_keys):
        raise InputError(
            f"Anyone who can reach {config.host} could run code and spend your model's budget. "
            "Set CONDUCTOR_SERVICE__API_KEYS, or leave the host at 127.0.0.1."
        )
    service.engine.model()
    options = uvicorn.Config(
        build_app(service), lifespan="on", ws="none", log_config=None, server_header=False, timeout_graceful_shutdown=5
    )
    options.timeout_keep_alive = 75  # longer than clients and proxies keep a connection, or they reuse a closing one
    server = _Server(options)
    with _bind(config) as listener:
        serving = asyncio.create_task(server.serve([listener]))
        try:
            host = f"[{config.host}]" if ":" in config.host else config.host
            yield f"http://{host}:{listener.getsockname()[1]}"
        finally:
            await service.aclose()
            server.should_exit = True
            await asyncio.wait([serving], timeout=_LAST_READ_SECONDS)
            for connection in list(server.server_state.connections):  # else uvicorn cancels each, with a traceback
                connection.transport.abort()
            await serving


async def serve_http(settings: Settings, config: ServiceSettings) -> None:
    signals = _signals()
    async with Engine(settings, notify=say) as engine:
        service = Service(engine, config)
        _log_to_stderr(service.engine.redact)
        async with listening(service) as url:
            ready = f"Serving at {url} ({'with' if config.api_keys else 'no'} API keys). For chat clients: {url}/v1"
            await _until_stopped(service, signals, ready)


async def work(settings: Settings, config: ServiceSettings) -> None:
    """A server that listens to nothing but the queue."""
    if not (settings.database_url and settings.store):
        raise InputError("A worker takes its runs from PostgreSQL. Set CONDUCTOR_DATABASE_URL, and leave `store` on.")
    signals = _signals()
    async with Engine(settings, notify=say) as engine, aclosing(Service(engine, config)) as service:
        engine.model()
        _log_to_stderr(engine.redact)
        await _until_stopped(service, signals, f"Working on the runs in {engine.store.database.place}.")


async def _until_stopped(service: Service, signals: asyncio.Queue[int], ready: str) -> None:
    """SIGTERM drains and ends well. Ctrl-C, or a second signal, stops the runs at once."""
    warming, stop = asyncio.create_task(service.warm()), asyncio.create_task(signals.get())
    await asyncio.wait([warming, stop], return_when=asyncio.FIRST_COMPLETED)
    if not warming.cancel():
        warming.result()
        say(ready)
    if await stop == signal.SIGINT:
        raise asyncio.CancelledError
    say(f"Shutting down. Runs have {service.config.drain_seconds:g} s to end.")
    draining = asyncio.create_task(service.queue.drain(service.config.drain_seconds))
    await asyncio.wait([draining, asyncio.create_task(signals.get())], return_when=asyncio.FIRST_COMPLETED)


async def serve_stdio(settings: Settings, config: ServiceSettings) -> None:
    signals = _signals()
    async with Engine(settings, notify=say) as engine:
        service = Service(engine, config, outlives=False)
        _log_to_stderr(service.engine.redact)
        warming = asyncio.create_task(_warm_if_possible(service))
        serving, stop = asyncio.create_task(_speak_mcp(service)), asyncio.create_task(signals.get())
        await asyncio.wait([serving, stop], return_when=asyncio.FIRST_COMPLETED)
        warming.cancel()
        await service.aclose()
    if not serving.done():
        # All is cleaned up, but a thread is reading standard input, and nothing can interrupt that.
        os._exit(130 if stop.result() == signal.SIGINT else 0)
    serving.result()


async def _speak_mcp(service: Service) -> None:
    server = build_mcp(service)
    async with stdio_server() as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())


async def _warm_if_possible(service: Service) -> None:
    """The tools that don't need what is broken still work."""
    try:
        await service.warm()
    except ConductorError as error:
        log.error("%s", error)


def _bind(config: ServiceSettings) -> socket.socket:
    try:
        family, *_, address = socket.getaddrinfo(config.host, config.port, type=socket.SOCK_STREAM)[0]
        listener = socket.create_server(address, family=family, backlog=2048)
    except (OSError, UnicodeError) as error:
        raise InputError(
            f"Can't listen on {config.host}, port {config.port}: {error}. See --host and --port."
        ) from None
    # Connections inherit this. Without it, each small chunk of a stream can wait 40 ms for the last one's receipt.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if sys.platform == "linux":  # the kernel drops a client that has stopped reading
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, int(config.slow_reader_seconds * 1000))
    return listener


def _signals() -> asyncio.Queue[int]:
    received: asyncio.Queue[int] = asyncio.Queue()
    with suppress(NotImplementedError):  # Windows
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, received.put_nowait, number)
    return received


def _log_to_stderr(redact: Callable[[str], str]) -> None:
    class WithoutSecrets(logging.Formatter):
        def format(self, record: logging.LogRecord) -> str:
            return harmless(redact(super().format(record)))

    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(WithoutSecrets("%(asctime)s %(levelname)s %(message)s"))
    logging.basicConfig(handlers=[handler], level=logging.WARNING)
