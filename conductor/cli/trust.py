"""`conductor trust`, and the question that other commands ask in its place."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from conductor.errors import InputError
from conductor.terminal import say, write


def trust(withdraw: Annotated[bool, Option("--withdraw", help="Stop trusting it.")] = False) -> None:
    """Let this folder's conductor.toml set anything, until it changes."""
    from conductor.settings import check_values
    from conductor.trust import record
    from conductor.trust.file import SettingsFile, found_path
    from conductor.trust.harmless import needing_trust
    from conductor.trust.listing import listing

    path = found_path()
    if withdraw:
        say(f"{path} is no longer trusted." if record.withdraw(path) else f"{path} was not trusted.")
        return
    if not (file := SettingsFile.find()):
        raise InputError(f"There is no conductor.toml in {path.parent}.")
    check_values(file.values)
    record.grant(path, file.content)
    say(f"{path} is trusted until it changes. To undo that: conductor trust --withdraw")
    if unsafe := needing_trust(file.values):
        say(f"These settings now take effect:\n{listing(unsafe)}")


def ask_at_the_terminal(path: Path, listing: str) -> bool:
    if not all(stream and stream.isatty() for stream in (sys.stdin, sys.stderr)):
        return False
    say(f"{path} has settings that could send your keys or files elsewhere, or run programs as you:", "yellow")
    say(listing)
    write("Trust this file, until it changes? [y/N] ")
    return sys.stdin.readline().strip().lower() in ("y", "yes")
