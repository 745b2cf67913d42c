"""The results format: JSON Lines, one row a task and strategy. Old files must stay readable."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from conductor.errors import InputError
from conductor.evals.columns import plain_name
from conductor.evals.tasks import Task, as_text
from conductor.records.redaction import redact
from conductor.settings import Settings

Row = dict[str, Any]

FORMAT = 1
OPENING = b'{"results_format":'
VERDICTS = ("correct", "wrong", "undecided", "error")
GRADE_FIELDS = ("answer", "verdict", "detail", "grader", "graded_from")
RUN_FIELDS = (
    *("output", "status", "reason", "evidence", "backing", "rounds", "usage", "experts", "seconds", "run_id"),
    *("explanation", "agreement"),
)
SAMPLED_WITH = "sampled_with"
REPEAT_MARK = "#"
"""In a `task_key`, before the number of each run of the task but the first."""
BATCH_FIELDS = ("results_format", "task_key", "strategy", "model", "variant", SAMPLED_WITH, *GRADE_FIELDS, *RUN_FIELDS)
VARIANT_SETTINGS = ("attempts", "dialect", "instructions")
"""Runs that differ in one of these are kept apart, like those of two strategies."""
_LATER_FIELDS = ("variant", "explanation", "agreement")

# Valid in JSON, but some readers break lines at them, or can't encode them.
_UNSAFE = re.compile("[\x7f-\x9f\u2028\u2029\ud800-\udfff]")


class Identity(NamedTuple):
    """Of two rows of a batch with one identity, the later one holds."""

    task_key: str
    strategy: str
    model: str
    variant: str


def own_fields(task: Task, reserved: Iterable[str]) -> Row:
    """The task's row, under our names for its roles. Any other field with a name of ours becomes `original_NAME`."""
    row = {"id": task.id, "input": task.value("input"), "target": task.value("target")}
    if "output" in task.roles:
        row["output"] = task.value("output")
    copied = {task.roles.get(role) for role in row if role != "id" or task.text("id")}
    ours = {*row, *reserved}
    for name, value in task.fields.items():
        if name == task.roles.get("id") and name not in copied:
            continue
        if not (name in copied and plain_name(name) in ours):
            while name in ours or name in row:
                name = f"original_{name}"
            row[name] = value
    return row


def variant_of(settings: Settings) -> Row:
    """Those of `VARIANT_SETTINGS` that are not at their default."""
    variant = settings.model_dump(include=set(VARIANT_SETTINGS), exclude_defaults=True)
    if "instructions" in variant:
        variant["instructions"] = redact(variant["instructions"], settings.secrets())
    return variant


def variant_key(variant: Row | None) -> str:
    return json.dumps(variant, sort_keys=True) if variant else ""


def identity(row: Row) -> Identity | None:
    if not row.get("task_key"):
        return None
    variant = variant_key(row.get("variant"))
    return Identity(as_text(row["task_key"]), as_text(row.get("strategy")), as_text(row.get("model")), variant)


def upgraded(row: Row) -> Row:
    """In a row from before a field was ours, a field of that name is the task's own."""
    if not row.get("task_key") or all(name in row for name in _LATER_FIELDS):
        return row
    return {f"original_{name}" if name in _LATER_FIELDS else name: value for name, value in row.items()}


def encode(row: Row) -> bytes:
    text = json.dumps({"results_format": FORMAT, **row}, ensure_ascii=False)
    return _UNSAFE.sub(lambda character: f"\\u{ord(character[0]):04x}", text).encode() + b"\n"


def scan(lines: Iterable[bytes], name: str | Path) -> Iterator[tuple[int, int, Row]]:
    """Each row, with where it starts and ends. A last line that a kill cut short is passed over."""
    end, rows = 0, 0
    for number, line in enumerate(lines, 1):
        start, end = end, end + len(line)
        if not line.strip():
            continue
        try:
            row = json.loads(line)
        except (ValueError, RecursionError):
            if not line.endswith(b"\n") and (rows or OPENING.startswith(line[: len(OPENING)])):
                return
            row = None
        if not (isinstance(row, dict) and row.get("verdict") in VERDICTS):
            if rows:
                raise InputError(f"{name}, line {number}: it is not a whole result. Mend or remove that line.")
            raise InputError(f"{name} is not a results file of `conductor batch` or `conductor grade`.")
        if row.get("results_format", FORMAT) != FORMAT:
            raise InputError(f"{name}, line {number}: it was written by a later release. Upgrade metaconductor.")
        rows += 1
        yield start, end, upgraded(row)


def latest(rows: Iterable[Row]) -> list[Row]:
    return list({identity(row) or number: row for number, row in enumerate(rows)}.values())
