"""A user's file as numbered lines of text, however it was encoded or compressed."""

import codecs
import gzip
import io
import sys
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import IO

from conductor.errors import InputError

MOST_BYTES = 1 << 30
_CHUNK = 1 << 16
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_KEEP_FAULTS = "conductor.keep-faults"


def _as_surrogates(error: UnicodeError) -> tuple[str, int]:
    """Like `surrogateescape`, but for UTF-16 too, so that a bad byte is found with its line."""
    assert isinstance(error, UnicodeDecodeError)
    return "".join(chr(0xDC00 + byte) for byte in error.object[error.start : error.end]), error.end


codecs.register_error(_KEEP_FAULTS, _as_surrogates)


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
    with tempfile.TemporaryFile() as copy:
        _copy(source, name, copy)
        copy.seek(0)
        start = copy.read(4096)
        if start.startswith(_WORKBOOKS):
            raise InputError(f"{name} is a workbook or an archive. Save the sheet as CSV UTF-8.")
        encoding = _unicode_encoding(start)
        text = io.TextIOWrapper(copy, encoding or "utf-8", errors=_KEEP_FAULTS)
        lines = Lines(text, name)
        if fault := _first_fault(lines):
            if encoding or not _is_western(lines):
                raise lines.error(fault, "it holds bytes that are not text. Save the file as UTF-8.")
            notify(f"{name} is not UTF-8 (see line {fault}), so it is read as Windows-1252.")
            text.seek(0)
            text.reconfigure(encoding="cp1252", errors="replace")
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


def _unicode_encoding(start: bytes) -> str | None:
    for mark, encoding in _MARKS.items():
        if start.startswith(mark):
            return encoding
    if start.count(0) > len(start) // 8:
        return "utf-16-be" if start[::2].count(0) > start[1::2].count(0) else "utf-16-le"
    return None


def _first_fault(lines: Lines) -> int | None:
    for number, line in enumerate(lines, 1):
        if "\0" in line or not _is_unicode(line):
            return number
    return None


def _is_unicode(line: str) -> bool:
    return line.isascii() or line.encode(errors="ignore").decode() == line


def _is_western(lines: Lines) -> bool:
    """Whether it reads well as Windows-1252, which is what Excel's plain "CSV" is."""
    from charset_normalizer import from_bytes

    sample = bytearray()
    for line in lines:
        if "\0" in line or not line.encode(errors="ignore").isascii():  # damaged UTF-8, rather
            return False
        if not line.isascii() and len(sample) < _CHUNK:
            sample += line.encode(errors="surrogateescape")
    return bool(from_bytes(bytes(sample), cp_isolation=["cp1252"], enable_fallback=False))
