"""The supervisor as a pod's first process. It holds what Kubernetes can't: no network, and the process limit."""

from __future__ import annotations

import os
import resource
import signal
from contextlib import suppress
from typing import NoReturn

from . import supervisor
from .in_container import Container, guard_first_process
from .no_network import close_network


class _Pod(Container):
    def __init__(self, environment: dict[str, str]) -> None:
        super().__init__("/tmp", environment)
        self.ours = _processes()
        """This one, and the one that handed over its streams."""

    def kill_all(self) -> None:
        while True:
            self.pause()  # so that none can slip by between the listing and the signals
            if not (others := _processes() - self.ours):
                return self.resume()
            for pid in others:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            with suppress(ChildProcessError):
                os.wait()


def _processes() -> set[int]:
    return {int(name) for name in os.listdir("/proc") if name.isdecimal()}


def main(environment: dict[str, str], preload: list[str], processes: int, disk_mib: int) -> NoReturn:
    guard_first_process()
    close_network()
    pod = _Pod(environment)
    # The kernel counts processes by user, and each pod has a user of its own.
    _lower(resource.RLIMIT_NPROC, processes + len(pod.ours))
    # For /dev/termination-log, which anyone may write, and is on the node's disk.
    _lower(resource.RLIMIT_FSIZE, (disk_mib + 1) << 20)
    supervisor.serve(pod, preload)


def _lower(kind: int, most: int) -> None:
    if (present := resource.getrlimit(kind)[1]) != resource.RLIM_INFINITY:
        most = min(most, present)
    resource.setrlimit(kind, (most, most))
