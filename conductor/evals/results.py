"""The results format: JSON Lines, one row a task and strategy. Old files must stay readable."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from conductor.errors import InputError
from conductor.evals.columns import plain_name
from conductor.evals.tasks import Task, as_text

Row = dict[str, Any]

FORMAT = 1
OPENING = b'{"results_format":'
VERDICTS = ("correct", "wrong", "undecided", "error")
GRADE_FIELDS = ("answer", "verdict", "detail", "grader", "graded_from")
RUN_FIELDS = ("output", "status", "reason", "evidence", "backing", "rounds", "usage", "experts", "seconds", "run_id")
BATCH_FIELDS = ("results_format", "task_key", "strategy", "model", *GRADE_FIELDS, *RUN_FIELDS)

# Valid in JSON, but some readers break lines at them, or can't encode them.
_UNSAFE = re.compile("[\x7f-\x9f\u2028\u2029\ud800-\udfff]")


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


def identity(row: Row) -> tuple[str, str, str] | None:
    """Of two rows of a batch with one identity, the later one holds."""
    if not row.get("task_key"):
        return None
    return as_text(row["task_key"]), as_text(row.get("strategy")), as_text(row.get("model"))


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
        yield start, end, row


def latest(rows: Iterable[Row]) -> list[Row]:
    return list({identity(row) or number: row for number, row in enumerate(rows)}.values())
