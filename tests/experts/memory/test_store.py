import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from experts import ExpertError
from experts.memory.store import FileNotes, namespaces, open_notes


@pytest.fixture
def database(tmp_path):
    with open_notes(tmp_path) as opened:
        yield opened


def filled(database, values, namespace="work"):
    notes = FileNotes(database, namespace)
    with notes.transaction():
        for key, value in values.items():
            notes.store(key, value)
    return notes


def found(notes, text):
    return [note.key for note in notes.search(text)]


@pytest.mark.parametrize(
    ("value", "query"),
    [
        ("Two primes", "PRIME"),
        ("running cities", "run"),
        ("running cities", "city"),
        ("she plays", "play"),
        ("Café in der Straße", "cafe"),
        ("Café in der Straße", "STRASSE"),
        ("Ответ равен пяти", "ответ"),
        ("我住在北京的郊区", "北京"),
        ("我的猫喜欢鱼", "猫"),
        ("猫喜欢鱼", "那只猫呢"),
        ("用Python写的", "python"),
        ("東京タワーに行きました", "タワー"),
        ("ผมชอบกินข้าวผัด", "ข้าว"),
        ("서울에서 살아요", "서울"),
        ("मुझे किताब पसंद है", "किताब"),
        ("ＦＵＬＬ width", "full"),
        ("ship it 🚀", "🚀"),
    ],
)
def test_search_in_any_script(database, value, query):
    assert found(filled(database, {"k1": value, "k2": "other 上海 कुत्ता ปลา"}), query) == ["k1"]


@pytest.mark.parametrize("query", ['"cat', "cat*", "NOT cat", "cat AND dog", "NEAR(cat dog)", "terms:cat", "-cat\0^'"])
def test_search_text_is_never_syntax(database, query):
    assert found(filled(database, {"k1": "a cat", "k2": "a catalogue"}), query) == ["k1"]


@pytest.mark.parametrize("query", ["", '"', "*", "()", "zebra"])
def test_nothing_matches(database, query):
    assert found(filled(database, {"k": "a cat"}), query) == []


def test_more_words_rarer_words_and_keys_rank_higher(database):
    values = {"both": "red fox", "rare": "old fox", **{f"k{number}": "red hat" for number in range(3)}}
    notes = filled(database, {**values, "hen": "a bird", "other": "a hen"})
    assert found(notes, "red fox") == ["both", "rare", "k2", "k1", "k0"]
    assert found(notes, "hen") == ["hen", "other"]


def test_an_old_note_is_found_among_many_with_its_common_words(database):
    crowd = {f"k{number}": ["red hat", "old fox"][number % 2] for number in range(1000)}
    notes = filled(database, {"wanted": "red fox", **crowd})
    assert found(notes, "the red fox")[0] == "wanted"
    assert found(notes, "red") == ["k998", "k996", "k994", "k992", "k990"]


def test_a_replaced_or_forgotten_note_is_not_found(database):
    notes = filled(database, {"Best_Move": "knight", "N": "upper", "n": "lower"})
    assert notes.store("best move", "bishop")
    assert (found(notes, "knight"), found(notes, "bishop")) == ([], ["best move"])
    assert notes.forget("BEST MOVE")
    assert found(notes, "bishop") == []
    assert [note.value for note in notes] == ["upper", "lower"]


def test_namespaces_never_see_each_other(database):
    mine = filled(database, {"k": "shared mine"}, "a")
    theirs = filled(database, {"k": "shared theirs", "only": "secret"}, "a%' OR 1 --")
    assert [note.value for note in mine.search("shared secret")] == ["shared mine"]
    assert (mine.recall("only"), mine.forget("only"), len(mine), len(mine.newest(9))) == (None, False, 1, 1)
    assert FileNotes(database, "A").search("shared") == list(FileNotes(database, "A")) == []
    assert theirs.forget_all() == 2
    assert namespaces(database) == ["a"]
    assert found(filled(database, {"new": "note"}, "successor"), "secret") == []


def test_a_version_1_file_opens(tmp_path):
    with closing(sqlite3.connect(tmp_path / "memory.db")) as old:
        old.executescript(Path(__file__).with_name("version_1.sql").read_text(encoding="utf-8"))
    with open_notes(tmp_path) as database:
        notes = FileNotes(database, "work")
        assert namespaces(database) == ["play", "work"]
        assert notes.recall("plan").value == "factor it\ncheck the primes"
        assert [found(notes, query) for query in ("prime", "北京", "moves")] == [["plan"], ["城市"], ["best move"]]
        assert notes.store("plan", "guess")
        assert found(notes, "prime") == []


def test_a_newer_or_damaged_file_is_refused_and_left_alone(tmp_path):
    path = tmp_path / "memory.db"
    with open_notes(tmp_path) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(ExpertError, match="upgrade metaconductor"), open_notes(tmp_path):
        pass
    path.write_text("not a database" * 100)
    with pytest.raises(ExpertError, match=r"memory\.db can't be used"), open_notes(tmp_path):
        pass
    assert path.read_text() == "not a database" * 100


WRITER = """
import pathlib, sys
from experts.memory.store import FileNotes, open_notes
folder, name, count = sys.argv[1:]
print("ready", flush=True)
input()
for number in range(int(count)):
    with open_notes(pathlib.Path(folder)) as database, (notes := FileNotes(database, "work")).transaction():
        notes.store(f"{name}x{number}", "first half")
        notes.store(f"{name}y{number}", "second half")
    print(number, flush=True)
"""


def writers(folder, count):
    """Four, which start together on a file that isn't there yet."""
    processes = [
        subprocess.Popen([sys.executable, "-c", WRITER, folder, name, str(count)], stdin=-1, stdout=-1, text=True)
        for name in "abcd"
    ]
    assert [process.stdout.readline() for process in processes] == ["ready\n"] * 4
    for process in processes:
        print(file=process.stdin, flush=True)
    return dict(zip("abcd", processes, strict=True))


def test_several_processes_write_at_once(tmp_path):
    for process in writers(tmp_path, 25).values():
        process.communicate(timeout=120)
        assert process.returncode == 0
    with open_notes(tmp_path) as database:
        assert len(FileNotes(database, "work")) == 200


def test_sigkill_loses_nothing_acknowledged_and_halves_nothing(tmp_path):
    acknowledged = {}
    for name, process in writers(tmp_path, 10**9).items():
        seen = [process.stdout.readline() for _ in range(5)]
        process.kill()
        acknowledged[name] = int([*seen, *process.communicate()[0].split()][-1])
    with open_notes(tmp_path) as database:
        notes = FileNotes(database, "work")
        keys = {note.key for note in notes}
        assert {key.replace("x", "y") for key in keys if "x" in key} == {key for key in keys if "y" in key}
        for name, last in acknowledged.items():
            assert {f"{name}x{number}" for number in range(last + 1)} <= keys
            assert found(notes, f"{name}x{last}") == [f"{name}x{last}"]
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        database.execute("INSERT INTO note_index (note_index) VALUES ('integrity-check')")
