"""Most tests of a whole run use the local sandbox, which macOS and the newest Python lack. There they skip."""

import functools
import os
import re

import pytest

from sandbox import SandboxError
from sandbox.backends.local import check_kernel

_USES_IT = re.compile(r"""["']local["']|^from tests\.[\w.]*(helpers|harness) import""", re.M)


@functools.cache
def why_missing():
    try:
        check_kernel()
    except SandboxError as error:
        return str(error)
    return None


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """Those that pass without it still count. In CI a failure always stays one."""
    report = yield
    if report.failed and os.environ.get("REQUIRE_DOCKER") != "1" and (reason := why_missing()):
        sources = [path for path in (item.path, item.path.with_name("conftest.py")) if path.exists()]
        if any(_USES_IT.search(path.read_text(encoding="utf-8")) for path in sources):
            report.outcome, report.longrepr = "skipped", (str(item.path), item.location[1] or 0, reason)
    return report
