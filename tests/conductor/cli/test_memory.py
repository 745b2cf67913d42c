import json
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from conductor.cli.memory import app
from conductor.errors import ConductorError, InputError
from experts.memory.store import FileNotes, open_notes

VALUE = "two\nlines \x1b[2J 北京"


def memory(*arguments):
    return CliRunner().invoke(app, arguments, catch_exceptions=False)


@pytest.fixture
def notes(home):
    with open_notes(home) as database:
        for namespace, key, value in [("work", "a", "1"), ("work", "b", VALUE), ("play", "a", "2")]:
            with (opened := FileNotes(database, namespace)).transaction():
                opened.store(key, value)


def exported(*arguments):
    rows = map(json.loads, memory("export", *arguments).stdout.splitlines())
    return [(row["namespace"], row["key"], row["value"]) for row in rows]


def test_with_no_notes():
    assert (memory().stdout, memory("export").stdout, memory("list", "--json").stdout) == ("", "", "[]\n")
    assert "--namespace" in memory().stderr


def test_list(notes):
    assert memory().stdout == memory("list").stdout == "play  1 note\nwork  2 notes\n"
    assert memory("list", "work").stdout.endswith("  b = two\\nlines \\x1b[2J 北京\n")
    assert json.loads(memory("list", "--json").stdout)[1] == {"namespace": "work", "notes": 2}
    assert [note["value"] for note in json.loads(memory("list", "work", "--json").stdout)] == ["1", VALUE]


def test_export(notes):
    assert exported() == [("play", "a", "2"), ("work", "a", "1"), ("work", "b", VALUE)]
    assert exported("play") == [("play", "a", "2")]


def test_delete(notes):
    assert memory("delete", "work", "a").stderr == "Deleted 1 note.\n"
    assert exported() == [("play", "a", "2"), ("work", "b", VALUE)]
    memory("delete", "work", "--all")
    assert exported() == [("play", "a", "2")]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["delete", "work"], "--all"),
        (["delete", "work", "a", "--all"], "--all"),
        (["delete", "work", "c"], "no note with the key 'c'"),
        (["delete", "wrok", "--all"], "Those with notes: 'play', 'work'"),
        (["export", ""], "no namespace ''"),
    ],
)
def test_bad_usage_loses_nothing(notes, arguments, cause):
    with pytest.raises(InputError, match=cause):
        memory(*arguments)
    assert len(exported()) == 3


def test_a_damaged_file_is_named(home):
    (home / "memory.db").write_text("not a database" * 100)
    with pytest.raises(ConductorError, match=r"memory\.db"):
        memory("list")


def test_a_note_that_the_expert_stored_outlasts_its_process():
    command = [sys.executable, "-m", "conductor", "expert", "Memory", "store a = 1", "--namespace", "work"]
    subprocess.run(command, check=True, capture_output=True, timeout=120)
    assert exported() == [("work", "a", "1")]
