"""Who asks the user for trust. With nobody, as in Python or a server, an untrusted file is an error."""

from collections.abc import Callable
from contextvars import ContextVar
from pathlib import Path

asker: ContextVar[Callable[[Path, str], bool] | None] = ContextVar("asker", default=None)
"""It is given the file and a listing of its settings, and returns whether the user agrees."""
