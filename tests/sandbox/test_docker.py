import asyncio
import hashlib
import json
import subprocess
import sys
import uuid
import zipfile
from contextlib import closing

import pytest

from sandbox import Limits, SandboxError, Workspace, clean, diagnose, open_sandbox
from sandbox.backends.docker.image import image_name
from sandbox.owner import LABEL, owner
from sandbox.worker import frames
from tests.sandbox.helpers import EngineProxy, eventually, held, opened

pytestmark = [pytest.mark.anyio, pytest.mark.docker]


@pytest.fixture
def api():
    import docker

    with closing(docker.from_env()) as client:
        yield client.api


@pytest.fixture
def proxy():
    with closing(EngineProxy()) as proxy:
        yield proxy


async def start_sleeping(sandbox, proxy):
    job = asyncio.create_task(sandbox.run("import time; time.sleep(600)", limits=Limits(timeout=600)))
    await eventually(lambda: frames.encode(frames.STARTED) in proxy.from_engine)
    return job


async def test_a_container_is_locked_down(api):
    code = """import os, socket
status = dict(line.split(":\\t", 1) for line in open("/proc/self/status").read().splitlines())
print(os.getuid(), int(status["CapBnd"], 16), status["NoNewPrivs"], status["Seccomp"])
print(bool(os.statvfs("/").f_flag & os.ST_RDONLY), os.access("/proc/1/fd", os.R_OK))
print(open("/proc/net/route").read().splitlines()[1:], "eth0" in str(socket.if_nameindex()))"""
    async with opened("docker", pool_size=1, limits=Limits(cpus=0.5, memory_mib=200)) as sandbox:
        sandbox.warm()
        config = api.inspect_container(*await eventually(lambda: held("docker")))["HostConfig"]
        assert (await sandbox.run(code)).stdout == "65534 0 1 2\nTrue False\n[] False\n"
    assert (config["NetworkMode"], config["CpuQuota"], config["Memory"]) == ("none", 50_000, 200 << 20)
    assert not config["Binds"]


async def test_a_remote_engine_named_by_a_context(proxy, tmp_path, monkeypatch):
    meta = tmp_path / "contexts" / "meta" / hashlib.sha256(b"far").hexdigest()
    meta.mkdir(parents=True)
    endpoints = {"docker": {"Host": proxy.url, "SkipTLSVerify": False}}
    (meta / "meta.json").write_text(json.dumps({"Name": "far", "Metadata": {}, "Endpoints": endpoints}))
    (tmp_path / "config.json").write_text('{"currentContext": "far"}')
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    monkeypatch.delenv("DOCKER_HOST", raising=False)
    (tmp_path / "in.txt").write_text("by the proxy")
    workspace = Workspace(tmp_path / "run", [tmp_path / "in.txt"])
    async with opened("docker") as sandbox:
        await sandbox.run("open('out.txt', 'w').write(open('in.txt').read().upper())", workspace=workspace)
    assert workspace.outputs()["out.txt"].read_text() == "BY THE PROXY"
    assert b"BY THE PROXY" in proxy.from_engine


async def test_an_engine_that_dies_is_not_the_code_s_failure(proxy, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("DOCKER_HOST", proxy.url)
        async with opened("docker") as sandbox:
            job = await start_sleeping(sandbox, proxy)
            proxy.close()
            for attempt in (job, sandbox.run("1")):
                with pytest.raises(SandboxError, match="engine stopped answering"):
                    await attempt
    await eventually(lambda: not held("docker"))


async def test_nor_is_a_container_killed_from_outside(proxy, api, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", proxy.url)
    async with opened("docker") as sandbox:
        job = await start_sleeping(sandbox, proxy)
        api.kill(*held("docker"))
        with pytest.raises(SandboxError, match="stopped from outside"):
            await job


async def test_files_that_fill_the_memory_are_the_code_s_failure():
    code = (
        "open('/proc/self/oom_score_adj', 'w').write('0')\nfile = open('x', 'wb')\nwhile True: file.write(bytes(4096))"
    )
    async with opened("docker") as sandbox:
        assert (await sandbox.run(code, limits=Limits(memory_mib=64))).status == "memory"


@pytest.mark.parametrize("by", ["doctor", "the next start"])
async def test_clean_takes_only_what_dead_owners_left(api, docker_options, by, monkeypatch):
    place = uuid.uuid4().hex[:12]
    monkeypatch.setattr("sandbox.owner._place", lambda: place)  # or a test beside this one could clean up first
    with subprocess.Popen([sys.executable, "-c", ""]) as dead:
        pass
    labels = [{LABEL: owner(dead.pid)}, {LABEL: owner()}, {LABEL: f"elsewhere-{dead.pid}"}, {}]
    ids = [api.create_container(image_name(docker_options), labels=label)["Id"] for label in labels]
    try:
        if by == "doctor":
            assert await clean(docker_options) >= 1
        else:
            await (await open_sandbox(docker_options)).aclose()
        assert {found["Id"] for found in api.containers(all=True)} & set(ids) == set(ids[1:])
    finally:
        for container in {found["Id"] for found in api.containers(all=True)} & set(ids):
            api.remove_container(container)


async def test_diagnose(docker_options):
    assert [(found.what, found.ok) for found in await diagnose(docker_options)] == [("engine", True), ("image", True)]


async def test_extra_packages_are_baked_in_once(api, docker_options, tmp_path, monkeypatch):
    if docker_options.image or any(network["Driver"] == "bridge" for network in api.networks()):
        pytest.skip("this engine's builds would ask a package index")
    name = f"extra_{uuid.uuid4().hex}"
    with zipfile.ZipFile(tmp_path / f"{name}-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr(f"{name}.py", "value = 7")
        wheel.writestr(f"{name}-1.dist-info/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n")
        wheel.writestr(f"{name}-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{name}-1.dist-info/RECORD", "")
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    with pytest.raises(SandboxError, match=f"No matching distribution found for {name}==2"):
        await open_sandbox(docker_options.model_copy(update={"packages": [f"{name}==2"]}))
    options, said = docker_options.model_copy(update={"packages": [name]}), []
    sandboxes = await asyncio.gather(open_sandbox(options, said.append), open_sandbox(options, said.append))
    try:
        assert (await sandboxes[0].run(f"import {name}, numpy; {name}.value")).stdout == "7\n"
        assert sum(message.startswith("Building") for message in said) == 1
    finally:
        for sandbox in sandboxes:
            await sandbox.aclose()
        api.remove_image(image_name(options))
