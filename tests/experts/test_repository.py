import pytest

from experts.registry import Registry
from experts.repository.files import Files
from experts.repository.patches import find_patches
from experts.testing import consult

SOURCE = b"def one():\r\n    return 1\r\n\r\n\r\ndef two():\r\n    return 1"


@pytest.fixture
def send(tmp_path):
    (tmp_path / "app").mkdir()
    (tmp_path / "app" / "count.py").write_bytes(SOURCE)
    (tmp_path / "app" / "note.txt").write_bytes("Le café est prêt.\n".encode("cp1252"))
    return lambda instruction: consult(Files(), instruction, files=[tmp_path / "app"], folder=tmp_path / "run")


def edit(name, old, new):
    return f"edit {name}\n<<<<<<< SEARCH\n{old}\n=======\n{new}\n>>>>>>> REPLACE"


@pytest.mark.parametrize(
    ("instruction", "output"),
    [
        ("list", "app/count.py\napp/note.txt"),
        ("list *.py", "app/count.py"),
        ("search def two", "app/count.py:5: def two():"),
        ('search "CAFÉ" in app/count.py', "No line has the text 'CAFÉ'"),
        ("search café", "app/note.txt:1: Le café est prêt."),
        ("read count.py 5-6", "app/count.py, lines 5-6 of 6:\ndef two():\n    return 1"),
        ("read /etc/passwd", "There is no file /etc/passwd."),
        (edit("count.py", "    return 1", "x"), "That text is there 2 times, at lines 2, 6."),
        (edit("count.py", "def too():", "x"), "That text is not in the file. The nearest, from line 5:\ndef two():"),
        (edit("count.py", "def two():", "def two("), "Wrote app/count.py. But app/count.py is no longer valid"),
        ("Please fix it.", "That is no command"),
    ],
)
def test_files_answers(send, instruction, output):
    assert send(instruction).output.startswith(output)


@pytest.mark.parametrize(
    "instruction",
    [
        edit("app/count.py", "def two():\n    return 1", "def two():\n    return 2"),
        "--- a/count.py\n+++ b/count.py\n@@ -40,9 +40,9 @@\n\n def two():\n-    return 1\n+    return 2\n",
        "--- app/count.py\n+++ app/count.py\n@@ -6 +6 @@\n-    return 1\n+    return 2",
    ],
)
def test_an_edit_changes_nothing_else(send, tmp_path, instruction):
    assert send(instruction).files == ["app/count.py"]
    assert (tmp_path / "run/saved/app/count.py").read_bytes() == SOURCE[:-1] + b"2"
    assert (tmp_path / "app" / "count.py").read_bytes() == SOURCE


def test_an_edit_keeps_the_encoding(send, tmp_path):
    send(edit("note.txt", "café", "thé"))
    assert (tmp_path / "run/saved/app/note.txt").read_bytes() == "Le thé est prêt.\n".encode("cp1252")


def test_nothing_is_written_outside(send, tmp_path):
    assert not send("write ../../outside.py\nx = 1").ok
    assert not list(tmp_path.rglob("outside.py"))


def test_a_diff_makes_and_deletes_files(tmp_path):
    diff = "--- /dev/null\n+++ b/new.py\n@@ -0,0 +1 @@\n+x = 1\n--- a/old.py\n+++ /dev/null\n@@ -1 +0,0 @@\n-y\n"
    changes = [patch.changes({"old.py": tmp_path}) for patch in find_patches(diff)]
    assert changes == [{"new.py": b"x = 1\n"}, {"old.py": None}]


@pytest.mark.parametrize("name", ["Shell", "Bash", "Linux Terminal", "Test Runner", "Code Interpreter", "File Editor"])
def test_a_name_that_promises_execution_is_never_a_persona(name):
    entry = Registry().find(name)
    assert (entry.expert, bool(entry.problem)) == (None, True)
