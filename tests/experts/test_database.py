import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from experts.database import NewerFormatError, open_database, transaction

FIRST = {"items": ["CREATE TABLE items (a)", "INSERT INTO items VALUES (1)"]}
SECOND = {**FIRST, "wider": ["ALTER TABLE items ADD b DEFAULT 2"]}


def rows(path, migrations):
    with closing(open_database(path, migrations)) as database:
        return database.execute("SELECT * FROM items").fetchall()


def test_each_migration_runs_once_and_an_older_release_refuses_the_result(tmp_path):
    path = tmp_path / "new" / "a.db"
    assert rows(path, FIRST) == [(1,)]
    assert rows(path, SECOND) == rows(path, SECOND) == [(1, 2)]
    with pytest.raises(NewerFormatError, match="version 2"):
        rows(path, FIRST)


def test_a_migration_that_fails_changes_nothing(tmp_path):
    rows(tmp_path / "a.db", FIRST)
    with pytest.raises(sqlite3.OperationalError):
        rows(tmp_path / "a.db", {**SECOND, "broken": ["DROP TABLE items", "NONSENSE"]})
    assert rows(tmp_path / "a.db", FIRST) == [(1,)]


def test_threads_may_race_to_create_and_write(tmp_path):
    def add(_):
        with closing(open_database(tmp_path / "a.db", FIRST)) as database, transaction(database):
            (count,) = database.execute("SELECT a FROM items").fetchone()
            database.execute("UPDATE items SET a = ?", [count + 1])

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(add, range(40)))
    assert rows(tmp_path / "a.db", FIRST) == [(41,)]
