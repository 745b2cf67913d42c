"""Choosing a back end, and saying what is wrong. No real engine is involved."""

import asyncio
import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from sandbox import Options, SandboxError, SandboxUnavailableError, diagnose, open_sandbox
from sandbox.backends import local
from sandbox.backends.docker.image import DEFAULT_BASE, _context_file, image_name
from tests.sandbox.fixtures import need
from tests.sandbox.helpers import eventually

pytestmark = pytest.mark.anyio


@pytest.fixture(autouse=True)
def stopped_engine(monkeypatch, tmp_path):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    for name in ("DOCKER_TLS_VERIFY", "DOCKER_CERT_PATH"):
        monkeypatch.delenv(name, raising=False)


class FakeEngine(BaseHTTPRequestHandler):
    """Replies from `server.routes`. A list is streamed, and a None in it waits for the client to hang up."""

    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append(self.path)
        found = (reply for part, reply in self.server.routes.items() if part in self.path)
        status, body = next(found, (404, {"message": "No such image"}))
        self.send_response(status)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for event in body if self.command == "POST" and isinstance(body, list) else [body]:
            if event is None:
                self.rfile.read(1)
                self.server.hung_up = self.close_connection = True
                return
            data = json.dumps(event).encode()
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
        self.wfile.write(b"0\r\n\r\n")

    do_POST = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def engine(monkeypatch, tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), FakeEngine) as server:
        server.requests, server.hung_up = [], False
        server.routes = {
            "/version": (200, {"ApiVersion": "1.41"}),
            "/info": (200, {"Runtimes": {"runc": {}}}),
            "/networks": (200, [{"Driver": "bridge"}]),
        }
        monkeypatch.setenv("DOCKER_HOST", f"tcp://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_importing_loads_no_back_end():
    code = "import sandbox, sys; print({'docker', 'sandlock', 'RestrictedPython', 'psutil'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


async def test_auto_falls_back_to_local_and_says_so():
    need("local")
    said = []
    sandbox = await open_sandbox(Options(), said.append)
    await sandbox.aclose()
    assert (sandbox.name, said) == ("local", ["Sandbox: local (no Docker engine answers)."])


async def test_auto_with_neither_says_what_to_install(monkeypatch):
    def too_old():
        raise SandboxError("too old")

    monkeypatch.setattr(local, "check_kernel", too_old)
    with pytest.raises(SandboxUnavailableError, match="Install Docker or Podman"):
        await open_sandbox(Options())


@pytest.mark.parametrize("options", [Options(sandbox="docker"), Options(runtime="runsc")])
async def test_a_stopped_engine(options):
    with pytest.raises(
        SandboxError, match=r"No Docker engine answers at \S+ \(No such file or directory\). Start"
    ) as e:
        await open_sandbox(options)
    assert e.type is not SandboxUnavailableError
    engine = (await diagnose(options))[0]
    assert (engine.what, engine.ok) == ("engine", False) and "Start Docker" in engine.fix


@pytest.mark.parametrize(
    "reply",
    [
        (500, {"message": "no such host"}),
        (200, [{"error": "no such host"}]),
        (200, [{"errorDetail": {"message": "no such host"}}]),
    ],
)
async def test_a_base_image_that_cannot_be_pulled(engine, reply):
    engine.routes["/images/create"] = reply
    with pytest.raises(SandboxError, match=r"python:\S+ could not be pulled: no such host\n.*CONDUCTOR_BASE_IMAGE"):
        await open_sandbox(Options())


async def test_a_failed_build_is_noticed_from_its_error_detail_alone(engine):
    engine.routes |= {"/images/create": (200, []), "/build": (200, [{"errorDetail": {"message": "no room"}}])}
    with pytest.raises(SandboxError, match="could not be built:\nno room"):
        await open_sandbox(Options())


async def test_the_default_is_pulled_then_built_in_the_engine(engine):
    engine.routes["/images/create"] = 200, [{"status": "Done"}]
    engine.routes["/build"] = 200, [{"stream": "Step 1/6 : FROM\n"}, {"stream": "Collecting numpy\n"}]
    said = []
    await (await open_sandbox(Options(), said.append)).aclose()
    assert said[:2] == ["Sandbox: docker.", f"Pulling {DEFAULT_BASE}."]
    assert said[-2:] == ["  Collecting numpy", f"Built {image_name(Options())}."]
    assert "PIP_NO_INDEX" not in engine.requests[-1]
    assert f"ARG BASE_IMAGE={DEFAULT_BASE}\n" in _context_file("Dockerfile")


@pytest.mark.parametrize("step", ["/images/create", "/build"])
async def test_cancelling_hangs_up_on_a_pull_or_build(engine, step):
    engine.routes |= {"/images/create": (200, []), step: (200, [{"stream": "Step 1"}, None])}
    opening = asyncio.create_task(open_sandbox(Options()))
    await eventually(lambda: any(step in path for path in engine.requests))
    opening.cancel()
    with pytest.raises(asyncio.CancelledError):
        await opening
    await eventually(lambda: engine.hung_up and "sandbox-open" not in {thread.name for thread in threading.enumerate()})
    assert step in engine.requests[-1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (Options(runtime="runsc"), "no runtime named 'runsc'.*runc"),
        (Options(packages=["--index-url=x"]), "not a package name"),
        (Options(packages=["a\n-e ."]), "not a package name"),
        (Options(image="absent"), "absent could not be pulled"),
    ],
)
async def test_bad_settings(engine, options, message):
    with pytest.raises(SandboxError, match=message):
        await open_sandbox(options)
    assert any(found.fix for found in await diagnose(options) if found.what != "kernel confinement")


def test_the_tag_follows_what_goes_into_the_image():
    same = [Options(packages=["a", "b"]), Options(packages=["b", "a", "b"])]
    assert len({image_name(options) for options in [*same, Options(), Options(base_image="other")]}) == 3
