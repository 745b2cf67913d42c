"""Keys, hosts, origins and limits."""

import asyncio

import openai
import pytest

from conductor.errors import InputError
from conductor.server.config import service_settings
from conductor.server.privacy import discreet
from conductor.settings import load_settings
from tests.conductor.server.harness import ALICE, BOB, bearer, serving, until, user
from tests.endpoint import Endpoint, error

pytestmark = pytest.mark.anyio
KEYS = {"api_keys": [ALICE, BOB]}


async def test_an_address_on_the_network_needs_keys():
    with pytest.raises(InputError, match="API_KEYS"):
        async with serving(service={"host": "0.0.0.0"}):
            pass


@pytest.mark.parametrize("value", [f"{ALICE}, {BOB}", f'["{ALICE}", "{BOB}"]'])
def test_keys_come_from_a_variable(monkeypatch, value):
    monkeypatch.setenv("CONDUCTOR_SERVICE__API_KEYS", value)
    config = service_settings(load_settings())
    assert (config.host, config.keys) == ("127.0.0.1", [ALICE, BOB]) and ALICE not in repr(config)


@pytest.mark.parametrize(("name", "value"), [("API_KEYS", "hunter2"), ("MAX_RUNS", "-7"), ("ALLOWED_ORIGINS", "*.*")])
def test_a_bad_setting_is_named_and_its_value_is_not(monkeypatch, name, value):
    monkeypatch.setenv(f"CONDUCTOR_SERVICE__{name}", value)
    with pytest.raises(InputError, match=name.lower()) as caught:
        service_settings(load_settings())
    assert value not in str(caught.value)


async def test_every_route_but_the_page_and_the_probes_needs_a_key():
    async with serving(service=KEYS) as served:
        paths = (await served.get("/openapi.json"))["paths"] | {"/mcp": ["post"]}
        for path in paths.keys() - {"/healthz", "/readyz"}:
            for method in paths[path]:
                for key in (None, ALICE[:-1], ALICE + "0"):
                    assert (await served.http.request(method, path, headers=bearer(key))).status_code == 401
        for path in ("/", "/docs", "/static/app.js", "/healthz"):
            assert (await served.http.get(path)).status_code == 200
        with pytest.raises(openai.AuthenticationError):
            await served.openai("wrong").models.list()
        assert (await served.openai(BOB).models.list()).data


async def test_runs_files_and_memory_belong_to_their_key(home):
    async with serving(service=KEYS) as served:
        ended = await served.solve(f"Python: open('a', 'w').write('{ALICE}'); print(1)", ALICE)
        for run in (ended, await served.start("hold", ALICE)):
            for method, rest in [
                *[("GET", rest) for rest in ("", "/events", "/files", "/files/a")],
                *[("POST", "/cancel"), ("DELETE", "")],
            ]:
                response = await served.http.request(method, f"/v1/runs/{run['id']}{rest}", headers=bearer(BOB))
                assert response.status_code == 404
            body = {"task": "1", "follows": run["id"]}
            assert (await served.http.post("/v1/runs", json=body, headers=bearer(BOB))).status_code == 404
        assert await served.get("/v1/runs", BOB) == []
        assert [run["status"] for run in await served.get("/v1/runs", ALICE)] == ["running", "answered"]

        async def memory(key, instruction):
            response = await served.http.post(
                "/v1/experts/Memory", json={"instruction": instruction}, headers=bearer(key)
            )
            return response.json()["value"]

        await memory(ALICE, "store pin = 1234")
        assert (await memory(ALICE, "recall pin"), await memory(BOB, "recall pin")) == ("1234", None)
    for path in home.rglob("*"):
        assert "alice" not in path.name and not (path.is_file() and ALICE.encode() in path.read_bytes())


async def test_a_page_elsewhere_cant_drive_a_local_server():
    config = {"allowed_hosts": ["box.test"], "allowed_origins": ["https://chat.test"]}
    async with serving(service=config) as served:
        for headers, status in [
            ({"Host": "other.test"}, 403),
            ({"Host": "localhost.other.test"}, 403),
            ({"Host": "[::1"}, 403),
            ({"Origin": "https://other.test"}, 403),
            ({"Origin": "http://127.0.0.1:1"}, 403),
            ({"Origin": "null"}, 403),
            ({"Host": "localhost:8000"}, 200),
            ({"Host": "[::1]:8000"}, 200),
            ({"Host": "Box.test:8000"}, 200),
            ({"Origin": served.url}, 200),
            ({"Origin": "https://chat.test"}, 200),
        ]:
            assert (await served.http.get("/v1/runs", headers=headers)).status_code == status, headers
            if status == 403:
                assert (await served.http.post("/mcp", json={}, headers=headers)).status_code == 403
        for host, named in [("host.docker.internal:8000", "host.docker.internal"), ("$(id)", "NAME")]:
            refused = await served.http.get("/v1/models", headers={"Host": host})
            assert f"CONDUCTOR_SERVICE__ALLOWED_HOSTS={named}," in refused.json()["error"]["message"]
        asking = {"Origin": "https://chat.test", "Access-Control-Request-Method": "POST"}
        preflight = await served.http.options("/v1/runs", headers=asking)
        assert preflight.headers["access-control-allow-origin"] == "https://chat.test"
        form = await served.http.post("/v1/runs", content='{"task": "1"}', headers={"Content-Type": "text/plain"})
        assert form.status_code == 400 and served.model.requests == []


async def test_a_body_past_the_limit_is_refused_unread_or_as_it_passes_it():
    async def endless():
        for _ in range(40):
            yield b" " * 2**16

    async with serving(service={"max_body_mib": 1}) as served:
        reader, writer = await asyncio.open_connection("127.0.0.1", served.http.base_url.port)
        writer.write(b"POST /v1/runs HTTP/1.1\r\nHost: localhost\r\nContent-Length: 1048577\r\n\r\n")
        assert b" 413 " in await reader.readline()
        writer.close()
        for path in ("/v1/runs", "/mcp"):
            response = await served.http.post(path, content=endless(), headers={"Content-Type": "application/json"})
            assert (response.status_code, response.json()["error"]["code"]) == (413, "body_too_large")


async def test_a_keys_share_and_the_queue_are_limited():
    async with serving(service=KEYS | {"max_runs": 1, "max_queue": 2, "max_runs_per_key": 2}) as served:
        runs = [await served.start("hold", key) for key in (ALICE, ALICE, BOB)]
        assert [run["status"] for run in runs] == ["running", "queued", "queued"]
        for key, code in [(ALICE, "too_many_runs"), (BOB, "queue_full")]:
            with pytest.raises(openai.RateLimitError) as caught:
                await served.openai(key).chat.completions.create(model="conductor", messages=user("1"), stream=True)
            assert caught.value.code == code and int(caught.value.response.headers["Retry-After"]) > 0
            assert (await served.http.post("/v1/execute", json={"code": "1"}, headers=bearer(key))).status_code == 429
        await until(lambda: served.model.holding)
        assert served.model.holding == 1
        served.model.release.set()
        await served.idle()
        assert (await served.get(f"/v1/runs/{runs[2]['id']}", BOB))["status"] == "answered"
        assert (await served.solve("1", ALICE))["ok"]


async def test_a_failed_run_names_its_cause_but_not_the_endpoint_or_the_owner():
    with Endpoint(error(401, "bad key")) as endpoint:
        async with serving(base_url=endpoint.url, service=KEYS) as served:
            run = await served.solve("1", ALICE)
            owner = served.service.engine.store.summary(run["id"]).owner
            assert run["status"] == "failed" and "bad key" in run["reason"]
            for path in ("/v1/runs", f"/v1/runs/{run['id']}", f"/v1/runs/{run['id']}/events", "/metrics"):
                text = (await served.http.get(path, headers=bearer(ALICE))).text
                assert "127.0.0.1" not in text and owner not in text


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("Can't reach https://llm.test/v1 (refused).", "Can't reach its address (refused)."),
        ("The model at http://10.0.0.1/v1 said no. Check --model, and --base-url.", "The model said no."),
        ("It refused the key (401). Check OPENAI_API_KEY. It may be old.", "It refused the key (401). It may be old."),
        (
            "No price, so max_cost can't hold. Set `prices`, or use max_tokens.",
            "No price, so the limit on cost can't hold.",
        ),
        (
            "The check can't be loaded: NameError: MY_NAME. Try again.",
            "The check can't be loaded: NameError: MY_NAME. Try again.",
        ),
        ("No tests in /srv/data/runs/test_task.py: none.", "No tests in …/test_task.py: none."),
        ("local:/srv/models/small", "local:…/small"),
        ("openai/gpt-4 got 1/2/3, and ends in /v1.", "openai/gpt-4 got 1/2/3, and ends in /v1."),
    ],
)
def test_our_messages_lose_paths_and_addresses(message, shown):
    assert discreet(message) == shown
