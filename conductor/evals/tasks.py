"""Tasks, from a file or a named suite. A fault of the file stops the reading; a fault of one task stays with it."""

import json
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cache
from itertools import starmap
from pathlib import Path
from typing import Any, Generic, TypeVar

from conductor.errors import InputError
from conductor.evals.attachments import Attachments
from conductor.evals.code_tasks import code_task, has_tests, language_of
from conductor.evals.columns import Columns
from conductor.evals.graders.code import parse_tests
from conductor.evals.graders.other_code import fenced_tests
from conductor.evals.lines import Lines, open_lines
from conductor.evals.records import read_records
from conductor.inputs import read_text, require_text
from conductor.records.redaction import redact_values

# In JSON, `\frac` and `\times` are valid: a form feed and "rac", a tab and "imes".
_SWALLOWED_BACKSLASH = re.compile(r"[\f\x08][a-z]{2}|\t(?:imes\b|heta\b|ext\{|frac\{)|\r(?:ight|ho)\b")
_DECIMAL_COMMA = re.compile(r"[-−]?(?:0,\d+|\d[\d.]*,(?:\d\d?|\d{4,}))")
# Beside targets such as these, -2,1 is a pair and not a decimal.
_POINT_NOTATION = re.compile(r"\d,\\!\d|\(-?\d+,-?\d+\)|\A[-−]?(?:0?\.\d+|\d+\.\d\d?)\Z")
_READ_WITH_TESTS = ("entry_point", "test_imports", "test_setup_code", "declaration", "language")
_TWO_READINGS = re.compile(r"[-−]?[1-9]\d{0,2}[.,]\d{3}")


@dataclass(frozen=True)
class Task:
    fields: dict[str, Any]
    """The row as it was given."""
    roles: dict[str, str]
    """The name of each role's field."""
    number: int
    check: str | None = None
    fault: str | None = None
    """Why it can't be run."""
    files: dict[str, str] = field(default_factory=dict)
    """The absolute path of each, with a digest."""
    tests: dict[str, str] = field(default_factory=dict)
    """The same, of the pytest files that judge it."""

    def value(self, role: str) -> Any:
        return self.fields[self.roles[role]] if role in self.roles else None

    def text(self, role: str) -> str:
        return as_text(self.value(role))

    @property
    def id(self) -> Any:
        return self.value("id") if self.text("id") else self.number


def as_text(value: Any) -> str:
    if isinstance(value, str):
        return value.replace("\r\n", "\n").strip()
    if isinstance(value, float):
        return format(Decimal(repr(value)), "f").removesuffix(".0")
    return "" if value is None else json.dumps(value, ensure_ascii=False)


_T = TypeVar("_T")


class Replayable(Generic[_T]):
    """Tasks that can be gone through many times, with few of them in memory."""

    def __init__(self, read: Callable[[], Iterator[_T]]) -> None:
        self._read = read

    def __iter__(self) -> Iterator[_T]:
        return self._read()


def suite_tasks(rows: Iterable[dict[str, Any]], folder: Path) -> Iterable[Task]:
    roles, attachments = {role: role for role in ("id", "input", "target")}, Attachments(folder)

    def task(number: int, row: dict[str, Any]) -> Task:
        files, tests = (attachments.named_by(row.get(name)) for name in ("files", "test_path"))
        return Task(row, roles, number, files=files, tests=tests)

    return Replayable(lambda: starmap(task, enumerate(rows, 1)))


def without_secrets(tasks: Iterable[Task], secrets: Sequence[str]) -> Iterable[Task]:
    """A key that was pasted into a task reaches neither the results nor a cluster."""
    return Replayable(lambda: (Task(**redact_values(vars(task), secrets)) for task in tasks)) if secrets else tasks


@contextmanager
def open_tasks(source: str, columns: Columns, notify: Callable[[str], None]) -> Iterator[Iterable[Task]]:
    """The whole file is checked before the first task is given out."""
    with tempfile.TemporaryFile("w+", encoding="ascii") as checked:
        with open_lines(source, notify) as lines:
            lines_by_id: dict[str, int] = {}
            for line, task in read_tasks(lines, columns, notify, Path(source).parent):
                if task.text("id") and task.text("id") in lines_by_id:
                    raise lines.error(
                        line,
                        f"the id {task.text('id')[:80]!r} is also on line {lines_by_id[task.text('id')]}. "
                        "Give each task its own, or pass --column id= to number the tasks instead.",
                    )
                lines_by_id[task.text("id")] = line
                print(json.dumps(vars(task)), file=checked)
            del lines_by_id

        def read() -> Iterator[Task]:
            checked.seek(0)
            return (Task(**json.loads(line)) for line in checked)

        yield Replayable(read)


def read_tasks(
    lines: Lines, columns: Columns, notify: Callable[[str], None], folder: Path = Path(), required: str = "input"
) -> Iterator[tuple[int, Task]]:
    """Each task with its line. Some row must have the `required` role, and each role that the user mapped."""
    missing = {required} | {role for role, name in columns.mapped.items() if name}
    ignored: dict[str, None] = {}
    first_row: dict[str, Any] | None = None
    has_decimal_commas, has_other_notation, two_readings = False, False, []
    read_check = cache(lambda name: read_text(folder / name, "the check"))
    attachments = Attachments(folder)
    for number, (line, fields) in enumerate(read_records(lines, columns, notify), 1):
        first_row = first_row or fields
        try:
            roles = columns.find(tuple(fields))
        except ValueError as error:
            raise lines.error(line, str(error)) from None
        missing -= roles.keys()
        ignored |= dict.fromkeys(name for name in fields if name not in roles.values() and len(ignored) < 100)
        if tests_column := _tests_column(fields, roles, columns):
            fields, roles = _with_tests(fields, roles, tests_column)
        task = Task(fields, roles, number)
        try:
            _require_sound(task)
            if tests_column and not fenced_tests(task.text("target")):
                parse_tests(task.text("target"))
            check, files = _check(task.text("check"), read_check), attachments.named_by(task.value("files"))
            task = Task(fields, roles, number, check, files=files, tests=attachments.named_by(task.value("test_path")))
        except InputError as error:
            task = Task(fields, roles, number, fault=str(lines.error(line, str(error))))
        has_decimal_commas |= bool(_DECIMAL_COMMA.fullmatch(target := task.text("target")))
        has_other_notation |= bool(_POINT_NOTATION.search(target))
        if _TWO_READINGS.fullmatch(target):
            two_readings.append(f"{target} on line {line}")
        yield line, task
    if has_decimal_commas and two_readings and not has_other_notation:
        notify(
            f"Warning: {lines.name} has decimal commas, so these targets have two readings, and may be graded by the "
            f"wrong one: {', '.join(two_readings[:10])}. Write a thousand as 1234, and a decimal as 1,2340."
        )
    if first_row is None:
        raise InputError(f"{lines.name} holds no rows.")
    for role in sorted(missing):
        raise InputError(
            f"{lines.name} has no column named {columns.mapped.get(role) or role!r}. Its columns are "
            f"{', '.join(first_row)[:300] or 'none'}. Name the right one with --column {role}=NAME."
        )
    if unused := [name for name in ignored if name not in _READ_WITH_TESTS and required == "input"]:
        notify(f"These columns are copied to the results, and not used: {', '.join(unused)[:300]}.")


def _tests_column(fields: dict[str, Any], roles: dict[str, str], columns: Columns) -> str | None:
    """HumanEval's tests define `check` too, but theirs takes the function that `entry_point` names."""
    if "tests" in roles and (columns.mapped.get("tests") or language_of(fields) or has_tests(fields[roles["tests"]])):
        return roles["tests"]
    others = ("check", "target") if fields.get("entry_point") else ("target",)
    return next((roles[role] for role in others if role in roles and has_tests(fields[roles[role]])), None)


def _with_tests(fields: dict[str, Any], roles: dict[str, str], column: str) -> tuple[dict[str, Any], dict[str, str]]:
    """The row gains the task as it is asked, and its tests as the target."""
    made = code_task(fields, as_text(fields.get(roles.get("input", ""))), column)
    kept = {f"original_{name}" if name in made else name: value for name, value in fields.items()}
    other_roles = {role: name for role, name in roles.items() if name != column}
    return kept | made, other_roles | {role: role for role in made}


def _require_sound(task: Task) -> None:
    require_text(task.text("input"), "the input")
    require_text(task.text("target"), "the target", may_be_empty=True)
    for role in ("input", "target"):
        if isinstance(value := task.value(role), str) and (found := _SWALLOWED_BACKSLASH.search(value)):
            command = json.dumps(found[0])[1:-1]
            raise InputError(f"the {role} holds a control character where {command} was meant. Double the backslash.")


def _check(cell: str, read_check: Callable[[str], str]) -> str | None:
    if cell.endswith(".py") and cell.isprintable():
        return read_check(cell)
    if cell and not re.search(r"\bcheck\b", cell):
        raise InputError(
            "the check is neither a .py file nor code that defines check(answer). If the column holds something else, "
            "pass --column check= to leave it alone."
        )
    require_text(cell, "the check", may_be_empty=True)
    return cell or None
