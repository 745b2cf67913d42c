"""The rows of a JSON Lines, JSON, CSV or plain text file, each with its line."""

import csv
import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from decimal import Decimal
from itertools import islice, zip_longest
from pathlib import PurePath
from typing import Any, NamedTuple

from conductor.errors import InputError
from conductor.evals.columns import Columns, plain_name
from conductor.evals.lines import MOST_BYTES, Lines

Record = tuple[int, dict[str, Any]]

_DELIMITERS = ",;\t|"
_NO_DELIMITER = "\x1f"
_HEADER_WITHIN = 50
_BETWEEN_VALUES = re.compile(r"[\s,]*")
_MOST_DEPTH = 100


def read_records(lines: Lines, columns: Columns, notify: Callable[[str], None]) -> Iterator[Record]:
    kind = PurePath(lines.name.lower().removesuffix(".gz")).suffix
    first = next((line.strip() for line in lines if line.strip()), "")
    if not first:
        return iter(())
    if kind in (".json", ".jsonl", ".ndjson") or re.match(r'\{\s*"[^"]*"\s*:|\[\s*\{\s*("|$)|[\[{]$', first):
        return _json_records(lines, columns, first)
    header = _find_header(lines, columns)
    if header and (kind in (".csv", ".tsv") or header.roles > 1 or header.line == 1 or columns.mapped):
        if header.line > 1 and not first.lower().startswith("sep="):
            notify(f"{lines.name}: the header is on line {header.line}, and what is above it is left out.")
        return _table_records(lines, header)
    if kind in (".csv", ".tsv"):
        raise InputError(
            f"{lines.name} has no header that names {columns.mapped.get('input') or 'an input or question column'}. "
            f"Its first row is {first[:200]!r}. Add a header, or name the column with --column input=NAME."
        )
    return ((number, {"input": line.strip()}) for number, line in enumerate(lines, 1) if line.strip())


class _Header(NamedTuple):
    line: int
    delimiter: str
    names: list[str]
    roles: int


def _find_header(lines: Lines, columns: Columns) -> _Header | None:
    """The first of the rows near the top that name the most roles.

    Mathematics is full of commas and bars, which mislead csv.Sniffer and CleverCSV, so the names decide the delimiter.
    """
    headers = []
    for number, line in enumerate(islice(lines, _HEADER_WITHIN), 1):
        for delimiter in _DELIMITERS:
            with suppress(csv.Error):
                names = [
                    name.strip() for name in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
                ]
                if "input" in (roles := columns.recognised(names)):
                    # In a table of one column, a comma is text.
                    headers.append(_Header(number, delimiter if len(names) > 1 else _NO_DELIMITER, names, len(roles)))
    return max(headers, key=lambda header: (header.roles, -header.line, len(header.names)), default=None)


def _table_records(lines: Lines, header: _Header) -> Iterator[Record]:
    csv.field_size_limit(MOST_BYTES)
    names = [name or f"column {number}" for number, name in enumerate(header.names, 1)]
    seen: set[str] = set()
    for name in names:
        if name in seen:
            raise lines.error(header.line, f"two columns are named {name!r}. Rename one.")
        seen.add(name)
    repeated_header = [plain_name(name) for name in header.names]
    rows = csv.reader(islice(lines, header.line, None), delimiter=header.delimiter, skipinitialspace=True, strict=True)
    while True:
        line = header.line + rows.line_num + 1
        try:
            cells = [cell.strip() for cell in next(rows)]
        except StopIteration:
            return
        except csv.Error as error:
            raise lines.error(
                line, f'its quotes do not pair up ({error}). Put the cell in quotes, and write each " within it as "".'
            ) from None
        if any(cells[len(names) :]):
            raise lines.error(
                line,
                f"it has {len(cells)} cells, and the header has {len(names)}. "
                f"Put quotes around a cell that holds {header.delimiter!r}.",
            )
        is_header = len(cells) == len(names) and all(
            len(cell) < 200 and plain_name(cell) == name for cell, name in zip(cells, repeated_header, strict=True)
        )
        if any(cells) and not is_header:
            row = zip(zip_longest(names, cells, fillvalue=""), header.names, strict=False)
            yield line, {name: cell for (name, cell), named in row if named or cell}


def _json_records(lines: Lines, columns: Columns, first: str) -> Iterator[Record]:
    one_a_line = first.startswith(("{", '"')) and first.endswith(("}", '"'))
    texts = enumerate(lines, 1) if one_a_line else [(1, "".join(lines))]
    for start, text in texts:
        for line, value in _json_values(lines, start, text):
            for item in _unwrapped(value, columns):
                if not isinstance(item, dict | str):
                    raise lines.error(line, f"a row must be an object or a text, not {json.dumps(item)[:40]}.")
                yield line, item if isinstance(item, dict) else {"input": item}


def _json_values(lines: Lines, line: int, text: str) -> Iterator[tuple[int, Any]]:
    """Each value in `text`, or in the list that it is, with its line: `json.loads` would not say where a row is."""
    position, counted, in_list = 0, 0, False
    while (position := _skip(text, position)) < len(text):
        line, counted = line + text.count("\n", counted, position), position
        if text[position] == "[]"[in_list]:
            position, in_list = position + 1, not in_list
            continue
        try:
            value, position = _DECODER.raw_decode(text, position)
            _require_shallow(value)
        except json.JSONDecodeError as error:
            hint = " In JSON, a backslash is written twice." if "escape" in error.msg else ""
            line += text.count("\n", position, min(error.pos, len(text.rstrip())))
            raise lines.error(line, f"it is not valid JSON ({error.msg.removesuffix(' at')}).{hint}") from None
        except RecursionError:
            raise lines.error(line, f"it is nested more than {_MOST_DEPTH} deep.") from None
        except ValueError as error:
            raise lines.error(line, str(error)) from None
        yield line, value
    if in_list:
        raise lines.error(line, "the list is not closed, so the file may be cut short.")


def _skip(text: str, position: int) -> int:
    between = _BETWEEN_VALUES.match(text, position)
    assert between
    return between.end()


def _unwrapped(value: Any, columns: Columns) -> list[Any]:
    """The rows of a document such as BIG-bench's `{"examples": [...]}`."""
    if not isinstance(value, dict):
        return [value]
    lists = [name for name, inner in value.items() if inner and isinstance(inner, list) and isinstance(inner[0], dict)]
    if len(lists) == 1 and "input" not in columns.recognised(value.keys() - lists):
        return list(value[lists[0]])
    return [value]


def _require_shallow(value: Any, depth: int = 0) -> None:
    if depth > _MOST_DEPTH:
        raise RecursionError
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            _require_shallow(inner, depth + 1)


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for name, value in pairs:
        if fields.setdefault(name, value) != value:
            raise ValueError(f"{name!r} is given twice. Remove one.")
    return fields


def _float(text: str) -> float | str:
    """Digits that a float would lose stay text."""
    with suppress(ArithmeticError):
        if Decimal(repr(float(text))) == Decimal(text):
            return float(text)
    return text


_DECODER = json.JSONDecoder(
    object_pairs_hook=_object,
    parse_float=_float,
    parse_int=lambda text: int(text) if len(text) < 1000 else text,
    parse_constant=lambda text: None if text == "NaN" else text,  # pandas writes an empty cell as NaN
    strict=False,
)
