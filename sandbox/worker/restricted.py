"""The `restricted` back end's supervisor."""

from __future__ import annotations

import sys
from typing import NoReturn

from . import policy, runner, supervisor
from .on_host import HostJail


class _Restricted(HostJail):
    def become_runner(self) -> NoReturn:
        sys.path[:] = [path for path in sys.path if path.startswith(policy.python_folders())]
        runner.main(self.environment, policy.compile_and_guard)


def main(root: str, environment: dict[str, str], preload: list[str]) -> NoReturn:
    supervisor.serve(_Restricted(root, environment), preload)
