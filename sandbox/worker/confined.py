"""The `local` back end's supervisor. It stays outside the confinement, where the job can't reach it."""

from __future__ import annotations

import os
import sys
from typing import Any, NoReturn

import sandlock

from . import bootstrap, supervisor
from .jail import linux_call
from .on_host import HostJail

_PR_SET_NO_NEW_PRIVS = 38
_CAPABILITIES_VERSION = 0x20080522
_DEVICES = ["/dev/null", "/dev/zero", "/dev/random", "/dev/urandom"]
_DENIED = ["fchmod", "fchown", "fsetxattr", "fremovexattr"]
"""Landlock lets these change a file that is open only for reading."""


class _Confined(HostJail):
    def __init__(self, root: str, environment: dict[str, str], readable: list[str], processes: int) -> None:
        super().__init__(root, environment)
        self._readable, self._processes = readable, processes
        self._running: list[Any] = []  # sandlock stops serving a process whose handle is dropped

    def spawn(self, control: int, stdout: int, stderr: int) -> int:
        sources = sys.modules["_worker"].sources
        mounts = {"/dev/shm": f"{self.root}/shm"}
        os.makedirs(mounts["/dev/shm"], exist_ok=True)
        scratch = self.environment["TMPDIR"]
        if not any(path.startswith("/tmp/") for path in self._readable):  # or the mount would hide Python itself
            mounts["/tmp"], scratch = scratch, "/tmp"
        environment = {**self.environment, "HOME": scratch, "TMPDIR": scratch}
        command, self.preamble = bootstrap.launch(
            sys.executable, {name: sources[name] for name in ("frames", "figures", "runner")}, environment
        )
        # With a root named, sandlock resolves each path itself. That allows the mounts, and covers what Landlock
        # alone does not: stat, chmod and utime.
        policy = sandlock.Sandbox(
            chroot="/",
            fs_mount=mounts,
            fs_readable=[*self._readable, *_DEVICES],
            fs_writable=[scratch, "/dev/shm", "/dev/null"],
            clean_env=True,
            env=environment,
            max_processes=self._processes,
            extra_deny_syscalls=_DENIED,
        )
        ours = [os.dup(descriptor) for descriptor in range(3)]
        try:
            for target, source in enumerate((control, stdout, stderr)):
                os.dup2(source, target)
            process = policy.popen(command)
        finally:
            for target, source in enumerate(ours):
                os.dup2(source, target)
                os.close(source)
        self._running.append((policy, process))
        return int(process.pid)


def _drop_capabilities() -> None:
    """Root could otherwise raise its own limits."""
    import ctypes

    linux_call("prctl")(_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    if linux_call("capset")((ctypes.c_uint32 * 2)(_CAPABILITIES_VERSION, 0), (ctypes.c_uint32 * 6)()):
        raise SystemExit("Capabilities could not be dropped.")


def main(root: str, environment: dict[str, str], preload: list[str], readable: list[str], processes: int) -> NoReturn:
    _drop_capabilities()
    supervisor.serve(_Confined(root, environment, readable, processes), preload)
