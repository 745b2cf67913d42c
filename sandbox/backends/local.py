"""The `local` back end: this environment's Python, confined by Landlock and seccomp."""

from __future__ import annotations

import importlib.util
import os
import site
import subprocess
import sys
import sysconfig
from pathlib import Path

from sandbox.backends.process import pip_advice, start_process
from sandbox.cell import Cell, Cells
from sandbox.errors import SandboxError
from sandbox.limits import Limits
from sandbox.opening import Opening
from sandbox.packages import installed_here

# Not all of /usr or /etc: projects live in /usr/src, and secrets in /etc.
_SYSTEM = [
    *(f"{prefix}/{name}" for prefix in ("", "/usr", "/usr/local") for name in ("bin", "lib", "lib64")),
    *(f"/usr/share/{name}" for name in ("dict", "fontconfig", "fonts", "locale", "zoneinfo")),
    *(f"/etc/{name}" for name in ("alternatives", "fonts", "ld.so.cache", "localtime", "mime.types")),
]
_OFTEN_IMPORTED = ["sympy", "numpy", "pytest", "pandas", "scipy.optimize", "matplotlib.figure"]


class LocalCells(Cells[tuple[float, int]]):
    name = "local"

    def __init__(self, opening: Opening) -> None:
        check_kernel()
        _write_bytecode(opening)
        self._readable = _readable_paths()

    def shape(self, limits: Limits, room_mib: int) -> tuple[float, int]:
        return limits.cpus, limits.processes

    def start(self, shape: tuple[float, int], preload: list[str]) -> Cell:
        cpus, processes = shape
        cell = start_process(
            ("bootstrap", "semaphores", "confined_runner", "confined"), cpus, preload, self._readable, processes
        )
        cell.can_set_modes = False
        return cell

    def advice_on_missing(self, module: str) -> str:
        return pip_advice(module)

    def packages(self) -> list[str]:
        return installed_here()


def check_kernel() -> int:
    """The kernel's Landlock version, if that is enough."""
    if sys.platform != "linux":
        raise SandboxError("The local sandbox needs Linux.")
    if (machine := os.uname().machine) not in ("x86_64", "aarch64"):
        raise SandboxError(f"The local sandbox needs an x86-64 or 64-bit Arm processor, not {machine}.")
    try:
        import sandlock
    except (ImportError, OSError, RuntimeError) as error:
        raise SandboxError(
            f"The local sandbox needs sandlock, which is built for Python 3.11 to 3.14 ({error}). "
            "Use one of those, or Docker."
        ) from error
    found, needed = int(sandlock.landlock_abi_version()), sandlock.min_landlock_abi()
    if found < needed:
        has = f"version {found}" if found > 0 else "none, or has it switched off"
        raise SandboxError(f"The local sandbox needs Landlock {needed} (Linux 6.12 or later); this kernel has {has}.")
    return found


def _write_bytecode(opening: Opening) -> None:
    """uv installs no bytecode and a job can't write any, so each job would spend seconds compiling these."""
    stale = []
    for module in _OFTEN_IMPORTED:
        spec = importlib.util.find_spec(module.partition(".")[0])
        if spec and spec.origin and spec.cached and not Path(spec.cached).exists():
            stale += [module] if os.access(Path(spec.origin).parent, os.W_OK) else []
    if not stale:
        return
    opening.say("Compiling the sandbox's packages. This happens once.")
    imports = "".join(f"try: import {module}\nexcept Exception: pass\n" for module in stale)
    quiet = subprocess.DEVNULL
    with (
        subprocess.Popen(
            [sys.executable, "-E", "-P", "-c", imports], stdin=quiet, stdout=quiet, stderr=quiet
        ) as python,
        opening.on_cancel(python.kill),
    ):
        python.wait()


def _readable_paths() -> list[str]:
    """Python and its installed packages. Never `sys.path`, which may hold the user's project."""
    paths = [*_SYSTEM, *site.getsitepackages(), sysconfig.get_path("stdlib"), sys.executable]
    if site.ENABLE_USER_SITE:
        paths.append(site.getusersitepackages())
    for prefix in (sys.prefix, sys.base_prefix, sys.base_exec_prefix):
        paths += [f"{prefix}/{name}" for name in ("bin", "lib", "lib64", "pyvenv.cfg")]
    existing = [path for path in paths if Path(path).exists()]
    found = {form(path) for path in existing for form in (os.path.abspath, os.path.realpath)}
    return sorted(path for path in found if not any(str(parent) in found for parent in Path(path).parents))
