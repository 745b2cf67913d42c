"""Other ways to run a program, for the sandbox benchmarks. Each yields an async function from code to its output.

The peers are not dependencies: pip install "llm-sandbox[docker]" "autogen-ext[docker]" in an environment of their own.
"""

import asyncio
import io
import os
import subprocess
import sys
import tempfile
from contextlib import asynccontextmanager, closing, contextmanager
from functools import partial
from unittest.mock import patch

import docker
from docker.models.containers import ContainerCollection

from sandbox import Options

OFFLINE = {"network_mode": "none"}


def options(backend, **changes):
    image, base = os.environ.get("CONDUCTOR_IMAGE"), os.environ.get("CONDUCTOR_BASE_IMAGE")
    return Options(**{"sandbox": backend, "image": image, "base_image": base, **changes})


@contextmanager
def shared_image(ours):
    """Our image, with `python` in the places where the peers look for it."""
    folders = "/usr/local/bin /sandbox/.sandbox-venv/bin"
    links = f"for bin in {folders}; do mkdir -p $bin; ln -s $(which python3) $bin/python || true; done"
    dockerfile = f"FROM {ours}\nRUN {links}"
    tag = f"metaconductor-benchmark:{os.getpid()}"
    with closing(docker.from_env()) as client:
        client.images.build(fileobj=io.BytesIO(dockerfile.encode()), tag=tag, rm=True, **OFFLINE)
        try:
            yield tag
        finally:
            client.images.remove(tag, force=True)


async def output_of(*command):
    return (await asyncio.to_thread(subprocess.run, command, capture_output=True, text=True, check=True)).stdout


@asynccontextmanager
async def bare_subprocess(image):
    yield partial(output_of, sys.executable, "-c")


@asynccontextmanager
async def docker_run(image):
    yield partial(output_of, "docker", "run", "--rm", "--network=none", image, "python", "-c")


@asynccontextmanager
async def floor(image):
    """The least that a single-use container can cost: started ahead, imports done, no limits and no supervisor."""
    program = "import sys, sympy; print(flush=True); exec(sys.stdin.readline()); sys.stdout.flush(); sys.stdin.read()"
    waiting = []

    def read(connection):
        size = int.from_bytes(connection._sock.recv(8)[4:])
        return connection._sock.recv(size).decode()

    def discard():
        for container, connection in waiting:
            connection._response.close()
            container.remove(force=True)
        waiting.clear()

    def prepare():
        discard()
        container = client.containers.create(image, ["python", "-c", program], stdin_open=True, **OFFLINE)
        connection = container.attach_socket(params={"stdin": 1, "stdout": 1, "stream": 1})
        waiting.append((container, connection))
        container.start()
        read(connection)

    async def run(code):
        connection = waiting[0][1]
        connection._sock.sendall(f"{code}\n".encode())
        return read(connection)

    run.prepare = prepare
    with closing(docker.from_env()) as client:
        try:
            yield run
        finally:
            discard()


def _llm_sandbox_settings(image):
    return {"image": image, "keep_template": True, "skip_environment_setup": True, "runtime_configs": dict(OFFLINE)}


@asynccontextmanager
async def llm_sandbox_fresh(image):
    from llm_sandbox import SandboxSession

    async def run(code):
        session = SandboxSession(lang="python", **_llm_sandbox_settings(image))
        session.open()
        run.prepare = session.close  # its removal is not timed, as ours isn't
        return session.run(code).stdout

    try:
        yield run
    finally:
        getattr(run, "prepare", lambda: None)()


@asynccontextmanager
async def llm_sandbox_pool(image):
    from llm_sandbox import SandboxSession
    from llm_sandbox.pool import PoolConfig, create_pool_manager

    pool = create_pool_manager(config=PoolConfig(min_pool_size=1, max_pool_size=1), **_llm_sandbox_settings(image))

    async def run(code):
        with SandboxSession(lang="python", pool=pool) as session:
            return session.run(code).stdout

    try:
        yield run
    finally:
        await asyncio.to_thread(pool.close)


@asynccontextmanager
async def autogen_reused(image):
    from autogen_core import CancellationToken
    from autogen_core.code_executor import CodeBlock
    from autogen_ext.code_executors.docker import DockerCommandLineCodeExecutor

    async def run(code):
        return (await executor.execute_code_blocks([CodeBlock(code, "python")], CancellationToken())).output

    create = ContainerCollection.create
    with tempfile.TemporaryDirectory() as folder:
        executor = DockerCommandLineCodeExecutor(image, work_dir=folder, stop_container=False)
        # It has no setting for the network, and no other contender has one.
        with patch.object(ContainerCollection, "create", lambda *args, **kwargs: create(*args, **kwargs, **OFFLINE)):
            await executor.start()
        try:
            yield run
        finally:
            executor._container.kill()


CONTAINER_PEERS = {
    "llm-sandbox, fresh container": llm_sandbox_fresh,
    "llm-sandbox, pool": llm_sandbox_pool,
    "autogen-ext, reused container": autogen_reused,
    "docker run --rm": docker_run,
}
