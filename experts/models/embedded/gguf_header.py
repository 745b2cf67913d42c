"""The few facts that we need of a GGUF file. The gguf library's reader takes seconds over the vocabulary."""

import math
import mmap
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Any

_SCALARS = {0: "B", 1: "b", 2: "H", 3: "h", 4: "I", 5: "i", 6: "f", 7: "?", 10: "Q", 11: "q", 12: "d"}
_STRING, _ARRAY = 8, 9


@dataclass(frozen=True)
class Header:
    parameters: int
    context: int | None


def read_header(path: Path) -> Header:
    try:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            return _Reader(data).header()
    except (ValueError, KeyError, OverflowError, struct.error):
        raise ValueError(f"{path.name} is cut short or is not a GGUF file") from None


class _Reader:
    def __init__(self, data: mmap.mmap) -> None:
        self._data = data

    def header(self) -> Header:
        magic, _version, tensors, pairs = self._read("4sIQQ")
        if magic != b"GGUF":
            raise ValueError(magic)
        fields = {self._value(_STRING): self._value(*self._read("I")) for _ in range(pairs)}
        parameters = 0
        for _ in range(tensors):
            self._value(_STRING)
            *shape, _type, _offset = self._read(f"{self._read('I')[0]}QIQ")
            parameters += math.prod(shape)
        context = fields.get(fields[b"general.architecture"] + b".context_length")
        return Header(parameters * (fields.get(b"split.count") or 1), context)

    def _value(self, kind: int) -> Any:
        """Arrays are skipped."""
        if kind == _STRING:
            return self._data.read(int.from_bytes(self._data.read(8), "little"))
        if kind != _ARRAY:
            return self._read(_SCALARS[kind])[0]
        kind, count = self._read("IQ")
        if kind in _SCALARS:
            self._data.seek(count * struct.calcsize("<" + _SCALARS[kind]), 1)
        else:
            for _ in range(min(count, len(self._data) // 8)):
                self._value(kind)
        return None

    def _read(self, layout: str) -> tuple[Any, ...]:
        return struct.unpack("<" + layout, self._data.read(struct.calcsize("<" + layout)))
