"""Most of the suite's time would go on starting processes, so tests that are not about that start fewer, and faster.

The sandbox's tests, the calculator's, and those marked `real_starts` start everything as the product does.
"""

import json
import os
import select
import signal
import socket
import subprocess
import sys
import threading
from contextlib import closing, suppress
from pathlib import Path
from types import SimpleNamespace

import pytest

import sandbox.worker
from tests.no_local_sandbox import why_missing

_TESTS = Path(__file__).parent
_ABOUT_STARTS = _TESTS / "sandbox", _TESTS / "experts/calculator"


class _Forked:
    """What the sandbox needs of a `Popen`."""

    def __init__(self, pid):
        self.pid = pid
        self._handle = os.fdopen(os.pidfd_open(pid), "rb")

    def __del__(self):
        self._handle.close()

    def wait(self, timeout=None):
        ended = select.poll()
        ended.register(self._handle, select.POLLIN)
        if not ended.poll(timeout and timeout * 1000):
            raise subprocess.TimeoutExpired("supervisor", timeout)

    def kill(self):
        with suppress(ProcessLookupError):
            signal.pidfd_send_signal(self._handle.fileno(), signal.SIGKILL)


class _ForkServer:
    """Only the supervisor is forked. The job's own process starts, and is confined, as ever."""

    def __init__(self):
        self._lock = threading.Lock()
        self._requests, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        arguments = [Path(__file__).with_name("fork_server.py"), *sandbox.worker.__path__]
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-I", "-B", "-u", "-X", "utf8", *arguments],
                stdin=theirs,
                cwd="/",
                env={},
                start_new_session=True,
            )

    def popen(self, command, *, stdin, stderr, env, **_):
        with self._lock:
            socket.send_fds(self._requests, [json.dumps([command[-1], env]).encode()], [stdin, stderr.fileno()])
            return _Forked(int(self._requests.recv(32)))

    def close(self):
        self._requests.close()
        self._process.wait()


@pytest.fixture(scope="session")
def fork_server():
    with closing(_ForkServer()) as server:
        yield server


@pytest.fixture(autouse=True)
def quick_starts(request, home, monkeypatch):
    if request.node.get_closest_marker("real_starts") or any(map(request.path.is_relative_to, _ABOUT_STARTS)):
        return
    # A spare sandbox or calculator spends a second on imports, for a call that most tests never make.
    monkeypatch.setenv("CONDUCTOR_POOL_SIZE", "0")
    monkeypatch.setattr("experts.calculator.Calculator.warm", lambda self: None)
    if not why_missing():
        forking = vars(subprocess) | {"Popen": request.getfixturevalue("fork_server").popen}
        monkeypatch.setattr("sandbox.backends.process.subprocess", SimpleNamespace(**forking))
