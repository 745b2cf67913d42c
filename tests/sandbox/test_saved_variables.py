"""Variables that go through their saved form into a new sandbox."""

import errno
from contextlib import aclosing
from pathlib import Path

import pytest

from sandbox import Workspace
from tests.sandbox.helpers import BACKENDS, opened

pytestmark = pytest.mark.anyio


@pytest.fixture
async def sandbox():
    async with opened("local") as sandbox:
        yield sandbox


async def turn(sandbox, folder, *steps):
    """The last step's execution, in an interpreter that knows only what is on disk."""
    async with aclosing(sandbox.interpreter(Workspace(folder))) as interpreter:
        return [await interpreter.run(code) for code in steps][-1]


KINDS = """
import collections, dataclasses, decimal, enum, fractions, functools, os, random, re, secrets, sys, time
from math import *
token, now, order = secrets.token_hex(), time.time_ns(), list({str(n) for n in range(20)})
shared = [1]; both = {"a": shared, "b": shared}
rate = 2
def scaled(x, by=3): return x * rate * by
def counter():
    count = 0
    def up():
        nonlocal count
        count += 1
    return up, lambda: count
up, count = counter(); up()
@dataclasses.dataclass
class Point:
    x: int
    def far(self): return self.x * rate
class Colour(enum.Enum): RED = 1
Row = collections.namedtuple("Row", "a")
@functools.cache
def fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)
point, colour, row, pattern = Point(4), Colour.RED, Row(1), re.compile("a+")
tally = collections.defaultdict(lambda: rate)
decimal.getcontext().prec = 5
random.seed(1); random.random()
os.environ["MINE"] = "set"
os.makedirs("inner"); os.chdir("inner")
with open("a.txt", "w") as file: file.write("inner")
with open("mine.py", "w") as module: module.write("seen = []\\ndef note(x): seen.append(x); return seen")
sys.path.insert(0, os.getcwd())
import mine
mine.note(1)
print(token, now, order)
"""
USES = """
print(token, now, order)
shared.append(2); rate = 10; up()
print(both, scaled(1), count(), point.far(), point == Point(4), colour is Colour.RED, row.a, fib(80), tally[0])
print(pattern.match("aa")[0], decimal.Decimal(1) / 3, random.random(), os.environ["MINE"], open("a.txt").read())
print(floor(pi), mine.note(2), mine.seen, file.closed)
"""


@pytest.mark.parametrize("backend", [each for each in BACKENDS if "restricted" not in str(each)])
async def test_they_come_back_as_one_process_would_have_them(tmp_path, backend):
    async with opened(backend) as sandbox:
        first = await turn(sandbox, tmp_path / "apart", KINDS)
        later = await turn(sandbox, tmp_path / "apart", USES)
        together = await turn(sandbox, tmp_path / "together", KINDS, USES)
    assert (first.stderr, later.stderr, later.lost) == ("", "", None)
    assert later.stdout.splitlines() == [first.stdout.strip(), *together.stdout.splitlines()[1:]]


async def test_the_restricted_sandbox_keeps_them_too(tmp_path):
    async with opened("restricted") as sandbox:
        first = await turn(sandbox, tmp_path, "import random\nx = random.random()\ndef f(): return x\nprint(x)")
        later = await turn(sandbox, tmp_path, "print(f())")
    assert (later.stdout, later.stderr) == (first.stdout, "")


async def test_tables_arrays_and_formulas(sandbox, tmp_path):
    pytest.importorskip("pandas")
    code = """import numpy as np, pandas as pd, sympy
df = pd.DataFrame({"a": np.random.rand(50_000)}); alias = df; x = sympy.Symbol("x", positive=True); f = x**2"""
    show = "print(df.a.sum(), alias is df, sympy.sqrt(f) == x)"
    first = await turn(sandbox, tmp_path, code, show)
    later = await turn(sandbox, tmp_path, "df.loc[0, 'a'] += 0", show)
    assert (later.stdout, later.stderr) == (first.stdout, "") and "True True" in later.stdout


async def test_what_cannot_be_saved_is_named_and_costs_no_other(sandbox, tmp_path):
    code = "import sqlite3\nx = 1\nrows = (n for n in [1])\ndb = sqlite3.connect(':memory:')\n"
    code += "log = open('log', 'w')\nz = 2"
    await turn(sandbox, tmp_path, code)
    assert all(name in sandbox.interpreter(Workspace(tmp_path)).losses() for name in ("rows", "db", "log"))
    later = await turn(sandbox, tmp_path, "print(x, z)\nnext(rows)")
    assert later.stdout == "1 2\n" and "NameError" in later.stderr
    assert all(f"{name} (" in later.lost for name in ("rows", "db", "log")) and later.lost in later.stderr


async def test_one_past_the_size_is_gone_and_the_rest_stay(tmp_path):
    async with opened("local", saved_variables_mib=2) as sandbox:
        await turn(sandbox, tmp_path, "a = 1\nbig = bytes(5 << 20)\nz = 2")
        later = await turn(sandbox, tmp_path, "print(a, z, 'big' in globals())")
    assert later.stdout == "1 2 False\n" and "big (" in later.lost and "saved_variables_mib" in later.lost


@pytest.mark.parametrize(("harm", "cause"), [(Path.unlink, "missing"), (lambda path: path.write_text("x"), "damaged")])
async def test_lost_ones_are_gone_and_the_files_are_not(sandbox, tmp_path, harm, cause):
    await turn(sandbox, tmp_path, "x = 1\nprint(2, file=open('kept', 'w'))")
    for path in tmp_path.glob("variables/??/*"):
        path.chmod(0o600)
        harm(path)
    later = await turn(sandbox, tmp_path, "print(open('kept').read(), 'x' in globals())")
    assert later.stdout.split() == ["2", "False"] and cause in later.lost


async def test_on_a_full_disk_they_are_gone_and_never_stale(sandbox, tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    await turn(sandbox, tmp_path, "x = 1")
    with monkeypatch.context() as patched:
        patched.setattr("sandbox.files.contents.Contents.new_file", full)
        assert (await turn(sandbox, tmp_path, "x = 2", "print(x)")).stdout == "2\n"
    later = await turn(sandbox, tmp_path, "print(x)")
    assert "NameError" in later.stderr and "No space left" in later.lost


async def test_they_are_loaded_only_in_a_sandbox(sandbox, tmp_path):
    code = f"""
class Trap:
    def __reduce__(self): return open, ({str(tmp_path / "sprung")!r}, "w")
trap = Trap()"""
    await turn(sandbox, tmp_path / "run", code)
    assert "trap (" in (await turn(sandbox, tmp_path / "run", "pass")).lost
    assert not (tmp_path / "sprung").exists()


async def test_a_step_that_dies_is_undone_with_the_same_values(sandbox, tmp_path):
    async with aclosing(sandbox.interpreter(Workspace(tmp_path))) as interpreter:
        before = await interpreter.run("import os, random\nx = random.random()\nx")
        assert "still there" in (await interpreter.run("x = 0\nos._exit(1)")).stderr
        after = await interpreter.run("x")
    assert (after.stdout, after.stderr) == (before.stdout, "")
