"""Interpreters between their steps, bounded in number and in memory."""

from __future__ import annotations

import threading
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from sandbox.cell import Cell
from sandbox.files.snapshot import Snapshot


@dataclass
class Kernel:
    """The live process behind an interpreter."""

    cell: Cell
    caller: str
    room_mib: int
    shape: object = None
    """What was fixed when it started. It serves no interpreter that needs otherwise."""
    present: Snapshot = field(default_factory=dict)
    """What its folder holds, so that each step is sent only what has changed."""
    kept_bytes: int = 0
    between_turns: bool = False


class Idle:
    """Nobody waits for a place: an older kernel is ended instead, and its variables are loaded again if need be.

    A kernel is found by the id of its latest step.
    """

    def __init__(self, most: int, most_bytes: int, discard: Callable[[Cell], None]) -> None:
        self._most, self._most_bytes, self._discard = most, most_bytes, discard
        self._lock = threading.Lock()
        self._kernels: dict[str, Kernel] = {}

    def take(self, step: str) -> Kernel | None:
        with self._lock:
            return self._kernels.pop(step, None)

    def has(self, step: str) -> bool:
        return step in self._kernels

    def put(self, step: str, kernel: Kernel) -> None:
        ended = []
        with self._lock:
            kernel.between_turns = False
            self._kernels[step] = kernel
            while self._is_over_full():
                ended.append(self._kernels.pop(self._least_needed()))
        for each in ended:
            self._discard(each.cell)

    def set_aside(self, step: str) -> None:
        if kernel := self._kernels.get(step):
            kernel.between_turns = True

    def end(self, step: str) -> None:
        if kernel := self.take(step):
            self._discard(kernel.cell)

    def clear(self) -> None:
        for step in list(self._kernels):
            self.end(step)

    def _least_needed(self) -> str:
        """The oldest of whoever holds the most, and first of all one that no run is using."""
        kernels = self._kernels
        held = Counter(each.caller for each in kernels.values())
        return max(kernels, key=lambda step: (kernels[step].between_turns, held[kernels[step].caller]))

    def _is_over_full(self) -> bool:
        """One alone may pass the bound on memory, or a large analysis would start over at every step."""
        memory = sum(kernel.kept_bytes for kernel in self._kernels.values())
        return len(self._kernels) > self._most or (len(self._kernels) > 1 and memory > self._most_bytes)
