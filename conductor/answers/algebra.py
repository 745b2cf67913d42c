"""Compares formulas. Math-Verify works in a process of its own, as only a process can be stopped mid-sum."""

import json
import os
import subprocess
from typing import Literal

from experts.workers import NoAnswer, WorkerPool, start_python

Verdict = Literal["correct", "wrong", "undecided", "error"]
Finding = tuple[Verdict, str]
"""A verdict and its reason."""

_WALL_SECONDS = 120  # a backstop: the worker limits its own CPU time, which a busy machine doesn't stretch


class Algebra:
    """Compares one pair at a time, for callers on any thread or event loop."""

    def __init__(self) -> None:
        self._pool = WorkerPool(_start_worker, most=1)
        self._closed = False

    async def compare(self, target: str, answer: str, as_peers: bool) -> Finding:
        """`as_peers`: neither is the authority, and a decimal may be a rounding of the other."""
        if self._closed:  # a new worker would never be stopped
            return "error", "the comparer is closed"
        reply = await self._pool.ask(json.dumps([target, answer, as_peers]).encode() + b"\n", _WALL_SECONDS)
        if not isinstance(reply, NoAnswer):
            verdict, detail = json.loads(reply)
            return verdict, detail
        if reply.cause == "not started":
            return "error", f"the Math-Verify process could not start: {reply.complaint}"
        if reply.cause == "ended" and reply.status >= 0:
            return "error", f"the Math-Verify process ended with status {reply.status}"
        return "undecided", "the comparison ran out of time"

    async def aclose(self) -> None:
        self._closed = True
        await self._pool.aclose()


def _start_worker(ahead: bool) -> "subprocess.Popen[bytes]":
    kept = {name: os.environ[name] for name in ("PYTHONPATH", "HOME") if name in os.environ}
    return start_python(["-m", "conductor.answers.algebra_worker"], kept, stderr=subprocess.DEVNULL)
