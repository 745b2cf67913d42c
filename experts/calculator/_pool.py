"""Worker processes, each served by a thread of its own so that no event loop owns them."""

from __future__ import annotations

import asyncio
import contextlib
import importlib.util
import os
import subprocess
import sys
import threading
import time
from collections import deque
from concurrent.futures import Future
from dataclasses import dataclass, field
from pathlib import Path

from experts.calculator._engine.messages import Answer, Request, decode, encode, out_of_memory

_MAX_WORKERS = 8
_PATIENCE = 0.1  # seconds that a call queues before another worker is started for it
_IDLE_LIFE = 60  # seconds after which a spare worker retires
_GRACE = 60  # a worker times itself, leaving its imports out; this is for one that fails to

# What an interpreter may need in order to start at all.
_INHERITED = ("SYSTEMROOT", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "PYTHONHOME")
_BOOTSTRAP = "import sys; sys.path += sys.argv[2:]; from _engine.worker import serve; serve(sys.argv[1] == 'preload')"


@dataclass(eq=False)
class _Job:
    request: Request
    answer: Future[Answer] = field(default_factory=Future)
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


class Pool:
    """Starts with one worker, and grows only while calls are kept waiting."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._queue: deque[_Job] = deque()
        self._workers: set[_Worker] = set()

    def warm(self) -> None:
        with self._changed:
            if not self._live():
                self._start(preload=True)

    async def calculate(self, request: Request) -> Answer:
        job = _Job(request)
        job.answer.set_running_or_notify_cancel()  # from here on, only we settle it
        answer = asyncio.wrap_future(job.answer)
        try:
            with self._changed:
                self._queue.append(job)
                self._changed.notify()
                if not self._live():
                    self._start()
            while not (await asyncio.wait([answer], timeout=_PATIENCE))[0]:
                if refusal := self._supervise(job):
                    return refusal
            return answer.result()
        finally:
            answer.cancel()
            self._abandon(job)

    def stop(self) -> list[threading.Thread]:
        """Kill every worker, and return the threads that will reap them."""
        with self._changed:
            while self._queue:
                self._queue.pop().answer.set_result(Answer("The calculator was closed."))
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

    def _supervise(self, job: _Job) -> Answer | None:
        with self._changed:
            if job.worker is None:
                live = self._live()
                if job in self._queue and len(live) < _MAX_WORKERS and all(worker.ready for worker in live):
                    self._start()
                return None
        if time.monotonic() - job.started > job.request.timeout + _GRACE:
            return _out_of_time(job.request)
        # Only Linux enforces the limit that the worker sets on itself.
        if sys.platform != "linux" and job.worker.resident_mib() > job.request.memory:
            return out_of_memory(job.request)
        return None

    def _abandon(self, job: _Job) -> None:
        with self._changed:
            if job.answer.done():
                return
            if job.worker:
                job.worker.stop()
            else:
                self._queue.remove(job)

    def _start(self, *, preload: bool = False) -> None:
        worker = _Worker()
        worker.thread = threading.Thread(target=self._serve, args=(worker, preload), name="calculator", daemon=True)
        worker.thread.start()
        self._workers.add(worker)

    def _serve(self, worker: _Worker, preload: bool) -> None:
        """Own one process from start to end: Linux kills it when the thread that started it is gone."""
        try:
            with _spawn(preload) as process:
                worker.process = process
                try:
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
                        self._queue.pop().answer.set_result(Answer(f"The calculator could not start: {error}"))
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


def _spawn(preload: bool) -> subprocess.Popen[bytes]:
    # The engine is imported as a top-level package, which spares the worker the imports of `experts`.
    folders = [Path(__file__).parent]
    for library in ("lark", "sympy", "mpmath"):
        if (spec := importlib.util.find_spec(library)) and spec.origin:
            folders.append(Path(spec.origin).parents[1])
    environment = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    return subprocess.Popen(
        [sys.executable, "-S", "-P", "-c", _BOOTSTRAP, "preload" if preload else "lazy", *map(str, folders)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        # A fixed hash seed makes sympy's choices repeatable; spare malloc arenas would eat the address space.
        env=environment | {"PYTHONHASHSEED": "0", "MALLOC_ARENA_MAX": "1"},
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


def _exchange(worker: _Worker, job: _Job) -> Answer:
    process = worker.process
    assert process and process.stdin and process.stdout
    with contextlib.suppress(OSError, ValueError):
        process.stdin.write(encode(job.request))
        process.stdin.flush()
        return Answer(*decode(process.stdout.readline()))
    if worker.stopped:
        return Answer("The calculator was closed.")
    worker.stop()
    if time.monotonic() - job.started >= job.request.timeout:
        return _out_of_time(job.request)
    return Answer(f"The calculator's process ended unexpectedly, with status {process.wait()}.")


def _out_of_time(request: Request) -> Answer:
    return Answer(f"The calculation was stopped at the time limit of {request.timeout:g} s.")
