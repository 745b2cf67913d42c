"""What the sandbox's own tests share."""

import asyncio
import socket
import threading
import time
from contextlib import asynccontextmanager, closing, suppress

import pytest

from sandbox import open_sandbox
from sandbox.doctor import things_of
from sandbox.owner import owner
from tests.sandbox.fixtures import options_for

DOCKER = pytest.param("docker", marks=pytest.mark.docker)
KUBERNETES = pytest.param("kubernetes", marks=pytest.mark.kubernetes)
CONFINING = [DOCKER, "local"]
BACKENDS = [*CONFINING, "restricted"]


@asynccontextmanager
async def opened(backend, **changes):
    sandbox = await open_sandbox(options_for(backend, **changes))
    try:
        yield sandbox
    finally:
        await sandbox.aclose()


def held(backend, pid=None):
    return set(things_of(owner(pid), backend, options_for(backend) if backend == "kubernetes" else None))


async def eventually(condition):
    deadline = time.monotonic() + 90
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        await asyncio.sleep(0.05)
    return result


class EngineProxy:
    """The real engine behind a loopback port: remote as far as a client can tell, and ours to break."""

    def __init__(self):
        import docker

        with closing(docker.from_env()) as client:
            self._path = getattr(getattr(client.api, "_custom_adapter", None), "socket_path", None)
        if not self._path:
            pytest.skip("the engine is not on a Unix socket")
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._connections = []
        self.url = f"tcp://127.0.0.1:{self._listener.getsockname()[1]}"
        self.from_engine = bytearray()
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with suppress(OSError):
            while True:
                client, engine = self._listener.accept()[0], socket.socket(socket.AF_UNIX)
                engine.connect(self._path)
                self._connections += [client, engine]
                for pair in ((client, engine, bytearray()), (engine, client, self.from_engine)):
                    threading.Thread(target=self._relay, args=pair, daemon=True).start()

    def _relay(self, source, target, record):
        with suppress(OSError):
            while data := source.recv(65536):
                target.sendall(data)
                record += data
        with suppress(OSError):
            target.shutdown(socket.SHUT_WR)

    def close(self):
        for connection in [self._listener, *self._connections]:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
            connection.close()
