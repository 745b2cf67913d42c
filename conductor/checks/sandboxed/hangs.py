"""A pytest plugin that limits each test's time."""

from __future__ import annotations

import os
import signal
from collections.abc import Generator
from typing import NoReturn

import pytest


class TookTooLong(BaseException):
    pass


class Hangs:
    """Fails a test that outlasts its limit. Its other cases then get a second each, as the verdict is known."""

    def __init__(self) -> None:
        self.seconds = float(os.environ["CONDUCTOR_TEST_SECONDS"])
        self.hung: set[str] = set()

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None]:
        function = item.nodeid.partition("[")[0]
        seconds = min(1, self.seconds) if function in self.hung else self.seconds

        def stop(*_: object) -> NoReturn:
            self.hung.add(function)
            raise TookTooLong(f"It was stopped after {seconds:g} s. The limit is `single_test_timeout`.")

        earlier = signal.signal(signal.SIGALRM, stop)
        signal.setitimer(signal.ITIMER_REAL, seconds, 1)
        yield
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, earlier)

    pytest_runtest_setup = pytest_runtest_teardown = pytest_runtest_call


def pytest_configure(config: pytest.Config) -> None:
    config.pluginmanager.register(Hangs())
