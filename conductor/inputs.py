"""Checks on what a user hands in, made before any model call."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from conductor.errors import InputError
from sandbox import Workspace
from sandbox.decoding import NotTextError, decode
from sandbox.files.contents import LostContentError

MOST_CHARACTERS = 1_000_000
_MOST_NAMED = 20


def require_text(text: str, what: str, may_be_empty: bool = False) -> None:
    if len(text) > MOST_CHARACTERS:
        raise InputError(f"{what} is over the limit of {MOST_CHARACTERS:,} characters. Attach long data as a file.")
    if not (may_be_empty or text.strip()):
        raise InputError(f"{what} is empty.")
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise InputError(f"{what} is not valid UTF-8, at character {error.start + 1}.") from None
    if "\0" in text:
        raise InputError(f"{what} is not text: it holds a NUL character. Save it as UTF-8.")


def read_text(source: str | Path, what: str) -> str:
    """A file, or standard input for `-`."""
    try:
        with os.fdopen(os.dup(sys.stdin.fileno()), "rb") if source == "-" else Path(source).open("rb") as file:
            data = file.read(4 * MOST_CHARACTERS + 4)
        text = decode(data, whole=len(data) <= 4 * MOST_CHARACTERS)
    except OSError as error:
        raise InputError(f"{what} can't be read from {source}: {error.strerror}.") from None
    except NotTextError as error:
        raise InputError(f"{what} can't be read from {source}: {error}. Save it as UTF-8.") from None
    require_text(text, what, may_be_empty=True)
    return text.replace("\r\n", "\n")


def require_writable(out: Path | None) -> None:
    if out:
        existing = next(place for place in (out.absolute(), *out.absolute().parents) if os.path.lexists(place))
        if not (existing.is_dir() and os.access(existing, os.W_OK)):
            raise InputError(f"Files can't be written to {out}: {existing} is not a folder that you can write to.")


def open_workspace(
    folder: Path, attached: Sequence[Path], out: Path | None, notify: Callable[[str], None]
) -> Workspace:
    """For work that isn't stored."""
    require_writable(out)
    workspace = Workspace(folder / "files")
    try:
        if attached and (left_out := workspace.attach(attached).left_out):
            notify(left_out_notice(left_out))
    except ValueError as error:
        raise InputError(str(error)) from None
    return workspace


def left_out_notice(names: Sequence[str]) -> str:
    why = "git ignores them, they may hold keys, or they link to elsewhere"
    return f"Not attached, as {why}: {listed(names)}. To attach one, name it."


def listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
    return f"{', '.join(names[:_MOST_NAMED])}{more}"


@contextmanager
def readable() -> Iterator[None]:
    try:
        yield
    except LostContentError as error:
        raise InputError(str(error)) from None
