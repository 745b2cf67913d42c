"""The worker's loop and the limits that it sets on itself."""

import contextlib
import faulthandler
import os
import signal
import sys
import threading
from collections.abc import Iterator

from .calculation import calculate, load_algebra
from .messages import Request, decode, encode, out_of_memory

_PR_SET_PDEATHSIG = 1


def serve(preload: bool) -> None:
    """Answer requests until the parent closes the pipe."""
    _die_with_parent()
    sys.set_int_max_str_digits(0)
    sys.setrecursionlimit(3000)
    answers = os.fdopen(os.dup(1), "wb")
    nowhere = os.open(os.devnull, os.O_WRONLY)
    for stream in (1, 2):  # a library's warning must not pass for an answer
        os.dup2(nowhere, stream)
    answers.write(b"ready\n")
    answers.flush()
    if preload:
        sys.setswitchinterval(0.001)
        threading.Thread(target=load_algebra, daemon=True).start()
    for line in sys.stdin.buffer:
        answers.write(_answer(Request(*decode(line))))
        answers.flush()
    os._exit(0)


def _answer(request: Request) -> bytes:
    try:
        with _limits(request):
            return encode(calculate(request.source, lambda: _unlimited(request)))
    except MemoryError:
        return encode(out_of_memory(request))


@contextlib.contextmanager
def _limits(request: Request) -> Iterator[None]:
    _impose(request)
    try:
        yield
    finally:
        _lift()


@contextlib.contextmanager
def _unlimited(request: Request) -> Iterator[None]:
    _lift()
    try:
        yield
    finally:
        _impose(request)


def _impose(request: Request) -> None:
    _limit_time(request.timeout)
    _limit_memory(int(request.memory * 2**20))


def _lift() -> None:
    _limit_memory(None)
    _limit_time(0)


def _limit_time(seconds: float) -> None:
    """Neither timer needs the interpreter's lock, which a huge multiplication never lets go of."""
    if sys.platform != "win32":
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.setitimer(signal.ITIMER_REAL, seconds)
    elif seconds:
        faulthandler.dump_traceback_later(seconds, exit=True)
    else:
        faulthandler.cancel_dump_traceback_later()


def _limit_memory(size: int | None) -> None:
    if sys.platform == "linux":
        import resource

        _, ceiling = resource.getrlimit(resource.RLIMIT_AS)
        with contextlib.suppress(ValueError):  # the ceiling is lower still
            resource.setrlimit(resource.RLIMIT_AS, (ceiling if size is None else size, ceiling))


def _die_with_parent() -> None:
    """Elsewhere, an idle orphan ends when its pipe closes and a busy one at its time limit."""
    if sys.platform == "linux":
        with contextlib.suppress(ImportError, OSError):
            import ctypes

            ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
