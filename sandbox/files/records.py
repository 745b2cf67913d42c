"""A workspace's records on disk. A full disk loses none while we live, and a kill never leaves half of one."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import Generic, TypeVar

from pydantic import TypeAdapter, ValidationError

from sandbox.files.contents import LostContentError

T = TypeVar("T")


class Record(Generic[T]):
    """One value, which is replaced whole."""

    def __init__(self, path: Path, shape: TypeAdapter[T]) -> None:
        self._path, self._shape = path, shape

    def read(self) -> T | None:
        try:
            return _parsed(self._path.read_bytes(), self._shape, self._path)
        except (FileNotFoundError, NotADirectoryError):
            return None

    def write(self, value: T) -> None:
        self._path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        (partial := self._path.with_suffix(".new")).write_bytes(self._shape.dump_json(value))
        partial.replace(self._path)


class Log(Generic[T]):
    """Values in order, a line each. Change `items`, and then `save`."""

    def __init__(self, path: Path, shape: TypeAdapter[T]) -> None:
        self._path, self._shape = path, shape
        try:
            *lines, _unfinished = path.read_bytes().split(b"\n")
        except (FileNotFoundError, NotADirectoryError):
            lines = []
        self.items = [_parsed(line, shape, path) for line in lines]
        self._sizes = [len(line) + 1 for line in lines]
        self._is_cut = False

    def replace_from(self, number: int, items: Iterable[T] = ()) -> None:
        self._is_cut |= number < len(self._sizes)
        self.items[number:] = items
        del self._sizes[number:]

    def save(self) -> None:
        lines = [self._shape.dump_json(item) + b"\n" for item in self.items[len(self._sizes) :]]
        if lines or self._is_cut:
            self._path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            with self._path.open("ab") as file:
                file.truncate(sum(self._sizes))
                file.writelines(lines)
            self._sizes += map(len, lines)
            self._is_cut = False


def _parsed(data: bytes, shape: TypeAdapter[T], path: Path) -> T:
    try:
        return shape.validate_json(data)
    except ValidationError:
        raise LostContentError(f"The record of the run's files is lost: {path} is damaged.") from None
