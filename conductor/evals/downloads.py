"""The paper's tasks, fetched once from its authors' repository (MIT; Mirac Suzgun and Adam Tauman Kalai)."""

import json
import os
import tempfile
from http.client import HTTPException
from pathlib import Path
from typing import Any
from urllib.request import urlopen

from conductor.errors import InputError

_REPOSITORY = "https://raw.githubusercontent.com/suzgunmirac/meta-prompting"
_COMMIT = "40422564938d772c3e3e6b9614b1df48b8dd6a08"
# These have no file under data/, but the published runs hold each input and target.
_ONLY_IN_RUNS = {"CheckmateInOne", "geometric_shapes", "multistep_arithmetic_two", "word_sorting"}
_MAX_BYTES = 32 * 1024 * 1024


def paper_rows(task: str, cache: Path) -> list[dict[str, Any]]:
    file = cache / f"paper-{_COMMIT[:7]}" / f"{task}.jsonl"
    try:
        rows = _parse(file.read_bytes())
    except (OSError, ValueError):  # absent or damaged
        rows = _download(task, file)
        _store(rows, file)
    return [{"id": f"{task}-{number}", **row} for number, row in enumerate(rows, 1)]


def _download(task: str, file: Path) -> list[dict[str, Any]]:
    path = f"outputs/Standard/{task}-zero-shot-cot.jsonl" if task in _ONLY_IN_RUNS else f"data/{task}.jsonl"
    url = f"{(os.environ.get('CONDUCTOR_PAPER_URL') or _REPOSITORY).rstrip('/')}/{_COMMIT}/{path}"
    try:
        with urlopen(url, timeout=60) as response:
            content = response.read(_MAX_BYTES + 1)
            if len(content) > _MAX_BYTES:
                raise ValueError(f"it is larger than {_MAX_BYTES >> 20} MiB")
            if len(content) < int(response.headers.get("Content-Length", 0)):
                raise ValueError("the transfer was cut short")
        return _parse(content)
    except (OSError, HTTPException, ValueError) as error:
        raise InputError(
            f"Can't download {task} from {url}: {error}. Save that file as {file}, or use a generate: suite offline."
        ) from error


def _parse(content: bytes) -> list[dict[str, Any]]:
    try:
        rows = [json.loads(line) for line in content.splitlines() if line.strip()]
    except ValueError:
        rows = []
    if not rows or not all(isinstance(row, dict) and isinstance(row.get("input"), str) for row in rows):
        raise ValueError("it is not a JSON Lines file of tasks")
    return [{"input": row["input"], "target": row.get("target") or None} for row in rows]


def _store(rows: list[dict[str, Any]], file: Path) -> None:
    """All or nothing, as another batch may be reading."""
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=file.parent) as folder:
            draft = Path(folder, file.name)
            draft.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
            draft.replace(file)
    except OSError as error:
        raise InputError(f"Can't write the cache file {file}: {error.strerror}.") from error
