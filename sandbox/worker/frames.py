"""The wire between the host and a worker: one byte of kind, four of length, then the payload."""

from __future__ import annotations

import json
import os
import struct
from collections.abc import Callable

# To the worker.
JOB = b"J"
INPUT = b"I"
RUN = b"R"
RETURN = b"T"  # JSON: the result of a CALL, or its error
# To the host.
HELLO = b"H"
STARTED = b"S"
STDOUT = b"O"
STDERR = b"E"
CALL = b"C"  # JSON: a name and its arguments. The program waits
RESULT = b"Z"
FAILED = b"!"
# After a step's result: each new part of its variables as a FILE, then these.
MANIFEST = b"M"
SAVED = b"V"  # empty, or why they were not
# Both ways. DATA belongs to the last FILE or PROGRAM.
FILE = b"F"
PROGRAM = b"P"  # an executable file
DATA = b"D"
FOLDER = b"G"
LINK = b"L"  # its name, a NUL, and its target
REMOVED = b"X"

CHUNK = 256 * 1024
"""The longest payload that the host accepts."""

_HEADER = struct.Struct(">cI")
HEADER_BYTES = _HEADER.size


class ProtocolError(Exception):
    """The other side sent what no worker would."""


def encode(kind: bytes, payload: bytes = b"") -> bytes:
    return _HEADER.pack(kind, len(payload)) + payload


def encode_json(kind: bytes, value: object) -> bytes:
    return encode(kind, json.dumps(value).encode())


def read_exactly(read: Callable[[int], bytes], size: int) -> bytes:
    parts = []
    while size:
        part = read(size)
        if not part:
            raise EOFError
        parts.append(part)
        size -= len(part)
    return b"".join(parts)


def read_frame(read: Callable[[int], bytes], longest: int = CHUNK) -> tuple[bytes, bytes]:
    kind, size = _HEADER.unpack(read_exactly(read, _HEADER.size))
    if size > longest:
        raise ProtocolError(f"a frame of {size} bytes")
    return kind, read_exactly(read, size)


class Writer:
    """Gathers frames, so that a small job or result takes a single write."""

    def __init__(self, write_all: Callable[[bytes], object]) -> None:
        self._write_all = write_all
        self._pending = bytearray()

    def add(self, frame: bytes) -> None:
        self._pending += frame
        if len(self._pending) >= CHUNK:
            self.flush()

    def flush(self) -> None:
        self._write_all(bytes(self._pending))
        self._pending.clear()


def write_all(descriptor: int, data: bytes) -> None:
    view = memoryview(data)
    while view:
        view = view[os.write(descriptor, view) :]
