"""Downloads wheels with the host's pip, which knows the user's mirror, proxy and certificates. None of them is run."""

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

from sandbox.cell import printable
from sandbox.errors import SandboxError
from sandbox.opening import Opening

PROBE = """
import platform, sys
print("%d.%d" % sys.version_info[:2], platform.machine(), platform.libc_ver()[1] or "musl")
"""


def target_options(probed: str) -> list[str]:
    """pip's options for the Python that ran `PROBE`, which need not be ours."""
    version, machine, libc = probed.split()
    if libc == "musl":
        platforms = ["musllinux_1_2", "musllinux_1_1"]
    else:
        platforms = ["manylinux2014", *(f"manylinux_2_{minor}" for minor in range(int(libc.split(".")[1]), 4, -1))]
    return [f"--python-version={version}", *(f"--platform={platform}_{machine}" for platform in platforms)]


def download(folder: Path, target: list[str], opening: Opening) -> None:
    """Put the wheels for the folder's requirements.txt beside it."""
    command = [*_pip(), "download", "--disable-pip-version-check", "--progress-bar=off", "--only-binary=:all:"]
    command += [*target, "--dest", str(folder), "--requirement", str(folder / "requirements.txt")]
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
            "The sandbox's packages could not be downloaded:\n"
            + "".join(f"{line}\n" for line in errors)
            + "Check the network and the packages' names. Each package needs a wheel."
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
    raise SandboxError("The sandbox's packages could not be downloaded, as this machine has no pip. Install it.")
