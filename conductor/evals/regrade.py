"""Grades stored answers, with no model."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from conductor.errors import InputError
from conductor.evals.columns import Columns
from conductor.evals.concurrency import for_each
from conductor.evals.graders import AUTO
from conductor.evals.lines import Lines, open_lines
from conductor.evals.marking import Marker
from conductor.evals.outputs import has_content, replacing, require_apart, sole_writer
from conductor.evals.progress import Progress
from conductor.evals.results import GRADE_FIELDS, Row, encode, latest, own_fields, scan
from conductor.evals.tasks import as_text, read_tasks
from conductor.records.redaction import redact_values
from conductor.terminal import results, say

_AT_ONCE = 8


async def regrade(
    source: str, columns: Columns, grader: str | None, out: Path | None, marker: Marker, secrets: Sequence[str]
) -> Counter[str]:
    """Rows are written in their order. With no `grader`, a result keeps the one that it had."""
    if grader:
        marker.require(grader)
    with open_lines(source, say) as lines:
        is_ours = '"results_format":' in next(iter(lines), "") and not columns.mapped
        rows = _results(lines) if is_ours else _answers(lines, columns)
    graded: dict[int, Row] = {}
    written = 0

    async def grade(numbered: tuple[int, Row]) -> None:
        nonlocal written
        number, row = numbered[0], redact_values(numbered[1], secrets)
        name = grader or as_text(row.get("grader")) or AUTO
        if "output" in row:
            fields = await marker.mark(row, name)
        else:
            fields = {"answer": None, "verdict": "error", "detail": "the row has no output", "grader": name}
        graded[number] = row | fields | {"graded_from": Path(source).name}
        progress.add(graded[number])
        while written in graded:
            file.write(encode(graded.pop(written)))
            written += 1

    with _destination(out, source) as file, Progress(len(rows)) as progress:
        await for_each(enumerate(rows), grade, _AT_ONCE)
    say(f"{progress}." + (f" Results: {out}" if out else ""))
    return progress.verdicts


def _results(lines: Lines) -> list[Row]:
    return latest(row for _, _, row in scan((line.encode() for line in lines), lines.name))


def _answers(lines: Lines, columns: Columns) -> list[Row]:
    reserved = ("results_format", "task_key", *GRADE_FIELDS)
    return [own_fields(task, reserved) for _, task in read_tasks(lines, columns, say, required="output")]


@contextmanager
def _destination(out: Path | None, source: str) -> Iterator[IO[bytes]]:
    if out is None:
        yield results().buffer
        results().buffer.flush()
        return
    require_apart(out, [source])
    with sole_writer(out):
        if has_content(out) and not _is_only_grades(out):
            raise InputError(f"{out} exists, and `conductor grade` did not write it. Name another file with --out.")
        with replacing(out) as file:
            yield file


def _is_only_grades(path: Path) -> bool:
    """Such a file can be made again from its source, at no cost."""
    try:
        with path.open("rb") as file:
            return all("graded_from" in row for _, _, row in scan(file, path))
    except InputError:
        return False
