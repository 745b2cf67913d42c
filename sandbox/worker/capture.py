"""Keeps the head and the tail of a stream in bounded memory."""

from __future__ import annotations

import codecs


class Capture:
    def __init__(self, limit: int) -> None:
        self._head_size = limit // 2
        self._tail_size = limit - self._head_size
        self.head = bytearray()
        self.tail = bytearray()
        self.left_out = 0

    def add(self, data: bytes) -> None:
        room = self._head_size - len(self.head)
        self.head += data[:room]
        self.tail += data[room:]
        excess = len(self.tail) - self._tail_size
        if excess > 0:
            del self.tail[:excess]  # a bytearray drops its front without copying
            self.left_out += excess

    def text(self) -> str:
        if not self.left_out:
            return (self.head + self.tail).decode(errors="replace")
        # A character that the cut split is left out too: its bytes were not bad.
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        head = decoder.decode(self.head)
        start = 0
        while start < min(3, len(self.tail)) and self.tail[start] & 0xC0 == 0x80:
            start += 1
        left_out = self.left_out + len(decoder.getstate()[0]) + start
        return f"{head}\n[... {left_out:,} bytes left out ...]\n{self.tail[start:].decode(errors='replace')}"
