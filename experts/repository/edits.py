"""Changes a file's text, and keeps its encoding and its line ends."""

import difflib
import io
import re
from collections.abc import Callable, Collection, Mapping
from pathlib import Path

from experts.protocol import ExpertError
from sandbox.decoding import NotTextError, decode, encoding_of

_MOST_COMPARED = 20_000  # lines
_LONGEST_SOURCE = 1 << 20


def source_of(files: Mapping[str, Path], name: str) -> str:
    """Empty for what is missing, too large to be source, or not text."""
    try:
        return decode(file.read_bytes()) if (file := files.get(name)) and file.stat().st_size <= _LONGEST_SOURCE else ""
    except NotTextError:
        return ""


def rewritten(name: str, data: bytes, change: Callable[[str], str]) -> bytes:
    try:
        encoding = encoding_of(io.BytesIO(data)).replace("ascii", "utf-8")
        return change(decode(data)).encode(encoding)
    except NotTextError as error:
        raise ExpertError(f"{name} can't be edited: {error}.") from None
    except UnicodeEncodeError as error:
        raise ExpertError(f"{name} is in {encoding}, which has no {error.object[error.start]!a}.") from None


def line_end(text: str) -> str:
    return "\r\n" if 2 * text.count("\r\n") > text.count("\n") else "\n"


def lines_of(text: str) -> list[str]:
    """With their ends. Unlike `splitlines`, and like git, it splits at line feeds alone."""
    return io.StringIO(text, newline="\n").readlines()


def replaced(text: str, old: str, new: str) -> str:
    """`old` must be there once. Whole lines are preferred, and spaces at a line's end don't count."""
    if not old.strip():
        raise ExpertError("The text to replace is empty. Give some lines that are in the file.")
    pattern = r"[ \t]*\r?\n".join(re.escape(line.rstrip()) for line in old.split("\n"))
    whole_lines = rf"^{pattern}[ \t]*(?=\r?$)" + ("" if new else r"\r?\n?")
    found = list(re.finditer(whole_lines, text, re.MULTILINE)) or list(re.finditer(pattern, text))
    if not found:
        raise ExpertError(f"That text is not in the file.{nearest(text, old.split(chr(10)))}")
    if len(found) > 1:
        places = ", ".join(str(text.count("\n", 0, each.start()) + 1) for each in found[:10])
        raise ExpertError(
            f"That text is there {len(found)} times, at lines {places}. Give more of the lines around it."
        )
    return text[: found[0].start()] + new.replace("\n", line_end(text)) + text[found[0].end() :]


def nearest(text: str, wanted: list[str]) -> str:
    """Shows a model what it misremembered."""
    lines = [line.rstrip() for line in lines_of(text)[:_MOST_COMPARED]]
    longest = max(wanted, key=lambda line: len(line.strip()), default="")
    if not (like := difflib.get_close_matches(longest[:200], [line for line in lines if len(line) < 400], n=1)):
        return ""
    first = max(0, lines.index(like[0]) - wanted.index(longest))
    return f" The nearest, from line {first + 1}:\n" + "\n".join(lines[first : first + min(len(wanted), 30)])


def file_named(name: str, names: Collection[str]) -> str | None:
    """Models leave out or add leading folders."""
    name = name.strip("`'\"").removeprefix("./")
    if name in names:
        return name
    shortened = [each for each in names if each.endswith(f"/{name}")]
    lengthened = sorted((each for each in names if name.endswith(f"/{each}")), key=len)[-1:]
    return next(iter(shortened or lengthened), None) if len(shortened) < 2 else None
