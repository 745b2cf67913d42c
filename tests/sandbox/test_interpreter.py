"""Interpreters, beyond the conformance suite. All back ends share this code."""

import asyncio
import errno
import shutil
from contextlib import aclosing
from pathlib import Path

import pytest

from sandbox import SandboxError, Workspace
from sandbox.idle import Idle, Kernel
from tests.sandbox.helpers import eventually, held, opened

pytestmark = pytest.mark.anyio


@pytest.fixture
async def sandbox():
    async with opened("local") as sandbox:
        yield sandbox


@pytest.fixture
def workspace(tmp_path):
    (tmp_path / "n.txt").write_text("1")
    return Workspace(tmp_path / "run" / "files", [tmp_path / "n.txt"])


@pytest.fixture
async def interpreter(sandbox, workspace):
    async with aclosing(sandbox.interpreter(workspace)) as interpreter:
        yield interpreter


async def printed(interpreter, code):
    execution = await interpreter.run(code)
    assert (execution.status, execution.stderr) == ("ok", "")
    return execution.stdout.strip()


async def test_a_traceback_shows_each_step_s_own_lines(interpreter, sandbox):
    code = "def f():\n    return 1 / 0\nf()"
    assert (await interpreter.run(code)).stderr == (await sandbox.run(code)).stderr
    later = (await interpreter.run("pass\npass\nf()")).stderr
    assert '"<script 2>", line 3, in <module>\n    f()\n  File "<script>", line 2, in f\n    return 1 / 0' in later


async def test_files_go_both_ways_between_steps(interpreter, sandbox, workspace):
    assert (await interpreter.run("import os\nlog = open('log', 'w')\n_ = log.write('a')")).files == ["log"]
    for text in "bcd":  # the same size, within one tick of the clock
        assert (await interpreter.run(f"log.seek(0)\n_ = log.write({text!r})")).files == ["log"]
    assert workspace.files()["log"].read_text() == "d"
    await sandbox.run("import os; os.remove('n.txt'); os.mkdir('d'); open('d/new', 'w').close()", workspace=workspace)
    assert await printed(interpreter, "sorted(os.listdir()), os.listdir('d')") == "(['d', 'log'], ['new'])"
    await printed(interpreter, "import shutil; shutil.rmtree('d')")
    assert list(workspace.files()) == ["log"]


async def test_an_edited_module_is_imported_afresh(interpreter):
    for value in (1, 2):
        code = f"with open('mine.py', 'w') as file: file.write('x = {value}')\nimport mine\nmine.x"
        assert await printed(interpreter, code) == str(value)


async def test_threads_finish_and_pools_last(interpreter):
    code = "import threading, concurrent.futures as c\npool = c.ThreadPoolExecutor(1)\npool.submit(int).result()\n"
    assert await printed(interpreter, f"{code}threading.Timer(0.05, print, ['late']).start()") == "late"
    assert await printed(interpreter, "pool.submit(abs, -2).result()") == "2"


async def test_a_copy_of_the_workspace_has_the_variables_and_runs_no_step_again(
    interpreter, sandbox, workspace, tmp_path
):
    double = "n = int(open('n.txt').read()) * 2\nwith open('n.txt', 'w') as file: file.write(str(n))\nseen.append(n)"
    await printed(interpreter, f"seen = []\n{double}")
    workspace.add({"n.txt": b"10"})
    await printed(interpreter, double)
    workspace.add({"n.txt": b"7"})
    await interpreter.aclose()
    copy = Workspace(shutil.copytree(workspace.folder, tmp_path / "copy"), [tmp_path / "n.txt"])
    async with aclosing(sandbox.interpreter(copy)) as heir:
        assert await printed(heir, "seen, open('n.txt').read()") == "([2, 20], '7')"


async def test_cancelling_undoes_a_step_and_closing_leaves_nothing(interpreter):
    await printed(interpreter, "x = 1")
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(interpreter.run("x = 2\nimport time; time.sleep(600)"), 0.2)
    assert await printed(interpreter, "x") == "1"
    await interpreter.aclose()
    await eventually(lambda: not held("local"))
    with pytest.raises(SandboxError, match="closed"):
        await interpreter.run("x")


async def test_more_interpreters_than_may_idle_all_get_on(tmp_path):
    async with opened("local", idle_interpreters=1) as sandbox:
        interpreters = [sandbox.interpreter(Workspace(tmp_path / str(number))) for number in range(3)]
        await asyncio.gather(*(each.run(f"x = {number}") for number, each in enumerate(interpreters)))
        await eventually(lambda: len(held("local")) == 1)
        assert await asyncio.gather(*(printed(each, "x") for each in interpreters)) == ["0", "1", "2"]
    assert not held("local")


def test_the_caller_who_holds_most_gives_way_first_and_memory_is_bounded():
    ended = []
    idle = Idle(3, 100, ended.append)
    for name, size in (("a1", 1), ("b1", 1), ("b2", 1), ("b3", 1)):
        idle.put(name, Kernel(name, name[0], 0, kept_bytes=size))
    assert ended == ["b1"]
    idle.put("c1", Kernel("c1", "c", 0, kept_bytes=500))
    assert ended == ["b1", "b2", "a1", "b3"]


async def test_a_full_disk_costs_the_files_and_not_the_result(interpreter, sandbox, workspace, monkeypatch):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "mkdir", full)
    code = "with open('made', 'w') as file: file.write('text')\nprint(42)"
    for execution in (await sandbox.run(code, workspace=workspace), await interpreter.run(code)):
        assert (execution.status, execution.stdout, execution.files) == ("ok", "42\n", [])
        assert "No space left on device" in execution.warning and execution.warning in execution.stderr
    assert await printed(interpreter, "open('made').read()") == "'text'"


async def test_a_file_that_is_overwritten_keeps_each_version(interpreter, workspace):
    versions = [(await interpreter.run(f"print({n}, file=open('plot.png', 'w'))")).versions["plot.png"] for n in (1, 2)]
    assert [workspace.contents.path(version, "").read_text() for version in versions] == ["1\n", "2\n"]


async def test_tables_and_charts(interpreter):
    for module in ("pandas", "matplotlib", "noto_cjk_sans_jp_regular"):
        pytest.importorskip(module)
    shown = await printed(interpreter, "import pandas\ndf = pandas.DataFrame({'a': [987]})\ndf.info()\ndf.head()")
    assert "RangeIndex" in shown and shown.endswith("0  987")
    assert await printed(interpreter, "print('rows')\nlen(df)") == "rows\n1"
    code = "import matplotlib.pyplot as plt\nplt.rc('font', family='SimHei')\nprint(1)\nplt.title('销售 매출 うり')"
    assert await printed(interpreter, code) == "1"  # a missing glyph is a warning
    assert (await interpreter.run("df.plot()")).files == ["figure-2.png"]
