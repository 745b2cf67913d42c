"""The shape of a conformance case."""

from __future__ import annotations

import re
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field

from sandbox.interface import Sandbox
from sandbox.protocol import Execution

NO_PROCESSES = {"restricted": "It allows no child processes."}


class UnmetError(Exception):
    pass


@dataclass(frozen=True)
class Case:
    name: str
    check: Callable[[Sandbox], Awaitable[None]]
    """Raises UnmetError."""
    exceptions: Mapping[str, str] = field(default_factory=dict)
    """The back ends and container runtimes that are known to fail it, and why."""


def require(condition: object, complaint: str) -> None:
    if not condition:
        raise UnmetError(complaint)


def expect(execution: Execution, **fields: object) -> None:
    """Each field must equal its value, or wholly match it if that is a pattern. The status is `ok` unless given."""
    for name, wanted in {"status": "ok", **fields}.items():
        found = getattr(execution, name)
        matches = wanted.fullmatch(found) if isinstance(wanted, re.Pattern) else found == wanted
        require(matches, f"{name} was {found!r:.200}, not {wanted!r:.200}; stderr ended {execution.stderr[-200:]!r}")
