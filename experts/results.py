"""Turns what an expert returns into text for the conductor, and files for the run."""

import io
import json
import sys
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import replace
from decimal import Decimal
from pathlib import Path, PurePath
from typing import Any

from pydantic_core import to_jsonable_python

from experts.protocol import Output
from sandbox.workspace import MAX_OUTPUT_BYTES


class UnusableResultError(Exception):
    """The message completes "it returned"."""


def as_output(result: object) -> tuple[Output, dict[str, bytes]]:
    """The output with each part as text, and the contents of its files by name."""
    if isinstance(result, Path):
        result = Output("", files={result.name: result})
    elif _is_figure(result):
        picture = _content("figure.png", result)
        result = Output("", files={f"figure-{zlib.crc32(picture):08x}.png": picture})  # so that none replaces another
    elif not isinstance(result, Output):
        result = Output(result)
    if not isinstance(result.code, str | None):
        raise UnusableResultError(f"an Output whose code is {type(result.code).__name__}, not str")
    if not (isinstance(result.files, Mapping) and all(isinstance(name, str) for name in result.files)):
        raise UnusableResultError('an Output whose files are not by name, as in files={"a.csv": text}')
    files = {name: _content(name, source) for name, source in result.files.items()}
    text, value = _text(result.text), None if result.value is None else _text(result.value)
    if files:
        value = text or None if value is None else value  # a reference stands for the result, without the files' names
        text = f"{text}\nFiles written: {', '.join(files)}".lstrip("\n")
    typed = next((each for each in (result.data, result.value) if each is not None), result.text)
    return replace(result, text=text, value=value, data=_data(typed)), files


def _data(value: Any) -> Any:
    """None where its text must do."""
    if isinstance(value, str) or (isinstance(value, int) and value.bit_length() > 13_000):
        return None
    if hasattr(value, "to_dict") and hasattr(value, "to_csv"):
        value = value.to_dict("records") if hasattr(value, "columns") else value.to_dict()
    try:
        return to_jsonable_python(value, fallback=_plain, inf_nan_mode="null")
    except ValueError:
        return None


def _text(value: Any) -> str:
    if value is None:
        raise UnusableResultError("None. Return a text or a value")
    if isinstance(value, str):
        return str.__str__(value)  # an enumeration's value, not its name
    if hasattr(value, "to_csv"):  # pandas would leave rows out of its own text
        return str(value.to_csv()).rstrip()
    if isinstance(value, bytes | bytearray):
        raise UnusableResultError('bytes. Name them as a file: Output("Done.", files={"name.bin": data})')
    if isinstance(value, Iterator):
        raise UnusableResultError(f"a {type(value).__name__}, which may never end. Return a list")
    if isinstance(value, bool | float):
        return str(value)
    if isinstance(value, int):
        return str(Decimal(value))  # str() refuses a very long one
    try:
        plain = to_jsonable_python(value, fallback=_plain)
    except ValueError as error:
        raise UnusableResultError(f"a {type(value).__name__} that can't be written as text: {error}") from None
    return plain if isinstance(plain, str) else json.dumps(plain, ensure_ascii=False)


def _plain(value: Any) -> Any:
    """For what pydantic doesn't know: numpy's arrays and numbers, and whatever has a text of its own."""
    if hasattr(value, "tolist"):
        return value.tolist()
    kind: Any = type(value)
    if callable(value) and not hasattr(value, "free_symbols"):  # sympy's symbols can be called too
        raise UnusableResultError(f"a {kind.__name__}, not its result")
    if kind.__str__ is object.__str__ and kind.__repr__ is object.__repr__:
        raise UnusableResultError(f"a {kind.__name__}, which has no text. Return a text, a number, a list or a dict")
    return str(value)


def _is_figure(thing: object) -> bool:
    """One of matplotlib's, or an image of Pillow's."""
    return hasattr(thing, "savefig") or hasattr(thing, "getpixel")


def _content(name: str, source: Any) -> bytes:
    if isinstance(source, str):
        return source.encode(errors="replace")
    if isinstance(source, bytes | bytearray):
        return bytes(source)
    if isinstance(source, Path):
        if not source.is_file():
            raise UnusableResultError(f"the path {source.name}, which is no file")
        if source.stat().st_size > MAX_OUTPUT_BYTES:
            raise UnusableResultError(f"the file {name}, which is over the limit of {MAX_OUTPUT_BYTES >> 20} MiB")
        return source.read_bytes()
    if not _is_figure(source):
        raise UnusableResultError(f"the file {name} as {type(source).__name__}, not text, bytes, a Path or a figure")
    buffer, kind = io.BytesIO(), PurePath(name).suffix[1:].lower().replace("jpg", "jpeg") or "png"
    (getattr(source, "savefig", None) or source.save)(buffer, format=kind)
    if hasattr(source, "savefig") and (pyplot := sys.modules.get("matplotlib.pyplot")):
        pyplot.close(getattr(source, "figure", None) or "")  # pyplot keeps each figure until it is closed
    return buffer.getvalue()
