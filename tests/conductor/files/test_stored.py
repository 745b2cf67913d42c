"""Stored content: how long it lives, what happens when it is lost, and what earlier releases stored."""

import errno
import json
import sqlite3
import time
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest

from conductor import Conductor, InputError
from conductor.records.store import RunStore
from experts.testing import ScriptedModel
from tests.conductor.files.helpers import apply, notices, printing, turn, write
from tests.conductor.helpers import Solved, conductor
from tests.endpoint import call, final

WRITE = "x = 6 * 7\nfor name in ('a', 'b'):\n    with open(name, 'w') as file: file.write(name * 3)"


def blobs(home):
    return {path.read_bytes(): path for path in home.glob("contents/??/*")}


def test_content_lives_while_any_run_names_it(tmp_path, home):
    given = write(tmp_path, {"given": "given"}) / "given"
    first, stranger = turn(WRITE, files=[given]), turn("pass", files=[given])
    second = turn("print(x)", first)
    assert len([path for path in home.rglob("*") if path.is_file() and path.read_bytes() == b"given"]) == 1
    conductor("runs", "delete", first.run.id)
    assert {b"given", b"aaa"} <= blobs(home).keys()
    conductor("runs", "delete", second.run.id)
    assert b"given" in blobs(home) and b"aaa" not in blobs(home)
    conductor("runs", "delete", stranger.run.id)
    assert not blobs(home) and not list(home.glob("runs/*/"))


def test_a_refused_run_and_one_whose_process_died_leave_nothing(tmp_path, home, monkeypatch):
    write(tmp_path, {"given": "given", "check.py": "def ("})
    with pytest.raises(InputError, match="check"):
        turn("pass", files=[tmp_path / "given"], check=tmp_path / "check.py")
    assert not blobs(home) and not list(home.glob("runs/*/"))
    with closing(RunStore(home)) as store:
        store.workspace("0" * 16).attach([tmp_path / "given"])
        assert (store.prune(time.time()), len(blobs(home))) == (0, 1)  # it may be waiting for its turn
        monkeypatch.setattr("conductor.records.claims._ABANDONED_SECONDS", -5)
        store.prune(time.time())
    assert not blobs(home) and not list(home.glob("runs/*/"))


@pytest.mark.parametrize(
    ("harm", "cause"), [(Path.unlink, "missing"), (lambda path: path.write_text("bad"), "damaged")]
)
def test_lost_content_is_named_and_costs_nothing_else(tmp_path, home, harm, cause):
    project = write(tmp_path / "p", {"given": "given"})
    first = turn(f"import os\nos.chdir('p')\n{WRITE}\nprint(x + len(open('given').read()))", files=[project])
    for content in (b"aaa", b"given"):
        blobs(home)[content].chmod(0o600)
        harm(blobs(home)[content])
    for arguments, name in [(["rerun"], "p/given"), (["apply"], "p/a"), (["export", "--out", tmp_path / "out"], "p/a")]:
        failed = conductor("runs", *arguments, first.run.id)
        assert failed.returncode != 0 and name in failed.stderr and cause in failed.stderr, failed.stderr
    assert [path.name for path in project.iterdir()] == ["given"] and (tmp_path / "out/p/b").read_text() == "bbb"
    second = turn("print(x, [open(name).read() for name in sorted(os.listdir())])", first)
    assert second.run.answer == "42 ['bbb', 'given']" and "p/a" in notices(second) and cause in notices(second)


def test_a_damaged_record_is_named(home):
    first = turn(WRITE)
    (record,) = home.rglob("snapshots.jsonl")
    record.write_text("{]\n")
    with pytest.raises(InputError, match=r"snapshots\.jsonl is damaged"):
        turn("pass", first)
    assert conductor("runs", "show", first.run.id).returncode == 0


def test_on_a_full_disk_the_attachments_are_read_where_they_lie(tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("sandbox.files.contents.Contents.new_file", full)
    done = turn("print(int(open('n').read()) * 2)", files=[write(tmp_path, {"n": "21"}) / "n"])
    assert done.run.answer == "42" and "No space left on device" in notices(done)


@pytest.fixture(params=[1, 3])
def released(request, tmp_path, monkeypatch):
    """What 9b4d955 and 0a1d134 stored. Gives each run's id by its task."""
    text = (Path(__file__).parents[1] / "stored" / f"files_version_{request.param}.json").read_text()
    fixture = json.loads(text.replace("@ROOT@", str(tmp_path)))
    write(tmp_path, dict(sorted(fixture["files"].items(), reverse=True)))  # the user's files are the older
    with closing(sqlite3.connect(tmp_path / "home" / "runs.db")) as database:
        database.executescript("\n".join(fixture["sql"]))
    monkeypatch.setenv("CONDUCTOR_HOME", str(tmp_path / "home"))
    with closing(RunStore(tmp_path / "home")) as store:
        return {each.task: SimpleNamespace(run=each) for each in store.summaries()}


def test_released_runs_open_and_rerun(released, tmp_path):
    for task, answer in {"Sum the upload.": "6", "Add the new sum.": "16", "Mend double.": "passed"}.items():
        run_id = released[task].run.id
        assert task in conductor("runs", "show", run_id).stdout
        assert conductor("runs", "export", run_id, "--out", tmp_path / task).returncode == 0
        again = conductor("runs", "rerun", run_id)
        assert again.returncode == 0 and answer in again.stdout, again.stdout + again.stderr
    assert (tmp_path / "Add the new sum." / "sum.txt").read_text() == "16\n"
    assert "2 * x" in (tmp_path / "Mend double." / "project" / "calc.py").read_text()
    refused = apply(released["Mend double."])
    assert refused.returncode != 0 and "git apply" in refused.stderr


@pytest.mark.parametrize(("released", "mended"), [(1, "Mended."), (3, "Mended")], indirect=["released"])
def test_released_runs_show_the_answers_and_labels_that_they_had(released, mended):
    shown = [json.loads(conductor("runs", "show", released[task].run.id, "--json").stdout) for task in released]
    had = {(run["answer"], run["evidence"]) for run in shown if run.get("answer")}
    assert had == {("6", "computed"), ("16", "computed"), (mended, "checked")}


def test_released_runs_take_follow_ups_and_resume(released, tmp_path):
    conductor("runs", "delete", released["Sum the upload."].run.id)
    later = turn("print(open('d.txt').read().split(), open('sum.txt').read().strip())", released["Add the new sum."])
    assert later.run.answer.startswith("['1', '2', '3', '4'] 16") and later.run.files == []

    asked = Solved(final("It doubles."), options={"follows": released["Mend double."].run.id})
    assert (asked.run.evidence, apply(asked).returncode) == ("claimed", 0)
    assert "2 * x" in (tmp_path / "project/calc.py").read_text() and not (tmp_path / "project/old.txt").exists()

    model = ScriptedModel(call("Python", "print(2 * int(open('n.txt').read()))"), final("42"))
    with Conductor(model, sandbox="local", pool_size=0) as solver:
        assert solver.resume(released["Cut short."].run.id).evidence == "computed"


def test_an_edit_since_a_released_run_is_not_undone(released, tmp_path):
    mine = "def double(x):\n    return x + x  # mine\n"
    time.sleep(0.02)  # format 1 goes by the files' times
    write(tmp_path, {"project/calc.py": mine})
    asked = Solved(printing("pass"), options={"follows": released["Mend double."].run.id})
    assert apply(asked).returncode == 0 and (tmp_path / "project/calc.py").read_text() == mine
