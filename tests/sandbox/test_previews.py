"""What a model is shown of tables, databases and documents, and of text as people save it."""

import datetime
import re
import sqlite3
from contextlib import closing

import docx
import openpyxl
import pandas
import pypdf
import pytest
from reportlab.pdfgen.canvas import Canvas

from sandbox import Limits, Options, Workspace, open_sandbox
from sandbox.files.previews import describe
from sandbox.profiling import profile

pytestmark = pytest.mark.anyio


@pytest.fixture
async def sandbox():
    opened = await open_sandbox(Options(sandbox="local", pool_size=0))
    yield opened
    await opened.aclose()


@pytest.fixture
def preview(sandbox, tmp_path, monkeypatch):
    (folder := tmp_path / "given").mkdir()
    monkeypatch.chdir(folder)

    async def preview():
        workspace = Workspace(tmp_path / "run", [folder])
        await profile(workspace, sandbox, Limits())
        return workspace.describe()

    return preview


def write(name, content):
    with open(name, "wb") as file:  # noqa: PTH123
        file.write(content)


async def test_the_call_that_is_shown_reads_each_table_rightly(preview):
    tables = {
        "plain.csv": b"day,city,sum\n01.02.2026,Koln,1234.5\n02.02.2026,Bonn,\n",
        "german.csv": "day;city;sum\r\n01.02.2026;Köln;1.234,5\r\n02.02.2026;Bonn;\r\n".encode("cp1252"),
        "titled.csv": "Sales\n\nday\tcity\tsum\n01.02.2026\tKöln\t1 234,50\n02.02.2026\tBonn\t\n".encode("utf-16"),
        "quoted.csv": b'Sales,,\nday,city,sum\n01.02.2026,"Koln, DE","1,234.50"\n02.02.2026,Bonn,\n',
    }
    for name, content in tables.items():
        write(name, content)
    shown = await preview()
    calls = re.findall(r"Read it with (.*)", shown)
    assert len(calls) == len(tables)
    for call in calls:
        table = eval(call, {"pandas": pandas})
        assert (table["sum"].sum(), table["day"][0]) == (1234.5, "01.02.2026"), call
    assert shown.count("'sum' (float64): 1234.5 to 1234.5; 1 missing") == len(tables)
    assert "'city' (str): 'Köln', 'Bonn'" in shown


async def test_what_has_two_readings_is_said_to_be_a_guess(preview):
    write("a.csv", b"n;sum\na;1,234\nb;2,500\n")
    write("b.csv", "miasto\nŁódź\nGdańsk\nWrocław\nŚwinoujście\nKraków\n".encode("cp1250"))
    shown = await preview()
    assert "1,234 can be read in two ways" in shown
    assert "Łódź" in shown or "by a guess" in shown


async def test_a_workbook_shows_its_sheets_columns_and_formulas(preview):
    book = openpyxl.Workbook()
    book.active.title = "Sales"
    for row in (["Report"], [], ["day", "销售额", "twice"], [datetime.date(2026, 1, 2), 1.5, "=B4*2"]):
        book.active.append(row)
    book.create_sheet("Empty")
    book.save("Book.XLSX")
    shown = await preview()
    parts = ("C4 =B4*2", "no values saved", "'Sales', header=2)", "'销售额' (float64): 1.5 to 1.5", "'Empty' is empty")
    assert [part for part in parts if part not in shown] == []


async def test_a_database_that_is_still_open_is_attached_whole(preview, sandbox, tmp_path):
    with closing(sqlite3.connect("shop.db", isolation_level=None)) as database:
        database.executescript("CREATE TABLE 'my orders' (n INT, kind TEXT); PRAGMA journal_mode = WAL")
        database.executemany("INSERT INTO 'my orders' VALUES (?, ?)", [(n, "a" if n else None) for n in range(5)])
        shown = await preview()
    assert "Table my orders, 5 rows:\n    n (INT): 0 to 4\n    kind (TEXT): 'a'; 1 missing" in shown
    assert "-wal" not in shown
    reading = """import sqlite3
database = sqlite3.connect('shop.db')
print(database.execute('SELECT count(*) FROM "my orders"').fetchall())"""
    workspace = Workspace(tmp_path / "closed", [tmp_path / "given/shop.db"])
    execution = await (interpreter := sandbox.interpreter(workspace)).run(reading)
    await interpreter.aclose()
    assert (execution.stdout, execution.files) == ("[(5,)]\n", [])


async def test_documents_show_their_first_text_and_bad_files_say_so(preview):
    (canvas := Canvas("a.pdf")).drawString(50, 700, "Invoice 17")
    canvas.save()
    (locked := pypdf.PdfWriter("a.pdf")).encrypt("secret", algorithm="RC4-128")
    locked.write("locked.pdf")
    (document := docx.Document()).add_table(1, 1).cell(0, 0).text = "In a table"
    document.save("b.docx")
    for name in ("c.xlsx", "d.sqlite", "e.docx"):
        write(name, b"a,b" * 100)
    shown = await preview()
    assert ("Invoice 17" in shown, "In a table" in shown, shown.count("it can't be read")) == (True, True, 4)


async def test_a_file_past_the_limit_is_not_looked_into(preview, monkeypatch):
    monkeypatch.setattr("sandbox.profiling._LARGEST_MIB", 0)
    write("a.csv", b"a\n1\n")
    assert "not looked into" in await preview()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_text_in_any_usual_encoding(tmp_path, encoding):
    (tmp_path / "a").write_bytes(("ville;prix\r\n" + "Orléans;3 €\r\n" * 2000).encode(encoding))
    heading, *lines = describe({"a.csv": tmp_path / "a"}).splitlines()
    assert lines[:2] == ["  | ville;prix", "  | Orléans;3 €"]
    assert heading.endswith("KiB)") if encoding == "utf-8" else ("by a guess" in heading) == (encoding == "cp1252")


@pytest.mark.parametrize(
    ("rows", "said"),
    [
        ("item,cost\na,10.5\nb,20\nSumme,30.5\n", "last row is the sum"),
        ("item,cost\n,EUR\na,10.5\nb,20\n", "numbers, but for 'EUR' in row 0"),
        ("item,cost\n---,---\na,10.5\nb,20\n", "numbers, but for '---' in row 0"),
        ("item, cost\na, 10.5\nb, 20\n", "'cost' (float64): 10.5 to 20"),
        ("item;cost\na;1\u202f200,50\nb;20,00\n", "'cost' (float64): 20 to 1200.5"),
    ],
)
async def test_rows_that_are_not_data_are_pointed_out(preview, rows, said):
    write("a.csv", rows.encode())
    write("plain.csv", b"id,cost\n1,10\n2,20\n3,40\n")
    odd, _, plain = (await preview()).partition("plain.csv (")
    assert said in odd and "last row" not in plain and "but for" not in plain
