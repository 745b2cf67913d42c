"""The supervisor as a container's first process. The engine holds the limits."""

from __future__ import annotations

import os
import signal
from contextlib import suppress
from typing import NoReturn

from . import supervisor
from .jail import Jail, linux_call, prefer_for_oom_kill

_PR_SET_DUMPABLE = 4


class _Container(Jail):
    def become_runner(self) -> NoReturn:
        linux_call("prctl")(_PR_SET_DUMPABLE, 1, 0, 0, 0)
        prefer_for_oom_kill()
        super().become_runner()

    def ran_out_of_memory(self) -> bool:
        for path in ("/sys/fs/cgroup/memory.events", "/sys/fs/cgroup/memory/memory.oom_control"):
            with suppress(OSError), open(path) as counters:
                return any(line.startswith("oom_kill ") and int(line.split()[1]) for line in counters)
        return False

    def kill_all(self) -> None:
        with suppress(ProcessLookupError, ChildProcessError):
            while True:  # until reaped, a process still counts against the limit
                os.kill(-1, signal.SIGKILL)
                os.wait()


def main(environment: dict[str, str], preload: list[str]) -> NoReturn:
    if os.getpid() != 1:  # kill_all would reach processes that are not the job's
        raise SystemExit("The sandbox needs a process namespace of its own.")
    # The job shares our user. It can't signal a first process that has no handlers, nor open an undumpable one.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    linux_call("prctl")(_PR_SET_DUMPABLE, 0, 0, 0, 0)
    supervisor.serve(_Container("/tmp", environment), preload)
