"""The supervisor as a container's first process. The engine holds the limits."""

from __future__ import annotations

import os
import signal
from contextlib import suppress
from typing import Any, NoReturn

from . import supervisor
from .jail import Jail, linux_call, prefer_for_oom_kill

_PR_SET_DUMPABLE = 4


class Container(Jail):
    _kills_before: int | None = None

    def become_runner(self) -> NoReturn:
        linux_call("prctl")(_PR_SET_DUMPABLE, 1, 0, 0, 0)
        prefer_for_oom_kill()
        super().become_runner()

    def limit(self, pid: int, job: dict[str, Any]) -> None:
        self._kills_before = 0 if self._kills_before is None else _memory_kills()

    def ran_out_of_memory(self) -> bool:
        return _memory_kills() > (self._kills_before or 0)

    def memory_used(self, pid: int) -> int:
        """The runner and the files. The control group's figure would count libraries that all containers share."""
        disk = os.statvfs(self.folder.rpartition("/")[0])
        used = (disk.f_blocks - disk.f_bfree) * disk.f_frsize
        with suppress(OSError), open(f"/proc/{pid}/statm") as pages:
            used += int(pages.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")
        return used

    def pause(self) -> None:
        with suppress(ProcessLookupError):
            os.kill(-1, signal.SIGSTOP)

    def resume(self) -> None:
        with suppress(ProcessLookupError):
            os.kill(-1, signal.SIGCONT)

    def kill_all(self) -> None:
        with suppress(ProcessLookupError, ChildProcessError):
            while True:  # until reaped, a process still counts against the limit
                os.kill(-1, signal.SIGKILL)
                os.wait()


def _memory_kills() -> int:
    for path in ("/sys/fs/cgroup/memory.events", "/sys/fs/cgroup/memory/memory.oom_control"):
        with suppress(OSError), open(path) as counters:
            return sum(int(line.split()[1]) for line in counters if line.startswith("oom_kill "))
    return 0


def guard_first_process() -> None:
    if os.getpid() != 1:  # kill_all would reach processes that are not the job's
        raise SystemExit("The sandbox needs a process namespace of its own.")
    # The job shares our user. It can't signal a first process that has no handlers, nor open an undumpable one.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    linux_call("prctl")(_PR_SET_DUMPABLE, 0, 0, 0, 0)


def main(environment: dict[str, str], preload: list[str]) -> NoReturn:
    guard_first_process()
    supervisor.serve(Container("/tmp", environment), preload)
