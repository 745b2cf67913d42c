"""What the `local` and `restricted` back ends must do for themselves, having no container."""

import resource
import subprocess
import sys
from pathlib import Path

import pytest

import sandbox as package
from sandbox import Limits
from sandbox.backends.process import pip_advice
from tests.sandbox.helpers import held, opened

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize("backend", ["local", "restricted"])
async def test_the_project_is_unreadable_though_it_is_on_sys_path(backend, tmp_path, monkeypatch):
    (tmp_path / "secret.py").write_text("")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    async with opened(backend) as sandbox:
        assert "No module named 'secret'" in (await sandbox.run("import secret")).stderr
        for path in (tmp_path / "secret.py", Path(__file__), Path(package.__file__).parents[1] / "pyproject.toml"):
            if path.exists():
                assert "PermissionError" in (await sandbox.run(f"open({str(path)!r})")).stderr


async def test_other_processes_are_out_of_reach():
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as bystander:
        code = f"""import os, resource
for action in (
    lambda: os.kill({bystander.pid}, 9),
    lambda: resource.prlimit({bystander.pid}, resource.RLIMIT_NOFILE, (0, 0)),
    lambda: os.setpriority(os.PRIO_PROCESS, {bystander.pid}, 19),
    lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (-1, -1)),
):
    try: action()
    except (PermissionError, ValueError): print("refused")"""
        async with opened("local") as sandbox:
            assert (await sandbox.run(code)).stdout == "refused\n" * 4
        assert resource.prlimit(bystander.pid, resource.RLIMIT_NOFILE)[0] > 0
        bystander.communicate(b"\n")


@pytest.mark.parametrize(
    ("code", "status"),
    [
        ("import os, time\nos.fork(); os.fork()\nx = os.urandom(1) * 50_000_000\ntime.sleep(600)", "memory"),
        ("x = b'x' * 130_000_000; del x", "memory"),
        ("open('big', 'wb').write(bytes(20_000_000))", "error"),
        (
            "import tempfile, time\nfiles = [tempfile.TemporaryFile() for _ in range(5)]\n"
            "for file in files: file.write(bytes(4_000_000))\ntime.sleep(600)",
            "error",
        ),
    ],
    ids=["children together", "a short peak", "one file", "nameless files"],
)
async def test_limits(code, status):
    async with opened("local") as sandbox:
        assert (await sandbox.run(code, limits=Limits(memory_mib=128, disk_mib=8, timeout=60))).status == status


async def test_a_folder_made_hard_to_remove_goes_too():
    code = """import os
os.mkdir("closed", 0o300); os.mkdir("closed/inner", 0)
for _ in range(1500): os.mkdir("d"); os.chdir("d")"""
    async with opened("local") as sandbox:
        await sandbox.run(code)
    assert not held("local")


def test_advice_names_the_extra():
    assert "[science]" in pip_advice("pandas") and "[science]" not in pip_advice("chess")


async def test_restricted_runs_what_the_default_policy_refuses():
    code = """
from dataclasses import dataclass
from collections import *
@dataclass
class _Point:
    x: int = 1
    def __repr__(self): return "{}!".format(self.x)
def count():
    n = 0
    def step():
        nonlocal n
        n += 1
    step()
    return n
counts = Counter(); counts["a"] += count()
match counts["a"]:
    case 1 if __name__ == "__main__": print(_Point(), eval("6 * 4"), type(counts).__name__)
"""
    async with opened("restricted") as sandbox:
        assert (await sandbox.run(code)).stdout == "1! 24 Counter\n"


@pytest.mark.parametrize(
    "code",
    ["().__class__.__base__.__subclasses__()", "getattr(print, '__self__')", "import ctypes", "os.system('true')"],
)
async def test_restricted_refuses(code):
    async with opened("restricted") as sandbox:
        execution = await sandbox.run(f"import os; {code}")
    assert execution.status == "error" and "restricted sandbox" in execution.stderr
