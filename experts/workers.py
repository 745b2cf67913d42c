"""Worker processes that answer a line with a line, and can be killed in the middle of it.

Each is served by a thread of its own, so that no event loop owns it. A worker writes `ready` when it has started,
limits its own time, and ends when its input closes. Pools built on multiprocessing don't serve: their workers get our
environment, keys and all, and answer in pickles.
"""

from __future__ import annotations

import asyncio
import contextlib
import math
import os
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Literal

_PATIENCE = 0.1  # seconds that a call queues before another worker is started for it
_IDLE_LIFE = 60  # seconds after which a spare worker retires
# What an interpreter may need in order to start at all.
_INHERITED = ("SYSTEMROOT", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "PYTHONHOME")


@dataclass(frozen=True)
class NoAnswer:
    cause: Literal["closed", "not started", "time", "memory", "ended"]
    complaint: str = ""
    """Why no worker started."""
    status: int = 0
    """The exit status of one that ended."""
    seconds: float = 0
    """How long it had worked by then."""


@dataclass(eq=False)
class _Job:
    line: bytes
    answer: Future[bytes | NoAnswer] = field(default_factory=Future)
    worker: _Worker | None = None
    started: float = 0.0


@dataclass(eq=False)
class _Worker:
    thread: threading.Thread = field(init=False)
    process: subprocess.Popen[bytes] | None = None
    ready: bool = False
    stopped: bool = False

    def stop(self) -> None:
        self.stopped = True
        if self.process:
            self.process.kill()

    def resident_mib(self) -> float:
        import psutil

        with contextlib.suppress(psutil.Error):
            if self.process:
                root = psutil.Process(self.process.pid)
                # On Windows, a virtual environment's python.exe only launches the real one.
                family = [root, *root.children()] if os.name == "nt" else [root]
                return sum(member.memory_info().rss for member in family) / 2**20
        return 0


class WorkerPool:
    """Starts with one worker, and grows only while calls are kept waiting. Any thread or event loop may call it."""

    def __init__(self, spawn: Callable[[bool], subprocess.Popen[bytes]], most: int) -> None:
        """`spawn` is told whether the worker is started ahead of need, and so has time to load what it may want."""
        self._spawn = spawn
        self._most = most
        self._changed = threading.Condition()
        self._queue: deque[_Job] = deque()
        self._workers: set[_Worker] = set()

    def warm(self) -> None:
        with self._changed:
            if not self._live():
                self._start(ahead=True)

    async def ask(self, line: bytes, seconds: float, memory_mib: float = math.inf) -> bytes | NoAnswer:
        """The limits are for a worker that fails to hold its own. Cancelling kills the worker."""
        job = _Job(line)
        job.answer.set_running_or_notify_cancel()  # from here on, only we settle it
        answer = asyncio.wrap_future(job.answer)
        try:
            with self._changed:
                self._queue.append(job)
                self._changed.notify()
                if not self._live():
                    self._start()
            while not (await asyncio.wait([answer], timeout=_PATIENCE))[0]:
                if refusal := self._supervise(job, seconds, memory_mib):
                    return refusal
            return answer.result()
        finally:
            answer.cancel()
            self._abandon(job)

    def stop(self) -> list[threading.Thread]:
        """Kill every worker, and return the threads that will reap them."""
        with self._changed:
            while self._queue:
                self._queue.pop().answer.set_result(NoAnswer("closed"))
            for worker in self._workers:
                worker.stop()
            self._changed.notify_all()
            return [worker.thread for worker in self._workers]

    async def aclose(self) -> None:
        for thread in self.stop():
            while thread.is_alive():
                await asyncio.sleep(0.002)

    def _live(self) -> list[_Worker]:
        return [worker for worker in self._workers if not worker.stopped]

    def _supervise(self, job: _Job, seconds: float, memory_mib: float) -> NoAnswer | None:
        with self._changed:
            if job.worker is None:
                live = self._live()
                if job in self._queue and len(live) < self._most and all(worker.ready for worker in live):
                    self._start()
                return None
        if time.monotonic() - job.started > seconds:
            return NoAnswer("time")
        # Only Linux enforces the limit that the worker sets on itself.
        if sys.platform != "linux" and job.worker.resident_mib() > memory_mib:
            return NoAnswer("memory")
        return None

    def _abandon(self, job: _Job) -> None:
        with self._changed:
            if job.answer.done():
                return
            if job.worker:
                job.worker.stop()
            else:
                self._queue.remove(job)

    def _start(self, *, ahead: bool = False) -> None:
        worker = _Worker()
        worker.thread = threading.Thread(target=self._serve, args=(worker, ahead), name="worker", daemon=True)
        worker.thread.start()
        self._workers.add(worker)

    def _serve(self, worker: _Worker, ahead: bool) -> None:
        """Own one process from start to end: Linux kills it when the thread that started it is gone."""
        try:
            with self._spawn(ahead) as process:
                worker.process = process
                try:
                    if worker.stopped:  # before there was a process to kill
                        return
                    _await_start(process)
                    worker.ready = True
                    while job := self._take(worker):
                        answer = _exchange(worker, job)
                        with self._changed:
                            job.answer.set_result(answer)
                finally:
                    process.kill()
        except OSError as error:
            with self._changed:
                if not worker.ready and self._live() == [worker]:
                    while self._queue:
                        self._queue.pop().answer.set_result(NoAnswer("not started", str(error)))
        finally:
            with self._changed:
                self._workers.discard(worker)

    def _take(self, worker: _Worker) -> _Job | None:
        with self._changed:
            while not worker.stopped and worker.process and worker.process.poll() is None:
                if self._queue:
                    job = self._queue.popleft()
                    job.worker, job.started = worker, time.monotonic()
                    return job
                if not self._changed.wait(_IDLE_LIFE) and not self._queue and len(self._live()) > 1:
                    break
            worker.stopped = True
            return None


def start_python(arguments: Sequence[str], variables: Mapping[str, str], stderr: int) -> subprocess.Popen[bytes]:
    """An interpreter that gets none of our keys, and nothing from the working directory."""
    inherited = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    return subprocess.Popen(
        [sys.executable, "-P", *arguments],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=stderr,
        env={**inherited, "PYTHONHASHSEED": "0", **variables},  # a fixed seed makes sympy's choices repeatable
        start_new_session=True,  # Ctrl-C is for the parent to handle
    )


def _await_start(process: subprocess.Popen[bytes]) -> None:
    assert process.stdout
    complaint = b"its process ended at once"
    for line in process.stdout:
        if line.strip() == b"ready":
            return
        complaint = line
    raise ChildProcessError(complaint.decode(errors="replace").strip())


def _exchange(worker: _Worker, job: _Job) -> bytes | NoAnswer:
    process = worker.process
    assert process and process.stdin and process.stdout
    with contextlib.suppress(OSError, ValueError):
        process.stdin.write(job.line)
        process.stdin.flush()
        if (line := process.stdout.readline()).endswith(b"\n"):
            return line
    if worker.stopped:
        return NoAnswer("closed")
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(1)  # its pipe closes a moment before it ends, and its own status says more than our kill's
    worker.stop()
    return NoAnswer("ended", status=process.wait(), seconds=time.monotonic() - job.started)
