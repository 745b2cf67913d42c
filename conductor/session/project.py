"""What a run knows of the source code that is attached to it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Project:
    text: str
    """For the first prompt."""
    focus: list[str]
    """The files that it shows, with tests last."""
    is_mostly_source: bool
    """Otherwise it is data, with a script or two."""
