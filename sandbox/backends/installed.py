"""The toolchains that this machine has, for the `local` back end."""

from __future__ import annotations

import hashlib
import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from string import Template

from sandbox.languages import Toolchain
from sandbox.opening import Opening

# Never the whole of where it is installed, which may be /usr or the user's home.
_PARTS = ("bin", "lib", "lib64", "libexec", "include")


@dataclass(frozen=True)
class Installed:
    path: list[str] = field(default_factory=list)
    readable: list[str] = field(default_factory=list)
    shared: str = ""


def find(toolchain: Toolchain, opening: Opening) -> Installed:
    """Empty where it is missing. Its own `prepare` command, which no model wrote, is run once."""
    programs = [Path(found) for found in map(shutil.which, toolchain.programs) if found]
    if not programs:
        return Installed()
    homes = [program.resolve().parent.parent for program in programs]
    path = [str(program.parent) for program in programs]
    if toolchain.home:  # what is on the path may be only a version manager's stand-in
        with suppress(OSError, subprocess.SubprocessError):
            printed = subprocess.check_output(toolchain.home, shell=True, cwd="/", text=True, timeout=30).strip()
            homes, path = ([Path(printed)], [f"{printed}/bin"]) if printed else (homes, path)
    patterns = {str(home / part).lstrip("/") for home in homes for part in (*_PARTS, *toolchain.readable)}
    readable = [*path, *(str(found) for pattern in patterns for found in Path("/").glob(pattern))]
    shared = _prepared(toolchain, f"{homes[0]} {programs[0].stat().st_mtime}", opening) if toolchain.prepare else ""
    return Installed(list(dict.fromkeys(path)), [*readable, *filter(None, [shared])], shared)


def _prepared(toolchain: Toolchain, version: str, opening: Opening) -> str:
    """If that fails, jobs are only slower, or lack a package."""
    import platformdirs

    key = hashlib.sha256(f"{version} {toolchain.prepare} {toolchain.environment}".encode()).hexdigest()[:16]
    folder = platformdirs.user_cache_path("metaconductor") / "toolchains" / f"{toolchain.name}-{key}"
    with suppress(OSError):
        if not folder.exists():
            opening.say(f"Preparing the {toolchain.name} toolchain. This happens once.")
            folder.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
                (draft := Path(scratch, "shared")).mkdir()
                _prepare(toolchain, draft, opening)
                opening.check()
                draft.rename(folder)
    return str(folder) if folder.exists() else ""


def _prepare(toolchain: Toolchain, folder: Path, opening: Opening) -> None:
    known = {"HOME": str(folder.parent), "SHARED": str(folder), "CPUS": str(os.cpu_count() or 1)}
    own = {name: Template(value).safe_substitute(known) for name, value in toolchain.environment.items()}
    quiet, environment = subprocess.DEVNULL, {**os.environ, **own, "SHARED": str(folder)}
    with (
        subprocess.Popen(
            ["sh", "-c", toolchain.prepare],
            cwd=folder,
            env=environment,
            stdin=quiet,
            stdout=quiet,
            stderr=quiet,
            start_new_session=True,
        ) as process,
        opening.on_cancel(lambda: os.killpg(process.pid, signal.SIGKILL)),
    ):
        process.wait()
