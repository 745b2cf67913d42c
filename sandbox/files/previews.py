"""Describes attached files for a model: their names, sizes and first lines."""

from __future__ import annotations

import io
import warnings
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import closing
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

from sandbox.decoding import decode, encoding_of
from sandbox.files.scanning import size_text

_LISTED, _PREVIEWED, _LINES, _WIDTH = 40, 8, 5, 120
_START = 8192
_SHEETS, _SHEETS_WITH_ROWS, _COLUMNS, _HEADER_WIDTH = 20, 5, 60, 600
_MOST_UNPACKED = 8 << 20
_KINDS = {".xlsx": "Excel workbook", ".xlsm": "Excel workbook", ".xls": "Excel workbook", ".parquet": "Parquet table"}


def describe(files: Mapping[str, Path]) -> str:
    names = sorted(files, key=lambda name: (name.count("/"), name.startswith("."), name))
    lines = []
    for index, name in enumerate(names[:_LISTED]):
        try:
            heading, *preview = _describe(name, files[name], index < _PREVIEWED)
        except OSError:
            continue
        lines += [heading, *(f"  | {line}" for line in preview)]
    if len(names) > _LISTED:
        lines.append(f"... and {len(names) - _LISTED:,} more files")
    return "\n".join(lines)


@lru_cache(256)
def _describe(name: str, path: Path, with_preview: bool) -> tuple[str, ...]:
    """What is at a stored path never changes."""
    size, suffix = path.stat().st_size, Path(name).suffix.lower()
    with path.open("rb") as file:
        start = file.read(_START)
    if kind := _KINDS.get(suffix):
        preview = _workbook(path) if with_preview and suffix in (".xlsx", ".xlsm") else []
        return f"{name} ({size_text(size)}, {kind})", *preview
    try:
        lines = decode(start, whole=size <= len(start)).splitlines()
    except ValueError:
        return (f"{name} ({size_text(size)}, {'binary' if 0 in start else 'not UTF-8 text'})",)
    shown = [_shown(line) for line in lines[:_LINES]] + ["..."] * (len(lines) > _LINES or size > len(start))
    encoding = encoding_of(io.BytesIO(start))
    unusual = "" if encoding in ("ascii", "utf-8") else f", {encoding}"  # the model's code must name it
    return f"{name} ({size_text(size)}{unusual})", *(shown if with_preview else ())


def _workbook(path: Path) -> list[str]:
    import openpyxl

    try:
        if not _opens_quickly(path):
            return ["(too large to preview: list its sheets with pandas.ExcelFile)"]
        with (
            path.open("rb") as file,
            warnings.catch_warnings(action="ignore"),
            closing(openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)) as book,
        ):
            sheets = book.worksheets
            lines = [line for number, each in enumerate(sheets[:_SHEETS]) for line in _sheet(each, number)]
    except Exception:  # a damaged workbook fails in any of several libraries' ways
        return ["(it can't be opened as a workbook: it is damaged, has a password, or is of another format)"]
    return lines + [f"... and {len(sheets) - _SHEETS} more sheets"] * (len(sheets) > _SHEETS)


def _opens_quickly(path: Path) -> bool:
    """Opening reads every part whole, but for a sheet that states its size."""
    with zipfile.ZipFile(path) as archive:
        unpacked = 0
        for part in archive.infolist()[:10_000]:
            with archive.open(part) as content:
                is_read = part.filename.endswith((".xml", ".rels")) and "calcChain" not in part.filename
                is_sized = "worksheets/" in part.filename and b"dimension " in content.read(4096)
            unpacked += part.file_size if is_read and not is_sized else 0
    return unpacked <= _MOST_UNPACKED


def _sheet(sheet: Any, number: int) -> Iterator[str]:
    size = f", {sheet.max_row:,} rows by {sheet.max_column} columns" if (sheet.max_row or 0) > 1 else ""
    yield _shown(f"Sheet {sheet.title!r}{size}:")
    rows = sheet.iter_rows(max_row=4 * _LINES, max_col=_COLUMNS, values_only=True)
    texts = ((row, ",".join(map(_cell, cells)).rstrip(",")) for row, cells in enumerate(rows, 1))
    filled = islice(((row, text) for row, text in texts if text), _LINES if number < _SHEETS_WITH_ROWS else 1)
    for index, (row, text) in enumerate(filled):
        yield f"row {row}: {_shown(text, _WIDTH if index else _HEADER_WIDTH)}"


def _cell(value: object) -> str:
    text = "" if value is None else " ".join(str(value).removesuffix(" 00:00:00").splitlines())
    return f'"{text}"' if "," in text else text


def _shown(line: str, width: int = _WIDTH) -> str:
    visible = "".join(char if char.isprintable() or char in "\t\xa0\u3000" else "\ufffd" for char in line[:width])
    return visible + "..." * (len(line) > width)
