"""Takes one job from standard input, watches it run, and writes its result to standard output.

The end of standard input means that the owner has gone or given up, and ends everything.
"""

from __future__ import annotations

import json
import os
import select
import signal
import time
from _socket import socketpair  # `socket` costs every cold start several milliseconds
from contextlib import suppress
from typing import Any, NoReturn

from . import frames, runner
from .capture import Capture
from .files import JobFolder
from .jail import Jail

_PATIENCE = 0.25
"""A sandbox that is claimed sooner than this belongs to a drained pool, and skips the imports."""
_IDLE_LIFE = 3600
"""For an owner that vanished without closing the connection, as across a network."""
_TICK = 0.02
_PIPE_READ = 1 << 20  # no pipe holds more


class _Runner:
    """The supervisor's side of a runner process."""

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
        self.control.sendall(frames.encode_json(frames.JOB, message))

    def has_ended(self) -> bool:
        with suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:  # orphans too, or they would use up the process limit
                if ended[0] == self.pid:
                    self.exit_code = os.waitstatus_to_exitcode(ended[1])
        return self.exit_code is not None


def _readable(descriptor: int, seconds: float) -> bool:
    return bool(select.select([descriptor], [], [], seconds)[0])


def _receive() -> tuple[bytes, bytes]:
    return frames.read_frame(lambda size: os.read(0, size), 2**31)


def _write_all(data: bytes) -> None:
    view = memoryview(data)
    while view:
        view = view[os.write(1, view) :]


def serve(jail: Jail, preload: list[str]) -> NoReturn:
    writer = frames.Writer(_write_all)
    try:
        _serve(jail, preload, writer)
    except (EOFError, BrokenPipeError, ConnectionResetError):
        pass
    except Exception as error:
        with suppress(OSError):
            writer.add(frames.encode(frames.FAILED, f"{type(error).__name__}: {error}".encode(errors="replace")[:2000]))
            writer.flush()
    finally:
        try:
            jail.close()
        finally:
            os._exit(0)


def _serve(jail: Jail, preload: list[str], writer: frames.Writer) -> None:
    folder = JobFolder(jail.folder)
    process = _Runner(jail)
    _write_all(frames.encode(frames.HELLO))
    preloading = bool(preload) and not _readable(0, _PATIENCE)
    if preloading:
        process.send({"preload": preload})
    if not _readable(0, _IDLE_LIFE):
        return
    job = json.loads(_receive()[1])
    folder.fill(_receive)

    importing = preloading and not _readable(process.control.fileno(), 0)
    if process.has_ended() or (importing and preload[0] not in job["code"]):
        jail.kill_all()
        process = _Runner(jail)
    jail.limit(process.pid, job)
    _write_all(frames.encode(frames.STARTED))
    process.send(job)

    watch = _Watch(jail, process, job)
    result = watch.until_end()
    if result["exit_code"] is None:
        jail.kill_all()
    watch.drain()
    for kind, capture in ((frames.STDOUT, watch.stdout), (frames.STDERR, watch.stderr)):
        kept = bytes(capture.head + capture.tail)
        for start in range(0, len(kept), frames.CHUNK):
            writer.add(frames.encode(kind, kept[start : start + frames.CHUNK]))
    notes = watch.notes + folder.send_changes(writer, job["return_bytes"], job["return_contents"])
    result.update(notes=notes[:10], left_out=[watch.stdout.left_out, watch.stderr.left_out])
    writer.add(frames.encode_json(frames.RESULT, result))
    writer.flush()
    _readable(0, _TICK)  # the teardown would compete with the result for a core


class _Watch:
    def __init__(self, jail: Jail, process: _Runner, job: dict[str, Any]) -> None:
        self._jail, self._process, self._timeout = jail, process, job["timeout"]
        self.stdout, self.stderr = Capture(job["output_bytes"]), Capture(job["output_bytes"])
        self.notes: list[str] = []
        self._streams = {process.stdout: self.stdout, process.stderr: self.stderr}
        self._control = [process.control.fileno()]
        self._deadline: float | None = None
        self._memory_error = False
        self._reported: int | None = None
        process.control.setblocking(False)

    def until_end(self) -> dict[str, Any]:
        next_check = time.monotonic() + _TICK
        while self._reported is None:
            ready = select.select([0, *self._streams, *self._control], [], [], _TICK)[0]
            if 0 in ready:
                raise EOFError
            self._read(ready)
            now = time.monotonic()
            if self._reported is not None or now < next_check:
                continue
            next_check = now + _TICK
            if self._process.has_ended():
                return self._ended()
            if self._deadline is not None and now >= self._deadline:
                return {"status": "timeout", "exit_code": None}
            if breach := self._jail.breach():
                self.notes += filter(None, breach[1:])
                return {"status": breach[0], "exit_code": None}
        return self._result(self._reported)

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
            data = self._process.control.recv(4096)
        except OSError:
            data = b""
        if not data:
            self._control.clear()
        messages, exited, code = data.partition(runner.EXITED)
        if runner.STARTED in messages and self._deadline is None:
            self._deadline = time.monotonic() + self._timeout
        if runner.ANY_OUTPUT in messages:
            printed = self.stdout.head or (self._process.stdout in self._streams and _readable(self._process.stdout, 0))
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
