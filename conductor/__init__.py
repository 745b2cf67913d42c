"""Meta-Prompting with sandboxed experts. Start with `Conductor`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from conductor.errors import (
    ConductorError,
    InputError,
    ModelUnreachableError,
    SandboxUnreachableError,
    UnreachableError,
)

if TYPE_CHECKING:
    from conductor.api import Conductor
    from conductor.records.events import Event, TextWritten
    from conductor.records.run import Run

__all__ = [
    "Conductor",
    "ConductorError",
    "Event",
    "InputError",
    "ModelUnreachableError",
    "Run",
    "SandboxUnreachableError",
    "TextWritten",
    "UnreachableError",
]

# Imported on first use, which keeps `conductor --help` quick.
_LAZY = {
    "Conductor": "conductor.api",
    "Event": "conductor.records.events",
    "Run": "conductor.records.run",
    "TextWritten": "conductor.records.events",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'conductor' has no attribute {name!r}")
    from conductor.clashes import refuse_clashes

    refuse_clashes()
    return getattr(import_module(_LAZY[name]), name)
