"""The diff, `--apply` and `--out`: what was tested arrives whole, and nothing of the user's is lost."""

import errno
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from conductor import ConductorError
from conductor.changes.apply import apply as apply_to_disk
from conductor.records.store import RunStore
from tests.conductor.files.helpers import apply, git, notices, tree, turn, write
from tests.conductor.helpers import Solved, conductor
from tests.endpoint import Endpoint, call, final
from tests.sandbox.helpers import DOCKER

LINES = "".join(f"line {number}\n" for number in range(20))
PATHS = "import os, shutil\nfrom pathlib import Path\n"


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(root := write(tmp_path / "project", {"main.py": LINES, "other.txt": "other\n"}))
    return root


def editing(code, earlier=None, **options):
    return turn(PATHS + code, earlier, **({} if earlier else {"files": ["."]}) | options)


def replacing(name, old, new):
    return f"Path({name!r}).write_text(Path({name!r}).read_text().replace({old!r}, {new!r}))\n"


def solve(code, *flags):
    with Endpoint(call("Python", f"```python\n{PATHS}{code}\n```"), final("Done.")) as endpoint:
        return conductor("solve", "Do it.", "--model", "m", "--base-url", endpoint.url, "--no-self-check", *flags)


@pytest.mark.parametrize("attached", [".", "main.py"])
def test_what_the_user_added_to_an_applied_file_is_kept(project, attached):
    first = solve(
        "Path('helper.py').write_text('A\\n')\n" + replacing("main.py", "line 1\n", "1\n"),
        "--file",
        attached,
        "--apply",
    )
    assert (first.returncode, (project / "helper.py").read_text()) == (0, "A\n"), first.stderr
    write(project, {"helper.py": "A\nMINE\n"})
    second = solve(
        replacing("main.py", "line 9", "9") + "assert 'MINE' in open('helper.py').read()",
        "--follow-up",
        "last",
        "--apply",
    )
    assert second.returncode == 0 and "AssertionError" not in second.stderr
    assert (project / "helper.py").read_text() == "A\nMINE\n"
    assert (project / "main.py").read_text() == LINES.replace("line 1\n", "1\n").replace("line 9", "9")


def test_an_edit_made_meanwhile_is_merged_and_reaches_the_next_turn(project):
    write(project, {"main.py": LINES.encode() + b"caf\xe9\n"})
    done = editing("Path('main.py').write_bytes(Path('main.py').read_bytes().replace(b'line 1\\n', b'run\\n'))")
    write(project, {"main.py": LINES.replace("line 15", "mine").encode() + b"caf\xe9\n"})
    (project / "main.py").chmod(0o750)
    assert apply(done).returncode == 0
    merged = LINES.replace("line 1\n", "run\n").replace("line 15", "mine").encode() + b"caf\xe9\n"
    assert ((project / "main.py").read_bytes(), (project / "main.py").stat().st_mode & 0o777) == (merged, 0o750)
    assert editing("print(b'mine' in Path('main.py').read_bytes())", done).run.answer == "True"


@pytest.mark.parametrize(
    ("code", "meanwhile", "named"),
    [
        (
            replacing("main.py", "line 3", "run"),
            lambda root: write(root, {"main.py": LINES.replace("line 3", "me")}),
            "main.py",
        ),
        (replacing("main.py", "line 3", "run"), lambda root: (root / "main.py").unlink(), "main.py"),
        ("os.remove('main.py')", lambda root: write(root, {"main.py": f"{LINES}mine\n"}), "main.py"),
        ("Path('new').write_text('run')", lambda root: write(root, {"new": "mine"}), "new"),
        ("Path('.env').write_text('run')", lambda root: write(root, {".env": "KEY=1"}), ".env"),
        ("shutil.rmtree('d'); Path('d').write_text('')", lambda root: write(root, {"d/.env": "KEY=1"}), "d"),
        (
            "Path('d/x').write_text('run')",
            lambda root: (shutil.move(root / "d", root.parent), (root / "d").symlink_to("../d")),
            "d",
        ),
    ],
)
def test_a_clash_is_named_and_nothing_is_applied(project, code, meanwhile, named):
    write(project, {"d/a": "a"})
    done = editing(f"Path('other.txt').write_text('run')\n{code}")
    meanwhile(project)
    before, refused = tree(project.parent), apply(done)
    assert refused.returncode != 0 and f"Nothing was applied: {project / named} " in refused.stderr
    assert tree(project.parent) == before


def test_large_files_are_applied_too(project):
    rows = {name: "".join(f"{name},{n}\n" for n in range(60_000)) for name in ("a.csv", "b.csv")}
    write(project, rows)
    code = "Path('all.csv').write_text(open('a.csv').read() + open('b.csv').read())\n"
    code += "os.remove('a.csv'); os.remove('b.csv')"
    assert solve(code, "--file", ".", "--apply").returncode == 0
    assert [path.name for path in project.glob("*.csv")] == ["all.csv"]
    assert (project / "all.csv").read_text() == "".join(rows.values())


@pytest.mark.parametrize("attached", [".", "link"])
def test_removing_a_link_leaves_its_target(project, attached):
    (project / "link").symlink_to("other.txt")
    assert solve("os.remove('link')", "--file", attached, "--apply").returncode == 0
    assert sorted(tree(project)) == ["main.py", "other.txt"]


def test_the_user_s_own_tests_pass_afterwards(project):
    test = """import os, pathlib, shop
def test_all():
    assert shop.price == 2 and os.path.islink("shop.py")
    assert pathlib.Path("table.bin").read_bytes() == bytes(range(256))
    assert pathlib.Path("conf").read_text() == "file" and pathlib.Path("other.txt/in").read_text() == "folder"
    assert os.path.isdir("empty")
"""
    write(project, {"lib/real.py": "price = 1\n", "test_it.py": test, "conf/old": "old"})
    (project / "shop.py").symlink_to("lib/real.py")
    code = """Path('shop.py').write_text('price = 2\\n'); Path('table.bin').write_bytes(bytes(range(256)))
shutil.rmtree('conf'); Path('conf').write_text('file'); os.mkdir('empty')
os.remove('other.txt'); os.mkdir('other.txt'); Path('other.txt/in').write_text('folder')"""
    done = solve(code, "--file", ".", "--tests", "test_it.py", "--apply")
    assert (done.returncode, "Evidence: checked" in done.stderr, "GIT binary" in done.stderr) == (0, True, False)
    own = [sys.executable, "-c", "import test_it; test_it.test_all()"]
    assert subprocess.run(own, cwd=project).returncode == 0


@pytest.mark.parametrize("backend", [DOCKER])
def test_a_script_that_is_made_executable_is_so_afterwards(project, backend):
    write(
        project,
        {"build": "#!/bin/sh\nexit 0\n", "check.py": "import subprocess\nsubprocess.run('./build', check=True)"},
    )
    done = editing("os.chmod('build', 0o755)", test_command="python check.py", settings={"sandbox": backend})
    assert (done.run.evidence, "new mode 100755" in done.run.diff, apply(done).returncode) == ("checked", True, 0)
    assert subprocess.run("./build").returncode == 0


def test_what_is_applied_is_what_was_tested_and_the_next_turn_goes_on_from_it(project):
    write(
        project,
        {
            "calc.py": "def double(x):\n    return x\n",
            "test_calc.py": (test := "from calc import double\ndef test_it(): assert double(2) == 4\n"),
        },
    )
    mended = "def double(x):\n    return 2 * x"
    options = {"files": ["."], "tests": "test_calc.py"}
    first = Solved(call("Shell", "echo > test_calc.py"), f"```python\n{mended}\n```", options=options)
    asked = Solved(final("It multiplies."), options={"follows": first.run.id})
    assert (asked.run.evidence, asked.run.diff, asked.run.total_diff) == ("claimed", None, first.run.diff)
    again = Solved(f"```python\n{mended.replace('2 * x', 'x + x')}\n```", options={"follows": asked.run.id})
    assert apply(again).returncode == 0
    assert ("x + x" in (project / "calc.py").read_text(), (project / "test_calc.py").read_text()) == (True, test)


@pytest.mark.parametrize("is_needed", [False, True])
def test_a_file_outside_the_project_stops_an_apply_only_if_the_tests_need_it(project, monkeypatch, is_needed):
    write(project, {"calc.py": "x = 0\n", "test_calc.py": "import calc\ndef test_it(): assert calc.x == 1\n"})
    monkeypatch.chdir(project.parent)
    fix = "from beside import x" if is_needed else "x = 1"
    code = f"Path('beside.py').write_text('x = 1'); Path('project/calc.py').write_text({fix!r})"
    done = solve(code, "--file", "project", "--tests", "project/test_calc.py", "--apply")
    assert "Evidence: checked" in done.stderr and not (project.parent / "beside.py").exists()
    assert (done.returncode != 0, "only with beside.py" in done.stderr) == (is_needed, is_needed)
    assert (project / "calc.py").read_text() == ("x = 0\n" if is_needed else fix)


KILLED = """
import os, pathlib, signal, sys
from conductor.__main__ import main
renames, rename = iter(range(int(sys.argv.pop()))), pathlib.Path.rename
def dying(source, target):
    if next(renames, None) is None:
        os.kill(os.getpid(), signal.SIGKILL)
    return rename(source, target)
pathlib.Path.rename = dying
main()
"""


def killed_after(renames, solved):
    command = [sys.executable, "-c", KILLED, "runs", "apply", solved.run.id, str(renames)]
    assert subprocess.run(command).returncode == -9


@pytest.mark.parametrize("renames", [0, 5, 402])
def test_after_a_kill_the_next_command_undoes_it(project, home, renames):
    before = tree(write(project, {f"many/{number}": "old" for number in range(300)} | {"gone/a": "a"}))
    done = editing(
        "shutil.rmtree('gone'); os.mkdir('a'); Path('a/b').touch()\n"
        "for path in Path('many').iterdir(): path.write_text('new')"
    )
    killed_after(renames, done)
    assert tree(project) != before
    assert "has been undone" in conductor("runs", "list").stderr
    assert (tree(project), list((home / "applying").iterdir())) == (before, [])
    assert sorted(path.name for path in project.iterdir()) == ["gone", "main.py", "many", "other.txt"]
    assert apply(done).returncode == 0 and {path.read_text() for path in project.glob("many/*")} == {"new"}


def test_an_edit_after_the_kill_is_kept_with_the_old_file(project):
    killed_after(3, editing("Path('main.py').write_text('run'); Path('other.txt').write_text('run')"))
    write(project, {"main.py": "run, and then mine"})
    said = conductor("runs", "list").stderr
    assert [(project / name).read_text() for name in ("main.py", "other.txt")] == ["run, and then mine", "other\n"]
    (old,) = project.glob(".conductor-apply-*/*main.py")
    assert old.read_text() == LINES and old.name in said.replace("\n", "")


def test_a_full_disk_changes_nothing(project, monkeypatch):
    done, before = editing("Path('main.py').write_text('run'); Path('other.txt').write_text('run')"), tree(project)
    copy = shutil.copyfile

    def filling(source, target):
        if list(Path(target).parent.glob("0.new")) != [Path(target)]:
            raise OSError(errno.ENOSPC, "No space left on device")
        return copy(source, target)

    monkeypatch.setattr(shutil, "copyfile", filling)
    with pytest.raises(ConductorError, match="Nothing was applied: No space left"):
        apply_to_disk(RunStore(Path(os.environ["CONDUCTOR_HOME"])).workspace(done.run.id), project.parent / "home")
    assert tree(project) == before and sorted(path.name for path in project.iterdir()) == ["main.py", "other.txt"]


CHANGES = r"""
for name in ("a\tb", "a b", "é.txt", "crlf.txt", "latin.txt", "latin.crlf", "blob.bin", "rows.csv"):
    Path(name).write_bytes(Path(name).read_bytes().replace(b"1", b"one"))
os.rename("main.py", "moved.py"); os.symlink("moved.py", "link")
os.remove("other.txt"); os.symlink("a b", "other.txt")
shutil.rmtree("d"); Path("d").write_text("no end"); Path("empty").touch()
"""


@pytest.mark.parametrize(("object_format", "rows"), [("sha1", 10), ("sha256", 40_000)])
def test_git_makes_of_the_diff_what_apply_does(project, tmp_path, object_format, rows):
    files = {
        "a\tb": "1\n",
        "a b": "1\n",
        "é.txt": "é1\n",
        "crlf.txt": "1\r\n2\r\n",
        "blob.bin": b"\x001",
        "d/in": "in\n",
    }
    files |= {"latin.txt": b"\xe9 1\r\n", "latin.crlf": b"\xe9 1\r\n2\r\n", ".gitattributes": "*.crlf text eol=crlf\n"}
    write(project, files | {"rows.csv": "".join(f"{number},{number % 2}\n" for number in range(rows))})
    git(project, "init", f"--object-format={object_format}")
    git(project, "add", ".")
    copy = shutil.copytree(project, tmp_path / "copy")
    done = solve(CHANGES, "--file", ".", "--apply", "--diff", tmp_path / "all.diff")
    assert done.returncode == 0 and (project / "link").is_symlink(), done.stderr
    diff = (tmp_path / "all.diff").read_bytes()
    assert b"rename to moved.py" in diff
    git(copy, "apply", "-", input=diff)
    assert tree(copy) == tree(project)


def test_a_diff_past_what_a_run_keeps_is_still_whole_in_its_file(project, tmp_path, monkeypatch):
    monkeypatch.setattr("conductor.changes.diff.MOST_SHOWN_MIB", 1)
    done = editing("Path('big').write_text('row\\n' * 400_000); Path('main.py').write_text('')")
    assert ("main.py" in done.run.diff, "big" in done.run.diff, "changes to: big" in notices(done)) == (
        True,
        False,
        True,
    )
    solve("pass", "--follow-up", done.run.id, "--diff", tmp_path / "all.diff")
    assert (tmp_path / "all.diff").read_text().count("+row") == 400_000


def test_out_and_diff_write_over_nothing_of_the_user_s(project, tmp_path):
    out = write(tmp_path / "out", {"figure-1.png": "another run's", "notes.md": "mine"})
    done = turn("for name in ('figure-1.png', 'notes.md'): open(name, 'w').write('new')", out=out)
    assert [(out / name).read_text() for name in ("figure-1.png", "notes.md")] == ["another run's", "mine"]
    assert [Path(path).read_text() for path in done.run.saved.values()] == ["new", "new"]

    refused = solve("pass", "--file", ".", "--diff", out / "notes.md")
    assert (refused.returncode, "notes.md" in refused.stderr, (out / "notes.md").read_text()) == (2, True, "mine")
    for text in ("first", "second"):
        solve(f"Path('main.py').write_text({text!r})", "--file", ".", "--diff", out / "fix.diff")
    assert "+first" in (out / "fix.diff.1").read_text() and "+second" in (out / "fix.diff").read_text()
