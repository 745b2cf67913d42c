import pytest

from conductor.dialects.briefing import Briefing
from conductor.dialects.habits import find_parts
from experts import ExpertError
from experts.registry import Entry, Registry
from experts.repository.definitions import updated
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


def saved(tmp_path, name):
    return (tmp_path / "run/saved/app" / name).read_bytes().decode()


@pytest.mark.parametrize("rest", ["# ... rest of the file unchanged ...", "# the others stay", ""])
def test_a_write_that_would_lose_code_is_refused(send, rest):
    reply = send(f"write app/count.py\ndef one():\n    return 2\n{rest}")
    assert (reply.ok, reply.files) == (False, [])


def test_replace_means_it_and_keeps_the_line_ends(send, tmp_path):
    send("replace app/count.py\ndef one():\n    return 2")
    assert saved(tmp_path, "count.py") == "def one():\r\n    return 2\r\n"


PAGE = "# Use\n\n```sh\nrun\n```\n\nOr:\n\n```\nwalk\n```\n\nThe end."


@pytest.mark.parametrize(
    "reply",
    [
        f"Expert Files:\n```\nwrite app/README.md\n{PAGE}\n```",
        f'Expert Files:\n"""\nwrite app/README.md\n```markdown\n{PAGE}\n```\n"""',
        f"Expert Files: write app/README.md\n```markdown\n{PAGE}\n```",
    ],
)
def test_a_page_with_fences_of_its_own_is_written_whole(send, tmp_path, reply):
    files = Entry("Files", expert=Files())
    (part,) = find_parts(reply, Briefing("", [files], files))
    send(part.call.instruction)
    assert saved(tmp_path, "README.md") == f"{PAGE}\n"


def test_a_divider_may_be_a_line_of_the_file(send, tmp_path):
    (tmp_path / "app/a.rst").write_text("Heading\n=======\nText\n")
    send(edit("a.rst", "Heading\n=======\nText", "Heading\n=======\nMore"))
    assert saved(tmp_path, "a.rst") == "Heading\n=======\nMore\n"


def test_a_hunk_goes_under_its_heading_or_is_refused(send, tmp_path):
    diff = "--- a/count.py\n+++ b/count.py\n@@ -3 +3 @@{}\n-    return 1\n+    return 2"
    assert "2 places" in send(diff.format("")).output
    send(diff.format(" def two():"))
    assert saved(tmp_path, "count.py") == f"{SOURCE[:-1].decode()}2"


def test_a_rename_is_made_beside_an_edit(send):
    rename = (
        "diff --git a/app/note.txt b/app/n.txt\nsimilarity index 100%\nrename from app/note.txt\nrename to app/n.txt\n"
    )
    reply = send(f"{rename}--- a/count.py\n+++ b/count.py\n@@ -6 +6 @@\n-    return 1\n+    return 2")
    assert reply.output.startswith("Wrote app/n.txt, app/count.py. Removed app/note.txt.")


MODULE = '''"""Shop."""
import os

RATE = 1


class Cart:
    def add(self):
        """Adds."""
        return 1

    def drop(self):  # stays
        return 2


# About total.
def total():
    return 3
'''


@pytest.mark.parametrize(
    ("new", "old_part", "new_part"),
    [
        ("def add(self):\n    return 9", "return 1", "return 9"),
        ("class Cart:\n    def drop(self):  # stays\n        return 9", "return 2", "return 9"),
        (
            "class Cart:\n  def size(self):\n    return 0",
            "return 2\n",
            "return 2\n\n    def size(self):\n      return 0\n",
        ),
        ("RATE = 2\ndef total():\n    return 3\nx = total()\nprint(x)", "RATE = 1", "RATE = 2"),
        ("def new():\n    return 4", "return 3\n", "return 3\n\n\ndef new():\n    return 4\n"),
    ],
)
def test_definitions_are_put_in_their_places(new, old_part, new_part):
    assert updated("shop.py", MODULE, new) == MODULE.replace(old_part, new_part)


def test_with_the_imports_and_helpers_that_they_need():
    new = "import math, os\nimport unused\ndef half():\n    return math.pi\ndef total():\n    return half()"
    expected = MODULE.replace("os\n", "os\nimport math, os\n").replace("return 3", "return half()")
    assert updated("shop.py", MODULE, new) == expected.replace(
        "# About", "def half():\n    return math.pi\n\n\n# About"
    )


def test_a_body_with_a_gap_is_refused():
    with pytest.raises(ExpertError, match="would replace real lines"):
        updated("shop.py", MODULE, "def total():\n    check()\n    # ... as before")
