"""Calls the user's `check(answer)` on each answer."""

from __future__ import annotations

import contextlib
import inspect
import io
import json
import linecache
import os
import sys
import traceback
import types
from collections.abc import Callable

from .given import ANSWERS, CHECK, SEAL, TASK

# The run's files come last, so that none of them can stand in for a library.
sys.path[:] = [place for place in sys.path if place not in ("", os.getcwd())] + [os.getcwd()]


def say(passed: bool, reason: str) -> None:
    print("\n" + SEAL, json.dumps({"passed": passed, "reason": reason[-3000:]}), flush=True)


def failure(error: BaseException) -> str:
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == "check.py"]
    where = f" (check.py, line {frames[-1].lineno}: {frames[-1].line})" if frames else ""
    return "".join(traceback.format_exception_only(type(error), error)).strip() + where


def load() -> Callable[[str], object]:
    module = sys.modules["check"] = types.ModuleType("check")
    vars(module).update(TASK=TASK, __file__="check.py")
    linecache.cache["check.py"] = (len(CHECK), None, CHECK.splitlines(True), "check.py")
    exec(compile(CHECK, "check.py", "exec", dont_inherit=True), vars(module))
    check: Callable[[str], object] | None = getattr(module, "check", None)
    if not callable(check) or inspect.iscoroutinefunction(check):
        raise TypeError("it must define a plain function check(answer)")
    try:
        inspect.signature(check).bind("")
    except TypeError:
        raise TypeError("check must take one argument, the answer") from None
    return check


def judge(check: Callable[[str], object], answer: str) -> bool:
    printed = io.StringIO()
    try:
        with contextlib.redirect_stdout(printed):
            result = check(answer)
        # numpy and sympy have a True of their own.
        passed = type(result).__name__ in ("bool", "bool_", "BooleanTrue") and bool(result)
        reason = f"check returned {result!r:.500}"
    except BaseException as error:
        passed, reason = False, failure(error)
    say(passed, reason + (f"\nIt printed: {printed.getvalue()[-1000:]}" if printed.getvalue() else ""))
    return passed


try:
    check = load()
except BaseException as error:
    say(False, failure(error))
    sys.exit(2)
if not ANSWERS:
    say(True, "loaded")
results = [judge(check, answer) for answer in ANSWERS]
sys.exit(0 if all(results) else 1)
