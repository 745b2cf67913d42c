"""Interpreters between their steps, bounded in number and in memory."""

from __future__ import annotations

import threading
from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field

from sandbox.cell import Cell
from sandbox.transfer import Mirror


@dataclass
class Kernel:
    """The live process behind an interpreter."""

    cell: Cell
    caller: str
    room_mib: int
    mirror: Mirror = field(default_factory=Mirror)
    ran: set[int] = field(default_factory=set)
    """The steps whose variables it holds."""
    kept_bytes: int | None = 0
    """Its memory, or None once it has ended."""


class Idle:
    """Nobody waits for a place: an older kernel is ended instead, and its interpreter rebuilds it if it must."""

    def __init__(self, most: int, most_bytes: int, discard: Callable[[Cell], None]) -> None:
        self._most, self._most_bytes, self._discard = most, most_bytes, discard
        self._lock = threading.Lock()
        self._kernels: dict[Hashable, Kernel] = {}

    def take(self, holder: Hashable) -> Kernel | None:
        with self._lock:
            return self._kernels.pop(holder, None)

    def put(self, holder: Hashable, kernel: Kernel) -> None:
        ended = []
        with self._lock:
            self._kernels[holder] = kernel
            while self._is_over_full():
                held = Counter(each.caller for each in self._kernels.values())
                # The oldest of whoever holds the most.
                ended.append(self._kernels.pop(max(self._kernels, key=lambda key: held[self._kernels[key].caller])))
        for each in ended:
            self._discard(each.cell)

    def end(self, holder: Hashable) -> None:
        if kernel := self.take(holder):
            self._discard(kernel.cell)

    def clear(self) -> None:
        for holder in list(self._kernels):
            self.end(holder)

    def _is_over_full(self) -> bool:
        """One alone may pass the bound on memory, or a large analysis would start over at every step."""
        memory = sum(kernel.kept_bytes or 0 for kernel in self._kernels.values())
        return len(self._kernels) > self._most or (len(self._kernels) > 1 and memory > self._most_bytes)
