"""The native API."""

import asyncio
import base64

import psutil
import pytest

from conductor.records.run import Request
from conductor.records.store import RunStore
from sandbox import Limits, SandboxError
from tests.conductor.server.harness import events_in, serving, until

pytestmark = pytest.mark.anyio
DOUBLE = "Python: n = int(open('in/n.txt').read()); open('out.html', 'w').write(f'<b>{2 * n}</b>'); print(2 * n)"


async def test_the_routes_are_as_promised():
    async with serving() as served:
        paths = (await served.get("/openapi.json"))["paths"]
        for page in ("/", "/docs"):
            assert (await served.http.get(page)).headers["content-type"].startswith("text/html")
    assert {f"{method.upper()} {path}" for path in paths for method in paths[path]} == {
        "GET /v1/models",
        "GET /v1/models/{model}",
        "POST /v1/chat/completions",
        "POST /v1/responses",
        "POST /v1/runs",
        "POST /v1/runs/{run_id}/resume",
        "POST /v1/runs/{run_id}/retry",
        "GET /v1/runs",
        "GET /v1/runs/{run_id}",
        "DELETE /v1/runs/{run_id}",
        "POST /v1/runs/{run_id}/cancel",
        "GET /v1/runs/{run_id}/events",
        "GET /v1/runs/{run_id}/files",
        "GET /v1/runs/{run_id}/files/{name}",
        "POST /v1/runs/{run_id}/approval",
        "POST /v1/files",
        "GET /v1/files",
        "GET /v1/files/{file_id}",
        "GET /v1/files/{file_id}/content",
        "DELETE /v1/files/{file_id}",
        "POST /v1/containers",
        "DELETE /v1/containers/{container_id}",
        "GET /v1/containers/{container_id}/files",
        "GET /v1/containers/{container_id}/files/{file_id}/content",
        "GET /v1/experts",
        "POST /v1/experts/{name}",
        "POST /v1/execute",
        "GET /healthz",
        "GET /readyz",
        "GET /metrics",
    }


async def test_files_go_in_a_check_runs_and_files_come_out_inert(home):
    async with serving() as served:
        files = [{"name": "in/n.txt", "text": "21"}]
        run = await served.solve(DOUBLE, files=files, check="def check(answer): return answer == '42'")
        assert (run["answer"], run["evidence"], run["files"]) == ("42", "checked", ["out.html"])
        path = f"/v1/runs/{run['id']}"
        assert await served.get(f"{path}/files") == [{"name": "out.html", "size": 9}]
        file = await served.http.get(f"{path}/files/out.html")
        assert (file.text, file.headers["content-type"]) == ("<b>42</b>", "application/octet-stream")
        assert file.headers["content-disposition"].startswith("attachment")
        assert "sandbox" in file.headers["content-security-policy"]
        assert (await served.http.get(f"{path}/files/..%2F..%2F..%2F..%2Fruns.db")).status_code == 404

        events = (await served.http.get(f"{path}/events")).text
        assert events_in(events)[0]["files"] == ["in"] and str(home) not in events

        later = await served.solve("Python: print(open('out.html').read(), open('in/n.txt').read())", follows=run["id"])
        assert later["answer"] == "<b>42</b> 21"
        for each in (run, later):
            assert (await served.http.delete(f"/v1/runs/{each['id']}")).status_code == 204
        assert (await served.http.get(path)).status_code == 404
    assert list((home / "runs").iterdir()) == []


async def test_tests_are_run_on_the_answer():
    tests = "from solution import double\ndef test_it(): assert double(2) == 4"
    async with serving() as served:
        run = await served.solve("def double(n):\n    return 2 * n", tests=tests)
    assert (run["evidence"], run["backing"]["source"]) == ("checked", "tests")


async def test_events_arrive_live_and_resume_after_the_last_one_seen():
    async with serving() as served:
        run = await served.start("hold")
        path = f"/v1/runs/{run['id']}/events"
        async with served.http.stream("GET", path) as first:
            async for line in first.aiter_lines():
                if line == "id: 2":
                    break
        assert (await served.get(f"/v1/runs/{run['id']}"))["status"] == "running"
        async with served.http.stream("GET", path, headers={"Last-Event-ID": "2"}) as second:
            served.model.release.set()
            rest = events_in((await second.aread()).decode())
        assert [event["seq"] for event in rest] == list(range(3, len(rest) + 3)) and rest[-1]["run"]["answer"] == "hold"
        assert events_in((await served.http.get(path, headers={"Last-Event-ID": "2"})).text) == rest
        assert (await served.http.get(path, headers={"Last-Event-ID": str(rest[-1]["seq"])})).status_code == 204


async def test_runs_are_listed_newest_first_in_pages_and_cancelled():
    async with serving(service={"max_runs": 1}) as served:
        done = await served.solve("1")
        held, queued = await served.start("hold"), await served.start("3")
        assert [run["status"] for run in await served.get("/v1/runs")] == ["queued", "running", "answered"]
        pages = [await served.get(f"/v1/runs?limit=1&offset={offset}") for offset in range(4)]
        assert [[run["id"] for run in page] for page in pages] == [[queued["id"]], [held["id"]], [done["id"]], []]
        assert await served.get("/v1/runs?offset=2") == pages[2]
        for run, status in [(queued, "cancelled"), (held, "cancelled"), (done, "answered")]:
            assert (await served.http.post(f"/v1/runs/{run['id']}/cancel")).json()["status"] == status
            assert (await served.get(f"/v1/runs/{run['id']}"))["status"] == status


async def test_a_bad_check_is_refused_or_if_it_was_queued_fails_the_run(home):
    bad = {"check": "def check(:", "files": [{"name": "a", "text": ""}]}
    async with serving(service={"max_runs": 1, "keep_alive_seconds": 120}) as served:
        response = await served.http.post("/v1/runs", json={"task": "1", **bad})
        assert response.status_code == 400 and "check can't be loaded" in response.json()["error"]["message"]
        assert await served.get("/v1/runs") == []
        await served.start("hold")
        queued = await served.start("1", **bad)
        served.model.release.set()
        await served.idle()
        run = await served.get(f"/v1/runs/{queued['id']}")
        assert run["status"] == "failed" and "check can't be loaded" in run["reason"]
    assert [folder.name for folder in (home / "runs").iterdir()] == [queued["id"]]


async def test_bad_input_is_refused_by_name():
    async with serving(max_rounds=5, max_tokens=1000) as served:
        for param, fields in [
            ("task", {"task": "  "}),
            ("task", {"task": "a\0"}),
            ("base_url", {"base_url": served.url}),
            ("sandbox", {"sandbox": "restricted"}),
            ("out", {"out": "here"}),
            ("owner", {"owner": "bob"}),
            ("max_rounds", {"max_rounds": 6}),
            ("max_tokens", {"max_tokens": 1001}),
            ("files.0", {"files": ["notes.txt"]}),
            ("files.0", {"files": [{"name": "../x", "text": ""}]}),
            ("files.0", {"files": [{"name": "/x", "text": ""}]}),
            ("files.0", {"files": [{"name": "x", "base64": "?"}]}),
            ("files.0", {"files": [{"name": "x"}]}),
            ("files", {"files": [{"name": "a", "text": ""}, {"name": "a/b", "text": ""}]}),
        ]:
            response = await served.http.post("/v1/runs", json={"task": "1", **fields})
            assert (response.status_code, response.json()["error"]["param"]) == (400, param)
        for body in (b"{", b"[]", b'{"task": "\\ud800"}', b'{"task": "1", "max_cost": NaN}', b"[" * 100_000):
            response = await served.http.post("/v1/runs", content=body, headers={"Content-Type": "application/json"})
            assert (response.status_code, response.json()["error"]["type"]) == (400, "invalid_request_error")
        assert served.model.requests == []
        assert (await served.solve("Poet: hello", max_rounds=1))["status"] == "exhausted"


async def test_a_run_made_in_the_terminal_is_shown_but_its_files_stay_private(tmp_path, home):
    (tmp_path / "private.txt").write_text("mine")
    async with serving() as served:
        request = Request(task="hold", files=[tmp_path / "private.txt"])
        solving = asyncio.create_task(served.service.engine.solve(request))
        await until(lambda: served.model.holding)
        await until(RunStore(home).summaries)  # events are written in the background
        path = f"/v1/runs/{request.id}"
        assert (await served.http.post(f"{path}/cancel")).status_code == 409
        async with served.http.stream("GET", f"{path}/events") as stream:
            served.model.release.set()
            text = (await stream.aread()).decode()
        await solving
        assert events_in(text)[-1]["type"] == "run_finished" and str(tmp_path) not in text
        assert (await served.http.get(f"{path}/files/private.txt")).status_code == 404
        assert (await served.http.post("/v1/runs", json={"task": "1", "follows": request.id})).status_code == 400


async def test_with_the_store_off_a_run_can_be_read_but_nothing_is_kept(home):
    async with serving(store=False) as served:
        run = await served.solve("private", files=[{"name": "a.txt", "text": "private"}])
        assert (await served.get(f"/v1/runs/{run['id']}"))["answer"] == "private"
    assert not [path for path in home.rglob("*") if path.is_file() and b"private" in path.read_bytes()]


async def test_experts_are_listed_and_consulted():
    async with serving() as served:
        assert {"Calculator", "Memory", "Python"} <= {each["name"] for each in await served.get("/v1/experts")}
        reply = (await served.http.post("/v1/experts/Calculator", json={"instruction": "2^10"})).json()
        assert reply["ok"] and reply["tmid"].startswith("Expert Calculator's output:") and "1024" in reply["output"]
        assert (await served.http.post("/v1/experts/Poet", json={"instruction": "hi"})).json()["output"] == "echo: hi"


async def test_code_is_executed_with_files_and_within_the_servers_limits():
    async with serving(limits=Limits(timeout=100), service={"max_body_mib": 1}) as served:
        code = "open('b', 'wb').write(open('a', 'rb').read()[::-1]); open('c', 'w').write('x' * 2**21); 1 / 0"
        files = [{"name": "a", "base64": base64.b64encode(b"\0\xff").decode()}]
        done = (await served.http.post("/v1/execute", json={"code": code, "files": files})).json()
        assert (done["status"], done["backend"]) == ("error", "local") and "ZeroDivisionError" in done["stderr"]
        assert done["outputs"] == [
            {"name": "b", "size": 2, "base64": base64.b64encode(b"\xff\0").decode()},
            {"name": "c", "size": 2**21, "base64": None},
        ]
        endless = await served.http.post("/v1/execute", json={"code": "while True: pass", "timeout": 0.2})
        assert endless.json()["status"] == "timeout"
        for raised in ({"timeout": 101}, {"memory_mib": 2048}):
            response = await served.http.post("/v1/execute", json={"code": "1", **raised})
            assert (response.status_code, response.json()["error"]["code"]) == (400, "limit_exceeded")


@pytest.mark.parametrize("path", ["/v1/execute", "/v1/runs?wait=true", "/v1/chat/completions"])
async def test_hanging_up_kills_the_code(path):
    code = "import subprocess, sys; subprocess.run([sys.executable, '-c', 'import time; time.sleep(6001)'])"
    body = {
        "/v1/execute": {"code": code},
        "/v1/runs?wait=true": {"task": f"Python: {code}"},
        "/v1/chat/completions": {"model": "conductor", "messages": [{"role": "user", "content": f"Python: {code}"}]},
    }[path]

    def sleepers():
        ours = {child.pid for child in psutil.Process().children(recursive=True)}
        return [each for each in psutil.process_iter(["cmdline"]) if each.pid in ours and "6001" in str(each.info)]

    async with serving(limits=Limits(timeout=600)) as served:
        asking = asyncio.create_task(served.http.post(path, json=body))
        await until(sleepers)
        (sleeper, *_) = sleepers()
        asking.cancel()
        await served.idle()
        await until(lambda: not sleeper.is_running() or sleeper.status() == psutil.STATUS_ZOMBIE)


async def test_health_readiness_and_metrics():
    async with serving() as served:
        assert [(await served.http.get(path)).status_code for path in ("/healthz", "/readyz")] == [200, 503]
        await served.service.warm()
        assert (await served.http.get("/readyz")).status_code == 200
        run = await served.solve("1")
        await served.get(f"/v1/runs/{run['id']}")
        metrics = (await served.http.get("/metrics")).text
    assert 'conductor_runs_total{evidence="claimed",status="answered",strategy="conductor"} 1.0' in metrics
    assert 'conductor_tokens_total{kind="prompt"} 10.0' in metrics
    assert 'conductor_http_requests_total{route="/v1/runs/{run_id}",status="200"} 1.0' in metrics


async def test_a_lost_sandbox_makes_the_server_unready_until_it_is_back(monkeypatch):
    async def lost(*args, **kwargs):
        raise SandboxError("No engine answers at unix:///somewhere/engine.sock.")

    async with serving() as served:
        await served.service.warm()
        with monkeypatch.context() as patch:
            patch.setattr(await served.service.engine.sandbox(), "run", lost)
            response = await served.http.post("/v1/execute", json={"code": "1"})
            assert response.status_code == 503 and "somewhere" not in response.text
            assert (await served.http.get("/readyz")).status_code == 503
        async with asyncio.timeout(120):
            while (await served.http.get("/readyz")).status_code != 200:
                pass
