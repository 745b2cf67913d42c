import csv
import gzip
import io
import json
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from conductor.errors import InputError
from conductor.evals.columns import TASK_ROLES, Columns
from conductor.evals.results import BATCH_FIELDS, encode, own_fields
from conductor.evals.tasks import as_text, open_tasks

CLEAN = 'id,question,answer\na,"Größe: what is 1,000 × 3?",3000\nb,What is $\\frac{1}{2}$ of 5?,2.5\n'
WANTED = [("a", "Größe: what is 1,000 × 3?", "3000"), ("b", r"What is $\frac{1}{2}$ of 5?", "2.5")]
OBJECTS = [{"id": id, "input": text, "target": json.loads(target)} for id, text, target in WANTED]
JSONL = "".join(json.dumps(row) + "\n" for row in OBJECTS)
# FUZZ=20000 makes a long run, with a new seed.
FUZZ = int(os.environ.get("FUZZ", 0))
seeded = settings(
    max_examples=FUZZ or 100,
    derandomize=not FUZZ,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)


def load(name, content, *mapped, notify=lambda message: None):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    with open_tasks(name, Columns(TASK_ROLES, mapped), notify) as tasks:
        return list(tasks)


def read(*arguments, **options):
    return [(as_text(task.id), task.text("input"), task.text("target")) for task in load(*arguments, **options)]


def table(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows([("id", "input", "target"), *rows])
    return text.getvalue()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        *[("t.csv", CLEAN.encode(code)) for code in ("utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252")],
        *[("t.csv", CLEAN.replace("\n", end)) for end in ("\r\n", "\r", "\n\n", "\n,,\n", ",,\n")],
        *[("t.csv", table(WANTED, delimiter=delimiter)) for delimiter in ";\t|"],
        ("t.txt", table(WANTED, delimiter="\t").encode("utf-16")),
        ("t.csv", "sep=;\n" + table(WANTED, delimiter=";")),
        ("t.csv", 'Problems,,\n"Class 9b, spring\n\n' + CLEAN),
        ("T.CSV", CLEAN.replace("id,question,answer", " ID , Problem Text:,Answer Key")),
        ("t.csv", CLEAN.replace("\nb,", "\n\ufeffid,question,answer\nb,")),
        ("t.csv.gz", gzip.compress(CLEAN.encode())),
        ("t.jsonl", JSONL),
        ("t.json", JSONL.replace("\n", "\r\n\r\n").encode("utf-16")),
        ("no-suffix", JSONL.replace('"input"', '"Prompt"')),
        ("t.jsonl", "\n".join(json.dumps(row, indent=2) for row in OBJECTS)),
        ("t.json", json.dumps(OBJECTS)),
        ("t.json", json.dumps(OBJECTS, indent=2).replace("\n]", ",\n]")),
        ("t.csv", table(WANTED, delimiter=";").replace("target", "target;marks (most, least)", 1)),
        ("t.csv", table(WANTED).replace("target", "target,notes; links; more", 1)),
        ("t.json", json.dumps({"name": "set", "examples": OBJECTS}, indent=2)),
        ("t.json", json.dumps({"questions": OBJECTS})),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 12 else "",
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(name, content):
    assert read(name, content) == WANTED


@pytest.mark.parametrize(
    ("name", "content"), [("t.txt", "Add 1, 2\n\n {1; 2}\n"), ("t.csv", 'Problem\nAdd 1, 2\n"{1; 2}"\n')]
)
def test_tasks_with_no_id_are_numbered_and_their_commas_are_text(name, content):
    assert read(name, content) == [("1", "Add 1, 2", ""), ("2", "{1; 2}", "")]


@pytest.mark.parametrize(
    ("written", "text"),
    [("0", "0"), ("5.0", "5"), ("1e-7", "0.0000001"), ("NaN", ""), ("false", "false"), ("1e999", "1e999")]
    + [(digits, digits) for digits in ("0.12345678901234567890123", "9" * 5000)],
    ids=lambda value: value[:12],
)
def test_a_numeric_target_keeps_its_value(written, text):
    assert read("t.jsonl", f'{{"input": "x", "target": {written}}}') == [("1", "x", text)]


def test_columns_are_chosen_by_rank_or_by_the_user():
    assert read("t.csv", "problem,solution,answer\np,long,7\n") == [("1", "p", "7")]
    assert read("t.csv", "Nr;Frage;Lösung\n4;p;7\n", "input=frage", "target=Lösung", "id=Nr") == [("4", "p", "7")]
    assert read("t.csv", "id,question,prompt\n1,a,b\n1,c,d\n", "input=prompt", "id=") == [
        ("1", "b", ""),
        ("2", "d", ""),
    ]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", "id,input\n1,a\n2,1,000 + 1\n", "line 3: it has 3 cells"),
        ("t.csv", 'id,input\n1,"a\nb"\n2,"open\n3,c\n', "line 4: its quotes do not pair"),
        ("t.csv", "id,input\n1,a\n\n1,b\n", "line 4: the id '1' is also on line 2"),
        ("t.csv", "input,x,x\na,b,c\n", "line 1: two columns are named 'x'"),
        ("t.csv", "question,prompt\na,b\n", "both 'question' and 'prompt' could be the input"),
        ("t.csv", "2+2,4\n", "no header"),
        ("t.csv", "id,input\n", "holds no rows"),
        ("t.csv", "input\nok\nСколько будет дважды два?\n".encode("cp1251"), "line 3: .* Save the file as UTF-8"),
        ("t.csv", "input\n7 × 6\n".encode() + b"\xe9\n", "line 3: .* not text"),
        ("t.csv", "input\nab".encode("utf-16")[:-1], "line 2: .* not text"),
        ("t.xlsx", b"PK\x03\x04", "Save the sheet as CSV"),
        ("t.jsonl.gz", gzip.compress(JSONL.encode())[:-20], "Can't read"),
        ("t.jsonl", JSONL + '{"input": "cut', "line 3: it is not valid JSON"),
        ("t.jsonl", '{"input": "\\sqrt{2}"}', "line 1: .* backslash is written twice"),
        ("t.jsonl", '{"input": "a", "input": "b"}', "given twice"),
        ("t.jsonl", '{"Frage": "a"}', "Its columns are Frage"),
        ("t.json", '[\n{"input": "a"},\n7]', "line 3: a row must be an object"),
        ("t.json", '[\n{"input": "a"},\n', "not closed"),
        ("t.json", "[" * 100_000, "nested more than"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_an_unreadable_or_ambiguous_file_is_refused_with_the_cause(name, content, message):
    with pytest.raises(InputError, match=message):
        read(name, content)


def test_a_mapped_column_must_exist():
    with pytest.raises(InputError, match="no column named 'Key'"):
        read("t.csv", CLEAN, "target=Key")


def test_a_file_over_the_limit_is_refused_even_if_compressed(monkeypatch):
    monkeypatch.setattr("conductor.evals.lines.MOST_BYTES", 1000)
    for content in (b"x\n" * 600, gzip.compress(b"x\n" * 600)):
        with pytest.raises(InputError, match="over the limit"):
            read("t.txt", content)


@pytest.mark.parametrize(
    ("row", "fault"),
    [
        ('{"input": " "}', "is empty"),
        ('{"input": "\\frac{1}{2}"}', "where \\fra was meant"),
        ('{"input": "a", "check": "done"}', "--column check="),
        ('{"input": "a", "check": "absent.py"}', "can't be read"),
    ],
)
def test_one_bad_task_keeps_its_fault_to_itself(row, fault):
    good, bad = load("t.jsonl", '{"input": "a"}\n' + row)
    assert good.fault is None
    assert bad.fault.startswith("t.jsonl, line 2: ")
    assert fault in bad.fault


def test_a_check_file_is_found_beside_the_tasks():
    Path("set").mkdir()
    Path("set/c.py").write_text("check = bool")
    assert load("set/t.csv", "input,check\na,c.py\n")[0].check == "check = bool"


def test_a_target_with_two_readings_is_named():
    said = []
    read("t.csv", "input;target\na;5,600\n", notify=said.append)
    assert not said
    read("t.csv", "input;target\na;1.234\nb;2,5\n", notify=said.append)
    assert "1.234 on line 2" in said[0]


cells = st.text(st.sampled_from('ab1 ,;|\t"\n\\{}[é×৫\u2028😀'), max_size=12).map(lambda text: f"x{text}".strip())


@seeded
@given(
    st.lists(st.tuples(cells, cells), min_size=1, max_size=4),
    st.sampled_from([",", ";", "\t", "|", "jsonl", "json"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32"]),
    st.sampled_from(["\n", "\r\n"]),
)
def test_what_is_written_is_read_back(pairs, form, encoding, end):
    rows = [(f"t{number}", *pair) for number, pair in enumerate(pairs)]
    objects = [dict(zip(("id", "input", "target"), row, strict=True)) for row in rows]
    if form == "jsonl":
        text = "\n".join(json.dumps(row, ensure_ascii=False) for row in objects)
    elif form == "json":
        text = json.dumps(objects, indent=1)
    else:
        text = "A title\n\n" + table(rows, delimiter=form, lineterminator="\n")
    assert read(f"t.{form if 'json' in form else 'csv'}", text.replace("\n", end).encode(encoding)) == rows


pieces = [
    b'"',
    b",",
    b";",
    b"\n",
    b"\r",
    b"{",
    b"}",
    b"[",
    b"]",
    b"\\ud800",
    b"1e999999999999999999999",
    b"null",
    b"input",
]


@seeded
@given(
    st.sampled_from(
        [CLEAN.encode(), CLEAN.encode("utf-16"), JSONL.encode(), gzip.compress(JSONL.encode(), mtime=0), b""]
    ),
    st.lists(st.tuples(st.integers(0, 200), st.integers(0, 9), st.sampled_from(pieces) | st.binary(max_size=4))),
    st.sampled_from(["t.csv", "t.json", "t.txt"]),
)
def test_a_damaged_file_gives_tasks_or_a_message(content, edits, name):
    for start, length, piece in edits:
        content = content[:start] + piece + content[start + length :]
    try:
        tasks = load(name, content)
    except InputError as error:
        assert name in str(error)
    else:
        for task in tasks:
            assert task.fault or task.text("input")
            assert json.loads(encode(own_fields(task, BATCH_FIELDS)))["input"] == task.value("input")
