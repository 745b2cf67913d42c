"""The `restricted` back end: RestrictedPython in a child process. It stops accidents, and is no security boundary."""

from __future__ import annotations

import importlib.util

from sandbox.backends.process import pip_advice, start_process
from sandbox.cell import Cell, Cells, Toolchains
from sandbox.errors import SandboxError
from sandbox.limits import Limits
from sandbox.packages import installed_here


class RestrictedCells(Cells[float]):
    name = "restricted"
    starts_processes = False

    def __init__(self) -> None:
        if importlib.util.find_spec("RestrictedPython") is None:
            raise SandboxError("The restricted sandbox needs RestrictedPython: pip install RestrictedPython")

    def shape(self, limits: Limits, room_mib: int) -> float:
        return limits.cpus

    def start(self, shape: float, preload: list[str], toolchains: Toolchains = ()) -> Cell:
        return start_process(("policy", "restricted"), shape, preload)

    def advice_on_missing(self, module: str) -> str:
        return pip_advice(module)

    def packages(self) -> list[str]:
        return installed_here()
