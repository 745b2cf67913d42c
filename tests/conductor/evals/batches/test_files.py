import json
from pathlib import Path

import pytest

from tests.conductor.evals.batches.harness import read_rows
from tests.endpoint import final

TASKS, OUT = Path("set/t.jsonl"), Path("out.jsonl")
BATCH = f"batch {TASKS} --out {OUT} --strategy conductor --attempts 1"


@pytest.fixture(autouse=True)
def files(folder, endpoint):
    endpoint.replies = [lambda body: final(4)]
    Path("set/data").mkdir(parents=True)
    Path("set/data/a.csv").write_text("fruit\nquince\n")
    Path("set/b; c.txt").write_text("medlar\n")
    Path("set/d.txt").write_text("damson\n")


def write(*rows):
    TASKS.write_text(
        "".join(json.dumps({"id": n, "input": "Count.", "target": 4} | row) + "\n" for n, row in enumerate(rows))
    )


@pytest.mark.parametrize(
    ("row", "shown"),
    [
        ({"files": ["data/a.csv", "b; c.txt"]}, ["quince", "medlar"]),
        ({"files": '["data/a.csv", "d.txt"]'}, ["quince", "damson"]),
        ({"Files": "data/a.csv; d.txt"}, ["quince", "damson"]),
        ({"file": "b; c.txt"}, ["medlar"]),
        ({"file_name": "data"}, ["quince"]),
        ({"file_name": ""}, []),
    ],
)
def test_a_rows_files_are_attached_from_the_task_files_folder(conductor, endpoint, row, shown):
    write(row)
    assert conductor(BATCH).status == 0
    assert [word for word in ("quince", "medlar", "damson") if word in json.dumps(endpoint.requests)] == shown


@pytest.mark.parametrize(
    ("cell", "cause"), [("absent.csv", "No such file"), (7, "neither a path"), ("link", "outside")]
)
def test_a_file_that_cannot_be_attached_fails_its_task_alone(conductor, endpoint, home, cell, cause):
    (home / "private.txt").write_text("private")
    Path("set/link").symlink_to(home / "private.txt")
    write({"files": cell}, {})
    assert conductor(BATCH).status == 1
    bad, good = sorted(read_rows(OUT), key=lambda row: row["id"])
    assert (bad["verdict"], good["verdict"], len(endpoint.requests)) == ("error", "correct", 1)
    assert cause in bad["detail"]
    assert conductor(f"{BATCH} --column files=").status == 0


def test_a_task_is_solved_again_when_its_file_changes_but_not_when_it_moves(conductor, endpoint):
    write({"file": "data"}, {"file": "d.txt"})
    conductor(BATCH)
    Path("set/data/a.csv").write_text("fruit\nsloe\n")
    Path("set").rename("moved")
    assert conductor(BATCH.replace("set/", "moved/")).status == 0
    assert ["sloe" in json.dumps(request) for request in endpoint.requests] == [False, False, True]


def test_the_everyday_suite_brings_its_files_and_its_grader(conductor, endpoint):
    assert conductor("batch everyday:tune --strategy conductor --attempts 1").status == 0
    rows = read_rows(Path("everyday-tune.results.jsonl"))
    assert [row["grader"] for row in rows] == ["parts"] * 20
    names = [Path(name).name for row in rows for name in row.get("files", [])]
    assert names
    assert all(name in json.dumps(endpoint.requests) for name in names)
