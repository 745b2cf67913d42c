"""A sandbox that fails, on one machine and on several."""

import asyncio
from contextlib import asynccontextmanager

import pytest

from conductor.errors import SandboxUnreachableError
from experts import expert
from experts.testing import ScriptedModel
from sandbox import SandboxError, SandboxUnavailableError
from sandbox.pool import Pool
from tests.conductor.server.harness import events_in, serving, until
from tests.endpoint import call, final
from tests.sandbox.api_server import ApiServer

pytestmark = [pytest.mark.anyio, pytest.mark.usefixtures("either_database")]
CHECK = {"check": "def check(answer): return answer == '42'"}
TASK = "Python: print(6 * 7)"


class Outage:
    def __init__(self):
        self.is_on, self.refusals = False, 0


@pytest.fixture
def outage(monkeypatch):
    outage, submit = Outage(), Pool.submit

    async def unless_out(*arguments):
        if outage.is_on:
            outage.refusals += 1
            raise SandboxError("The cluster at https://10.0.0.1 refuses us.")
        return await submit(*arguments)

    monkeypatch.setattr(Pool, "submit", unless_out)
    monkeypatch.setattr("conductor.server.work.outage._PAUSE_SECONDS", 0.01)
    return outage


@asynccontextmanager
async def warm(*arguments):
    async with serving(*arguments, service={"keep_alive_seconds": 0.2}) as served:
        await served.service.warm()
        yield served


async def events_of(served, run):
    return events_in((await served.http.get(f"/v1/runs/{run['id']}/events")).text)


@pytest.mark.parametrize("check", [{}, CHECK], ids=["once begun", "before it begins"])
async def test_a_run_waits_for_the_sandbox_and_meanwhile_the_server_is_unready(outage, check, caplog):
    async with warm() as served:
        outage.is_on = True
        run = await served.start(TASK, **check)
        await until(lambda: outage.refusals > 3)
        assert "sandbox is out of reach" in (await served.http.get("/readyz")).text
        outage.is_on = False
        assert (await events_of(served, run))[-1]["run"]["answer"] == "42"
        assert len(served.model.requests) == 2
    assert caplog.text.count("https://10.0.0.1 refuses us") == 1


async def test_it_goes_on_with_its_variables_and_files_and_repeats_no_call(outage):
    made = []

    @expert("Refund")
    def refund(instruction):
        made.append(instruction)
        outage.is_on = True
        return "Refunded"

    first, last = call("Python", "x = 6\nopen('f', 'w').write('7')"), call("Python", "print(x * int(open('f').read()))")
    model = ScriptedModel(first, call("Refund", "order 7"), last, final("<<output>>"))
    async with warm(model, [refund]) as served:
        run = await served.start("A task.", **CHECK)
        await until(lambda: outage.refusals > 3)
        outage.is_on = False
        events = await events_of(served, run)
        await served.idle()
        assert await events_of(served, run) == events
    assert (events[-1]["run"]["answer"], made) == ("42", ["order 7"])
    assert [event["seq"] for event in events] == list(range(1, len(events) + 1))
    assert any("The cluster refuses us" in event.get("message", "") for event in events)


@pytest.mark.parametrize("check", [{}, CHECK], ids=["once begun", "before it begins"])
async def test_a_run_that_waits_can_be_cancelled_and_fails_in_the_end(outage, check, monkeypatch):
    async with warm() as served:
        outage.is_on = True
        run = await served.start(TASK, **check)
        await until(lambda: outage.refusals > 3)
        assert (await served.http.post(f"/v1/runs/{run['id']}/cancel")).json()["status"] == "cancelled"
        monkeypatch.setattr("conductor.server.work.outage._PATIENCE_SECONDS", 1)
        ending = (await events_of(served, await served.start(TASK, **check)))[-1]["run"]
    assert (ending["status"], ending["reason"]) == ("failed", "The cluster refuses us.")


async def test_a_run_that_alone_breaks_its_sandbox_gets_one_more_try(monkeypatch):
    tries = []

    async def broken(*arguments, **options):
        tries.append(1)
        raise SandboxError("It reached its deadline.")

    monkeypatch.setattr("sandbox.Interpreter.run", broken)
    async with warm() as served:
        run = await served.solve(TASK)
    assert (run["status"], len(tries)) == ("failed", 2)


async def test_nothing_waits_on_a_server_that_has_no_sandbox(monkeypatch):
    async def none(*arguments):
        raise SandboxUnavailableError("Install Docker.")

    monkeypatch.setattr("conductor.engine.resources.open_sandbox", none)
    async with serving() as served:
        await served.service.warm()
        response = await served.http.post("/v1/runs?wait=true", json={"task": "1", **CHECK})
        assert "Install Docker" in response.text
        assert (await served.http.get("/readyz")).status_code == 200


async def test_a_server_that_starts_waits_for_its_cluster_but_not_for_a_setting(outage, monkeypatch, tmp_path, caplog):
    monkeypatch.setenv("KUBECONFIG", str(kubeconfig := tmp_path / "kubeconfig"))
    with ApiServer() as cluster:
        kubeconfig.write_text(cluster.kubeconfig())
        cluster.is_down = True
        async with serving(sandbox="kubernetes", image="ours:1") as served:
            warming = asyncio.create_task(served.service.warm())
            await until(lambda: "until the cluster works" in caplog.text)
            assert "sandbox is out of reach" in (await served.http.get("/readyz")).text
            cluster.is_down = False
            await warming
            assert (await served.solve("1"))["answer"] == "1"
        async with serving(sandbox="kubernetes", image=None) as served:
            with pytest.raises(SandboxUnreachableError, match="`image` setting"):
                await served.service.warm()
        cluster.shutdown()
