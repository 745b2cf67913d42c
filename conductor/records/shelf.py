"""What a service's client uploads apart from any run, to name it later: a record, and perhaps content."""

import shutil
from abc import ABC, abstractmethod
from pathlib import Path


class Shelf(ABC):
    """One owner's. The caller sees to it that names are plain."""

    @abstractmethod
    def put(self, name: str, record: str, content: bytes | None = None) -> None: ...

    @abstractmethod
    def records(self, start: str) -> list[str]:
        """Of all whose names begin so."""

    @abstractmethod
    def content(self, name: str) -> Path: ...

    @abstractmethod
    def remove(self, name: str) -> None: ...


class FolderShelf(Shelf):
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def put(self, name: str, record: str, content: bytes | None = None) -> None:
        (folder := self.folder / name).mkdir(parents=True, exist_ok=True, mode=0o700)
        (folder / "content").write_bytes(content or b"")
        (folder / "draft").write_text(record, encoding="utf-8")
        (folder / "draft").replace(folder / "record.json")

    def records(self, start: str) -> list[str]:
        return [path.read_text(encoding="utf-8") for path in self.folder.glob(f"{start}*/record.json")]

    def content(self, name: str) -> Path:
        return self.folder / name / "content"

    def remove(self, name: str) -> None:
        shutil.rmtree(self.folder / name)
