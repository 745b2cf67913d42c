"""Runs inside the sandbox, never here: loads an answer, then runs its tests."""

import contextlib
import inspect
import io
import os
import random
import sys
import traceback
import types
import unittest
from typing import Any

_TESTS = "<tests>"


class _Discard(io.StringIO):
    def write(self, text: str) -> int:
        return len(text)


def main(token: str, context: list[str], answer: str, tests: str) -> None:
    print(token, "started", flush=True)
    with contextlib.redirect_stdout(_Discard()), contextlib.redirect_stderr(_Discard()):
        report = _judge(context, answer, tests)
    print(f"\n{token} report", *report.encode("ascii", "backslashreplace").decode().split(), token, flush=True)
    os._exit(0)  # the answer may have left threads running


def _judge(context: list[str], answer: str, tests: str) -> str:
    module = sys.modules["solution"] = types.ModuleType("solution")
    for statement in context:
        with contextlib.suppress(Exception):
            exec(statement, vars(module))
    try:
        exec(answer, vars(module))
    except BaseException as error:
        return f"failed loading the answer raised {_describe(error)}"
    random.seed(0)  # some tests draw their inputs
    try:
        # A copy, so that the tests' own names can't replace the answer's helpers.
        _run_tests(tests, vars(module) | {"__name__": _TESTS})
    except BaseException as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [tests.split("\n")[(frame.lineno or 1) - 1].strip() for frame in frames if frame.filename == _TESTS]
        if isinstance(error, ImportError) and frames[-1].filename == _TESTS and error.name != "solution":
            return f"broken the tests raised {_describe(error)}"
        return f"failed {_describe(error)}" + (f", at: {lines[-1][:200]}" if lines else "")
    return "passed it passed the tests"


def _run_tests(tests: str, names: dict[str, Any]) -> None:
    exec(compile(tests, _TESTS, "exec"), names)
    for name, value in list(names.items()):
        if getattr(value, "__module__", None) != _TESTS:
            continue
        if inspect.isclass(value) and issubclass(value, unittest.TestCase):
            unittest.defaultTestLoader.loadTestsFromTestCase(value).debug()
        elif inspect.isfunction(value) and name.startswith("test") and not inspect.signature(value).parameters:
            value()


def _describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"[:200].removesuffix(": ")
