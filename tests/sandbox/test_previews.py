"""What a model is shown of workbooks, and of text as people save it."""

import datetime
import zipfile

import openpyxl
import pytest

from sandbox.files.previews import describe


def test_a_workbook_shows_its_sheets_and_columns(tmp_path):
    book = openpyxl.Workbook()
    book.active.title = "Sales"
    for row in (["Report"], [], ["day", "city, region", "销售额"], [datetime.date(2026, 1, 2), None, 1.5]):
        book.active.append(row)
    book.create_sheet("Empty")
    book.save(tmp_path / "upload")
    heading, *lines = describe({"Book.XLSX": tmp_path / "upload"}).splitlines()
    assert heading.endswith("KiB, Excel workbook)")
    assert [line.removeprefix("  | ") for line in lines] == [
        "Sheet 'Sales', 4 rows by 3 columns:",
        "row 1: Report",
        'row 3: day,"city, region",销售额',
        "row 4: 2026-01-02,,1.5",
        "Sheet 'Empty':",
    ]


def test_a_damaged_or_huge_workbook_is_said_to_be(tmp_path):
    (tmp_path / "a").write_text("a,b")
    with zipfile.ZipFile(tmp_path / "b", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", bytes(9 << 20))
    assert "can't be opened as a workbook" in describe({"a.xlsx": tmp_path / "a"})
    assert "too large to preview" in describe({"b.xlsx": tmp_path / "b"})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_text_in_any_usual_encoding(tmp_path, encoding):
    (tmp_path / "a").write_bytes(("ville;prix\r\n" + "Orléans;3 €\r\n" * 2000).encode(encoding))
    heading, *lines = describe({"a.csv": tmp_path / "a"}).splitlines()
    assert lines[:2] == ["  | ville;prix", "  | Orléans;3 €"]
    assert heading.endswith("KiB)" if encoding == "utf-8" else f"KiB, {encoding})")
