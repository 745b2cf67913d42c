"""Keeps the head and the tail of a stream in bounded memory."""

from __future__ import annotations


class Capture:
    def __init__(self, limit: int) -> None:
        self._head_size = limit // 2
        self._tail_size = limit - self._head_size
        self.head = bytearray()
        self.tail = bytearray()
        self.left_out = 0

    @property
    def size(self) -> int:
        return len(self.head) + self.left_out + len(self.tail)

    def add(self, data: bytes) -> None:
        room = self._head_size - len(self.head)
        self.head += data[:room]
        self.tail += data[room:]
        excess = len(self.tail) - self._tail_size
        if excess > 0:
            del self.tail[:excess]  # a bytearray drops its front without copying
            self.left_out += excess

    def text(self) -> str:
        gap = f"\n[... {self.left_out:,} bytes left out ...]\n" if self.left_out else ""
        return (self.head + gap.encode() + self.tail).decode(errors="replace")
