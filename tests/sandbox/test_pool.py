"""Warming, cancelling and closing."""

import asyncio
import os
import signal
import subprocess
import sys
import threading

import anyio
import psutil
import pytest

from sandbox import Limits, SandboxError, Workspace
from tests.sandbox.fixtures import options_for
from tests.sandbox.helpers import CONFINING, eventually, held, opened

pytestmark = pytest.mark.anyio

SLEEP = "import time; time.sleep(600)"
LONG = Limits(timeout=600)
PRELOADED = "import sys; print('sym' 'py' in sys.modules)"


@pytest.mark.parametrize("backend", CONFINING)
async def test_only_warm_fills_the_pool(backend):
    async with opened(backend, pool_size=1) as sandbox:
        assert (await sandbox.run(PRELOADED)).stdout == "False\n"
        await eventually(lambda: not held(backend))
        sandbox.warm()
        first = await eventually(lambda: held(backend))
        await sandbox.run("pass")
        await eventually(lambda: len(now := held(backend)) == 1 and now != first)
    assert not held(backend)


async def test_a_warm_job_finds_the_imports_done_and_its_own_modules_first(tmp_path):
    (tmp_path / "fractions.py").write_text("mine = True")
    workspace = Workspace(tmp_path / "run", [tmp_path / "fractions.py"])
    others = set(psutil.Process().children())

    def job_processes():
        """Not our own children, which are as large as we are until they start their program."""
        return [job for child in set(psutil.Process().children()) - others for job in child.children(True)]

    async with opened("local", pool_size=1) as sandbox:
        sandbox.warm()
        await eventually(lambda: any(job.memory_info().rss > 45 << 20 for job in job_processes()))
        code = "import fractions, sys; print('sympy' in sys.modules, fractions.mine)"
        assert (await sandbox.run(code, workspace=workspace)).stdout == "True True\n"


@pytest.mark.parametrize("backend", CONFINING)
async def test_a_job_can_interrupt_the_imports_even_with_one_process(backend):
    async with opened(backend, pool_size=1, limits=Limits(processes=1)) as sandbox:
        sandbox.warm()
        await asyncio.wrap_future(sandbox._spares[()][0])
        await asyncio.sleep(0.35)
        assert (await sandbox.run("1")).stdout == "1\n"


@pytest.mark.parametrize("backend", CONFINING)
async def test_cancelling_at_any_moment_leaves_nothing(backend):
    async with opened(backend) as sandbox:
        for seconds in (0, 0.01, 0.1, 0.3, 1.5):
            with anyio.move_on_after(seconds) as scope:
                await sandbox.run(SLEEP, limits=LONG)
            assert scope.cancelled_caught
        await eventually(lambda: not held(backend))
        assert (await sandbox.run("1")).stdout == "1\n"


@pytest.mark.parametrize("backend", CONFINING)
@pytest.mark.parametrize("seconds", [0, 1.5])
async def test_closing_ends_running_starting_and_queued_jobs(backend, seconds):
    threads = set(threading.enumerate())
    async with opened(backend) as sandbox:
        sandbox.warm()
        jobs = [asyncio.create_task(sandbox.run(SLEEP, limits=LONG)) for _ in range(10)]
        await asyncio.sleep(seconds)
        await asyncio.gather(sandbox.aclose(), sandbox.aclose())
        sandbox.warm()
        assert not held(backend)
        for job in [*jobs, sandbox.run("1")]:
            with pytest.raises(SandboxError, match="closed"):
                await job
    await eventually(lambda: set(threading.enumerate()) <= threads)


async def test_closing_finishes_in_a_cancelled_scope():
    with anyio.CancelScope() as scope:
        async with opened("local") as sandbox:
            sandbox.warm()
            await eventually(lambda: held("local"))
            scope.cancel()
    assert not held("local")


async def test_a_spare_that_died_is_replaced():
    async with opened("local", pool_size=1) as sandbox:
        sandbox.warm()
        cell = await asyncio.wrap_future(sandbox._spares[()][0])
        cell._process.kill()
        assert (await sandbox.run("1")).stdout == "1\n"
    assert not held("local")


@pytest.mark.parametrize("backend", CONFINING)
async def test_ctrl_c_leaves_nothing(backend):
    program = f"""
import asyncio, contextlib, signal, sys
from sandbox import *
signal.signal(signal.SIGINT, signal.default_int_handler)
async def main():
    async with contextlib.aclosing(await open_sandbox(Options.model_validate_json(sys.argv[1]))) as sandbox:
        sandbox.warm()
        await sandbox.run({SLEEP!r}, limits=Limits(timeout=600))
try:
    asyncio.run(main())
except KeyboardInterrupt:
    sys.exit(130)
"""
    command = [sys.executable, "-c", program, options_for(backend).model_dump_json()]
    with subprocess.Popen(command, stderr=subprocess.PIPE, start_new_session=True) as process:
        await eventually(lambda: held(backend, process.pid))
        os.killpg(process.pid, signal.SIGINT)
        assert (process.communicate(timeout=90)[1], process.returncode) == (b"", 130)
    assert not held(backend, process.pid)
