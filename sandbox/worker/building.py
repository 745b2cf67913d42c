"""Readies a job's toolchains, builds its source, and runs what that gave."""

from __future__ import annotations

import os
import signal
from typing import Any

NOT_FOUND = 127
_LONGEST_LOG = 20_000


def prepare(plan: dict[str, Any]) -> int:
    """The exit status of the build, whose output is shown only if it fails."""
    for shared, environment, enter in plan["toolchains"]:
        known = {"HOME": os.environ["HOME"], "SHARED": shared, **plan["variables"]}
        for name, value in environment.items():
            for variable, meaning in known.items():
                value = value.replace(f"${variable}", str(meaning))
            os.environ[name] = value
        if enter:
            _shell(enter, {"SHARED": shared})
    for program in plan["needs"]:
        if not any(os.access(f"{folder}/{program}", os.X_OK) for folder in os.environ["PATH"].split(os.pathsep)):
            os.write(2, program.encode())
            return NOT_FOUND
    if plan["source"] is None:
        return 0
    own, folder, work = plan["own"], f"{os.environ['TMPDIR']}/.build", os.getcwd()
    # Not in the environment, where a Makefile would take $BUILD or $FILE for its own.
    values = {
        name: str(value).replace("'", "'\\''") for name, value in {**own, **plan["variables"], "BUILD": folder}.items()
    }
    setting = "".join(f"{name}='{value}'; " for name, value in values.items())
    plan["run"] = setting + plan["run"]
    if not plan["runs"]:
        os.environ["CONDUCTOR_RUN"] = plan["run"]  # for the harness
    os.mkdir(folder)
    with open(f"{folder}/{own['FILE']}", "x", encoding="utf-8", errors="replace", newline="") as file:
        file.write(plan["source"])
    for entry in os.listdir(work):  # so that it can include or import them
        if entry != own["FILE"] and not entry.startswith("."):
            os.symlink(f"{work}/{entry}", f"{folder}/{entry}")
    if not plan["build"]:
        return 0
    if status := _shell(f'{setting}cd "$BUILD"; exec </dev/null >.log 2>&1\n{plan["build"]}'):
        with open(f"{folder}/.log", "rb") as log:
            os.write(2, log.read(_LONGEST_LOG))
    return 1 if status < 0 or status == NOT_FOUND else status


def run(command: str) -> int:
    """A program that a signal ended takes us along, as if it had been this process."""
    if (status := _shell(command)) < 0:
        if -status != signal.SIGKILL:
            signal.signal(-status, signal.SIG_DFL)
        os.kill(os.getpid(), -status)
    return status


def _shell(command: str, variables: dict[str, str] = {}) -> int:  # noqa: B006
    restored = (signal.SIGPIPE, signal.SIGXFSZ)  # Python ignores them
    child = os.posix_spawn("/bin/sh", ["sh", "-c", command], {**os.environ, **variables}, setsigdef=restored)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
