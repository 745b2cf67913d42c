"""Loads the code in an answer, and limits its time."""

from __future__ import annotations

import contextlib
import io
import json
import linecache
import signal
import sys
import traceback
import types
import warnings
from collections.abc import Iterator
from typing import Any, NoReturn

from .given import AS_SCRIPT, CODE, SEAL, SECONDS

warnings.simplefilter("ignore")


class TimeUp(BaseException):
    pass


def time_up(*_: object) -> NoReturn:
    raise TimeUp


@contextlib.contextmanager
def timed() -> Iterator[io.StringIO]:
    signal.signal(signal.SIGALRM, time_up)
    signal.setitimer(signal.ITIMER_REAL, SECONDS, 0.1)
    try:
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            yield printed
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def say(passed: bool, reason: str, **details: object) -> bool:
    print("\n" + SEAL, json.dumps({"passed": passed, "reason": reason[-2000:], **details}), flush=True)
    return passed or bool(details.get("unread"))


def in_the_answer(error: BaseException) -> list[traceback.FrameSummary]:
    return [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == "answer.py"]


def failure(error: BaseException) -> str:
    if isinstance(error, TimeUp):
        return f"no result within {SECONDS:g} s"
    where = "".join(f" (line {frame.lineno}: {frame.line})" for frame in in_the_answer(error)[-1:])
    return "".join(traceback.format_exception_only(type(error), error)).strip()[:600] + where


def load() -> dict[str, Any]:
    module = sys.modules["answer"] = types.ModuleType("__main__" if AS_SCRIPT else "answer")
    module.__file__ = "answer.py"
    linecache.cache["answer.py"] = (len(CODE), None, CODE.splitlines(True), "answer.py")
    with timed():
        exec(compile(CODE, "answer.py", "exec", dont_inherit=True), vars(module))
    return dict(vars(module))
