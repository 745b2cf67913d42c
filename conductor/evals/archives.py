"""Published suites whose tasks have files: QuixBugs' programs and DABench's tables."""

import io
import json
import tarfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import quote

from conductor.errors import InputError
from conductor.evals import downloads
from conductor.evals.downloads import Source

_QUIXBUGS = Source(  # Lin, Koppel, Chen and Solar-Lezama
    "quixbugs",
    "https://codeload.github.com/jkoppel/QuixBugs/tar.gz",
    "4257f44b0ff1181dedaedee6a447e133219fcebf",
    "",
    (),
)
# The corrected programs, which lie beside these, never reach the model.
_QUIXBUGS_PARTS = ("python_programs", "python_testcases", "json_testcases", "conftest.py")
_DABENCH_FOLDER = "examples/DA-Agent/data"
DABENCH_LICENCE = "DABench is by Hu et al., under CC BY-NC 4.0, which forbids commercial use."


def quixbugs(cache: Path) -> Iterator[dict[str, Any]]:
    project = downloads.folder_of(_QUIXBUGS, cache) / "quixbugs"
    archive = downloads.published_file(_QUIXBUGS, cache, _require_archive, name="quixbugs.tar.gz")
    with tarfile.open(archive) as members:
        for member in filter(tarfile.TarInfo.isfile, members):
            parts = PurePosixPath(member.name).parts
            parts = parts[1:] if parts[0].startswith("QuixBugs") else parts
            if parts[0] in _QUIXBUGS_PARTS and ".." not in parts and (file := members.extractfile(member)):
                downloads.store(file.read(), project.joinpath(*parts))
    for tests in sorted(project.glob("python_testcases/test_*.py")):
        name = tests.stem.removeprefix("test_")
        yield {
            "id": name,
            "input": f"python_programs/{name}.py has a bug. Fix it.",
            "target": None,
            "files": [str(project.relative_to(cache))],
            "test_path": str(tests.relative_to(cache)),
        }


def dabench(cache: Path) -> Iterator[dict[str, Any]]:
    """Its development set. Each table is fetched when a task first needs it."""
    labels = {
        row["id"]: row["common_answers"] for row in downloads.published_rows(_dabench("da-dev-labels.jsonl"), cache)
    }
    questions = _dabench("da-dev-questions.jsonl", "question", "constraints", "format", "file_name")
    for row in downloads.published_rows(questions, cache):
        if (name := row["file_name"]) != PurePosixPath(name).name or row["id"] not in labels:
            raise InputError(f"DABench's task {row['id']} has no label, or names a table elsewhere.")
        table = downloads.published_file(_dabench(f"da-dev-tables/{quote(name)}"), cache, name=f"da-dev-tables/{name}")
        yield {**dabench_task(row, labels[row["id"]]), "files": [str(table.relative_to(cache))]}


def dabench_task(row: dict[str, Any], label: list[list[str]]) -> dict[str, Any]:
    asked = f"{row['question']}\n{row['constraints']}\nThe answer's format: {row['format']}"
    return {"id": row["id"], "input": asked, "target": json.dumps(dict(label)), "level": row.get("level")}


def _dabench(name: str, *text_fields: str) -> Source:
    repository, commit = (
        "https://raw.githubusercontent.com/InfiAgent/InfiAgent",
        "d02d18a64da23f9dcc8f5a529f6203e0010c2072",
    )
    return Source("dabench", repository, commit, f"{_DABENCH_FOLDER}/{name}", text_fields)


def _require_archive(content: bytes) -> None:
    try:
        with tarfile.open(fileobj=io.BytesIO(content)) as archive:
            archive.getmembers()
    except (tarfile.TarError, EOFError) as error:
        raise ValueError(f"it is not a whole archive: {error}") from None
