"""Downloads an image's packages with the host's pip, which knows the user's mirror, proxy and certificates."""

from __future__ import annotations

import importlib.util
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections import deque
from pathlib import Path

from sandbox.backends.docker.container import ContainerCells
from sandbox.backends.docker.engine import Engine
from sandbox.cell import printable
from sandbox.errors import SandboxError
from sandbox.exchange import Exchange
from sandbox.limits import Limits
from sandbox.opening import Opening
from sandbox.transfer import Changes, Parcel

_PROBE = """
import platform, sys
print("%d.%d" % sys.version_info[:2], platform.machine(), platform.libc_ver()[1] or "musl")
"""


def download(engine: Engine, base: str, context: Path, opening: Opening) -> None:
    """Put the wheels for `context`'s requirements.txt beside it."""
    command = [*_pip(), "download", "--disable-pip-version-check", "--progress-bar=off", "--only-binary=:all:"]
    command += [*_target(engine, base), "--dest", str(context), "--requirement", str(context / "requirements.txt")]
    errors: deque[str] = deque(maxlen=3)
    with (
        tempfile.TemporaryDirectory(prefix="metaconductor-pip-") as scratch,  # a killed pip leaves its files
        subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            cwd=scratch,
            env={**os.environ, "TMPDIR": scratch, "PYTHONUNBUFFERED": "1"},
        ) as pip,
        opening.on_cancel(pip.kill),
    ):
        for line in map(printable, pip.stdout or ()):
            if line.startswith("Collecting "):
                opening.say(f"  Downloading {line.split()[1]}")
            elif line.startswith(("ERROR", "WARNING")) or "rror:" in line:
                errors.append(line[:300])
    opening.check()
    if pip.returncode:
        raise SandboxError(
            "The sandbox image's packages could not be downloaded:\n"
            + "".join(f"{line}\n" for line in errors)
            + "Check the network and the `packages` setting. Each package needs a wheel."
        )


def _pip() -> list[str]:
    if importlib.util.find_spec("pip"):
        return [sys.executable, "-m", "pip"]
    # An environment made by uv has no pip, but its Python carries one for `ensurepip`.
    for folder in (sysconfig.get_config_var("WHEEL_PKG_DIR"), f"{sysconfig.get_path('stdlib')}/ensurepip/_bundled"):
        for wheel in Path(folder).glob("pip-*.whl") if folder else ():
            return [sys.executable, f"{wheel}/pip"]
    if program := shutil.which("pip3") or shutil.which("pip"):
        return [program]
    raise SandboxError("The sandbox image's packages could not be downloaded, as this machine has no pip. Install it.")


def _target(engine: Engine, base: str) -> list[str]:
    """pip's options for the base image's Python, which need not be ours."""
    cells, limits = ContainerCells(engine, base, None, []), Limits()
    try:
        cell = cells.start(cells.shape(limits, 0), [])
        try:
            version, machine, libc = Exchange(cell, limits, Parcel(), Changes(None)).run(_PROBE, "").stdout.split()
        finally:
            cell.close()
    except (SandboxError, ValueError) as error:
        raise SandboxError(f"The base image {base} needs a working python3, 3.11 or later. {error}") from error
    if libc == "musl":
        platforms = ["musllinux_1_2", "musllinux_1_1"]
    else:
        platforms = ["manylinux2014", *(f"manylinux_2_{minor}" for minor in range(int(libc.split(".")[1]), 4, -1))]
    return [f"--python-version={version}", *(f"--platform={platform}_{machine}" for platform in platforms)]
