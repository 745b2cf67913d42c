"""The supervisor's side of a runner: starts it, and watches one job of it to its end."""

from __future__ import annotations

import os
import select
import signal
import time
from _socket import socketpair  # `socket` costs every cold start several milliseconds
from contextlib import suppress
from typing import Any

from . import frames, runner
from .capture import Capture
from .consulting import MOST_REPLY_BYTES
from .jail import Jail

TICK = 0.02
_PIPE_READ = 1 << 20  # no pipe holds more
_SEND_SECONDS = 60
_TAKE_SECONDS = 2  # for a reply, which a program that forged its call may never read


class Process:
    def __init__(self, jail: Jail) -> None:
        self.control, theirs = socketpair()
        (self.stdout, out), (self.stderr, err) = os.pipe(), os.pipe()
        self.pid = jail.spawn(theirs.fileno(), out, err)
        theirs.close()
        os.close(out)
        os.close(err)
        self.exit_code: int | None = None
        self.control.sendall(jail.preamble)

    def send(self, message: dict[str, Any]) -> None:
        self.control.settimeout(_SEND_SECONDS)
        self.control.sendall(frames.encode_json(frames.JOB, message))

    def has_ended(self) -> bool:
        with suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:  # orphans too, or they would use up the process limit
                if ended[0] == self.pid:
                    self.exit_code = os.waitstatus_to_exitcode(ended[1])
        return self.exit_code is not None


class Watch:
    def __init__(self, jail: Jail, process: Process, job: dict[str, Any]) -> None:
        self._jail, self._process, self._timeout = jail, process, job["timeout"]
        self.stdout, self.stderr = Capture(job["output_bytes"]), Capture(job["output_bytes"])
        self.notes: list[str] = []
        self._streams = {process.stdout: self.stdout, process.stderr: self.stderr}
        self._control = [process.control.fileno()]
        self._deadline = time.monotonic() + job["compile_timeout"] if "plan" in job else None
        self.has_started = False
        self._memory_error = False
        self._reported: int | None = None
        self._told_size = 0
        self._unread = b""
        process.control.setblocking(False)

    def until_end(self) -> dict[str, Any]:
        next_check = time.monotonic() + TICK
        while self._reported is None:
            ready = select.select([0, *self._streams, *self._control], [], [], TICK)[0]
            if 0 in ready:
                raise EOFError
            self._read(ready)
            now = time.monotonic()
            if self._reported is not None or now < next_check:
                continue
            next_check = now + TICK
            if self._process.has_ended():
                return self._ended()
            if self._deadline is not None and now >= self._deadline:
                return {"status": "timeout", "exit_code": None}
            if breach := self._jail.breach():
                self.notes += filter(None, breach[1:])
                return {"status": breach[0], "exit_code": None}
        return self._result(self._reported)

    @property
    def can_go_on(self) -> bool:
        """The runner ended the job itself, within its limits, and awaits another."""
        return self._reported is not None and not self._jail.peaked()

    def drain(self) -> None:
        """Take what is in the pipes now. A child that still holds them is not waited for."""
        self._read(select.select(list(self._streams), [], [], 0)[0])

    def _read(self, ready: list[int]) -> None:
        for descriptor in ready:
            if descriptor not in self._streams:
                self._read_control()
            elif data := os.read(descriptor, _PIPE_READ):
                self._streams[descriptor].add(data)
            else:
                del self._streams[descriptor]

    def _read_control(self) -> None:
        try:
            data = self._process.control.recv(65536)
        except OSError:
            data = b""
        if not data:
            self._control.clear()
        self._unread += data
        while True:
            messages, calls, rest = self._unread.partition(frames.CALL)
            # An exit code may be that same byte.
            self._heed(self._unread if runner.EXITED in messages else messages)
            self._unread = b"" if runner.EXITED in messages else calls + rest
            size = frames.HEADER_BYTES + int.from_bytes(rest[: frames.HEADER_BYTES - 1], "big")
            if self._unread and size > frames.CHUNK:
                self._unread = rest
            elif len(self._unread) < size:
                return
            else:
                self._relay(self._unread[:size])
                self._unread = self._unread[size:]

    def _relay(self, call: bytes) -> None:
        """The job's clock stops while the host answers."""
        began = time.monotonic()
        frames.write_all(1, call)
        reply = frames.encode(*frames.read_frame(lambda size: os.read(0, size), MOST_REPLY_BYTES))
        waited, control = time.monotonic() - began, self._process.control
        with suppress(OSError):
            control.settimeout(_TAKE_SECONDS)
            control.sendall(reply)
        control.setblocking(False)
        if self._deadline is not None:
            self._deadline += waited

    def _heed(self, data: bytes) -> None:
        messages, exited, code = data.partition(runner.EXITED)
        if runner.STARTED in messages and not self.has_started:
            self._deadline, self.has_started = time.monotonic() + self._timeout, True
        if runner.ANY_OUTPUT in messages:
            self.drain()
            printed, self._told_size = self.stdout.size > self._told_size, self.stdout.size
            with suppress(OSError):
                self._process.control.send(b"y" if printed else b"n")
        self._memory_error |= runner.OUT_OF_MEMORY in messages
        if exited and code:
            self._reported = code[0]

    def _ended(self) -> dict[str, Any]:
        self._read(select.select(self._control, [], [], 0)[0])
        code = self._process.exit_code
        assert code is not None
        if self._deadline is None:
            self.drain()
            raise RuntimeError(f"Python ended with status {code} before the job. {self.stderr.text()[-1000:]}".strip())
        if code < 0 and not self._jail.ran_out_of_memory():
            self.notes.append(f"Ended by signal {-code} ({signal.strsignal(-code)}).")
        return self._result(code)

    def _result(self, code: int) -> dict[str, Any]:
        if self._jail.peaked() or (code and (self._memory_error or self._jail.ran_out_of_memory())):
            return {"status": "memory", "exit_code": code}
        return {"status": "error" if code else "ok", "exit_code": code}
