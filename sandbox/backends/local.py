"""The `local` back end: this environment's Python, confined by Landlock and seccomp."""

from __future__ import annotations

import importlib.util
import os
import site
import subprocess
import sys
import sysconfig
from pathlib import Path

from sandbox.backends import installed
from sandbox.backends.process import pip_advice, start_process
from sandbox.cell import Cell, Cells, Toolchains
from sandbox.errors import SandboxError
from sandbox.languages import Toolchain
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
        self._installed: dict[Toolchain, installed.Installed] = {}

    def shape(self, limits: Limits, room_mib: int) -> tuple[float, int]:
        return limits.cpus, limits.processes

    def equip(self, toolchains: Toolchains, opening: Opening) -> None:
        self._installed |= {each: installed.find(each, opening) for each in toolchains if each not in self._installed}

    def shared_folder(self, toolchain: Toolchain) -> str:
        return self._installed[toolchain].shared or super().shared_folder(toolchain)

    def advice_on_toolchain(self, toolchain: Toolchain | None) -> str:
        return "The local sandbox uses this machine's programs. Install it and put it on PATH, or use Docker."

    def start(self, shape: tuple[float, int], preload: list[str], toolchains: Toolchains = ()) -> Cell:
        (cpus, processes), found = shape, [self._installed[each] for each in toolchains]
        readable = _outermost([*self._readable, *(path for each in found for path in each.readable)]) if found else None
        modules, path = ("bootstrap", "semaphores", "confined_runner", "confined"), [p for e in found for p in e.path]
        cell = start_process(modules, cpus, preload, readable or self._readable, processes, path=path)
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
    return _outermost(paths)


def _outermost(paths: list[str]) -> list[str]:
    existing = [path for path in paths if Path(path).exists()]
    found = {form(path) for path in existing for form in (os.path.abspath, os.path.realpath)}
    return sorted(path for path in found if not any(str(parent) in found for parent in Path(path).parents))
