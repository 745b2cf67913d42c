"""Chooses a back end and opens it."""

from __future__ import annotations

import os
from typing import Any

from sandbox.backends.docker.container import ContainerCells
from sandbox.backends.docker.engine import Engine
from sandbox.backends.docker.image import ensure_image, with_toolchains
from sandbox.backends.kubernetes.pods import PodCells
from sandbox.backends.local import LocalCells
from sandbox.backends.restricted import RestrictedCells
from sandbox.cell import Cells
from sandbox.errors import SandboxError, SandboxUnavailableError
from sandbox.interface import Sandbox
from sandbox.opening import Notify, Opening
from sandbox.packages import installed_in_image
from sandbox.pool import Pool
from sandbox.protocol import Options

_LIMITS = {"MemoryLimit": "memory", "PidsLimit": "processes", "CpuCfsQuota": "CPU"}


async def open_sandbox(options: Options, notify: Notify = lambda message: None) -> Sandbox:
    """`notify` is told, on this event loop, which back end `auto` took and how an image build is going."""
    cells = await Opening(notify).run(lambda opening: _choose(options, opening), lambda cells: cells.close())
    return Pool(cells, options, notify)


def _choose(options: Options, opening: Opening) -> Cells[Any]:
    if os.name != "posix":
        failure = SandboxUnavailableError if options.sandbox == "auto" else SandboxError
        raise failure("Code can't be run on Windows itself. Install WSL 2, and run metaconductor in it.")
    if options.sandbox == "restricted":
        return RestrictedCells()
    if options.sandbox == "local":
        return LocalCells(opening)
    if options.sandbox == "kubernetes":
        return PodCells(options)
    try:
        engine = Engine()
    except SandboxError as no_engine:
        if options.sandbox == "docker":
            raise
        if options.runtime:  # whoever asks for gVisor must not quietly get less
            raise SandboxError(f"The `runtime` setting needs Docker. {no_engine}") from no_engine
        try:
            cells = LocalCells(opening)
        except SandboxError as no_kernel:
            raise SandboxUnavailableError(
                "Code can't be run, as nothing on this machine can confine it. Install Docker or Podman, or use Linux "
                f"6.12 or later.\n{no_engine}\n{no_kernel}"
            ) from no_kernel
        opening.say("Sandbox: local (no Docker engine answers).")
        return cells
    try:
        if options.sandbox == "auto":
            opening.say("Sandbox: docker.")
        check_engine(engine, options)
        if unheld := unheld_limits(engine):
            opening.say(f"Warning: this engine can't limit {unheld}. Rootless engines need cgroup v2 for that.")
        packages = [] if options.image else installed_in_image(options.packages)
        image, extend = ensure_image(engine, options, opening), None if options.image else with_toolchains
        return ContainerCells(engine, image, options.runtime, packages, extend)
    except BaseException:
        engine.close()
        raise


def check_engine(engine: Engine, options: Options) -> None:
    if engine.info.get("OSType", "linux") != "linux":
        raise SandboxError("The Docker engine runs Windows containers. Switch it to Linux containers.")
    runtimes = engine.info.get("Runtimes") or {}
    if options.runtime and options.runtime not in runtimes:
        raise SandboxError(
            f"The engine has no runtime named {options.runtime!r}. Install it, or set `runtime` to one of: "
            f"{', '.join(sorted(runtimes))}."
        )


def unheld_limits(engine: Engine) -> str:
    return ", ".join(limit for key, limit in _LIMITS.items() if engine.info.get(key) is False)
