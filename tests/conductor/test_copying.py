"""`conductor runs copy`, and the addresses of a shared store."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from conductor import InputError
from conductor.records.run import Request
from conductor.records.store import RunStore
from conductor.records.stored import Hold, Order, StoreError
from conductor.settings import load_settings
from experts.memory.store import FileNotebook
from tests.conductor.files.helpers import turn, write
from tests.conductor.helpers import conductor
from tests.services import PASSWORD, query


def everything(store):
    runs = [store.load(each.id) for each in store.summaries()]
    files = [store.workspace(each.summary.id, each).files() for each in runs]
    return runs, [{name: path.read_bytes() for name, path in each.items()} for each in files]


def test_a_home_is_copied_whole_and_once(postgres, home, tmp_path, monkeypatch):
    first = turn(
        "x = bytes(range(256)) * 4096\nopen('a', 'w').write('aaa')", files=[write(tmp_path, {"n": "21"}) / "n"]
    )
    FileNotebook(home).use("n", lambda notes: [notes.store(key, f"{key}\0 runs") for key in "ab"], write=True)
    FileNotebook(home / "owners" / "them").use("n", lambda notes: notes.store("theirs", "1"), write=True)
    with closing(RunStore(home)) as source:
        source.shelf("them").put("file-1", "{}", b"sent")
        source.place(Order(request=(queued := Request(task="?", strategy="standard"))), Hold(queued.id))
        before, notes = everything(source), conductor("memory", "export").stdout
    monkeypatch.setenv("CONDUCTOR_DATABASE_URL", url := postgres.new_database())
    monkeypatch.setenv("CONDUCTOR_FILES_URL", str(tmp_path / "shared"))
    assert "runs: 2, notes: 3, uploads: 1" in conductor("runs", "copy").stderr
    assert "runs: 0, notes: 0, uploads: 0" in conductor("runs", "copy").stderr

    monkeypatch.setenv("CONDUCTOR_HOME", str(tmp_path / "another"))
    with closing(load_settings().open_store()) as target:
        assert everything(target) == before
        assert target.shelf("them").content("file-1").read_bytes() == b"sent"
        assert target.notebook("them").use("n", lambda notes: notes.recall("theirs"), write=False).value == "1"
        assert [note.key for note in target.notebook("").use("n", lambda notes: notes.search("running b"), False)] == [
            "b",
            "a",
        ]
    assert conductor("memory", "export").stdout == notes
    assert query(url, "SELECT args ->> 'run_id' FROM procrastinate_jobs") == [(queued.id,)]
    assert turn("print(len(x), open('a').read())", first).run.answer == "1048576 aaa"
    assert "nothing to copy" in conductor("runs", "copy").stderr


@pytest.mark.parametrize("version", [1, 3])
def test_a_released_home_is_copied_and_reruns(database_url, version, tmp_path, monkeypatch):
    text = (Path(__file__).parent / "stored" / f"files_version_{version}.json").read_text()
    fixture = json.loads(text.replace("@ROOT@", str(tmp_path)))
    write(tmp_path, dict(sorted(fixture["files"].items(), reverse=True)))
    with closing(sqlite3.connect(tmp_path / "home" / "runs.db")) as database:
        database.executescript("\n".join(fixture["sql"]))
    assert conductor("runs", "copy", env={"CONDUCTOR_HOME": tmp_path / "home"}).returncode == 0
    with closing(RunStore(tmp_path / "home")) as source, closing(load_settings().open_store()) as target:
        assert everything(target) == everything(source)
        [found] = target.summaries(search="add the new sum")
    assert "16" in conductor("runs", "rerun", found.id).stdout


def test_a_later_format_is_left_alone(database_url):
    assert conductor("runs", "list").returncode == 0
    query(database_url, "UPDATE conductor SET value = '99' WHERE name = 'format'")
    with closing(load_settings().open_store()) as store, pytest.raises(StoreError, match="upgrade metaconductor"):
        store.summaries()


def test_the_databases_password_is_a_secret_of_every_run(database_url):
    assert turn(f"print({PASSWORD!r})").run.answer == "[secret]"


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"database_url": "mysql://u:hunter2@127.0.0.1/d"}, "postgresql://"),
        ({"database_url": "postgresql://u:a@hunter2@127.0.0.1/d"}, "%40"),
        ({"database_url": "postgresql://u:hunter2/a@127.0.0.1/d"}, "%2F"),
        ({"database_url": "postgresql://u:hunter2%zz@127.0.0.1/d"}, "stray %"),
        ({"database_url": "postgresql://u:[hunter2@127.0.0.1/d"}, "postgresql://"),
        ({"files_url": "s3://u:hunter2@bucket?secret=1"}, "endpoint and region"),
        (
            {"database_url": "postgresql://127.0.0.1:1/d", "files_url": "s3://u:hunter2@b?endpoint=127.0.0.1:1"},
            "such as https://",
        ),
        ({"files_url": "relative/hunter2"}, "absolute path"),
        ({"files_url": "/hunter2"}, "needs database_url"),
    ],
)
def test_a_bad_address_is_refused_without_being_shown(settings, cause):
    with pytest.raises(InputError, match=cause) as caught:
        load_settings(**settings).open_store()
    assert "hunter2" not in str(caught.value)


def test_a_file_that_was_found_may_not_name_a_store_and_a_worker_needs_one(tmp_path):
    assert "CONDUCTOR_DATABASE_URL" in conductor("worker", cwd=tmp_path).stderr
    (tmp_path / "conductor.toml").write_text('database_url = "postgresql://u:hunter2@127.0.0.1/d"\nfiles_url = "/f"')
    refused = conductor("worker", cwd=tmp_path).stderr
    assert all(word in refused for word in ("trust", "database_url", "files_url")) and "hunter2" not in refused
