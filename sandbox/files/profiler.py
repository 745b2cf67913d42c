"""Says what is in tables, databases and documents. This file's text is run in the sandbox, and is never imported."""

import csv
import json
import re
import signal
import sqlite3
import warnings
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

_SECONDS, _ROWS, _COLUMNS, _TABLES, _LISTED_VALUES, _TEXT = 15, 200_000, 60, 20, 8, 700
_COMMA_DECIMAL = re.compile(r"-?\d{1,3}([. '\xa0\u202f’]\d{3})+,\d+|-?\d+,\d+")
_POINT_DECIMAL = re.compile(r"-?\d{1,3}(,\d{3})+\.\d+|-?\d*\.\d+")
_GROUPED = re.compile(r"-?[1-9]\d{0,2}([.,]\d{3})+")
_DOTTED_DATE = re.compile(r"\d{1,4}\.\d\d?\.\d{1,4}")


class _TooSlow(BaseException):
    pass


def main(files: dict[str, str]) -> None:
    """`files` has each one's encoding. A line is printed for each, so that one which ends the job costs only itself."""
    warnings.simplefilter("ignore")
    signal.signal(signal.SIGALRM, _give_up)
    for name, encoding in files.items():
        signal.alarm(_SECONDS)
        try:
            lines = list(_described(name, encoding))
        except ImportError as error:
            lines = [f"(no more is known of it, as {error.name} is not installed)"]
        except (_TooSlow, MemoryError):
            lines = ["(it is too large to look into)"]
        except Exception as error:
            lines = [f"(it can't be read: it is damaged, has a password, or is of another format. {str(error)[:100]})"]
        signal.alarm(0)
        print(json.dumps([name, lines]), flush=True)


def _give_up(*_: object) -> None:
    raise _TooSlow


def _described(name: str, encoding: str) -> Iterator[str]:
    suffix = Path(name).suffix.lower()
    if suffix in (".csv", ".tsv"):
        return _delimited(name, encoding)
    kinds = {".xlsx": _workbook, ".xlsm": _workbook, ".xls": _sheets, ".parquet": _parquet, ".pdf": _pdf}
    return (kinds | {".docx": _word, ".pptx": _slides}).get(suffix, _database)(name)


def _delimited(name: str, encoding: str) -> Iterator[str]:
    import pandas

    with Path(name).open(encoding=encoding, errors="replace", newline="") as file:
        lines = list(islice(file, 500))
    separator, skipped, rows = max((_split(lines, each) for each in ",;\t|"), key=_regularity)
    options: dict[str, Any] = {"sep": separator} if separator != "," else {}
    options |= {"encoding": encoding} if encoding not in ("ascii", "utf-8", "utf-8-sig") else {}
    options |= {"skiprows": skipped} if skipped else {}
    options |= {"skipinitialspace": True} if rows and rows[0][1:] and all(c[:1] == " " for c in rows[0][1:]) else {}
    marks, doubt = _number_marks([cell.strip() for row in rows[1:] for cell in row], separator)
    if marks.get("thousands") == ".":  # or 01.02.2026 would be read as a number
        columns = zip(*(row for row in rows if len(row) == len(rows[0])), strict=True)
        dates = {
            head: "str"
            for head, *cells in columns
            if any(map(_DOTTED_DATE.fullmatch, cells[:20])) and not any(map(_GROUPED.fullmatch, cells))
        }
        marks |= {"dtype": dates} if dates else {}
    options |= marks
    try:
        table = pandas.read_csv(name, nrows=_ROWS, **options)
    except pandas.errors.EmptyDataError:
        return
    except pandas.errors.ParserError as error:
        yield f"(its rows have different numbers of cells: {str(error).strip()[-100:]})"
        return
    if blank := int(table.isna().all(axis=1).sum()):
        doubt += f" {blank:,} of its rows are empty."
    arguments = "".join(f", {option}={value!r}" for option, value in options.items())
    yield f"Read it with pandas.read_csv({name!r}{arguments}){doubt}"
    yield from _columns(table)


def _split(lines: list[str], separator: str) -> tuple[str, int, list[list[str]]]:
    """With the number of lines above the header, such as a title."""
    reader = csv.reader(lines, delimiter=separator)
    rows = [(reader.line_num, row) for row in reader]
    filled = [sum(map(bool, map(str.strip, row))) for _, row in rows]
    width = Counter(len(row) for (_, row), cells in zip(rows, filled, strict=True) if cells).most_common(1)
    starts = (
        at
        for at, (_, row) in enumerate(rows[:20])
        if filled[at] and len(row) >= width[0][0] and filled[at] >= min(2, width[0][0])
    )
    start = next(starts, 0)
    return separator, rows[start - 1][0] if start else 0, [row for _, row in rows[start:] if row]


def _regularity(split: tuple[str, int, list[list[str]]]) -> tuple[float, int]:
    """A lone column of decimal commas has a header that doesn't split, so that counts against a separator."""
    _, skipped, rows = split
    width = len(rows[0]) if rows else 0
    is_data = skipped and rows and all(cell.strip().lstrip("-").isdecimal() for cell in rows[0])
    if width < 2:
        return 0.5, -skipped
    return (0 if is_data else sum(len(row) == width for row in rows) / (len(rows) + skipped / 10)), width


def _number_marks(cells: list[str], separator: str) -> tuple[dict[str, Any], str]:
    """1.234 and 1,234 can each be read in two ways, so the other cells decide."""
    unclear = [cell for cell in cells if _GROUPED.fullmatch(cell) and not {".", ","} <= set(cell)]
    clear = set(cells) - set(unclear)
    commas, points = (sum(bool(kind.fullmatch(cell)) for cell in clear) for kind in (_COMMA_DECIMAL, _POINT_DECIMAL))
    numbers = [cell for cell in cells if _GROUPED.match(cell) and not cell.strip("-0123456789.,")]
    has_decimal_comma = commas > points or (not points and separator == ";" and any("," in cell for cell in unclear))
    group = "." if has_decimal_comma else ","
    marks = {"decimal": ","} if has_decimal_comma else {}
    marks |= {"thousands": group} if any(group in cell for cell in numbers) else {}
    for space in " '\xa0\u202f’":
        if any(re.fullmatch(rf"-?\d{{1,3}}({space}\d{{3}})+([.,]\d+)?", cell) for cell in cells):
            marks |= {"thousands": space} | ({} if space.isascii() else {"engine": "python"})
    is_guess = unclear and not (commas or points) and (separator != "," or "," in unclear[0])
    return marks, f" (a guess, as {unclear[0]} can be read in two ways)" if is_guess else ""


def _columns(table: Any) -> Iterator[str]:
    count = f"{len(table):,} rows" if len(table) < _ROWS else f"In its first {_ROWS:,} rows"
    yield f"{count}, with these columns:"
    for name, column in islice(table.items(), _COLUMNS):
        known = column.dropna()
        facts = [_values(known) if len(known) else "empty"]
        facts += [f"{len(column) - len(known):,} missing"] * (0 < len(known) < len(column))
        facts += _strays(known) if column.dtype.kind == "O" else []
        yield f"{name!r} ({column.dtype}): {'; '.join(facts)}"
    if _ends_with_totals(table):
        yield "Its last row is the sum of the rows above. Leave that out of any calculation."
    if len(table.columns) > _COLUMNS:
        yield f"... and {len(table.columns) - _COLUMNS:,} more: {', '.join(map(repr, table.columns[_COLUMNS:]))}"


def _strays(known: Any) -> list[str]:
    """A row of units, a second header or a rule makes a column of numbers text."""
    is_number = known.astype(str).str.fullmatch(r"\s*[-+]?[\d.,]*\d\s*")
    strays = known[~is_number]
    if not (0 < strays.nunique() <= 3 and len(strays) < is_number.sum()):
        return []
    return [
        f"numbers, but for {', '.join(f'{cell!r:.30} in row {row}' for row, cell in strays.drop_duplicates().items())}"
    ]


def _ends_with_totals(table: Any) -> bool:
    numbers = table.dropna(how="all").select_dtypes("number")
    if len(numbers) < 3:
        return False
    last, above = numbers.iloc[-1], numbers.iloc[:-1]
    is_sum = ((last - above.sum()).abs() <= 1e-6 * last.abs()) & (above.fillna(0).ne(0).sum() > 1) & last.ne(0)
    # 1, 2, 3 would end with a total too.
    return bool((is_sum & last.abs().gt(9)).any() and 2 * is_sum.sum() >= last.notna().sum())


def _values(known: Any) -> str:
    if known.dtype.kind in "iuf":
        return " to ".join(
            f"{each:.6g}" if known.dtype.kind == "f" else str(each) for each in (known.min(), known.max())
        )
    if known.dtype.kind in "Mm":
        return f"{known.min()} to {known.max()}".replace(" 00:00:00", "")
    distinct = known.astype(str).unique()
    shown = ", ".join(repr(each[:30]) for each in distinct[: _LISTED_VALUES if len(distinct) <= _LISTED_VALUES else 2])
    return shown if len(distinct) <= _LISTED_VALUES else f"{len(distinct):,} values, such as {shown}"


def _parquet(name: str) -> Iterator[str]:
    import pandas

    yield f"Read it with pandas.read_parquet({name!r})"
    yield from _columns(pandas.read_parquet(name).head(_ROWS))


def _workbook(name: str) -> Iterator[str]:
    import openpyxl

    with Path(name).open("rb") as one, Path(name).open("rb") as other:
        books = [openpyxl.load_workbook(file, read_only=True, data_only=file is other) for file in (one, other)]
        for written, valued in islice(zip(*(book.worksheets for book in books), strict=True), _TABLES):
            rows = zip(*(sheet.iter_rows(max_row=2000, max_col=_COLUMNS) for sheet in (written, valued)), strict=False)
            formulas = [(c, v.value) for pair in rows for c, v in zip(*pair, strict=False) if c.data_type == "f"]
            if firsts := {cell.column: cell for cell, _ in reversed(formulas)}:
                shown = (f"{c.coordinate} {getattr(c.value, 'text', c.value)}" for _, c in sorted(firsts.items())[:8])
                yield f"Sheet {written.title!r} has formulas, such as {', '.join(shown)}"
            if unsaved := sum(value is None for _, value in formulas):
                yield f"{unsaved:,} of them have no values saved, and read as empty: compute them yourself."
    yield from _sheets(name)


def _sheets(name: str) -> Iterator[str]:
    try:
        import pandas
    except ImportError:
        import openpyxl

        for sheet in openpyxl.load_workbook(name, read_only=True).worksheets[:_TABLES]:
            yield f"Sheet {sheet.title!r}: {list(sheet.iter_rows(max_row=4, max_col=_COLUMNS, values_only=True))}"
        return
    with pandas.ExcelFile(name) as book:
        for number, sheet in enumerate(book.sheet_names[:_TABLES]):
            top = book.parse(sheet, header=None, nrows=20)
            filled = list(top.notna().sum(axis=1))
            if not any(filled):
                yield f"Sheet {sheet!r} is empty."
                continue
            header = next(at for at, cells in enumerate(filled) if cells >= min(2, max(filled)))
            yield f"Read a sheet with pandas.read_excel({name!r}, {sheet!r}{f', header={header}' * (header > 0)})"
            if number < 4:
                yield from _columns(book.parse(sheet, header=header, nrows=_ROWS))


def _database(name: str) -> Iterator[str]:
    database = sqlite3.connect(name)
    query = "SELECT name FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT LIKE 'sqlite~_%' ESCAPE '~'"
    tables = [table for (table,) in database.execute(query)]
    yield f"Open it with sqlite3.connect({name!r})"
    for table in tables[:_TABLES]:
        quoted = _quoted(table)
        yield f"Table {table}, {database.execute(f'SELECT count(*) FROM {quoted}').fetchone()[0]:,} rows:"
        links = {row[3]: f"; refers to {row[2]}" for row in database.execute(f"PRAGMA foreign_key_list({quoted})")}
        for _, column, kind, *_ in database.execute(f"PRAGMA table_info({quoted})").fetchall()[:_COLUMNS]:
            source = f"(SELECT {_quoted(column)} AS v FROM {quoted} LIMIT {_ROWS})"
            low, high, missing = database.execute(
                f"SELECT min(v), max(v), count(*) - count(v) FROM {source}"
            ).fetchone()
            some = database.execute(f"SELECT DISTINCT v FROM {source} WHERE v NOT NULL LIMIT {_LISTED_VALUES + 1}")
            listed = [f"{value!r:.30}" for (value,) in some]
            is_few = isinstance(low, str) and len(listed) <= _LISTED_VALUES
            values = "empty" if low is None else ", ".join(listed) if is_few else f"{low!r:.30} to {high!r:.30}"
            yield f"  {column} ({kind}): {values}{f'; {missing:,} missing' * (missing > 0)}{links.get(column, '')}"
    if len(tables) > _TABLES:
        yield f"... and {', '.join(tables[_TABLES:])}"


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _pdf(name: str) -> Iterator[str]:
    import pypdf

    pages = pypdf.PdfReader(name).pages
    yield f"Read it with pypdf.PdfReader({name!r}). Pages: {len(pages):,}."
    yield from _beginning(page.extract_text() for page in islice(pages, 3))


def _word(name: str) -> Iterator[str]:
    import docx

    document = docx.Document(name)
    yield f"Read it with docx.Document({name!r}).iter_inner_content(). Tables: {len(document.tables):,}."
    parts: Iterator[Any] = document.iter_inner_content()
    yield from _beginning(
        "\n".join(" | ".join(c.text for c in row.cells) for row in part.rows[:5])
        if hasattr(part, "rows")
        else part.text
        for part in parts
    )


def _slides(name: str) -> Iterator[str]:
    import pptx

    slides = pptx.Presentation(name).slides
    yield f"Read it with pptx.Presentation({name!r}). Slides: {len(slides):,}."
    yield from _beginning(getattr(shape, "text", "") for slide in slides for shape in slide.shapes)


def _beginning(texts: Iterator[str]) -> list[str]:
    text = "\n".join(islice(filter(str.strip, texts), 40))
    lines = [*filter(str.strip, text[:_TEXT].split("\n")), *["..."] * (len(text) > _TEXT)]
    return lines or ["(no text was found at its start: it may be a scan)"]
