"""An interpreter's saved variables. Their bytes come from the sandbox: the host stores them, and never loads them."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, Field, TypeAdapter

from sandbox.cell import printable
from sandbox.files.contents import Contents, LostContentError
from sandbox.files.records import Record

_Digest = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
_Words = Annotated[str, AfterValidator(lambda text: printable(text[:200]))]
Losses = dict[_Words, _Words]
"""Why each variable is gone, by its name."""
_MOST_NAMED = 20


class Saved(BaseModel, frozen=True):
    after: str = Field(default="", description="The id of the step that left them.")
    stream: list[_Digest] = Field(default=[], description="The pieces of one series of pickles.")
    buffers: list[_Digest] = Field(default=[], description="Large arrays, which are stored once while unchanged.")
    gone: Losses = {}
    unclosed: list[_Words] = Field(default=[], description="Variables that must be closed to finish their files.")
    failure: _Words = Field(default="", description="Why none was saved.")

    @property
    def parts(self) -> list[str]:
        return [*self.stream, *self.buffers]


_SAVED = TypeAdapter[Saved | None](Saved | None)


class Variables:
    """Each step's replace the last's, so their parts stay in the workspace's own folder until they are published."""

    def __init__(self, folder: Path, shared: Contents) -> None:
        self._shared = shared
        self.parts = Contents(folder / "variables", beneath=shared)
        self._record = Record(folder / "variables.json", _SAVED)
        try:
            self.saved = self._record.read()
        except LostContentError:
            self.saved = None
        self._written = self.saved

    def replace(self, saved: Saved, new_parts: Mapping[str, Path]) -> None:
        self.parts.move_in({digest: new_parts[digest] for digest in saved.parts if digest in new_parts})
        unused, self.saved = set(self.saved.parts if self.saved else ()).difference(saved.parts), saved
        with suppress(OSError):
            self.save()
            for digest in unused:
                self.parts.place(digest).unlink(missing_ok=True)

    def publish(self) -> None:
        """Move them to the shared contents, where a later turn finds them."""
        own = {digest: self.parts.place(digest) for digest in (self.saved.parts if self.saved else ())}
        self._shared.move_in({digest: path for digest, path in own.items() if path.exists()})

    def save(self) -> None:
        if (saved := self.saved) is not self._written:
            self._record.write(saved)
            self._written = saved


def describe_losses(gone: Mapping[str, str]) -> str:
    named = [f"{name} ({why})" for name, why in gone.items()]
    more = f" and {len(named) - _MOST_NAMED:,} more" if len(named) > _MOST_NAMED else ""
    return f"These variables could not be kept, and are gone: {', '.join(named[:_MOST_NAMED])}{more}."


def describe_total_loss(why: str) -> str:
    return f"The variables from earlier steps are gone. {why}"
