"""Names the process that a container or folder belongs to, so that leftovers can be told from those in use."""

from __future__ import annotations

import hashlib
import os
import socket
from contextlib import suppress
from pathlib import Path

LABEL = "metaconductor.owner"


def _place() -> str:
    """Where process ids mean what they mean here: one engine may serve many machines and containers."""
    namespace = 0
    with suppress(OSError):
        namespace = Path("/proc/self/ns/pid").stat().st_ino
    return hashlib.sha256(f"{socket.gethostname()} {namespace}".encode()).hexdigest()[:12]


def owner(pid: int | None = None) -> str:
    return f"{_place()}-{pid or os.getpid()}"


def is_dead(name: str) -> bool:
    """False wherever that can't be known."""
    import psutil

    place, _, pid = name.partition("-")
    if place != _place() or not pid.isdecimal():
        return False
    try:
        return psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
    except (psutil.Error, OverflowError):
        return False
