"""Repeats, graders of the user's own, and the suites whose tasks have files."""

import io
import json
import tarfile
from importlib.metadata import EntryPoint, EntryPoints

import pytest

from conductor.evals.graders.named import grade_named
from conductor.evals.report.rows import read_results
from conductor.evals.report.summary import compare
from tests.conductor.helpers import conductor
from tests.endpoint import Endpoint, final


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "tasks.csv").write_text("id,input,target,topic\n1,One?,1,a\n2,Two?,2,b\n")
    return tmp_path


def batch(folder, source, *replies, flags=()):
    with Endpoint(*replies) as endpoint:
        common = [
            "--model",
            "m",
            "--base-url",
            endpoint.url,
            "--no-self-check",
            "--concurrency",
            1,
            "--out",
            "out.jsonl",
        ]
        done = conductor("batch", source, *common, *flags)
    return done, [json.loads(line) for line in (folder / "out.jsonl").read_text().splitlines()], endpoint.requests


def test_repeats_add_runs_but_do_not_narrow_the_interval_as_new_tasks_would(folder):
    done, _, _ = batch(folder, "tasks.csv", final("1"), final("0"))
    assert "not used: topic" in done.stderr
    once = compare(read_results([folder / "out.jsonl"]), None)[0].summaries[0].accuracy
    _, rows, requests = batch(folder, "tasks.csv", *map(final, "1100"), flags=["--repeats", 3])
    assert (len(rows), len(requests)) == (6, 4)
    assert compare(read_results([folder / "out.jsonl"]), None)[0].summaries[0].accuracy == pytest.approx(once)


def test_a_model_judges(folder, monkeypatch):
    monkeypatch.setenv("CONDUCTOR_JUDGE_MODEL", "big")
    replies = final("one"), "Not WRONG. Mark: RIGHT", final("three"), "RIGHT? No.\n**WRONG**"
    _, rows, requests = batch(folder, "tasks.csv", *replies, flags=["--grader", "judge"])
    assert ([row["verdict"] for row in rows], [each["model"] for each in requests]) == (
        ["correct", "wrong"],
        ["m", "big"] * 2,
    )


def is_short(task, target, output):
    return len(output) < 2, "by length"


@pytest.mark.parametrize("grader", ["mine.py", "short"])
def test_a_grader_from_a_file_or_a_plugin(folder, monkeypatch, grader):
    (folder / "mine.py").write_text("def grade(input, target, output):\n    return len(output) < 2, 'by length'\n")
    plugins = EntryPoints([EntryPoint("short", f"{__name__}:is_short", "conductor.graders")])
    monkeypatch.setattr("conductor.evals.graders.own.entry_points", lambda group: plugins)
    _, rows, _ = batch(folder, "tasks.csv", final("7"), final("77"), flags=["--grader", grader])
    assert [(row["verdict"], row["detail"]) for row in rows] == [("correct", "by length"), ("wrong", "by length")]


def test_quixbugs_is_judged_by_its_tests_and_hides_its_solutions(folder, home):
    files = {
        "python_programs/one.py": "def one():\n    return 2\n",
        "correct_python_programs/one.py": "SOLUTION",
        "python_testcases/test_one.py": "from python_programs.one import one\ndef test_one(): assert one() == 1\n",
    }
    (cache := home / "cache/quixbugs-4257f44").mkdir(parents=True)
    with tarfile.open(cache / "quixbugs.tar.gz", "w:gz") as archive:
        for name, text in files.items():
            (member := tarfile.TarInfo(f"QuixBugs-4257f44/{name}")).size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    _, rows, requests = batch(folder, "quixbugs", "```python\ndef one():\n    return 1\n```")
    assert ([(row["id"], row["verdict"]) for row in rows], "correct_python" in str(requests)) == (
        [("one", "correct")],
        False,
    )


def test_dabench_attaches_each_table_and_names_its_licence(folder, home):
    (cache := home / "cache/dabench-d02d18a/da-dev-tables").mkdir(parents=True)
    (cache / "a b.csv").write_text("1\n2\n")
    question = {"id": 0, "question": "Sum.", "constraints": "", "format": "@total[n]", "file_name": "a b.csv"}
    (cache.parent / "da-dev-questions.jsonl").write_text(json.dumps(question))
    (cache.parent / "da-dev-labels.jsonl").write_text(json.dumps({"id": 0, "common_answers": [["total", "3.00"]]}))
    done, rows, _ = batch(folder, "dabench", "```python\nsubmit(total=sum(map(int, open('a b.csv'))))\n```")
    assert (rows[0]["verdict"], "commercial" in done.stderr) == ("correct", True)


@pytest.mark.parametrize(
    ("output", "verdict"),
    [
        ("@r[0.50], @kind[Linear]", "correct"),
        ("kind: linear\nr: 0.5", "correct"),
        ("(0.5, linear)", "correct"),
        ("(linear, 0.5)", "wrong"),
        ("@r[0.504] @kind[linear]", "wrong"),
        ("@r[0.5]", "wrong"),
    ],
)
def test_named_values(output, verdict):
    assert grade_named("@r[x] @kind[y]", '{"kind": "linear", "r": "0.50"}', output)[0] == verdict
