"""Gives up on an optional step before it spends the whole time limit."""

import contextlib
import signal
import sys
import threading
from collections.abc import Iterator


class _Impatient(BaseException):
    """Not an Exception, which sympy would catch."""


def _interrupt(*_: object) -> None:
    raise _Impatient


@contextlib.contextmanager
def at_most(cpu_seconds: float) -> Iterator[None]:
    """Skip the rest of the block once it has used this much time. Windows has no such timer, and waits."""
    if sys.platform == "win32" or threading.current_thread() is not threading.main_thread():
        yield
        return
    signal.signal(signal.SIGVTALRM, _interrupt)
    with contextlib.suppress(_Impatient):
        try:
            signal.setitimer(signal.ITIMER_VIRTUAL, cpu_seconds)
            yield
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
