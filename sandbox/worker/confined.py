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
_DEVICES = ["/dev/zero", "/dev/random", "/dev/urandom"]
_RUNNER_MODULES = (
    "frames",
    "figures",
    "notebook",
    "consulting",
    "script",
    "ending",
    "pickling",
    "variables",
    "submitting",
    "building",
    "runner",
    "confined_runner",
)
_DENIED = [
    *(f"{prefix}{verb}xattr" for prefix in ("", "l", "f") for verb in ("set", "remove")),
    *("setpriority", "ioprio_set", "sched_setaffinity", "sched_setattr", "sched_setparam", "sched_setscheduler"),
]
"""Landlock lets these reach the user's other files and processes."""

# GNU ld makes its output executable by chmod, which does nothing here. A copy of a program is born executable.
_LINKER = """#!/bin/sh
ld "$@" || exit
out=a.out
for word; do [ "$last" = -o ] && out=$word; last=$word; done
[ -f "$out" ] || exit 0
cp "$0" "$out.$$" && cat "$out" > "$out.$$" && mv "$out.$$" "$out"
"""


class _Confined(HostJail):
    def __init__(self, root: str, environment: dict[str, str], readable: list[str], processes: int) -> None:
        super().__init__(root, environment)
        self._readable, self._processes = readable, processes
        self._running: list[Any] = []  # sandlock stops serving a process whose handle is dropped

    def spawn(self, control: int, stdout: int, stderr: int) -> int:
        sources = {name: sys.modules["_worker"].sources[name] for name in _RUNNER_MODULES}
        os.makedirs(hooks := f"{self.root}/hooks", exist_ok=True)
        with open(f"{hooks}/sitecustomize.py", "w") as hook:
            hook.write(sys.modules["_worker"].sources["semaphores"])
        with open(os.open(f"{hooks}/ld", os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o755), "w") as linker:
            linker.write(_LINKER)
        environment = {**self.environment, "PYTHONPATH": hooks, "COMPILER_PATH": hooks}
        command, self.preamble = bootstrap.launch(sys.executable, sources, environment)
        policy = sandlock.Sandbox(
            fs_readable=[*self._readable, *_DEVICES, hooks],
            fs_writable=[environment["TMPDIR"], os.devnull],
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
