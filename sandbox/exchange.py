"""The host's side of one job. All that comes from the sandbox is treated as hostile."""

from __future__ import annotations

import time
from collections.abc import Collection, Mapping
from contextlib import ExitStack
from typing import Annotated, Literal

from pydantic import BaseModel, Field, ValidationError

from sandbox.calls import Calls
from sandbox.cell import START_SECONDS, Cell, printable
from sandbox.errors import SandboxError
from sandbox.files.snapshot import FOLDER, Entry
from sandbox.limits import Limits
from sandbox.protocol import Execution
from sandbox.transfer import Changes, Parcel, chunks, on_host_disk
from sandbox.variables import Saved
from sandbox.worker import frames
from sandbox.worker.capture import Capture
from sandbox.worker.files import MAX_FILES, is_safe_name, stays_inside
from sandbox.worker.variables import MOST_PARTS, SAVE_SECONDS, TRIES

_MIB = 1 << 20
_GRACE_SECONDS = 30
"""The worker stops a job on time. This long after, the host stops waiting for the worker."""
_SLOWEST_BYTES_A_SECOND = 256 * 1024
_LONGEST_MANIFEST = 4 * _MIB
_FRAMES = {"file": frames.FILE, "program": frames.PROGRAM, "link": frames.LINK, "folder": frames.FOLDER}


class NeverStartedError(SandboxError):
    """The cell was gone before the job began, so another may take the job."""


class _Result(BaseModel):
    status: Literal["ok", "error", "timeout", "memory"]
    exit_code: int | None = Field(default=None, ge=-255, le=255)
    notes: list[str] = Field(default=[], max_length=10)
    left_out: tuple[Annotated[int, Field(ge=0, lt=2**63)], Annotated[int, Field(ge=0, lt=2**63)]] = (0, 0)
    kept_bytes: int | None = Field(default=None, ge=0, lt=2**63)
    failed_to_build: bool = False


class Exchange:
    def __init__(
        self,
        cell: Cell,
        limits: Limits,
        parcel: Parcel,
        changes: Changes,
        room_mib: int | None = None,
        calls: Calls | None = None,
    ) -> None:
        """`room_mib` is the space for files that the cell began with, if that wasn't for this parcel."""
        self._cell, self._limits, self._parcel, self._changes = cell, limits, parcel, changes
        self._stdout, self._stderr = Capture(limits.output_bytes), Capture(limits.output_bytes)
        self._started = False
        self._calls = calls or Calls()
        self._disk_mib = limits.disk_mib + (parcel.room_mib(limits) if room_mib is None else room_mib)
        self._return_bytes = min(self._disk_mib * _MIB, parcel.spare_bytes)
        self.kept_bytes: int | None = None
        """The memory that the cell holds, if it awaits another step."""

    def run(self, code: str, backend: str, keep: bool = False, **variables: object) -> Execution:
        """A step that is kept may `load` variables before it, or `save` them after it."""
        try:
            self._send({"code": code, "keep": keep, **variables})
            result = self._receive(self._limits.timeout + self._limits.compile_timeout * ("plan" in variables))
        except (frames.ProtocolError, ValidationError, UnicodeError) as error:
            raise SandboxError(f"The sandbox sent a malformed result: {printable(str(error), 200)}") from error
        except (EOFError, OSError) as error:
            self._changes.delta.clear()
            result = self._explain(error)
        self.kept_bytes = result.kept_bytes
        self._stdout.left_out += result.left_out[0]
        self._stderr.left_out += result.left_out[1]
        stderr = self._stderr.text()
        for note in result.notes:
            stderr = with_note(stderr, printable(note, 1000))
        return Execution(
            status=result.status,
            stdout=self._stdout.text(),
            stderr=stderr,
            exit_code=result.exit_code,
            failed_to_build=result.failed_to_build,
            truncated=bool(self._stdout.left_out or self._stderr.left_out),
            backend=backend,
            submission=self._calls.submission if result.status == "ok" else None,
        )

    def receive_variables(self, parts: Changes, known: Collection[str], most_bytes: int) -> Saved:
        """They follow the result of a step that was to `save` them. The `known` parts are not sent again."""
        self._cell.deadline = time.monotonic() + SAVE_SECONDS + _GRACE_SECONDS
        manifest, write = b"", None
        bytes_left, parts_left = TRIES * most_bytes + _LONGEST_MANIFEST, TRIES * MOST_PARTS
        try:
            with ExitStack() as current_part:
                while (frame := frames.read_frame(self._cell.read))[0] != frames.SAVED:
                    kind, payload = frame
                    if kind == frames.FILE and (parts_left := parts_left - 1) >= 0:
                        current_part.close()
                        write = current_part.enter_context(parts.file("", False))
                    elif kind == frames.DATA and write and 0 < len(payload) <= bytes_left:
                        bytes_left -= len(payload)
                        write(payload)
                    elif kind == frames.MANIFEST and 0 < len(payload) <= _LONGEST_MANIFEST - len(manifest):
                        manifest += payload
                    else:
                        raise frames.ProtocolError(f"an unexpected frame of kind {kind!r}")
            saved = Saved(failure=frame[1].decode()) if frame[1] else Saved.model_validate_json(manifest)
            if not (parts.failure or {*known, *parts.staged}.issuperset(saved.parts)):
                raise frames.ProtocolError("a part that it never sent")
        except (frames.ProtocolError, ValidationError, UnicodeError) as error:
            raise SandboxError(f"The sandbox sent a malformed result: {printable(str(error), 100)}") from error
        except (EOFError, OSError) as error:
            raise SandboxError("The sandbox ended.") from error
        return saved

    def _send(self, work: Mapping[str, object]) -> None:
        writer, stdin = frames.Writer(self._cell.send), self._parcel.stdin
        job = {
            **self._limits.model_dump(),
            **work,
            "has_input": bool(stdin),
            "disk_mib": self._disk_mib,
            "import_roots": self._parcel.import_roots,
            "return_bytes": self._return_bytes,
            "return_contents": self._changes.contents is not None,
        }
        writer.add(frames.encode_json(frames.JOB, job))
        if stdin:
            for start in range(0, len(stdin), frames.CHUNK):
                writer.add(frames.encode(frames.INPUT, stdin[start : start + frames.CHUNK]))
            writer.add(frames.encode(frames.INPUT))
        self._send_files(writer)
        writer.add(frames.encode(frames.RUN))
        if "load" in work:
            for chunk in (chunk for part in self._parcel.variables for chunk in chunks(part, frames.CHUNK)):
                writer.add(frames.encode(frames.DATA, chunk))
            writer.add(frames.encode(frames.DATA))
        writer.flush()

    def _send_files(self, writer: frames.Writer) -> None:
        removed, made = self._parcel.lacking()
        for name in removed:
            writer.add(frames.encode(frames.REMOVED, name.encode()))
        for name, entry in made:
            payload = f"{name}\0{entry.target}" if entry.target else name
            writer.add(frames.encode(_FRAMES[entry.kind], payload.encode()))
            if entry.is_file and self._parcel.contents:
                with on_host_disk():
                    path = self._parcel.contents.path(entry.digest, name)
                for chunk in chunks(path, frames.CHUNK):
                    writer.add(frames.encode(frames.DATA, chunk))

    def _receive(self, seconds: float) -> _Result:
        cell = self._cell
        cell.deadline = time.monotonic() + START_SECONDS
        names_left = MAX_FILES + len(self._parcel.snapshot)  # beside new files, it may remove all that it has
        bytes_left, output_left = self._return_bytes, 2 * self._limits.output_bytes
        write = None
        with ExitStack() as current_file:
            while True:
                kind, payload = frames.read_frame(cell.read)
                if kind == frames.FAILED:
                    raise SandboxError(f"The sandbox failed: {printable(payload)}")
                if kind == frames.STARTED and not self._started:
                    self._started = True
                    cell.deadline = time.monotonic() + seconds + _GRACE_SECONDS
                elif kind == frames.CALL and not self._calls.are_too_many:
                    began, reply = time.monotonic(), self._calls.answer(payload)
                    cell.deadline += time.monotonic() - began
                    cell.send(frames.encode(frames.RETURN, reply))
                elif kind == frames.RESULT:
                    return _Result.model_validate_json(payload)
                elif kind in (frames.STDOUT, frames.STDERR) and 0 < len(payload) <= output_left:
                    output_left -= len(payload)
                    (self._stdout if kind == frames.STDOUT else self._stderr).add(payload)
                elif kind == frames.DATA and write and 0 < len(payload) <= bytes_left:
                    bytes_left -= len(payload)
                    cell.deadline += len(payload) / _SLOWEST_BYTES_A_SECOND
                    write(payload)
                elif kind in (*_FRAMES.values(), frames.REMOVED) and names_left:
                    names_left -= 1
                    cell.deadline += 0.005
                    current_file.close()
                    (name, is_link, target), write = payload.decode().partition("\0"), None
                    if not is_safe_name(name) or bool(is_link) != (kind == frames.LINK):
                        raise frames.ProtocolError(f"a file named {name[:80]!a}")
                    if is_link and not stays_inside(name, target):
                        raise frames.ProtocolError(f"a link to {target[:80]!a}")
                    if is_link:
                        self._changes.delta[name] = Entry("link", target=target)
                    elif kind in (frames.FOLDER, frames.REMOVED):
                        self._changes.delta[name] = FOLDER if kind == frames.FOLDER else None
                    else:
                        write = current_file.enter_context(self._changes.file(name, kind == frames.PROGRAM))
                else:
                    raise frames.ProtocolError(f"an unexpected frame of kind {kind!r}")

    def _explain(self, error: Exception) -> _Result:
        """The worker went silent. That is the code's doing only where a limit accounts for it."""
        if self._cell.abandoned:
            raise SandboxError("The sandbox was closed while the job ran.") from error
        words = self._cell.last_words()
        if not self._started:
            raise NeverStartedError(f"The sandbox ended before the job began. {words}".strip()) from error
        self._cell.check_health()
        if isinstance(error, TimeoutError):
            return _Result(status="timeout")
        if self._cell.ran_out_of_memory():
            return _Result(status="memory")
        raise SandboxError(f"The sandbox was stopped from outside while the job ran. {words}".strip()) from error


def with_note(stderr: str, note: str) -> str:
    separator = "\n" if stderr and not stderr.endswith("\n") else ""
    return f"{stderr}{separator}[sandbox] {note}\n"
