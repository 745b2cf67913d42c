"""Describes attached files for a model: their names, sizes and first lines, and what the sandbox found in them."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import lru_cache
from pathlib import Path

from sandbox.decoding import likely_encoding
from sandbox.files.scanning import size_text

_LISTED, _PREVIEWED, _LINES, _WIDTH = 40, 8, 5, 120
_START = 8192
_PROFILE_WIDTH, _PROFILE_CHARACTERS = 400, 6000
_KINDS = {
    **dict.fromkeys((".xlsx", ".xlsm", ".xls"), "Excel workbook"),
    **dict.fromkeys((".db", ".sqlite", ".sqlite3"), "SQLite database"),
    ".parquet": "Parquet table",
    ".pdf": "PDF",
    ".docx": "Word document",
    ".pptx": "PowerPoint slides",
}


def has_profile(name: str) -> bool:
    return name.lower().endswith((*_KINDS, ".csv", ".tsv"))


def previewed(names: Collection[str]) -> list[str]:
    return _in_order(names)[:_PREVIEWED]


def encodings(files: Mapping[str, Path]) -> dict[str, str]:
    return {name: "" if Path(name).suffix.lower() in _KINDS else _encoding(path) for name, path in files.items()}


def describe(files: Mapping[str, Path], profile_of: Callable[[str], Sequence[str]] = lambda name: ()) -> str:
    names, lines = _in_order(files), []
    for index, name in enumerate(names[:_LISTED]):
        try:
            heading, *start = _describe(name, files[name], index < _PREVIEWED)
        except OSError:
            continue
        profile = "\n".join(f"  {_shown(line, _PROFILE_WIDTH)}" for line in profile_of(name))
        lines += [heading, *(f"  | {line}" for line in start), *filter(None, [profile[:_PROFILE_CHARACTERS]])]
    if len(names) > _LISTED:
        lines.append(f"... and {len(names) - _LISTED:,} more files")
    return "\n".join(lines)


def _in_order(names: Collection[str]) -> list[str]:
    return sorted(names, key=lambda name: (name.count("/"), name.startswith("."), name))


@lru_cache(256)
def _encoding(path: Path) -> str:
    """What is at a stored path never changes."""
    with path.open("rb") as file:
        return likely_encoding(file)


@lru_cache(256)
def _describe(name: str, path: Path, with_preview: bool) -> tuple[str, ...]:
    size = path.stat().st_size
    if kind := _KINDS.get(Path(name).suffix.lower()):
        return (f"{name} ({size_text(size)}, {kind})",)
    if not with_preview:
        return (f"{name} ({size_text(size)})",)
    with path.open("rb") as file:
        text = file.read(_START).decode(encoding := _encoding(path), "replace")
    if "\0" in text:
        return (f"{name} ({size_text(size)}, binary)",)
    lines = text.splitlines()
    shown = [_shown(line) for line in lines[:_LINES]] + ["..."] * (len(lines) > _LINES or size > _START)
    # The model's code must name it.
    unusual = "" if encoding in ("ascii", "utf-8") else f", {encoding}{'' if 'utf' in encoding else ' by a guess'}"
    return f"{name} ({size_text(size)}{unusual})", *shown


def _shown(line: str, width: int = _WIDTH) -> str:
    visible = "".join(char if char.isprintable() or char in "\t\xa0\u3000" else "\ufffd" for char in line[:width])
    return visible + "..." * (len(line) > width)
