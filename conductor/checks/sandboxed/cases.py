"""Runs a program on each input, in a process of its own."""

from __future__ import annotations

import atexit
import contextlib
import gc
import json
import linecache
import os
import resource
import select
import signal
import sys
import threading
import traceback
import types
from typing import NoReturn

from .given import CODE, COUNT, FOLDER, MOST_BYTES, NAME, SEAL, SECONDS

RUN = os.environ.get("CONDUCTOR_RUN")  # where the program was built from another language


def become_the_program(number: int, held_open: int) -> NoReturn:
    os.setsid()
    resource.setrlimit(resource.RLIMIT_FSIZE, (MOST_BYTES, MOST_BYTES))
    for descriptor, suffix in enumerate(("in", "got", "err")):
        flags = os.O_WRONLY | os.O_CREAT if descriptor else os.O_RDONLY
        os.dup2(os.open(f"{FOLDER}/{number}.{suffix}", flags, 0o644), descriptor)
    if RUN:
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        os.set_inheritable(held_open, True)
        os.execv("/bin/sh", ["sh", "-c", RUN])
    sys.stdin = sys.__stdin__ = open(0, encoding="utf-8", closefd=False)  # type: ignore[misc]  # noqa: SIM115
    sys.stdout = sys.__stdout__ = open(1, "w", encoding="utf-8", closefd=False)  # type: ignore[misc]  # noqa: SIM115
    sys.argv, sys.path[0] = [NAME], os.path.abspath(os.path.dirname(NAME))
    module = sys.modules["__main__"] = types.ModuleType("__main__")
    module.__file__ = NAME
    status: object = 0
    linecache.cache[NAME] = (len(CODE), None, CODE.splitlines(True), NAME)
    try:
        exec(compiled or compile(CODE, NAME, "exec", dont_inherit=True), vars(module))
    except SystemExit as ending:
        status = ending.code or 0
    except BaseException as error:
        traceback.print_exception(type(error), error, error.__traceback__ and error.__traceback__.tb_next)
        status = 1
    threading._shutdown()  # type: ignore[attr-defined]
    atexit._run_exitfuncs()
    own_files = [each for each in list(vars(module).values()) if hasattr(each, "fileno")]
    for file in [sys.stdout, sys.__stdout__, *own_files]:
        with contextlib.suppress(Exception):
            file.flush()
    os._exit(status if isinstance(status, int) else 1)


def run(number: int) -> int | None:
    """The exit status, or None if time ran out."""
    ended, held_open = os.pipe()
    if not (child := os.fork()):
        try:
            become_the_program(number, held_open)
        finally:
            os._exit(1)
    os.close(held_open)
    in_time = select.select([ended], [], [], SECONDS)[0]
    os.close(ended)
    for kill in (os.killpg, os.kill):
        with contextlib.suppress(OSError):
            kill(child, signal.SIGKILL)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    return status if in_time else None


compiled = None
with contextlib.suppress(SyntaxError, ValueError):
    compiled = None if RUN else compile(CODE, NAME, "exec", dont_inherit=True)
gc.freeze()
# The expected outputs are not here: what each case prints is compared outside the sandbox.
for number in range(COUNT):
    status = run(number)
    reason = f"no result within {SECONDS:g} s" if status is None else f"exit status {status}"
    print("\n" + SEAL, json.dumps({"passed": status == 0, "reason": reason}), flush=True)
    if status is None:
        break
