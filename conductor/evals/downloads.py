"""Published tasks, fetched once from their authors' repositories at pinned commits."""

import gzip
import hashlib
import io
import json
import os
import tempfile
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from http.client import HTTPException
from pathlib import Path
from typing import Any
from urllib.request import urlopen

from conductor.errors import InputError

_MAX_BYTES = 32 * 1024 * 1024


@dataclass(frozen=True)
class Source:
    name: str
    """Its folder in the cache, and its mirror's variable: CONDUCTOR_NAME_URL."""
    repository: str
    commit: str
    path: str
    text_fields: tuple[str, ...]
    """What every row must have."""
    sha256: str | None = None


GSM8K = Source(  # Cobbe et al., OpenAI
    "gsm8k",
    "https://raw.githubusercontent.com/openai/grade-school-math",
    "3101c7d5072418e28b9008a6636bde82a006892c",
    "grade_school_math/data/test.jsonl",
    ("question", "answer"),
    "3730d312f6e3440559ace48831e51066acaca737f6eabec99bccb9e4b3c39d14",
)
MATH500 = Source(  # Hendrycks et al.; split by Lightman et al., OpenAI
    "math500",
    "https://media.githubusercontent.com/media/openai/prm800k",  # it is in Git LFS, where raw gives only a pointer
    "7ecc794703b2877f63226f2477a49b34f9b25163",
    "prm800k/math_splits/test.jsonl",
    ("problem", "answer"),
    "35dc41080a3680858b27fa7e0533d2d547825316fc5dafe5d316f4ccc5a06132",
)
HUMANEVAL = Source(  # Chen et al., OpenAI
    "humaneval",
    "https://raw.githubusercontent.com/openai/human-eval",
    "6d43fb980f9fee3c892a914eda09951f772ad10d",
    "data/HumanEval.jsonl.gz",
    ("task_id", "prompt", "entry_point", "test"),
    "b796127e635a67f93fb35c04f4cb03cf06f38c8072ee7cee8833d7bee06979ef",
)
MBPP = Source(  # Austin et al., Google; CC BY 4.0. The others are under the MIT licence.
    "mbpp",
    "https://raw.githubusercontent.com/google-research/google-research",
    "05fc35d78564378ecc4abde1bf853dbbc883224f",
    "mbpp/sanitized-mbpp.json",
    ("prompt",),
    "ca95deaa9a01ef0a6f439f88bcf0dd3db3563d22f22aad6cae04ebb9a8d8c8e9",
)


HUMANEVAL_X = {  # Zheng et al.; Apache-2.0
    language: Source(
        "humaneval_x",
        "https://raw.githubusercontent.com/THUDM/CodeGeeX",
        "2838420b7b4492cf3d16bce5320e26e65960c9e2",
        f"codegeex/benchmark/humaneval-x/{folder}/data/humaneval_{folder}.jsonl.gz",
        ("task_id", "prompt", "declaration", "test"),
    )
    for language, folder in {"cpp": "cpp", "go": "go", "java": "java", "javascript": "js", "rust": "rust"}.items()
}


def paper_source(task: str) -> Source:
    """By Mirac Suzgun and Adam Tauman Kalai."""
    repository = "https://raw.githubusercontent.com/suzgunmirac/meta-prompting"
    return Source("paper", repository, "40422564938d772c3e3e6b9614b1df48b8dd6a08", f"data/{task}.jsonl", ("input",))


def folder_of(source: Source, cache: Path) -> Path:
    return cache / f"{source.name}-{source.commit[:7]}"


def published_rows(source: Source, cache: Path) -> list[dict[str, Any]]:
    return _parse(source, published_file(source, cache, partial(_parse, source)).read_bytes())


def published_file(source: Source, cache: Path, check: Callable[[bytes], object] = bool, name: str = "") -> Path:
    """`check` raises ValueError for content that is damaged."""
    file = folder_of(source, cache) / (name or Path(source.path).name)
    with suppress(OSError, ValueError):
        check(file.read_bytes())
        return file
    mirror = os.environ.get(f"CONDUCTOR_{source.name.upper()}_URL")
    url = f"{(mirror or source.repository).rstrip('/')}/{source.commit}/{source.path}".rstrip("/")
    try:
        check(content := _download(url))
    except (OSError, HTTPException, ValueError) as error:
        raise InputError(
            f"Can't download {url}: {error}. Save that file as {file}, or use a generate: suite offline."
        ) from error
    store(content, file)
    return file


def _download(url: str) -> bytes:
    with urlopen(url, timeout=60) as response:
        content: bytes = response.read(_MAX_BYTES + 1)
        if len(content) > _MAX_BYTES:
            raise ValueError(f"it is larger than {_MAX_BYTES >> 20} MiB")
        if len(content) < int(response.headers.get("Content-Length", 0)):
            raise ValueError("the transfer was cut short")
    return content


def _parse(source: Source, content: bytes) -> list[dict[str, Any]]:
    if content.startswith(b"version https://git-lfs"):
        raise ValueError("it is a Git LFS pointer, and not the file")
    try:
        rows = _rows(source.path, content)
    except (ValueError, OSError, EOFError, zlib.error):
        rows = []
    is_task = (isinstance(row, dict) and isinstance(row.get(name), str) for row in rows for name in source.text_fields)
    if not rows or not all(is_task):
        raise ValueError(f"it is not a {'JSON' if source.path.endswith('.json') else 'JSON Lines'} file of tasks")
    if source.sha256 and (found := hashlib.sha256(content).hexdigest()) != source.sha256:
        raise ValueError(f"its SHA-256 is {found}, and the published file's is {source.sha256}")
    return rows


def _rows(path: str, content: bytes) -> list[Any]:
    if path.endswith(".json"):
        return rows if isinstance(rows := json.loads(content), list) else []
    if path.endswith(".gz"):
        content = gzip.GzipFile(fileobj=io.BytesIO(content)).read(_MAX_BYTES)
    return [json.loads(line) for line in content.splitlines() if line.strip()]


def store(content: bytes, file: Path) -> None:
    """All or nothing, as another batch may be reading."""
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=file.parent) as folder:
            draft = Path(folder, file.name)
            draft.write_bytes(content)
            draft.replace(file)
    except OSError as error:
        raise InputError(f"Can't write the cache file {file}: {error.strerror}.") from error
