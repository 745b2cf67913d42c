"""An interpreter's steps, each with the snapshot that it found."""

from __future__ import annotations

import uuid
from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel, Field, TypeAdapter

from sandbox.dependencies import Dependencies
from sandbox.files.records import Log
from sandbox.joining import as_one_script


class Step(BaseModel, frozen=True):
    id: str = Field(default_factory=lambda: uuid.uuid4().hex, description="Names the variables as it left them.")
    key: str = Field(description="The caller's name for it.")
    code: str
    ok: bool
    kept: bool = Field(description="Its process survived it, so what it did to the variables counts.")
    starts_over: bool = Field(description="The variables of all earlier steps were gone.")
    found: int = Field(description="The number of the snapshot that it ran on.")
    left: int = Field(description="And of the one after it.")
    wrote: list[str]


_STEP = TypeAdapter(Step)


class History:
    def __init__(self, folder: Path) -> None:
        self._log = Log(folder / "steps.jsonl", _STEP)
        self._dependencies = Dependencies()

    @property
    def steps(self) -> list[Step]:
        return self._log.items

    @property
    def latest(self) -> str | None:
        """The id of the step that today's variables come from."""
        deciding = next((step for step in reversed(self.steps) if step.kept or step.starts_over), None)
        return deciding.id if deciding and deciding.kept else None

    def save(self) -> None:
        self._log.save()

    def find(self, key: str) -> int | None:
        return next((number for number, step in enumerate(self.steps) if key and step.key == key), None)

    def replace(self, steps: Sequence[Step]) -> None:
        self._log.replace_from(0, steps)
        self._dependencies = Dependencies()

    def needed_for(self, number: int) -> list[int]:
        """The steps that this one drew on, and itself. Reading the code is put off until somebody asks."""
        for step in self.steps[len(self._dependencies.needs) :]:
            if step.starts_over:
                self._dependencies.start_over()
            self._dependencies.add(step.code if step.kept else "", step.ok, step.wrote if step.kept else ())
        return sorted({*self._dependencies.needs[number], number})

    def script(self, number: int) -> str:
        """One program that prints what this step did."""
        return as_one_script([(self.steps[each].code, self.steps[each].ok) for each in self.needed_for(number)])
