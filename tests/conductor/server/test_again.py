"""Building on earlier runs: follow-ups, threads, search, retry and resume."""

import pytest

from tests.conductor.server.harness import events_in, serving, until

pytestmark = pytest.mark.anyio
FILES = [{"name": "in/n.txt", "text": "21"}]
READ = "Python: print(2 * int(open('in/n.txt').read()))"


async def ended(served, response):
    assert response.status_code == 202, response.text
    return events_in((await served.http.get(f"/v1/runs/{response.json()['id']}/events")).text)[-1]["run"]


async def test_an_upload_is_stored_once_and_outlives_the_run_that_it_came_with(home):
    async with serving() as served:
        first = await served.solve("one", files=FILES, strategy="paper", max_rounds=3)
        second = await served.solve("two", follows=first["id"])
        await served.http.delete(f"/v1/runs/{first['id']}")
        third = await served.solve(READ, follows=second["id"])
        assert (third["answer"], third["strategy"], third["thread"]) == ("42", "paper", first["id"])
        assert served.service.engine.store.load(third["id"]).request.budget.max_rounds == 3
    assert [path.is_file() and path.read_bytes() for path in home.rglob("*")].count(b"21") == 1


async def test_runs_are_found_by_their_words_and_by_their_conversation():
    async with serving(service={"max_runs": 1}) as served:
        first, other = await served.solve("red apples"), await served.solve("green pears")
        held = await served.start("hold the apples")
        queued = await served.start("more pears", follows=first["id"])
        for query, runs in [
            ("search=apples", [held, first]),
            ("search=pears", [queued, other]),
            (f"thread={first['id']}", [queued, first]),
        ]:
            assert [line["id"] for line in await served.get(f"/v1/runs?{query}")] == [run["id"] for run in runs]


async def test_a_retry_is_a_new_run_of_the_same_request():
    async with serving() as served:
        first = await served.solve("one", files=FILES)
        check = "def check(answer): return answer == '42'"
        second = await served.solve(READ, follows=first["id"], check=check, files=[{"name": "own", "text": ""}])
        asked = served.model.requests[-1][0][1].content
        again = await ended(served, await served.http.post(f"/v1/runs/{second['id']}/retry"))
        assert served.model.requests[-1][0][1].content == asked
        for run in (first, second):
            await served.http.delete(f"/v1/runs/{run['id']}")
        orphan = await ended(served, await served.http.post(f"/v1/runs/{again['id']}/retry"))
    assert [(run["answer"], run["evidence"]) for run in (again, orphan)] == [("42", "checked")] * 2


async def test_a_run_is_resumed_with_the_servers_limits():
    async with serving() as served:
        run = await served.solve("Calculator: 6 * 7", max_rounds=1)
        path = f"/v1/runs/{run['id']}/resume"
        assert (await served.http.post(path, json={"max_rounds": 1})).json()["error"]["code"] == "run_exhausted"
        resumed = await ended(served, await served.http.post(path))
        assert (run["status"], resumed["id"], resumed["answer"]) == ("exhausted", run["id"], "42")
        assert len(served.model.requests) == 2
        assert (await served.http.post(path)).json()["error"]["code"] == "run_finished"

        held = await served.start("hold")
        await until(lambda: served.model.holding)
        assert (await served.http.post(f"/v1/runs/{held['id']}/resume")).json()["error"]["code"] == "run_not_ended"
