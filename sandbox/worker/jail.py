"""What a supervisor needs from its surroundings."""

from __future__ import annotations

import os
import resource
import signal
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NoReturn

from . import runner


class Jail:
    """Starts the runner and ends it. Subclasses add the confinement."""

    preamble = b""
    """What a new runner must be sent first."""

    def __init__(self, scratch: str, environment: dict[str, str]) -> None:
        self.folder = f"{scratch}/work"
        self.environment = {**environment, "HOME": scratch, "TMPDIR": scratch}
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    def spawn(self, control: int, stdout: int, stderr: int) -> int:
        """Start a runner on these descriptors, and return its process id."""
        if pid := os.fork():
            return pid
        try:
            for target, source in enumerate((control, stdout, stderr)):
                os.dup2(source, target)
            os.closerange(3, 256)
            os.setsid()
            signal.signal(signal.SIGINT, signal.default_int_handler)
            self.become_runner()
        finally:
            os._exit(1)

    def become_runner(self) -> NoReturn:
        runner.main(self.environment)

    def limit(self, pid: int, job: dict[str, Any]) -> None:
        """Apply the job's limits, just before it starts."""

    def breach(self) -> tuple[str, str] | None:
        """The status and a note, if the job is past a limit that the kernel doesn't hold."""
        return None

    def peaked(self) -> bool:
        """Whether the runner was past the memory limit between two checks."""
        return False

    def ran_out_of_memory(self) -> bool:
        """Whether it was the kernel that killed the runner."""
        return False

    def memory_used(self, pid: int) -> int:
        """Roughly, in bytes."""
        raise NotImplementedError

    def pause(self) -> None:
        """Stop all of the job's processes, until `resume`."""
        raise NotImplementedError

    def resume(self) -> None:
        raise NotImplementedError

    def kill_all(self) -> None:
        raise NotImplementedError

    def close(self) -> None:
        self.kill_all()


def linux_call(name: str) -> Callable[..., int]:
    import ctypes

    function: Callable[..., int] = getattr(ctypes.CDLL(None), name)
    return function


def prefer_for_oom_kill(pid: int | str = "self") -> None:
    with suppress(OSError), open(f"/proc/{pid}/oom_score_adj", "w") as score:
        score.write("1000")
