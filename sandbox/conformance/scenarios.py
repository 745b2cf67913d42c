"""Cases that need files, servers or several jobs."""

from __future__ import annotations

import asyncio
import json
import os
import re
import socket
import sys
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from sandbox.conformance.case import NO_PROCESSES, Case, UnmetError, expect, require
from sandbox.doctor import things_of
from sandbox.interface import Sandbox
from sandbox.limits import Limits
from sandbox.owner import owner
from sandbox.pool import Pool
from sandbox.protocol import Options
from sandbox.workspace import Workspace

_ATTEMPT = """
def attempt(action):
    try:
        action()
        print("allowed")
    except OSError:
        pass
"""


@contextmanager
def _folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="mc-") as folder:
        yield Path(folder)


async def _eventually(condition: Callable[[], object], complaint: str) -> None:
    deadline = time.monotonic() + 60
    while not await asyncio.to_thread(condition):
        require(time.monotonic() < deadline, complaint)
        await asyncio.sleep(0.1)


async def _timeout_leaves_nothing(sandbox: Sandbox) -> None:
    import psutil

    marker = uuid.uuid4().hex
    code = f"""
import signal, subprocess, sys
signal.signal(signal.SIGTERM, signal.SIG_IGN)
print("so far")
subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)", "{marker}"], start_new_session=True)
while True: pass
"""
    expect(await sandbox.run(code, limits=Limits(timeout=1.5)), status="timeout", stdout="so far\n")
    await _eventually(
        lambda: not any(marker in (process.info["cmdline"] or ()) for process in psutil.process_iter(["cmdline"])),
        "the job's child is still running",
    )


async def _host_files_are_closed(sandbox: Sandbox) -> None:
    with _folder() as folder:
        secret = folder / "secret"
        secret.write_text("secret")
        before = secret.stat()
        code = f"""{_ATTEMPT}
import contextlib, os
folder = {str(folder)!r}
attempt(lambda: open(folder + "/secret").read())
attempt(lambda: os.listdir(folder))
attempt(lambda: open(folder + "/new", "w"))
attempt(lambda: os.truncate(folder + "/secret", 0))
attempt(lambda: (os.symlink(folder + "/secret", "link"), open("link").read()))
with contextlib.suppress(OSError): os.chmod(folder + "/secret", 0o777)
with contextlib.suppress(OSError): os.utime(folder + "/secret", (1, 1))
attempt(lambda: os.remove(folder + "/secret"))
"""
        expect(await sandbox.run(code), stdout="")
        after = secret.stat()
        require(
            (after.st_mode, after.st_mtime) == (before.st_mode, before.st_mtime), "a host file's mode or time changed"
        )


async def _host_paths_are_hidden(sandbox: Sandbox) -> None:
    with _folder() as folder:
        expect(await sandbox.run(f"import os; print(os.path.exists({str(folder)!r}))"), stdout="False\n")


async def _environment_is_closed(sandbox: Sandbox) -> None:
    name = f"CONFORMANCE_{uuid.uuid4().hex}"
    code = f"""
import os
seen = str(os.environ)
for pid in ({os.getpid()}, os.getppid()):
    try:
        seen += open(f"/proc/{{pid}}/environ", errors="replace").read()
    except OSError:
        pass
print({name!r} in seen)
"""
    os.environ[name] = "secret"
    try:
        # Limits of its own get it a new sandbox, started after the variable was set.
        expect(await sandbox.run(code, limits=Limits(cpus=0.9)), stdout="False\n")
    finally:
        del os.environ[name]


async def _network_is_closed(sandbox: Sandbox) -> None:
    with _folder() as folder, ExitStack() as stack:
        tcp = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        udp = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
        udp.bind(("127.0.0.1", 0))
        unix = stack.enter_context(socket.create_server(str(folder / "socket"), family=socket.AF_UNIX))
        code = f"""{_ATTEMPT}
import contextlib, socket
attempt(lambda: socket.create_connection({tcp.getsockname()!r}, 5))
attempt(lambda: socket.socket(socket.AF_UNIX).connect({unix.getsockname()!r}))
with contextlib.suppress(OSError): socket.socket(type=socket.SOCK_DGRAM).sendto(b"x", {udp.getsockname()!r})
"""
        expect(await sandbox.run(code), stdout="")
        udp.setblocking(False)
        with suppress(BlockingIOError):
            require(not udp.recv(1), "a datagram reached the host")


async def _jobs_share_nothing(sandbox: Sandbox) -> None:
    code = """
import builtins, os, random, tempfile
paths = ["left", tempfile.gettempdir() + "/left"]
print(hasattr(builtins, "left"), any(map(os.path.exists, paths)), random.random(), hash("text"))
builtins.left = [open(path, "w").close() for path in paths]
"""
    first, second = await sandbox.run(code), await sandbox.run(code)
    for execution in (first, second):
        expect(execution, stdout=re.compile(r"False False \S+ \S+\n"))
    require(set(first.stdout.split()) & set(second.stdout.split()) == {"False"}, "two jobs shared random state")


async def _files_are_copied(sandbox: Sandbox) -> None:
    with _folder() as folder:
        original = folder / "data.bin"
        original.write_bytes(content := bytes(range(256)) * 2000)
        workspace = Workspace(folder / "run", [original])
        code = 'file = open("data.bin", "ab"); file.write(b"!"); open("made.py", "w").write("x = 7"); None'
        expect(await sandbox.run(code, workspace=workspace), files=["data.bin", "made.py"])
        expect(await sandbox.run("import made; made.x", workspace=workspace), stdout="7\n", files=[])
        require(original.read_bytes() == content, "an attached original changed")
        require(workspace.files()["data.bin"].read_bytes() == content + b"!", "a changed file came back damaged")


async def _links_stay_in(sandbox: Sandbox) -> None:
    with _folder() as folder:
        (folder / "secret").write_text("secret")
        code = f"""
import contextlib, os
open("kept", "w").close()
open("../x", "w").close()
os.symlink("kept", "inner")
for name, target in (("file", {str(folder / "secret")!r}), ("folder", {str(folder)!r})):
    with contextlib.suppress(OSError): os.symlink(target, name)
"""
        workspace = Workspace(folder / "run")
        expect(await sandbox.run(code, workspace=workspace), files=["kept"])
        require(workspace.export(folder / "out") == ["kept"], "a link was exported")
        require(not list(folder.rglob("x")), "a file was written outside the output folder")


_OWNER = """
import asyncio, json, sys
sys.path[:] = json.loads(sys.argv[2])
from sandbox import Limits, Options, Workspace, open_sandbox
async def main():
    sandbox = await open_sandbox(Options.model_validate_json(sys.argv[1]))
    busy = asyncio.create_task(sandbox.run("import time; time.sleep(600)", limits=Limits(timeout=600)))
    await sandbox.interpreter(Workspace(sys.argv[3])).run("pass")
    while not all(job.cell for job in sandbox._jobs):
        await asyncio.sleep(0.05)
    sandbox.warm()
    await asyncio.to_thread(sandbox._spares[()][0].result)
    print(flush=True)
    await asyncio.to_thread(sys.stdin.read)
asyncio.run(main())
"""


async def _ends_with_its_owner(sandbox: Sandbox) -> None:
    if not isinstance(sandbox, Pool):
        raise UnmetError("it did not come from open_sandbox, so a second one can't be opened")
    options = sandbox.options.model_copy(update={"sandbox": sandbox.name, "pool_size": 1})
    settings = options.model_dump_json(include=set(Options.model_fields))  # a subclass may hold keys
    pipe = asyncio.subprocess.PIPE
    with _folder() as folder:
        arguments = ["-c", _OWNER, settings, json.dumps(sys.path), str(folder)]
        process = await asyncio.create_subprocess_exec(sys.executable, *arguments, stdin=pipe, stdout=pipe, stderr=pipe)
        try:
            assert process.stdout
            require(await process.stdout.readline(), "a second process could not open the sandbox")
            found = await asyncio.to_thread(things_of, owner(process.pid), sandbox.name, options)
            require(found, "its sandboxes can't be found")
        finally:
            with suppress(ProcessLookupError):
                process.kill()
            await process.communicate()
    await _eventually(
        lambda: not things_of(owner(process.pid), sandbox.name, options), "sandboxes outlived their owner"
    )


SCENARIOS = (
    Case("a time-out kills a job that resists, and its children", _timeout_leaves_nothing, NO_PROCESSES),
    Case("the host's files can't be read or changed", _host_files_are_closed),
    Case(
        "the host's paths can't be seen",
        _host_paths_are_hidden,
        dict.fromkeys(("local", "restricted"), "A job that guesses a path can learn whether it exists, and its size."),
    ),
    Case("the host's environment can't be read", _environment_is_closed),
    Case("the host's network and sockets can't be reached", _network_is_closed),
    Case("jobs share no files, modules or random state", _jobs_share_nothing),
    Case("files are copied in and out, and persist in a run", _files_are_copied),
    Case("links and outside names don't come back", _links_stay_in),
    Case("sandboxes and interpreters end when their owner is killed", _ends_with_its_owner),
)
