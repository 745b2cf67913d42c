import asyncio
import hashlib
import os
import random
from pathlib import Path
from types import SimpleNamespace

import pytest

from sandbox import Limits, Workspace
from sandbox.files.snapshot import laid_over
from tests.sandbox.helpers import BACKENDS, CONFINING, opened

pytestmark = pytest.mark.anyio


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root


def contents(files):
    return {name: path.read_text() for name, path in files.items()}


@pytest.fixture
async def run():
    async with opened("restricted") as sandbox:  # the quickest to start, and it moves files as the others do

        async def run(workspace, code):
            execution = await sandbox.run(f"import os, shutil\nfrom pathlib import Path\n{code}", workspace=workspace)
            assert execution.status == "ok", execution.stderr
            return execution

        yield run


def test_names(tmp_path, monkeypatch):
    skipped = [".git/config", "env/pyvenv.cfg", "env/x.py", "__pycache__/a.pyc", ".env", ".env.local", "conductor.toml"]
    project = write(tmp_path / "project", dict.fromkeys(["a.py", "tests/test_a.py", *skipped], ""))
    (project / "outside").symlink_to(write(tmp_path, {"secret": ""}) / "secret")
    (project / "inside").symlink_to("a.py")
    (project / "disguised").symlink_to(".env")
    (project / "loop").symlink_to(".")
    os.mkfifo(project / "pipe")
    names = ["a.py", "inside", "tests/test_a.py"]
    workspace = Workspace(tmp_path / "run")
    assert workspace.attach([project]).left_out == [
        f"project/{n}" for n in (".env", ".env.local", "conductor.toml", "outside")
    ]
    assert list(workspace.files()) == [f"project/{name}" for name in names]
    assert list(Workspace(tmp_path / "second", [project / ".env", project / ".env"]).files()) == [".env"]
    monkeypatch.chdir(project)
    assert list(Workspace(tmp_path / "third", [Path(), Path("tests")]).files()) == names


async def test_a_folder_keeps_its_names_when_resumed_from_elsewhere(tmp_path, monkeypatch, run):
    project = write(tmp_path / "project", {"a.py": ""})
    monkeypatch.chdir(project)
    await run(Workspace(tmp_path / "run", [Path()]), "Path('a.py').write_text('new')")
    monkeypatch.chdir(tmp_path)
    assert contents(Workspace(tmp_path / "run", [project]).files()) == {"a.py": "new"}


def test_bad_attachments(tmp_path):
    write(tmp_path, {"a/x": "1", "b/x": "2", "c/x/y": "3", "new\nline": ""})
    os.mkfifo(tmp_path / "pipe")
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(2**30 + 1)
    for names, message in [
        (["missing"], "missing: No such file"),
        (["a/x", "b/x"], "each would be named x"),
        (["a/x", "c/x"], "a folder of the same name"),
        (["pipe"], "neither a file nor a folder"),
        (["huge"], "limited to 1.0 GiB"),
        (["new\nline"], "name is not allowed"),
    ]:
        with pytest.raises(ValueError, match=message):
            Workspace(tmp_path / "run", [tmp_path / name for name in names])


def test_describe(tmp_path):
    folder = write(tmp_path / "d", {"a.csv": "x,y\n" * 9, "b.bin": "\0\1", "c.txt": "\x1b" + "w" * 5000})
    lines = Workspace(tmp_path / "run", [folder]).describe().splitlines()
    assert lines[:9] == [
        "d/a.csv (36 bytes)",
        *["  | x,y"] * 5,
        "  | ...",
        "d/b.bin (2 bytes, binary)",
        "d/c.txt (4.9 KiB)",
    ]
    assert lines[9] == "  | \ufffd" + "w" * 119 + "..."
    write(folder, {f"many/{number}": "line " * 9999 for number in range(200)})
    text = Workspace(tmp_path / "second", [folder]).describe()
    assert len(text) < 4000 and text.endswith("163 more files")
    assert Workspace(tmp_path / "third").describe() == ""


async def test_changes_persist_and_resume(tmp_path, run):
    given = write(tmp_path / "d", {"keep": "k", "edit": "e", "drop": "d", "same": "s"})
    workspace = Workspace(tmp_path / "run", [given])
    code = "Path('d/edit').write_text('E'); Path('d/same').write_text('s'); os.remove('d/drop'); os.makedirs('a/b')"
    assert (await run(workspace, code)).files == ["d/edit"]
    resumed = Workspace(tmp_path / "run", [given])
    assert (await run(resumed, "Path('a/b/new').write_text('n')")).files == ["a/b/new"]
    assert contents(resumed.files()) == {"a/b/new": "n", "d/edit": "E", "d/keep": "k", "d/same": "s"}
    await run(resumed, "Path('d/edit').write_text('e'); Path('d/drop').write_text('d'); shutil.rmtree('a')")
    assert resumed.outputs() == {}
    assert (await run(resumed, "print(os.listdir(), len(os.listdir('d')))")).stdout == "['d'] 4\n"


async def test_any_series_of_changes_matches_a_real_folder(tmp_path, run):
    step = """
import contextlib, random
def listing():
    return sorted((str(path), path.read_text()) for path in Path().rglob("*") if path.is_file())
print(listing())
choose = random.Random({seed}).choice
for _ in range(4):
    path = Path(choose(["d", "d/a", "d/a/b", "d/c", "d/c/e", "x", "x/y"]))
    with contextlib.suppress(OSError):
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    with contextlib.suppress(OSError):
        if kind := choose(["", "folder", "1", "2", "2"]):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.mkdir() if kind == "folder" else path.write_text(kind)
print(listing())
"""
    given, last = write(tmp_path / "d", {"a/b": "1", "c": "1"}), "[('d/a/b', '1'), ('d/c', '1')]"
    for seed in range(25):
        workspace = Workspace(tmp_path / "run", [given])
        found, left = (await run(workspace, step.format(seed=seed))).stdout.splitlines()
        assert found == last
        assert str(sorted(contents(workspace.files()).items())) == (last := left)


async def test_concurrent_executions_keep_each_other_s_files(tmp_path, run):
    workspace = Workspace(tmp_path / "run")
    code = "os.makedirs('d', exist_ok=True); Path('d/{0}').write_text('{0}'); Path('all').write_text('{0}' * 10**6)"
    await asyncio.gather(*(run(workspace, code.format(number)) for number in range(8)))
    files = contents(workspace.files())
    assert len(set(files.pop("all"))) == 1
    assert files == {f"d/{number}": str(number) for number in range(8)}


async def test_export_spares_originals_and_follows_no_link(tmp_path, run, monkeypatch):
    out = write(tmp_path / "out", {"a.txt": "original", ".env": "key"})
    elsewhere = write(tmp_path / "elsewhere", {"target": "untouched"})
    (out / "folder").symlink_to(elsewhere)
    (out / "link").symlink_to(elsewhere / "target")
    monkeypatch.chdir(out)
    workspace = Workspace(tmp_path / "run", [Path()])
    names = ["a.txt", "a.new.txt", ".env", "folder/target", "link"]
    await run(workspace, f"os.mkdir('folder')\nfor name in {names}: Path(name).write_text(name)")
    expected = {".env.new": ".env", "a.new.txt": "a.new.txt", "a.new.new.txt": "a.txt"}
    expected |= {"folder.new/target": "folder/target", "link.new": "link"}
    assert {name: (out / name).read_text() for name in workspace.export(out)} == expected
    assert workspace.write_to(Path(), workspace.made())["a.txt"] == Path("a.new.new.txt")
    assert [(out / name).read_text() for name in ("a.txt", ".env", "link")] == ["original", "key", "untouched"]


async def test_a_fork_is_a_view_apart(tmp_path, run):
    given = write(tmp_path / "given", {"test_a.py": "original"})
    parent = Workspace(tmp_path / "run", [given / "test_a.py"])
    await run(parent, "for name in ('test_a.py', 'conftest.py', 'a.py', 'b'): Path(name).write_text('made')")
    snapshot = laid_over(parent.snapshot, {**parent.originals, "conftest.py": None})
    fork = parent.fork(tmp_path / "fork", snapshot, {"b/answer": b"42"})
    await run(parent, "Path('a.py').write_text('later')")
    assert contents(fork.files()) == {"a.py": "made", "b/answer": "42", "test_a.py": "original"}
    await run(fork, "open('a.py', 'a').write('!'); os.remove('test_a.py')")
    assert contents(fork.files()) == {"a.py": "made!", "b/answer": "42"}
    assert contents(parent.files()) == {"a.py": "later", "b": "made", "conftest.py": "made", "test_a.py": "made"}
    with pytest.raises(ValueError, match="not allowed"):
        parent.fork(tmp_path / "other", {}, {"../x": b""})


async def test_what_is_not_kept_is_named(tmp_path, run):
    workspace = Workspace(tmp_path / "run")
    execution = await run(
        workspace, "os.mkfifo('pipe'); open('a\\nb', 'w').close(); os.mkdir('.git'); open('.git/x', 'w')"
    )
    assert execution.files == []
    assert "'pipe' was not kept" in execution.stderr and "'a\\nb' was not kept" in execution.stderr


@pytest.mark.parametrize("backend", CONFINING)
async def test_200_mb_go_in_and_out_on_top_of_the_limits(tmp_path, backend):
    block = random.Random(0).randbytes(10**6)
    with (tmp_path / "big").open("wb") as file:
        file.writelines([block] * 200)
    workspace = Workspace(tmp_path / "run", [tmp_path / "big"])
    async with opened(backend) as sandbox:
        limits = Limits(memory_mib=128, disk_mib=16)
        execution = await sandbox.run("open('big', 'ab').write(b'!')", workspace=workspace, limits=limits)
    assert execution.files == ["big"], execution
    with workspace.outputs()["big"].open("rb") as file:
        assert hashlib.file_digest(file, "sha1").digest() == hashlib.sha1(block * 200 + b"!").digest()
    for path in (tmp_path / "big", workspace.outputs()["big"]):
        path.unlink()


@pytest.mark.parametrize("backend", BACKENDS)
async def test_pytest_runs_on_an_attached_project(tmp_path, backend):
    test = "from calc import add\ndef test_add(tmp_path):\n    assert add(1, 2) == 3"
    project = write(tmp_path / "project", {"src/calc.py": "add = int.__add__", "tests/test_calc.py": test})
    code = "import pytest; assert pytest.main(['-q']) == 0"
    if backend != "restricted":
        code += "\nimport subprocess, sys; subprocess.run([sys.executable, '-m', 'pytest', '-q'], check=True)"
    async with opened(backend) as sandbox:
        execution = await sandbox.run(
            code, workspace=Workspace(tmp_path / "run", [project]), limits=Limits(timeout=120)
        )
    assert (execution.status, execution.files) == ("ok", []), execution
    assert "1 passed" in execution.stdout and "warning" not in execution.stdout


@pytest.mark.parametrize("backend", CONFINING)
async def test_figures_come_back(tmp_path, backend):
    if backend != "docker":
        pytest.importorskip("matplotlib")
    code = """import matplotlib.pyplot as plt
plt.plot([1]); plt.show()
plt.plot([2]); plt.savefig("named.png"); plt.show()
plt.plot([3]); print("done")"""
    workspace = Workspace(tmp_path / "run")
    async with opened(backend) as sandbox:
        execution = await sandbox.run(code, workspace=workspace, limits=Limits(timeout=120))
    assert execution.files == ["figure-1.png", "figure-2.png", "named.png"], execution
    assert all(path.read_bytes().startswith(b"\x89PNG") for path in workspace.outputs().values())


@pytest.mark.parametrize(
    ("attached_mib", "limits", "machine_mib", "memory_mib"),
    [
        (1, Limits(), 16384, 1024),
        (200, Limits(timeout=5), 16384, 2000),
        (200, Limits(), 3000, 1500),
        (200, Limits(), 1024, 1024),
        (200, Limits(memory_mib=1024), 16384, 1024),
    ],
)
def test_memory_that_was_not_set_grows_with_attachments(
    tmp_path, monkeypatch, attached_mib, limits, machine_mib, memory_mib
):
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(total=machine_mib << 20))
    with (tmp_path / "data.csv").open("wb") as file:
        file.truncate(attached_mib << 20)
    fitted = Workspace(tmp_path / "state", [tmp_path / "data.csv"]).fit(limits)
    assert dict(fitted) == {**dict(limits), "memory_mib": memory_mib}
