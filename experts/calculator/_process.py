"""Starts the calculator's worker, and asks a pool of them."""

import importlib.util
import subprocess
from pathlib import Path

from experts.calculator._engine.messages import Answer, Request, decode, encode, out_of_memory
from experts.workers import NoAnswer, WorkerPool, start_python

MOST_WORKERS = 8
_GRACE = 60  # a worker times itself, leaving its imports out; this is for one that fails to
_BOOTSTRAP = "import sys; sys.path += sys.argv[2:]; from _engine.worker import serve; serve(sys.argv[1] == 'preload')"


def start_worker(preload: bool) -> "subprocess.Popen[bytes]":
    # The engine is imported as a top-level package, which spares the worker the imports of `experts`.
    folders = [Path(__file__).parent]
    for library in ("lark", "sympy", "mpmath"):
        if (spec := importlib.util.find_spec(library)) and spec.origin:
            folders.append(Path(spec.origin).parents[1])
    arguments = ["-S", "-c", _BOOTSTRAP, "preload" if preload else "lazy", *map(str, folders)]
    # Spare malloc arenas would eat the address space.
    return start_python(arguments, {"MALLOC_ARENA_MAX": "1"}, stderr=subprocess.STDOUT)


async def calculate(pool: WorkerPool, request: Request) -> Answer:
    reply = await pool.ask(encode(request), request.timeout + _GRACE, request.memory)
    if not isinstance(reply, NoAnswer):
        try:
            return Answer(*decode(reply))
        except ValueError:  # what a dying interpreter says comes down the same pipe
            return Answer("The calculator's process ended unexpectedly.")
    if reply.cause == "closed":
        return Answer("The calculator was closed.")
    if reply.cause == "not started":
        return Answer(f"The calculator could not start: {reply.complaint}")
    if reply.cause == "memory":
        return out_of_memory(request)
    if reply.cause == "time" or reply.seconds >= request.timeout:
        return Answer(f"The calculation was stopped at the time limit of {request.timeout:g} s.")
    return Answer(f"The calculator's process ended unexpectedly, with status {reply.status}.")
