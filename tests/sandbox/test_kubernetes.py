"""On a real cluster. test_kubernetes_api.py has what needs none."""

import asyncio
import hashlib
import json
import os
import subprocess
import sys
from contextlib import aclosing, closing

import pytest

from sandbox import Limits, SandboxError, Workspace, clean, diagnose, open_sandbox
from sandbox.backends.kubernetes.cluster import Cluster
from sandbox.backends.kubernetes.inspection import programs_in_image
from sandbox.backends.kubernetes.manifests import CONTAINER
from sandbox.backends.kubernetes.pods import owned
from sandbox.conformance import check_case
from sandbox.conformance.languages import LANGUAGE_CASES
from sandbox.errors import ToolchainError
from sandbox.languages import by_name
from sandbox.owner import owner
from tests.sandbox.fixtures import options_for
from tests.sandbox.helpers import eventually, held, opened

pytestmark = [pytest.mark.anyio, pytest.mark.kubernetes]
SLEEP = "import time; time.sleep(600)"


@pytest.fixture
def cluster():
    with closing(Cluster(options_for("kubernetes").kubernetes)) as cluster:
        yield cluster
        assert owner() not in {*owned(cluster, "pods").values(), *owned(cluster, "jobs").values()}


def wishing(**changes):
    return options_for("kubernetes").kubernetes.model_copy(update=changes)


def first_words(cluster, pod, code):
    """Of a process that is in the pod, but is no job."""
    stream = cluster.execute(pod, CONTAINER, ["python3", "-c", code])
    while len(message := stream.recv()) < 2:
        pass
    return stream, message[1:].decode()


async def test_code_cannot_reach_a_server_that_its_pod_can(cluster, tmp_path):
    async with opened("kubernetes") as sandbox, aclosing(sandbox.interpreter(Workspace(tmp_path))) as interpreter:
        await interpreter.run("pass")
        (pod,) = held("kubernetes")
        address = cluster.find("pods", pod)["status"]["podIP"], 8000
        connect = f"import socket; socket.create_connection({address!r}, 5); print('connected', end='')"
        # The socket listens on while its process is paused between steps.
        server = f"import socket; it = socket.create_server({address!r}); print('up', end='', flush=True); input()"
        stream, said = first_words(cluster, pod, server)
        with closing(stream):
            control, heard = first_words(cluster, pod, connect)
            control.close()
            assert (said, heard) == ("up", "connected")
            direct = await interpreter.run(connect)
            child = await interpreter.run(f"import subprocess; subprocess.run(['python3', '-c', {connect!r}]); None")
    for execution in (direct, child):
        assert not execution.stdout and "PermissionError" in execution.stderr


async def test_code_has_no_token_no_privileges_and_no_hold_on_our_processes(cluster):
    code = """
import os
status = dict(line.split(":\\t") for line in open("/proc/self/status").read().splitlines())
print(os.path.exists("/var/run/secrets"), int(status["CapBnd"], 16), status["NoNewPrivs"], os.getuid() > 65535)
for pid in filter(str.isdecimal, os.listdir("/proc")):
    try:
        int(pid) == os.getpid() or open(f"/proc/{pid}/mem", "rb")
    except PermissionError:
        print("closed")
"""
    async with opened("kubernetes") as sandbox:
        assert (await sandbox.run(code)).stdout == "False 0 1 True\nclosed\nclosed\n"


async def test_the_process_limit_is_each_pods_own(cluster):
    code = """
import os, time
try:
    for children in range(100):
        os.fork() or (time.sleep(60), os._exit(0))
except OSError:
    print(children)
    time.sleep(3)
"""
    async with opened("kubernetes", limits=Limits(processes=8)) as sandbox:
        assert [each.stdout for each in await asyncio.gather(sandbox.run(code), sandbox.run(code))] == ["7\n"] * 2


async def test_the_nodes_disk_takes_no_more_than_the_disk_limit(cluster):
    async with opened("kubernetes", limits=Limits(disk_mib=2)) as sandbox:
        execution = await sandbox.run("open('/dev/termination-log', 'wb').write(bytes(8 << 20))")
    assert execution.status == "error" and "File too large" in execution.stderr


async def test_large_files_go_both_ways_and_nothing_reaches_the_nodes_log(cluster, tmp_path):
    (given := tmp_path / "in").write_bytes(content := os.urandom(20 << 20))
    workspace = Workspace(tmp_path / "run", [given])
    async with opened("kubernetes") as sandbox, aclosing(sandbox.interpreter(workspace)) as interpreter:
        execution = await interpreter.run("open('out', 'wb').write(open('in', 'rb').read()[::-1]); print('private')")
        log = cluster._request("show a log", "GET", cluster.path("pods", *held("kubernetes")) + "/log", None, {}, 10)
        assert log.data == b""
    assert execution.stdout == "private\n"
    assert execution.versions["out"] == hashlib.sha256(content[::-1]).hexdigest()


async def test_a_pod_that_is_deleted_is_replaced_if_spare_and_an_error_if_at_work(cluster):
    async with opened("kubernetes", pool_size=1) as sandbox:
        sandbox.warm()
        spare = await asyncio.wrap_future(sandbox._spares[()][0])
        cluster.delete("pods", *held("kubernetes"))
        assert await asyncio.to_thread(spare.read, 1) == b""
        assert (await sandbox.run("6 * 7")).stdout == "42\n"

        running = asyncio.create_task(sandbox.run(SLEEP))
        job = await eventually(lambda: next((job for job in sandbox._jobs if job.cell), None))
        await asyncio.sleep(1)
        cluster.delete("pods", job.cell._name)
        with pytest.raises(SandboxError, match="deleted"):
            await running
        assert (await sandbox.run("6 * 7")).stdout == "42\n"


async def test_an_idle_pod_whose_connection_broke_is_removed(cluster, monkeypatch):
    monkeypatch.setattr("sandbox.backends.kubernetes.lease._RENEW_SECONDS", 1)
    async with opened("kubernetes") as sandbox:
        sandbox.warm()
        broken, sound = [await asyncio.wrap_future(spare) for spare in sandbox._spares[()]]
        broken.interrupt()
        await eventually(lambda: held("kubernetes") == {sound._name})


async def test_a_pod_ends_at_its_deadline(cluster):
    async with opened("kubernetes", kubernetes=wishing(deadline_seconds=8)) as sandbox:
        with pytest.raises(SandboxError, match=r"kubernetes\.deadline_seconds"):
            await sandbox.run(SLEEP, limits=Limits(timeout=600))


async def test_a_memory_kill_that_takes_the_whole_pod_is_a_status(cluster):
    """As every one does on cgroup v2. Here, files fill the memory, and the supervisor is the largest that is left."""
    code = "import os; os.system('for n in 1 2 3; do cat /dev/zero > $n & done; cat /dev/zero > /dev/shm/4')"
    async with opened("kubernetes", limits=Limits(memory_mib=64)) as sandbox:
        assert (await sandbox.run(code)).status == "memory"


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        (lambda: {"image": "Not An Image!"}, "can't get the image"),
        (lambda: {"runtime": "no-such-class"}, 'RuntimeClass "no-such-class" not found'),
        (lambda: {"kubernetes": wishing(node_selector={"no-such": "node"}, start_seconds=3)}, "Unschedulable"),
    ],
)
async def test_a_pod_that_cannot_start_says_why_and_is_removed(cluster, changes, cause):
    with pytest.raises(SandboxError, match=cause):
        async with opened("kubernetes", **changes()) as sandbox:
            await sandbox.run("1")


@pytest.mark.parametrize("language", LANGUAGE_CASES)
async def test_a_language_is_confined_if_the_image_has_it_and_else_is_named(cluster, language):
    needs = set(by_name(language).needs)
    async with opened("kubernetes") as sandbox:
        if await asyncio.to_thread(programs_in_image, options_for("kubernetes"), needs) == needs:
            findings = [await check_case(sandbox, case) for case in LANGUAGE_CASES[language]]
            assert [each for each in findings if each.outcome != "passed"] == []
        else:
            with pytest.raises(ToolchainError, match="conductor image NAME --language"):
                await sandbox.run("", language=language)


async def test_doctor_finds_all_in_order(cluster):
    found = await diagnose(options_for("kubernetes"))
    assert [(each.what, each.ok) for each in found] == [("cluster", True), ("rights", True), ("image", True)]


OWNER = """
import asyncio, os, sys
from sandbox import Options, open_sandbox
async def main():
    sandbox = await open_sandbox(Options.model_validate_json(sys.argv[1]))
    sandbox.warm()
    await asyncio.wrap_future(sandbox._spares[()][0])
    print(os.getpid(), flush=True)
    os._exit(0)
asyncio.run(main())
"""


async def test_clean_removes_only_a_dead_owners_pods(cluster, tmp_path):
    options = options_for("kubernetes", pool_size=1)
    async with aclosing(await open_sandbox(options)) as sandbox:
        interpreter = sandbox.interpreter(Workspace(tmp_path))
        await interpreter.run("x = 42")
        ours = held("kubernetes")
        dead = json.loads(subprocess.check_output([sys.executable, "-c", OWNER, options.model_dump_json()]))
        assert held("kubernetes", dead)
        assert await clean(options) >= 2
        assert (held("kubernetes", dead), held("kubernetes")) == (set(), ours)
        assert owner(dead) not in owned(cluster, "jobs").values()
