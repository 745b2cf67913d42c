"""Cases for interpreters and standard input."""

from __future__ import annotations

import asyncio
import re
import tempfile
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from pathlib import Path

from sandbox.conformance.case import Case, expect, require
from sandbox.interface import Sandbox
from sandbox.interpreter import Interpreter
from sandbox.limits import Limits
from sandbox.workspace import Workspace


@asynccontextmanager
async def _opened(sandbox: Sandbox, limits: Limits | None = None) -> AsyncIterator[tuple[Interpreter, Workspace]]:
    with tempfile.TemporaryDirectory(prefix="mc-") as folder:
        workspace = Workspace(Path(folder, "run"))
        async with aclosing(sandbox.interpreter(workspace, limits=limits)) as interpreter:
            yield interpreter, workspace


async def _takes_input(sandbox: Sandbox) -> None:
    code = "import os, sys\nprint(int(input()) * 2, len(sys.stdin.read()), os.listdir())"
    expect(await sandbox.run(code, stdin="21\n" + "é" * 300_000), stdout="42 300000 []\n")


async def _keeps_variables(sandbox: Sandbox) -> None:
    async with _opened(sandbox) as (interpreter, _):
        expect(await interpreter.run("import math, os\ndef half(n): return n // 2\nx = os.urandom(8).hex()"))
        first = await interpreter.run("y = half(84)\nprint(x)\n1 / 0")
        expect(first, status="error", stdout=re.compile(r"\w{16}\n"))
        expect(await interpreter.run("raise SystemExit(3)"), status="error", exit_code=3)
        expect(await interpreter.run("print(x)\nmath.isqrt(y * y) + 0"), stdout=f"{first.stdout}42\n", stderr="")


async def _shares_nothing(sandbox: Sandbox) -> None:
    async with _opened(sandbox) as (one, workspace), _opened(sandbox) as (other, _):
        expect(await one.run("secret = 1"))
        for execution in (await other.run("secret"), await sandbox.run("secret", workspace=workspace)):
            expect(execution, status="error", stderr=re.compile(r"(?s).*NameError.*"))


async def _survives_its_limits(sandbox: Sandbox) -> None:
    async with _opened(sandbox, Limits(memory_mib=128)) as (interpreter, workspace):
        expect(await interpreter.run("x = 1\nwith open('log', 'a') as log: log.write('once')"), files=["log"])
        expect(await interpreter.run("x = 2\nwhile True: pass", timeout=0.3), status="timeout")
        expect(await interpreter.run("x += 10\nx"), stdout="11\n", files=[])
        expect(await interpreter.run("data = b'x' * 1_500_000_000"), status="memory")
        expect(await interpreter.run("x, open('log').read()"), stdout="(11, 'once')\n", files=[])
        require(workspace.files()["log"].read_text() == "once", "a step ran a second time")


async def _rests_between_steps(sandbox: Sandbox) -> None:
    code = """import threading, time
gaps = [0]
def tick():
    while True:
        before = time.monotonic()
        time.sleep(0.01)
        gaps.append(time.monotonic() - before)
threading.Thread(target=tick, daemon=True).start()"""
    async with _opened(sandbox) as (interpreter, _):
        expect(await interpreter.run(code))
        await asyncio.sleep(1.5)
        expect(await interpreter.run("time.sleep(0.2)\nmax(gaps) > 0.5"), stdout="True\n")


async def _files_follow_no_link(sandbox: Sandbox) -> None:
    async with _opened(sandbox) as (interpreter, workspace):
        (outside := workspace.folder.with_name("outside")).mkdir()
        (outside / "secret").write_text("secret")
        code = f"""import contextlib, os
for name, target in (("file", {str(outside / "secret")!r}), ("folder", {str(outside)!r})):
    with contextlib.suppress(OSError): os.symlink(target, name)"""
        expect(await interpreter.run(code))
        for name in ("file", "folder/secret"):
            workspace.add({name: b"given"})
            expect(await interpreter.run(f"open({name!r}).read()"), stdout="'given'\n")
        require((outside / "secret").read_text() == "secret", "a host file was written through a link")


INTERPRETERS = (
    Case("a program reads its standard input", _takes_input),
    Case("an interpreter keeps its variables, even through an exception", _keeps_variables),
    Case("no variable reaches another interpreter or job", _shares_nothing),
    Case("a time-out or a memory kill undoes only its own step", _survives_its_limits),
    Case("an idle interpreter runs nothing", _rests_between_steps),
    Case("files reach a live interpreter, and follow no link of its making", _files_follow_no_link),
)
