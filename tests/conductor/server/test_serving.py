"""`conductor serve` as a process: signals, restarts and failures to start."""

import signal
import socket
import subprocess
import sys
import threading

import httpx2
import pytest

from tests.conductor.server.harness import ALICE, PATIENCE, bearer, events_in, server_process
from tests.endpoint import Endpoint, error, final

SETTINGS = {"CONDUCTOR_SERVICE__API_KEYS": ALICE, "CONDUCTOR_POOL_SIZE": "0", "CONDUCTOR_SANDBOX": "local"}


@pytest.fixture
def model():
    """Answers `slow` and `later` once released, and `never` when the test is over."""
    gates = {name: threading.Event() for name in ("slow", "later", "never")}

    def reply(body):
        task = body["messages"][1]["content"]
        task = "21" if "n.txt" in task else task
        if task in gates:
            gates[task].wait(PATIENCE)
        return error(401, f"what is {ALICE}?") if task == "fail" else final(task)

    with Endpoint(reply) as endpoint:
        endpoint.release = lambda task: gates[task].set()
        yield endpoint
        gates["never"].set()


def client(server):
    return httpx2.Client(base_url=server.url, headers=bearer(ALICE), timeout=PATIENCE)


def start(http, task, **params):
    return http.post("/v1/runs", json={"task": task}, params=params).json()["id"]


def test_sigterm_drains_and_after_sigkill_the_next_start_goes_on(model):
    with (
        server_process(model.url, CONDUCTOR_SERVICE__DRAIN_SECONDS="600", **SETTINGS) as server,
        client(server) as http,
    ):
        start(http, "fail", wait=True)
        slow, _ = start(http, "slow"), start(http, "never")
        server.popen.terminate()
        server.wait_for("Shutting down")
        refused = http.post("/v1/runs", json={"task": "late"})
        assert (refused.status_code, http.get("/readyz").status_code) == (503, 503) and refused.headers["Retry-After"]
        model.release("slow")
        assert events_in(http.get(f"/v1/runs/{slow}/events").text)[-1]["run"]["answer"] == "slow"
        server.popen.terminate()
        assert server.popen.wait(PATIENCE) == 0
        log = server.log.read_text()
        assert model.url in log and ALICE not in log and "Traceback" not in log

    with server_process(model.url, CONDUCTOR_SERVICE__MAX_RUNS="1", **SETTINGS) as server, client(server) as http:
        killed = start(http, "later")
        check = "def check(answer): return answer == open('n.txt').read()"
        queued = http.post(
            "/v1/runs", json={"task": "Read it.", "files": [{"name": "n.txt", "text": "21"}], "check": check}
        )
        assert (queued.status_code, queued.json()["status"]) == (202, "queued")
        server.popen.kill()
    model.release("later")

    with server_process(model.url, **SETTINGS) as server, client(server) as http:
        ended = [events_in(http.get(f"/v1/runs/{each}/events").text)[-1] for each in (killed, queued.json()["id"])]
        assert [(each["run"]["answer"], each["run"]["evidence"]) for each in ended] == [
            ("later", "claimed"),
            ("21", "checked"),
        ]
        statuses = [run["status"] for run in http.get("/v1/runs").json()]
        assert statuses == ["answered", "answered", "cancelled", "answered", "failed"]
        server.popen.send_signal(signal.SIGINT)
        assert server.popen.wait(PATIENCE) == 130


def test_a_port_in_use_is_one_clear_message(model, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        flags = ["--port", str(taken.getsockname()[1]), "--model", "scripted", "--base-url", model.url]
        done = subprocess.run([sys.executable, "-m", "conductor", "serve", *flags], capture_output=True, cwd=tmp_path)
    assert done.returncode == 2 and done.stderr.startswith(b"Error: Can't listen on 127.0.0.1")


def test_mcp_stops_on_sigterm_though_its_input_stays_open(tmp_path):
    command = [sys.executable, "-m", "conductor", "mcp", "--sandbox", "restricted"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=tmp_path) as process:
        process.stdin.write(b'{"jsonrpc": "2.0", "id": 1, "method": "ping"}\n')
        process.stdin.flush()
        assert b'"id":1' in process.stdout.readline()
        process.terminate()
        assert process.wait(PATIENCE) == 0
