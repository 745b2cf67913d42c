"""An interpreter's steps. They are kept in its workspace, so whoever has a copy of that can rebuild the variables."""

from __future__ import annotations

import uuid
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, Field, ValidationError

from sandbox.dependencies import Dependencies
from sandbox.joining import as_one_script
from sandbox.versions import Manifest
from sandbox.workspace import Workspace

Difference = dict[str, str | None]
"""Changes to a manifest. None puts a file back as it was attached."""


class Step(BaseModel):
    key: str = Field(description="The caller's name for it.")
    code: str
    ok: bool
    kept: bool = Field(description="Its process survived it, so what it did to the variables counts.")
    starts_over: bool = Field(description="The variables of all earlier steps were gone.")
    output: str = Field(description="A digest of what it printed.")
    seconds: float
    given: Difference = Field(description="What others had done to the files since the step before.")
    wrote: Difference


class History:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._folder = workspace.folder / "steps"
        self.steps: list[Step] = []
        # One that is missing or damaged, as after a full disk, ends what can be known.
        with suppress(OSError, ValidationError):
            while True:
                self.steps.append(Step.model_validate_json(self._path(len(self.steps)).read_bytes()))
        self._dependencies = Dependencies()

    def add(self, step: Step) -> None:
        """Each file is replaced whole, as copies of the workspace may share it."""
        self.steps.append(step)
        with suppress(OSError, ValueError):
            self._folder.mkdir(parents=True, exist_ok=True)
            (partial := self._folder / uuid.uuid4().hex).write_bytes(step.model_dump_json().encode())
            partial.replace(self._path(len(self.steps) - 1))

    def find(self, key: str) -> int | None:
        return next((number for number, step in enumerate(self.steps) if key and step.key == key), None)

    def forget_from(self, number: int) -> None:
        for later in reversed(range(number, len(self.steps))):
            with suppress(OSError):
                self._path(later).unlink()
        del self.steps[number:]
        self._dependencies = Dependencies()

    def remembered(self) -> list[int]:
        """The steps that today's variables come from."""
        start = max((number for number, step in enumerate(self.steps) if step.starts_over), default=0)
        return [number for number in range(start, len(self.steps)) if self.steps[number].kept]

    def needed_by(self, code: str) -> set[int]:
        """The steps that `code` would draw on, if it came next."""
        return self._followed().needed_by(code)

    def needed_for(self, number: int) -> list[int]:
        """The steps that this one drew on, and itself."""
        return sorted({*self._followed().needs[number], number})

    def script(self, number: int) -> str:
        """One program that prints what this step did."""
        return as_one_script([(self.steps[each].code, self.steps[each].ok) for each in self.needed_for(number)])

    def manifest(self, end: int | None = None, undone: Collection[int] = ()) -> Manifest:
        """The files after the steps before `end`. Those that an `undone` step wrote are as it found them."""
        manifest: Manifest = {}
        frozen: set[str] = set()
        for number, step in enumerate(self.steps[:end]):
            manifest = applied(manifest, step.given, frozen)
            if number in undone:
                frozen.update(step.wrote)
            manifest = applied(manifest, step.wrote, frozen)
        return manifest

    def files_before(self, numbers: Collection[int]) -> dict[str, Path]:
        """The files that these steps need, to be run again."""
        return self._workspace._files_at(self.manifest(max(numbers, default=-1) + 1, numbers))

    def _followed(self) -> Dependencies:
        """Reading the code is put off until somebody asks."""
        for step in self.steps[len(self._dependencies.needs) :]:
            if step.starts_over:
                self._dependencies.start_over()
            self._dependencies.add(step.code if step.kept else "", step.ok, step.wrote if step.kept else ())
        return self._dependencies

    def _path(self, number: int) -> Path:
        return self._folder / f"{number + 1}.json"


def difference(before: Manifest, after: Manifest) -> Difference:
    return {name: after.get(name) for name in {*before, *after} if before.get(name) != after.get(name)}


def applied(manifest: Manifest, changes: Mapping[str, str | None], but: Collection[str] = ()) -> Manifest:
    merged = {**manifest, **{name: version for name, version in changes.items() if name not in but}}
    return {name: version for name, version in merged.items() if version is not None}
