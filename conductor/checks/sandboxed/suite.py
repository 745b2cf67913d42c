"""Runs pytest, and reports what became of each test."""

from __future__ import annotations

import contextlib
import importlib.util
import io
import json
import os
import sys
import traceback
from collections.abc import Generator
from typing import Any

import pytest

from . import runner  # noqa: F401
from .given import FROM_THE_ANSWER, IMPORT_FOLDERS, IMPORTED, SEAL, TESTS, TO_BE_WRITTEN, UNDER_TEST

os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"

# Only plugins that tests can't do without. Others, such as coverage and reruns, would change what a pass means.
PLUGINS = {
    "pytest_asyncio.plugin": "async def",
    "anyio.pytest_plugin": "anyio",
    "pytest_mock": "mocker",
    "pytest_django.plugin": "django",
    "pytest_subtests.plugin": "subtests",
}
sources = "".join(open(name.partition("::")[0], errors="replace").read() for name in TESTS)  # noqa: SIM115
plugins = [
    name for name, sign in PLUGINS.items() if sign in sources and importlib.util.find_spec(name.partition(".")[0])
]

for name, code in FROM_THE_ANSWER.items():
    os.makedirs(os.path.dirname(name) or ".", exist_ok=True)
    with open(name, "w", encoding="utf-8") as file:
        file.write(code)
# The project comes before an installed copy of itself, and after the standard library.
installed = next((at for at, place in enumerate(sys.path) if place.endswith("-packages")), len(sys.path))
sys.path[installed:installed] = [os.path.abspath(folder) for folder in IMPORT_FOLDERS]
under_test = {os.path.abspath(name) for name in UNDER_TEST}


def is_test(name: str) -> bool:
    return any(part.startswith(("test", "conftest")) or part.endswith("_test.py") for part in name.split("/"))


def is_in_the_project(error: BaseException) -> bool:
    """It was raised in a module that the run may edit, or is about a name which one lacks."""
    places = [frame.filename for frame in traceback.extract_tb(error.__traceback__)] + [getattr(error, "filename", "")]
    own = [os.path.relpath(place) for place in map(str, places) if os.path.abspath(place).startswith(os.getcwd() + "/")]
    editable = [
        name
        for name in own
        if name.endswith(".py") and not is_test(name) and not any(test.startswith(name) for test in TESTS)
    ]
    return bool(editable) or isinstance(error, (ImportError, AttributeError))


def brief(report: str) -> str:
    """A deep recursion would fill it with the same few lines."""
    text = "\n".join(line[:300] for line in dict.fromkeys(report.split("\n")) if line.strip(" ^~"))
    return text if len(text) < 1400 else text[:600] + "\n...\n" + text[-800:]


class Tally:
    def __init__(self) -> None:
        self.collected = self.finished = self.dodged = 0
        self.broken = self.unwritten = False
        self.crashed: bool | None = None
        self.passing: dict[str, None] = {}
        self.failing: dict[str, None] = {}
        self.missing: dict[str, None] = {}
        self.reports: dict[str, str] = {}

    def name(self, node: pytest.Item | pytest.Collector) -> str:
        return "::".join([os.path.relpath(node.path), *node.nodeid.split("::", 1)[1:]])

    def explain(self, error: BaseException) -> None:
        """Sorts what stopped a file from loading: a missing dependency, the code under test, or the tests."""
        while type(error).__name__ in ("CollectError", "ConftestImportFailure") and error.__cause__:
            error = error.__cause__
        top = (getattr(error, "name", None) or "").partition(".")[0]
        if isinstance(error, ModuleNotFoundError) and not (
            top in TO_BE_WRITTEN or importlib.util.find_spec(top or "os")
        ):
            self.missing[top] = None
        elif is_in_the_project(error):
            self.unwritten = True
        else:
            self.broken = True

    def pytest_exception_interact(self, node: pytest.Item | pytest.Collector, call: Any, report: Any) -> None:
        if self.crashed is None:
            self.crashed = isinstance(call.excinfo.value, Exception) and not isinstance(
                call.excinfo.value, (AssertionError, RecursionError)
            )
        if len(self.reports) < 2 and self.name(node).partition("[")[0] not in self.reports:
            case = ", ".join(
                f"{name} = {value!r:.300}"
                for name, value in getattr(getattr(node, "callspec", None), "params", {}).items()
            )
            test = self.name(node).partition("[")[0]
            self.reports[test] = f"{test} failed{case and ' with '}{case}:\n{brief(report.longreprtext)}"
        if report.when == "collect":
            self.failing[self.name(node)] = None
            self.explain(call.excinfo.value)
        elif isinstance(call.excinfo.value, ModuleNotFoundError):
            self.explain(call.excinfo.value)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(self) -> Generator[None, object, object]:
        try:
            return (yield)
        except Exception as error:
            self.explain(error)
            raise

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self.collected = len(session.items)

    def pytest_collectreport(self, report: Any) -> None:
        self.dodged += report.skipped and report.longrepr[0] in under_test

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        raised = call.excinfo  # pytest replaces a unittest.SkipTest, and so its traceback
        report = yield
        self.finished += report.when == "teardown"
        if report.failed:
            self.failing[self.name(item)] = self.passing.pop(self.name(item), None)
        elif report.when == "call" and report.passed:
            self.passing[self.name(item)] = None
        if report.skipped and raised and not item.get_closest_marker("xfail"):
            self.dodged += any(str(entry.path) in under_test for entry in raised.traceback)
        return report


tally, printed = Tally(), io.StringIO()
with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(printed):
    options = ["-q", "--tb=short", "--capture=sys", "--color=no", "-o", "addopts=", "-p", "no:cacheprovider"]
    options += ["-p", "no:faulthandler", "--continue-on-collection-errors", *("-p" + name for name in plugins)]
    status = pytest.main([*options, *("./" + name for name in TESTS)], plugins=[tally])
reason = "\n\n".join(tally.reports.values()) or printed.getvalue().strip()
reason = reason if len(reason) < 3500 else reason[:2000] + "\n...\n" + reason[-1400:]
passed = status == 0 and bool(tally.passing) and tally.finished == tally.collected and not tally.dodged
if status in (0, 5) and not passed:
    reason += "\nThat is no pass: no test ran, or the code under test skipped or stopped some."
if modules := [name for name in UNDER_TEST if name.endswith(".py")]:
    reason += f"\nUnder test: {', '.join(modules[:20])}"
if tally.unwritten:  # the import that failed hid those after it
    tally.missing |= dict.fromkeys(
        top for top in IMPORTED if not (top in TO_BE_WRITTEN or top in sys.modules or importlib.util.find_spec(top))
    )
details: dict[str, object] = {kind: list(getattr(tally, kind)) for kind in ("passing", "failing", "missing")}
details |= {
    "crashed": bool(tally.crashed),
    "unwritten": tally.unwritten,
    "broken": tally.broken or (status in (3, 4) and not tally.unwritten),
}
print("\n" + SEAL, json.dumps({"passed": passed, "reason": reason, **details}))
sys.exit(0 if passed else 1)
