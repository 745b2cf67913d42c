"""Takes a job from standard input, watches it run, and writes its result to standard output.

A job that says `keep` is an interpreter's step, and more may follow it. The end of standard input means that the owner
has gone or given up, and ends everything.
"""

from __future__ import annotations

import json
import os
import select
import time
from contextlib import suppress
from typing import Any, NoReturn

from . import frames, runner
from .files import JobFolder
from .jail import Jail
from .variables import SAVE_SECONDS
from .watch import TICK, Process, Watch

_PATIENCE = 0.25
"""A sandbox that is claimed sooner than this belongs to a drained pool, and skips the imports."""
_IDLE_LIFE = 3600
"""For an owner that vanished without closing the connection, as across a network."""
_IDLE_CHECK = 2


def _readable(descriptor: int, seconds: float) -> bool:
    return bool(select.select([descriptor], [], [], seconds)[0])


def _receive() -> tuple[bytes, bytes]:
    return frames.read_frame(lambda size: os.read(0, size), 2**31)


def _write_all(data: bytes) -> None:
    frames.write_all(1, data)


def serve(jail: Jail, preload: list[str]) -> NoReturn:
    writer = frames.Writer(_write_all)
    try:
        _serve(jail, preload, writer)
    except (EOFError, BrokenPipeError, ConnectionResetError):
        pass
    except Exception as error:
        with suppress(OSError):
            writer.add(frames.encode(frames.FAILED, f"{type(error).__name__}: {error}".encode(errors="replace")[:2000]))
            writer.flush()
    finally:
        try:
            jail.close()
        finally:
            os._exit(0)


def _serve(jail: Jail, preload: list[str], writer: frames.Writer) -> None:
    folder = JobFolder(jail.folder)
    process = Process(jail)
    _write_all(frames.encode(frames.HELLO))
    preloading = bool(preload) and not _readable(0, _PATIENCE)
    if preloading:
        process.send({"preload": preload})
    if not _readable(0, _IDLE_LIFE):
        return
    job = json.loads(_receive()[1])
    if job["has_input"]:
        with open(f"{jail.environment['TMPDIR']}/{runner.INPUT_FILE}", "xb") as file:
            while data := _receive()[1]:
                file.write(data)
    folder.fill(_receive)

    importing = preloading and not _readable(process.control.fileno(), 0)
    if process.has_ended() or (importing and preload[0] not in job["code"]):
        jail.kill_all()
        process = Process(jail)
    while _run(jail, process, folder, job, writer) and _await_step(jail) and not process.has_ended():
        job = json.loads(_receive()[1])
        try:
            folder.fill(_receive)
        except OSError:
            return  # the code left no room or no way for the files, so the host starts another interpreter
    _readable(0, TICK)  # the teardown would compete with the result for a core


def _run(jail: Jail, process: Process, folder: JobFolder, job: dict[str, Any], writer: frames.Writer) -> bool:
    """Whether the runner is kept for another step."""
    jail.limit(process.pid, job)
    _write_all(frames.encode(frames.STARTED))
    process.send(job)
    while "load" in job and (data := _receive()[1]):
        process.control.sendall(data)
    watch = Watch(jail, process, job)
    result = watch.until_end()
    if result["exit_code"] is None:
        jail.kill_all()
    watch.drain()
    for kind, capture in ((frames.STDOUT, watch.stdout), (frames.STDERR, watch.stderr)):
        kept = bytes(capture.head + capture.tail)
        for start in range(0, len(kept), frames.CHUNK):
            writer.add(frames.encode(kind, kept[start : start + frames.CHUNK]))
    notes = watch.notes + folder.send_changes(writer, job["return_bytes"], job["return_contents"], job.get("products"))
    result.update(notes=notes[:10], left_out=[watch.stdout.left_out, watch.stderr.left_out])
    result["failed_to_build"] = "plan" in job and not watch.has_started
    if goes_on := bool(job["keep"] and watch.can_go_on):
        result["kept_bytes"] = jail.memory_used(process.pid)
    writer.add(frames.encode_json(frames.RESULT, result))
    writer.flush()
    return goes_on and ("save" not in job or _relay_variables(jail, process, job, writer))


def _relay_variables(jail: Jail, process: Process, job: dict[str, Any], writer: frames.Writer) -> bool:
    """Whether the runner has come through it. Saving runs the code's own methods, so the limits still hold."""
    deadline = time.monotonic() + SAVE_SECONDS

    def read(size: int) -> bytes:
        while not (ready := select.select([0, process.control.fileno()], [], [], TICK)[0]):
            if process.has_ended() or jail.breach() or time.monotonic() > deadline:
                return b""
        return b"" if 0 in ready or time.monotonic() > deadline else process.control.recv(size)

    failure = b""
    try:
        process.send({"store": job["save"], "memory_mib": job["memory_mib"]})
        while (frame := frames.read_frame(read))[0] != frames.SAVED:
            writer.add(frames.encode(*frame))
    except (EOFError, OSError, frames.ProtocolError):
        failure = b"Saving them took too long, or ended their process."
    writer.add(frames.encode(frames.SAVED, failure))
    writer.flush()
    return not (failure or jail.peaked())


def _await_step(jail: Jail) -> bool:
    """Between steps, the code's threads and children stand still. They may wake themselves, so limits still hold."""
    if _readable(0, TICK):
        return True
    deadline = time.monotonic() + _IDLE_LIFE
    while time.monotonic() < deadline:
        jail.pause()
        if _readable(0, _IDLE_CHECK):
            jail.resume()
            return True
        if jail.breach():
            break
    return False
