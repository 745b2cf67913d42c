"""How a program is run, beyond the conformance suite. All back ends share this code."""

import zipfile

import pytest

from sandbox import Limits, Workspace
from tests.sandbox.helpers import opened

pytestmark = pytest.mark.anyio


@pytest.fixture
async def sandbox():
    async with opened("local") as sandbox:
        yield sandbox


@pytest.mark.parametrize(
    ("code", "stdout"),
    [
        ("", ""),
        ("print(1)\n2", "1\n2\n"),
        ("max(1, 2)", "2\n"),
        ("def main():\n    print(1)\n    return 0\nmain()", "1\n"),
        ("\ufeff# coding: latin-1\r\nprint('é')", "é\n"),
        ("from __future__ import annotations\ndef f(x: Missing): return 1\nf(0)", "1\n"),
        ("def f(x: int): pass\nprint(f.__annotations__['x'] is int)", "True\n"),
        ("import pickle\nclass A: pass\nprint(type(pickle.loads(pickle.dumps(A()))).__name__)", "A\n"),
        ("import inspect\ndef f(): pass\nprint(inspect.getsource(f), end='')", "def f(): pass\n"),
        ("import os\nprint(os.path.dirname(__file__) == os.getcwd(), os.listdir())", "True []\n"),
        ("import asyncio\nasyncio.run(asyncio.sleep(0, 5))", "5\n"),
        ("import os\nos.closerange(3, 99)\nprint(1)", "1\n"),
        ("import os\nif os.fork(): os.wait(); print('parent')\nelse: print('child')", "child\nparent\n"),
        ("import ctypes\nctypes.CDLL(None).printf(b'from C');pass", "from C"),
        ("import threading\nthreading.Thread(target=threading.Event().wait, daemon=True).start()", ""),
        ("from concurrent.futures import *\nprint(ProcessPoolExecutor(2).submit(abs, -1).result())", "1\n"),
        ("import multiprocessing as m\nv = m.Value('i', 3)\nwith v.get_lock(): print(v.value)", "3\n"),
        ("import pathlib, shutil\npathlib.Path('a').touch()\nshutil.copy2('a', 'b')", "'b'\n"),
    ],
)
async def test_as_a_script_would(sandbox, code, stdout):
    execution = await sandbox.run(code)
    assert (execution.status, execution.stdout, execution.stderr) == ("ok", stdout, "")


@pytest.mark.parametrize(
    ("code", "status", "ending"),
    [
        ("def f(:", "error", "SyntaxError: invalid syntax\n"),
        ("raise SystemExit('why')", "error", "why\n"),
        ("raise KeyboardInterrupt", "error", "KeyboardInterrupt\n"),
        ("import os; os.abort()", "error", "(Aborted).\n"),
        ("import os; os.kill(os.getpid(), 9)", "error", "(Killed).\n"),
        ("'\ud800'", "error", "surrogates not allowed\n"),
        ("bytearray(10**14)", "memory", "MemoryError\n"),
        ("#" * 8_000_001, "error", "8,000,000 characters.\n"),
    ],
    ids=lambda value: ascii(value[:30]),
)
async def test_failures_are_results(sandbox, code, status, ending):
    execution = await sandbox.run(code)
    assert execution.status == status
    assert execution.stderr.endswith(ending) and "<sandbox" not in execution.stderr


async def test_standard_input_is_clean_as_text_and_exact_as_bytes(sandbox):
    given = b"\xef\xbb\xbf1\r\n2\r\n"
    assert (await sandbox.run("[input(), input()]", stdin=given)).stdout == "['1', '2']\n"
    assert (await sandbox.run("open(0, 'rb').read()", stdin=given)).stdout == f"{given}\n"


async def test_files_left_open_are_finished(sandbox, tmp_path):
    code = """import gzip, zipfile
files = [open("a.txt", "w")]
files[0].write("text")
archive = zipfile.ZipFile("a.zip", "w")
archive.writestr("name", "content")
packed = gzip.open("a.gz", "wt")
packed.write("packed")"""
    await sandbox.run(code, workspace=(workspace := Workspace(tmp_path)))
    assert workspace.files()["a.txt"].read_text() == "text"
    assert zipfile.ZipFile(workspace.files()["a.zip"]).read("name") == b"content"
    assert (await sandbox.run("import gzip; gzip.open('a.gz').read()", workspace=workspace)).stdout == "b'packed'\n"


async def test_output_larger_than_a_frame(sandbox):
    execution = await sandbox.run("print('é' * 400_000)", limits=Limits(output_bytes=10**6))
    assert (execution.stdout, execution.truncated) == ("é" * 400_000 + "\n", False)
