"""A user's file as numbered lines of text, however it was encoded or compressed."""

import gzip
import sys
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import IO

from conductor.errors import InputError
from sandbox.decoding import WINDOWS, NotTextError, encoding_of, read_pieces

MOST_BYTES = 1 << 30
_CHUNK = 1 << 16
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


class Lines:
    """Can be read many times, one reading at a time. Every line ending becomes a line feed."""

    def __init__(self, text: IO[str], name: str) -> None:
        self._text = text
        self.name = name

    def __iter__(self) -> Iterator[str]:
        self._text.seek(0)
        # Joined files have a mark at each joint, and old tools end a file with Ctrl-Z.
        return (line.lstrip("\ufeff").rstrip("\x1a") for line in iter(self._text.readline, ""))

    def error(self, line: int, cause: str) -> InputError:
        return InputError(f"{self.name}, line {line}: {cause}")


@contextmanager
def open_lines(source: str, notify: Callable[[str], None]) -> Iterator[Lines]:
    """Works on a copy, so a pipe is read once and a later edit changes nothing. `-` is standard input."""
    name = "standard input" if source == "-" else source
    with tempfile.TemporaryFile("w+", encoding="utf-8") as text:
        lines = Lines(text, name)
        with tempfile.TemporaryFile() as copy:
            _copy(source, name, copy)
            copy.seek(0)
            if copy.read(4).startswith(_WORKBOOKS):
                raise InputError(f"{name} is a workbook or an archive. Save the sheet as CSV UTF-8.")
            encoding = encoding_of(copy)
            try:
                for piece in read_pieces(copy, encoding):
                    text.buffer.write(piece.encode())
            except NotTextError as error:
                raise lines.error(error.line, "it holds bytes that are not text. Save the file as UTF-8.") from None
        if encoding == WINDOWS:
            notify(f"{name} is not UTF-8, so it is read as Windows-1252.")
        yield lines


def _copy(source: str, name: str, copy: IO[bytes]) -> None:
    too_large = InputError(f"{name} is over the limit of {MOST_BYTES >> 20:,} MiB. Split it.")
    try:
        with ExitStack() as stack:
            file = stack.enter_context(
                open(sys.stdin.fileno() if source == "-" else source, "rb", closefd=source != "-")
            )
            if source != "-" and Path(source).stat().st_size > MOST_BYTES:
                raise too_large
            read = gzip.GzipFile(fileobj=file).read if file.peek(2).startswith(b"\x1f\x8b") else file.read
            for chunk in iter(partial(read, _CHUNK), b""):
                copy.write(chunk)
                if copy.tell() > MOST_BYTES:
                    raise too_large
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"Can't read {name}: {getattr(error, 'strerror', None) or error}.") from None
