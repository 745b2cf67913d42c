"""The `local` back end: this environment's Python, confined by Landlock and seccomp."""

from __future__ import annotations

import os
import site
import sys
import sysconfig
from pathlib import Path

from sandbox.cell import Cell, Cells
from sandbox.process import pip_advice, start_process
from sandbox.protocol import Limits, SandboxError

# Not all of /usr or /etc: projects live in /usr/src, and secrets in /etc.
_SYSTEM = [
    *(f"{prefix}/{name}" for prefix in ("", "/usr", "/usr/local") for name in ("bin", "lib", "lib64")),
    *(f"/usr/share/{name}" for name in ("dict", "fonts", "locale", "zoneinfo")),
    *(f"/etc/{name}" for name in ("alternatives", "ld.so.cache", "localtime", "mime.types")),
]


class LocalCells(Cells[tuple[float, int]]):
    name = "local"

    def __init__(self) -> None:
        check_kernel()
        self._readable = _readable_paths()

    def shape(self, limits: Limits, room_mib: int) -> tuple[float, int]:
        return limits.cpus, limits.processes

    def start(self, shape: tuple[float, int], preload: list[str]) -> Cell:
        cpus, processes = shape
        return start_process(("bootstrap", "confined"), cpus, preload, self._readable, processes)

    def advice_on_missing(self, module: str) -> str:
        return pip_advice(module)


def check_kernel() -> int:
    """The kernel's Landlock version, if that is enough."""
    if sys.platform != "linux":
        raise SandboxError("The local sandbox needs Linux.")
    try:
        import sandlock
    except (ImportError, OSError, RuntimeError) as error:
        raise SandboxError(f"The local sandbox needs sandlock (pip install sandlock): {error}") from error
    found, needed = int(sandlock.landlock_abi_version()), sandlock.min_landlock_abi()
    if found < needed:
        has = f"version {found}" if found > 0 else "none, or has it switched off"
        raise SandboxError(f"The local sandbox needs Landlock {needed} (Linux 6.12 or later); this kernel has {has}.")
    return found


def _readable_paths() -> list[str]:
    """Python and its installed packages. Never `sys.path`, which may hold the user's project."""
    paths = [*_SYSTEM, *site.getsitepackages(), sysconfig.get_path("stdlib"), sys.executable]
    for prefix in (sys.prefix, sys.base_prefix, sys.base_exec_prefix):
        paths += [f"{prefix}/{name}" for name in ("bin", "lib", "lib64", "pyvenv.cfg")]
    existing = [path for path in paths if Path(path).exists()]
    found = {form(path) for path in existing for form in (os.path.abspath, os.path.realpath)}
    return sorted(path for path in found if not any(str(parent) in found for parent in Path(path).parents))
