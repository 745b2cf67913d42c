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
from collections.abc import Generator
from pathlib import Path
from typing import Any

_ANSWER = "<answer>"
_TESTS = "<tests>"
_MODULE = "hidden_tests"


class _Discard(io.StringIO):
    def write(self, text: str) -> int:
        return len(text)


class _UnfitTestsError(Exception):
    pass


def main(token: str, answer: str, afterwards: list[str], tests: str, needs_pytest: bool, helpers: list[str]) -> None:
    print(token, "started", flush=True)
    with contextlib.redirect_stdout(_Discard()), contextlib.redirect_stderr(_Discard()):
        report = _judge(answer, afterwards, tests, needs_pytest, helpers)
    print(f"\n{token} report", *report.encode("ascii", "backslashreplace").decode().split(), token, flush=True)
    os._exit(0)  # the answer may have left threads running


def _judge(answer: str, afterwards: list[str], tests: str, needs_pytest: bool, helpers: list[str]) -> str:
    solution = sys.modules["solution"] = types.ModuleType("solution")
    vars(unittest)["main"] = lambda *_, **__: None  # it would look for tests in this program, and then exit
    try:
        exec(compile(answer, _ANSWER, "exec"), vars(solution))
    except BaseException as error:
        return f"failed loading the answer raised {_describe(error)}"
    for statement in afterwards:
        with contextlib.suppress(BaseException):
            exec(compile(statement, _ANSWER, "exec"), vars(solution))
    random.seed(0)  # some tests draw their inputs
    # A copy, so that the tests' own names can't replace the answer's helpers.
    module = sys.modules[_MODULE] = types.ModuleType(_MODULE)
    vars(module).update(vars(solution), __name__=_MODULE)
    try:
        exec(compile(tests, _TESTS, "exec"), vars(module))
        if needs_pytest:
            _run_pytest(module, solution, helpers)
    except _UnfitTestsError as error:
        return f"broken {error}"
    except BaseException as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [tests.split("\n")[(frame.lineno or 1) - 1].strip() for frame in frames if frame.filename == _TESTS]
        if isinstance(error, ImportError) and frames[-1].filename == _TESTS and error.name != "solution":
            return f"broken the tests raised {_describe(error)}"
        return f"failed {_describe(error)}" + (f", at: {lines[-1][:200]}" if lines else "")
    return "passed it passed the tests"


def _run_pytest(module: types.ModuleType, solution: types.ModuleType, helpers: list[str]) -> None:
    """Runs the test functions and classes of a module that is loaded already, and raises the first failure."""
    import asyncio
    import tempfile

    try:
        import pytest
    except ImportError:
        raise _UnfitTestsError("test functions and classes need pytest, which the sandbox lacks") from None
    failures: list[BaseException] = []
    passed: list[str] = []

    class Plugin:
        @pytest.hookimpl(tryfirst=True)
        def pytest_pycollect_makeitem(self, name: str, obj: object) -> list[Any] | None:
            is_the_answers_own = vars(solution).get(name) is obj
            return [] if is_the_answers_own or (name in helpers and vars(module).get(name) is obj) else None

        @pytest.hookimpl(tryfirst=True)
        def pytest_pyfunc_call(self, pyfuncitem: Any) -> None:
            if inspect.iscoroutinefunction(test := pyfuncitem.obj):
                pyfuncitem.obj = lambda **arguments: asyncio.run(test(**arguments))

        @pytest.hookimpl(wrapper=True, tryfirst=True)
        def pytest_runtest_makereport(self, call: Any) -> Generator[None, Any, Any]:
            raised = call.excinfo  # pytest replaces unittest's SkipTest, and sets a TestCase's error only later
            report = yield
            error = (raised := raised or call.excinfo) and raised.value
            if isinstance(error, pytest.FixtureLookupError):
                failures.append(_UnfitTestsError(f"a test takes {error.argname!r}, which is no fixture or parameter"))
            elif report.failed or (error and not hasattr(report, "wasxfail") and _came_from_the_answer(error)):
                failures.append(error or AssertionError(report.longreprtext))
            elif report.passed and report.when == "call":
                passed.append(report.nodeid)
            return report

    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    file = Path(tempfile.mkdtemp(), f"{_MODULE}.py")
    file.touch()
    file.with_name("pytest.ini").touch()  # or pytest would list the folders above, which a sandbox may forbid
    module.__file__ = str(file)
    options = ["-x", "--assert=plain", "--capture=no", "--tb=no", "--noconftest", "-p", "no:cacheprovider"]
    status = pytest.main([*options, "-p", "no:faulthandler", str(file)], plugins=[Plugin()])
    if failures:
        raise failures[0]
    if status == pytest.ExitCode.TESTS_FAILED or (passed and status):
        raise AssertionError("the tests did not all pass")
    if not passed:
        raise _UnfitTestsError("pytest could not collect the tests, or skipped them all")


def _came_from_the_answer(error: BaseException) -> bool:
    """An answer can't skip the test that it would fail."""
    causes = filter(None, [error, error.__context__])
    return any(frame.filename == _ANSWER for each in causes for frame in traceback.extract_tb(each.__traceback__))


def _describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"[:200].removesuffix(": ")
