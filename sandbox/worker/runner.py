"""Runs programs in a process that was started ahead of them: one, or an interpreter's steps in turn."""

from __future__ import annotations

import _thread
import builtins
import gc
import json
import os
import select
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, NoReturn

from . import building, frames, notebook
from .consulting import MOST_REPLY_BYTES, make_experts
from .ending import finish, settle
from .figures import Figures
from .script import Compiler, Script, compile_plainly
from .submitting import make_submit
from .variables import Variables, receive

# The job can write to the control socket too, so the supervisor never waits on it. Beside these, it carries calls.
LOADED = b"L"
STARTED = b"S"
ANY_OUTPUT = b"?"  # since the step began, or since this was last asked
OUT_OF_MEMORY = b"M"
EXITED = b"X"  # followed by the exit code

INPUT_FILE = "standard-input"


def main(environment: dict[str, str], compiler: Compiler = compile_plainly) -> NoReturn:
    """Standard input is the control socket."""
    control = os.dup(0)
    _read_input_from(os.devnull)
    os.environ.update(environment)
    os.chdir(environment["TMPDIR"] + "/work")
    pid = os.getpid()

    def tell(message: bytes) -> bool:
        with suppress(OSError):  # the job may have closed it
            if os.getpid() == pid:
                frames.write_all(control, message)
                return True
        return False

    def has_printed() -> bool:
        return not tell(ANY_OUTPUT) or os.read(control, 1) != b"n"

    def call(name: str, arguments: object) -> object:
        with one_at_a_time:
            if not tell(frames.encode_json(frames.CALL, {"name": name, "arguments": arguments})):
                raise RuntimeError(f"Only the program's own process can call {name}.")
            reply = json.loads(frames.read_frame(lambda size: os.read(control, size), MOST_REPLY_BYTES)[1])
        if "error" in reply:
            raise ValueError(reply["error"])
        return reply["result"]

    one_at_a_time = _thread.allocate_lock()
    vars(builtins)["submit"] = make_submit(call, lambda: script.submits_again(sys._getframe(2)))
    vars(builtins)["experts"] = sys.modules["experts"] = make_experts(call)
    notebook.prepare()
    gc.freeze()
    job = _await_job(control)
    if job["has_input"]:
        _read_input_from(f"{environment['TMPDIR']}/{INPUT_FILE}")
        text: Any = sys.stdin
        text.reconfigure(encoding="utf-8-sig", errors=text.errors, newline=None)  # sys.stdin.buffer stays exact
    figures = Figures(os.getcwd())
    sys.meta_path.insert(0, figures)
    variables = Variables() if job["keep"] else None  # before the job's own files can shadow what it imports
    script = Script(job["import_roots"], compiler, has_printed)
    if plan := job.get("plan"):
        if not (code := building.prepare(plan)) and plan["runs"]:
            tell(STARTED)
            code = building.run(plan["run"])
        if code or plan["runs"]:
            tell(EXITED + bytes([code]))
            _await_job(control)
    while True:
        saved = receive(control, job["load"]) if "load" in job else None
        tell(STARTED)
        try:
            script.run(job["code"])
            if variables and saved:
                print("\n" + json.dumps(variables.load(script, *saved)))
            code = 0
        except SystemExit as request:
            code = _exit_code(request.code)
        except BaseException as error:
            code = 1
            if isinstance(error, MemoryError):
                tell(OUT_OF_MEMORY)
            with suppress(BaseException):
                script.report(error)
        is_ours = os.getpid() == pid
        if is_ours:
            with suppress(Exception):
                figures.save(close=job["keep"])
        if job["keep"] and is_ours:
            settle()
        else:
            finish(script.namespace)
        # Tearing down an interpreter takes longer than most jobs, so the result goes first.
        if not tell(EXITED + bytes([code])):
            os._exit(code)
        saved = None
        job = _await_job(control, partial(variables.save, script, control) if variables else bool)


def _read_input_from(path: str) -> None:
    os.dup2(file := os.open(path, os.O_RDONLY), 0)
    os.close(file)


def _await_job(control: int, save: Callable[[dict[str, Any]], object] = bool) -> dict[str, Any]:
    while True:
        try:
            message: dict[str, Any] = json.loads(frames.read_frame(lambda size: os.read(control, size), 2**31)[1])
        except (EOFError, OSError):
            os._exit(0)
        if "code" in message:
            return message
        if "store" in message:
            save(message)
            continue
        gc.disable()
        for name in message["preload"]:
            if not select.select([control], [], [], 0)[0]:
                with suppress(Exception):
                    __import__(name)
        gc.freeze()
        gc.enable()
        os.write(control, LOADED)


def _exit_code(code: object) -> int:
    if code is None or isinstance(code, int):
        return (code or 0) & 0xFF
    with suppress(Exception):
        print(code, file=sys.stderr)
    return 1
