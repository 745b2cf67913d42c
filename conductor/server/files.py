"""Files on their way in and out. A client sends content, never a path."""

import base64
import binascii
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Annotated, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, PrivateAttr, model_validator

from sandbox.worker.files import is_safe_name

MOST_FILES = 500


class Upload(BaseModel):
    """A file for the working directory. Give `text` or `base64`."""

    model_config = ConfigDict(extra="forbid")

    name: str = Field(min_length=1, max_length=255, description="A relative name.", examples=["data/sales.csv"])
    text: str | None = None
    base64: str | None = None
    _content: bytes = PrivateAttr()

    @model_validator(mode="after")
    def _decode(self) -> Self:
        if not is_safe_name(self.name):
            raise ValueError("the name must be a plain relative one, such as data/sales.csv")
        if (self.text is None) == (self.base64 is None):
            raise ValueError("give one of text and base64")
        try:
            encoded = "".join((self.base64 or "").split())
            self._content = base64.b64decode(encoded, validate=True) if self.text is None else self.text.encode()
        except (binascii.Error, ValueError):
            raise ValueError("the content is not valid " + ("base64" if self.text is None else "Unicode")) from None
        return self

    @property
    def size(self) -> int:
        return len(self._content)


def distinct(uploads: list[Upload]) -> list[Upload]:
    taken = {str(folder) for upload in uploads for folder in PurePosixPath(upload.name).parents}
    for upload in uploads:
        if upload.name in taken:
            raise ValueError(f"the name {upload.name} is used twice")
        taken.add(upload.name)
    return uploads


Uploads = Annotated[list[Upload], Field(max_length=MOST_FILES), AfterValidator(distinct)]


class FileInfo(BaseModel):
    name: str
    size: int = Field(description="Bytes.")


class Download(FileInfo):
    base64: str | None = Field(description="None once the reply's files pass the limit on a body's size.")


def save(uploads: Sequence[Upload], folder: Path) -> list[Path]:
    """What to attach, so that each file has its name in the sandbox."""
    for upload in uploads:
        (folder / upload.name).parent.mkdir(parents=True, exist_ok=True)
        (folder / upload.name).write_bytes(upload._content)
    return sorted({folder / upload.name.partition("/")[0] for upload in uploads})


def within(folder: Path) -> dict[str, Path]:
    return {path.relative_to(folder).as_posix(): path for path in sorted(folder.rglob("*")) if path.is_file()}


def downloads(files: Mapping[str, Path], most_bytes: int) -> list[Download]:
    found = []
    for name, path in files.items():
        size, content = path.stat().st_size, None
        if size <= most_bytes:
            most_bytes -= size
            content = base64.b64encode(path.read_bytes()).decode()
        found.append(Download(name=name, size=size, base64=content))
    return found
