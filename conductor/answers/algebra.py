"""Compares formulas. Math-Verify works in a process of its own, as only a process can be stopped mid-sum."""

import asyncio
import json
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Literal

Verdict = Literal["correct", "wrong", "undecided", "error"]
Finding = tuple[Verdict, str]
"""A verdict and its reason."""

_WALL_SECONDS = 120  # a backstop: the worker limits its own CPU time, which a busy machine doesn't stretch


class Algebra:
    """Compares one pair at a time, for callers on any thread or event loop."""

    def __init__(self) -> None:
        self._queue = ThreadPoolExecutor(max_workers=1, thread_name_prefix="algebra")
        self._worker: subprocess.Popen[str] | None = None

    async def compare(self, target: str, answer: str, as_peers: bool) -> Finding:
        """`as_peers`: neither is the authority, and a decimal may be a rounding of the other."""
        return await asyncio.wrap_future(self._queue.submit(self._ask, target, answer, as_peers))

    async def aclose(self) -> None:
        self._queue.shutdown(wait=False, cancel_futures=True)
        if worker := self._worker:
            worker.kill()
        await asyncio.to_thread(self._queue.shutdown)
        self._discard_worker()

    def _ask(self, target: str, answer: str, as_peers: bool) -> Finding:
        if self._worker is None or self._worker.poll() is not None:
            self._discard_worker()
            self._worker = _start_worker()
        worker = self._worker
        assert worker.stdin and worker.stdout
        backstop = threading.Timer(_WALL_SECONDS, worker.kill)
        backstop.daemon = True
        backstop.start()
        try:
            print(json.dumps([target, answer, as_peers]), file=worker.stdin, flush=True)
            reply = worker.stdout.readline()
        finally:
            backstop.cancel()
        if not reply:
            if worker.wait() < 0:
                return "undecided", "the comparison ran out of time"
            return "error", f"the Math-Verify process ended with status {worker.returncode}"
        verdict, detail = json.loads(reply)
        return verdict, detail

    def _discard_worker(self) -> None:
        if worker := self._worker:
            self._worker = None
            worker.kill()
            worker.communicate()


def _start_worker() -> "subprocess.Popen[str]":
    # It gets none of our keys, and ends when its input closes, even if we are killed.
    kept = ("PYTHONPATH", "PYTHONHOME", "HOME", "LD_LIBRARY_PATH", "SYSTEMROOT")
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "conductor.answers.algebra_worker"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
        env={name: os.environ[name] for name in kept if name in os.environ} | {"PYTHONHASHSEED": "0"},
    )
