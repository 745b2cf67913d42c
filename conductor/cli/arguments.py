"""Reading the free text and the file names on a command line."""

import re
from pathlib import Path
from typing import Annotated

from typer import Argument

from conductor.errors import InputError

More = Annotated[list[str] | None, Argument(hidden=True, metavar="")]


def text_argument(text: str, what: str) -> str:
    """The text itself, or standard input for `-`."""
    from conductor.inputs import read_text

    _refuse_flag(text)
    return read_text("-", what).strip("\n") if text == "-" else text


def attached(files: list[Path] | None, more: list[str] | None) -> list[Path]:
    """Lets a shell pattern follow `--file`."""
    for word in more or ():
        _refuse_flag(word)
    if more and not files:
        raise InputError(f"{more[0]!r} is one argument too many. Put quotes around text that has spaces.")
    return [*(files or ()), *map(Path, more or ())]


def _refuse_flag(word: str) -> None:
    if re.fullmatch(r"--[a-z][a-z-]+(=.*)?|-h", word):
        raise InputError(f"There is no flag {word.partition('=')[0]}. See --help.")
