"""A batch's results file: what is done already, and each new row as it ends."""

import json
import os
from collections.abc import Iterator, Set
from contextlib import contextmanager
from pathlib import Path
from typing import IO, NamedTuple

from conductor.errors import InputError
from conductor.evals.outputs import replacing, sole_writer
from conductor.evals.results import (
    BATCH_FIELDS,
    REPEAT_MARK,
    SAMPLED_WITH,
    Identity,
    Row,
    encode,
    identity,
    scan,
    upgraded,
)
from conductor.evals.tasks import as_text


class Earlier(NamedTuple):
    """Enough of a stored row to tell what is left to do."""

    start: int
    id: str
    grading: int
    ran: bool
    verdict: str


def grading_digest(row: Row) -> int:
    """Changes with the grader, the target or any other field of the task's own."""
    own = {name: value for name, value in row.items() if name == "grader" or name not in BATCH_FIELDS}
    return hash(json.dumps(own, sort_keys=True))


class Ledger:
    def __init__(self, path: Path, file: IO[bytes]) -> None:
        self.path = path
        self.aside = path.with_name(f"{path.name}.replaced")
        self.earlier: dict[Identity, Earlier] = {}
        self.samplings: dict[tuple[str, str, str], Row] = {}
        """For each strategy, model and variant that has run. Rows of early releases don't say."""
        self._file = file
        self._obsolete: set[int] = set()
        self._set_aside: set[int] = set()
        self._load()

    def read(self, start: int) -> Row:
        self._file.seek(start)
        return upgraded(json.loads(self._file.readline()))

    def append(self, row: Row) -> None:
        self._file.write(encode(row))
        self._file.flush()
        if (key := identity(row)) and key in self.earlier:
            self._obsolete.add(self.earlier[key].start)

    def set_aside(self, task_keys: Set[str]) -> None:
        """These tasks have changed. Their answers were paid for, so they are moved, not dropped."""
        self._set_aside = {
            row.start for key, row in self.earlier.items() if key.task_key.partition(REPEAT_MARK)[0] in task_keys
        }

    def tidy(self) -> None:
        """Leave one row a task and strategy."""
        if self._set_aside:
            with self.aside.open("ab") as aside:
                aside.writelines(encode(self.read(start)) for start in sorted(self._set_aside))
        if dropped := self._obsolete | self._set_aside:
            with replacing(self.path) as tidied:
                start = self._file.seek(0)
                for line in self._file:
                    if start not in dropped:
                        tidied.write(line)
                    start += len(line)
        os.fsync(self._file.fileno())

    def _load(self) -> None:
        whole = self._file.seek(0)
        for start, end, row in scan(self._file, self.path):
            if not (key := identity(row)):
                raise InputError(f"{self.path} holds rows that no batch wrote. Name another file with --out.")
            if key in self.earlier:
                self._obsolete.add(self.earlier[key].start)
            ran = row.get("status") not in (None, "failed", "cancelled")
            self.earlier[key] = Earlier(start, as_text(row.get("id")), grading_digest(row), ran, row["verdict"])
            if ran and isinstance(row.get(SAMPLED_WITH), dict):
                self.samplings[key.strategy, key.model, key.variant] = row[SAMPLED_WITH]
            whole = end
        self._file.truncate(whole)
        self._file.seek(max(0, whole - 1))
        if self._file.read(1) not in (b"", b"\n"):
            self._file.write(b"\n")


@contextmanager
def open_ledger(path: Path) -> Iterator[Ledger]:
    with sole_writer(path), path.open("a+b") as file:
        ledger = Ledger(path, file)
        try:
            yield ledger
        finally:
            ledger.tidy()
