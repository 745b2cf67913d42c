"""Shows an analysis's old and new values."""

from pathlib import Path

from conductor.engine.refresh import Refreshed
from conductor.terminal import say, show

_WIDEST = 40


def show_refreshed(result: Refreshed, out: Path | None) -> int:
    """Returns the exit status."""
    if result.failure:
        say(result.failure, "red")
        return 1
    rows = [("", "Old", "New"), *((c.name, c.old, "(gone)" if c.new is None else c.new) for c in result.changes)]
    widths = [min(_WIDEST, max(len(row[column]) for row in rows)) for column in (0, 1)]
    for name, old, new in rows if result.changes else ():
        show(f"{name:{widths[0]}}  {old:{widths[1]}}  {new}")
    for output in result.outputs:
        say(f"\nNew output:\n{output}", "dim") if result.changes else show(output)
    for warning in result.warnings:
        say(f"Warning: {warning}", "yellow")
    if result.files:
        say(f"Files made: {', '.join(result.files)}{'' if out else '. To keep them, pass --out FOLDER'}.")
    return 0
