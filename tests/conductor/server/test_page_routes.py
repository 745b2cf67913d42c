import pytest

from conductor.strategies import STRATEGIES
from tests.conductor.server.harness import ALICE, BOB, bearer, events_in, serving

pytestmark = pytest.mark.anyio


async def test_every_strategy_is_explained_and_too_much_text_is_refused():
    async with serving() as served:
        form = await served.get("/v1/page/form")
        assert [each["name"] for each in form["strategies"] if each["explanation"]] == list(STRATEGIES)
        pieces = [{"kind": "prose", "text": "x" * 50_000}] * 3
        assert (await served.http.post("/v1/page/markup", json=pieces)).status_code == 413


async def test_only_its_owner_gets_a_version_of_a_runs_file():
    async with serving(service={"api_keys": [ALICE, BOB]}) as served:
        run = await served.solve("Python: print(open('a.txt', 'w').write('mine'))", ALICE)
        events = events_in((await served.http.get(f"/v1/runs/{run['id']}/events", headers=bearer(ALICE))).text)
        (digest,) = [event["execution"]["versions"]["a.txt"] for event in events if event["type"] == "code_executed"]
        versions = f"/v1/page/runs/{run['id']}/versions"
        asked = [(digest, ALICE), (digest, BOB), (digest, None), ("0" * 64, ALICE)]
        replies = [await served.http.get(f"{versions}/{name}", headers=bearer(key)) for name, key in asked]
    assert [reply.status_code for reply in replies] == [200, 404, 401, 404] and replies[0].text == "mine"
