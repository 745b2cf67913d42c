"""One pod, spoken to over the WebSocket of an `exec`."""

from __future__ import annotations

import json
import time
from contextlib import suppress

from websocket import ABNF, WebSocketException, WebSocketTimeoutException

from sandbox.backends.kubernetes import status
from sandbox.backends.kubernetes.cluster import Cluster
from sandbox.backends.kubernetes.lease import Lease
from sandbox.backends.kubernetes.manifests import CONTAINER
from sandbox.cell import START_SECONDS, Cell, printable
from sandbox.errors import SandboxError
from sandbox.worker import frames

_STDIN, _STDOUT, _STDERR, _OUTCOME = b"\0", b"\1", b"\2", b"\3"
_STATUS_SECONDS = 10
"""How far a pod's status may lag behind the end of its connection."""


class PodCell(Cell):
    def __init__(self, cluster: Cluster, lease: Lease, name: str, command: list[str]) -> None:
        self._stream = cluster.execute(name, CONTAINER, command)
        assert self._stream.sock
        super().__init__(self._stream.sock)
        self._cluster, self._lease, self._name = cluster, lease, name
        self._stdout = memoryview(b"")
        self._stderr = b""

    def send(self, data: bytes) -> None:
        self._stream.settimeout(START_SECONDS)
        try:
            for start in range(0, len(data), frames.CHUNK):
                self._stream.send_binary(_STDIN + data[start : start + frames.CHUNK])
        except WebSocketException as error:
            raise BrokenPipeError from error

    def read(self, size: int) -> bytes:
        while not self._stdout:
            if (message := self._receive()) is None:
                return b""
            channel, data = message[:1], message[1:]
            if channel == _STDOUT:
                self._stdout = memoryview(data)
            elif channel == _STDERR:
                self._stderr = (self._stderr + data)[-2000:]
            elif channel == _OUTCOME:
                with suppress(ValueError, KeyError):
                    if (outcome := json.loads(data))["reason"] != "NonZeroExitCode":  # as it always is, in the end
                        self._stderr += outcome["message"].encode()
        data, self._stdout = bytes(self._stdout[:size]), self._stdout[size:]
        return data

    def _receive(self) -> bytes | None:
        if (remaining := self.deadline - time.monotonic()) <= 0:
            raise TimeoutError
        self._stream.settimeout(min(remaining, 1e6))
        try:
            kind, message = self._stream.recv_data()
        except WebSocketTimeoutException as error:
            raise TimeoutError from error
        except WebSocketException:
            return None
        return None if kind == ABNF.OPCODE_CLOSE else bytes(message)

    def last_words(self) -> str:
        return printable(self._stderr)

    def check_health(self) -> None:
        self._end_by_memory()

    def ran_out_of_memory(self) -> bool:
        deadline = time.monotonic() + _STATUS_SECONDS
        while (verdict := self._end_by_memory()) is None and time.monotonic() < deadline and not self.abandoned:
            time.sleep(0.2)
        return bool(verdict)

    def _end_by_memory(self) -> bool | None:
        """None while the pod runs. Raises if the cluster ended it, or doesn't answer."""
        pod = self._cluster.find("pods", self._name)
        if pod and not (reason := status.why_the_cluster_ended_it(pod)):
            return status.ran_out_of_memory(pod)
        raise SandboxError(f"The sandbox's pod ended while the job ran. {reason if pod else 'It was deleted.'}")

    def _remove(self) -> None:
        self._lease.delete(self._name)
