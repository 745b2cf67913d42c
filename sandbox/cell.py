"""A cell is one sandbox for one job or one interpreter. Each back end is a way to make cells."""

from __future__ import annotations

import math
import socket
import sys
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Hashable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Generic, TypeVar

from sandbox.errors import SandboxError
from sandbox.languages import Toolchain
from sandbox.limits import Limits
from sandbox.opening import Opening
from sandbox.worker import bootstrap, frames

Toolchains = tuple[Toolchain, ...]
Shape = TypeVar("Shape", bound=Hashable)

START_SECONDS = 60
SHARED = "/opt/toolchains"
_COMMON = (
    *("frames", "capture", "files", "figures", "notebook", "script", "ending", "pickling", "variables", "submitting"),
    *("consulting", "building", "runner", "jail", "watch", "supervisor"),
)


class Cell(ABC):
    """A connection to a worker. Its calls block; only `interrupt` may come from a second thread."""

    can_set_modes = True

    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._closing = threading.Lock()
        self.abandoned = False
        self.deadline = time.monotonic() + START_SECONDS

    def send(self, data: bytes) -> None:
        self._connection.settimeout(START_SECONDS)
        self._connection.sendall(data)

    def read(self, size: int) -> bytes:
        remaining = self.deadline - time.monotonic()
        if remaining <= 0:
            raise TimeoutError
        self._connection.settimeout(min(remaining, 1e6))
        return self._connection.recv(size)

    def greet(self, program: bytes) -> None:
        """Send the worker its code, and wait until it runs."""
        try:
            with suppress(BrokenPipeError, ConnectionResetError):  # its last words say more than this would
                self.send(program)
            kind, payload = frames.read_frame(self.read)
        except (OSError, EOFError, frames.ProtocolError) as error:
            raise SandboxError(f"The sandbox did not start: {self.last_words() or repr(error)}") from error
        if kind != frames.HELLO:
            raise SandboxError(f"The sandbox did not start: {printable(payload)}")

    def interrupt(self) -> None:
        """End the connection, which wakes whoever waits on it and makes the worker kill the job."""
        self.abandoned = True
        with self._closing, suppress(OSError, EOFError):
            if isinstance(self._connection, socket.socket):
                socket.socket.shutdown(self._connection, socket.SHUT_RDWR)  # beneath TLS, which isn't thread-safe
            else:
                self._connection.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        """Returns when nothing of the cell is left."""
        self.interrupt()
        with self._closing:
            self._connection.close()
        self._remove()

    @abstractmethod
    def _remove(self) -> None: ...

    @abstractmethod
    def last_words(self) -> str:
        """What the worker itself wrote to standard error."""

    def check_health(self) -> None:  # noqa: B027
        """After a job went silent: raise SandboxError if what runs the cell has failed."""

    def ran_out_of_memory(self) -> bool:
        """After a job went silent: whether the memory limit took the worker along with it."""
        return False


class Cells(ABC, Generic[Shape]):
    name: str
    starts_processes = True

    @abstractmethod
    def shape(self, limits: Limits, room_mib: int) -> Shape:
        """The limits that are fixed when a cell starts. `room_mib` is extra space for the job's files."""

    @abstractmethod
    def start(self, shape: Shape, preload: list[str], toolchains: Toolchains = ()) -> Cell:
        """`equip` has been called for the `toolchains`."""

    def equip(self, toolchains: Toolchains, opening: Opening) -> None:
        """Do what is slow about providing them. A ToolchainError says why that can't be done."""

    def shared_folder(self, toolchain: Toolchain) -> str:
        """Where a job finds what the toolchain prepared."""
        return f"{SHARED}/{toolchain.name}"

    def advice_on_toolchain(self, toolchain: Toolchain | None) -> str:
        packages = " ".join(each.rpartition("|")[2] for each in toolchain.debian.split()) if toolchain else ""
        return f"Add it to the image{f' (on Debian: {packages})' * bool(packages)}, or unset the `image` setting."

    @abstractmethod
    def advice_on_missing(self, module: str) -> str: ...

    @abstractmethod
    def packages(self) -> list[str]:
        """The notable ones that code can import, as far as is known."""

    def abandon_starts(self) -> None:
        """The pool is closing, so a `start` that may take long should give up."""

    def close(self) -> None:
        """Called after the last cell has closed."""


def printable(data: bytes | str, limit: int = 2000) -> str:
    """Text from a sandbox, made safe for an error message."""
    text = data if isinstance(data, str) else data.decode(errors="replace")
    return "".join(char if char.isprintable() or char == "\n" else " " for char in text[-limit:]).strip()


def job_environment(cpus: float) -> dict[str, str]:
    threads = str(math.ceil(cpus))
    return {
        "LANG": "C.UTF-8",
        "MPLBACKEND": "Agg",
        "OMP_NUM_THREADS": threads,
        "OPENBLAS_NUM_THREADS": threads,
        "PYTHONDONTWRITEBYTECODE": "1",
        "PYTHONINTMAXSTRDIGITS": "0",
        "PYTHONUNBUFFERED": "1",
        "PYTHONUTF8": "1",
    }


def launch(modules: tuple[str, ...], *arguments: object, python: str = sys.executable) -> tuple[list[str], bytes]:
    """The command and the input that start a worker, whose entry point is the last of `modules`."""
    return bootstrap.launch(python, {name: worker_source(name) for name in (*_COMMON, *modules)}, *arguments)


@cache
def worker_source(module: str) -> str:
    return (Path(__file__).parent / "worker" / f"{module}.py").read_text(encoding="utf-8")
