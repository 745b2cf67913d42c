"""Several servers on one PostgreSQL. Each has a home of its own, as it would on its own machine."""

import asyncio
import itertools
import logging
import shutil
from contextlib import asynccontextmanager, closing

import openai
import pytest

from conductor.records.events import ExpertCalled, RunStarted
from conductor.records.run import Request
from conductor.records.store import RunStore
from conductor.records.stored import Hold, Order
from experts import expert
from experts.models import ModelError
from experts.testing import ScriptedModel
from tests.conductor.helpers import conductor
from tests.conductor.server.harness import ALICE, BOB, PATIENCE, PAUSE, Writer, bearer, events_in, serving, until, user
from tests.endpoint import call, final
from tests.services import PASSWORD, QUOTED_PASSWORD, query

pytestmark = pytest.mark.anyio
SAVED_VARIABLES = "SELECT 1 FROM run_files WHERE name = 'files/workspace/variables.json'"
KEYS = {"api_keys": [ALICE, BOB]}


@pytest.fixture
def machine(database_url, tmp_path):
    numbers = itertools.count()

    @asynccontextmanager
    async def start(model=None, experts=(), work=True, settings=None, **service):
        home = tmp_path / f"machine-{next(numbers)}"
        async with serving(model, experts, {"work": work, **service}, home=home, **settings or {}) as served:
            await served.service.warm()
            yield served
        assert not list(home.glob("cache/shared/*"))

    return start


async def ending(served, run, key=None):
    events = events_in((await served.http.get(f"/v1/runs/{run['id']}/events", headers=bearer(key))).text)
    return events[-1]["run"]


async def until_ready(served, ready=True):
    async with asyncio.timeout(PATIENCE):
        while ((response := await served.http.get("/readyz")).status_code == 200) != ready:
            await asyncio.sleep(0.05)
    return response


def refunds(made, **traits):
    return [expert("Refund", **traits)(lambda instruction: made.append(instruction) or "Refunded")]


async def test_any_machine_follows_up_retries_downloads_and_deletes(machine, tmp_path, database_url, monkeypatch):
    code = "big = bytes(range(256)) * 4096; n = int(open('n.txt').read()); open('out', 'w').write('made'); print(n)"
    async with machine(work=False) as front:
        async with machine():
            first = await front.solve(f"Python: {code}", files=[{"name": "n.txt", "text": "21"}])
        async with machine(work=False) as other, machine():
            task = "Python: print(2 * n, len(big), open('out').read())"
            second = await other.solve(task, follows=first["id"])
            assert (first["answer"], second["answer"]) == ("21", "42 1048576 made")
            again = (await other.http.post(f"/v1/runs/{first['id']}/retry")).json()
            assert (await ending(front, again))["answer"] == "21"
        monkeypatch.setattr("conductor.records.shared.cache._KEPT_SECONDS", -5)
        front.service.engine.store.trim_cache()
        assert not list(tmp_path.glob("machine-0/cache/shared/*/contents/??/*"))
        assert (await front.http.get(f"/v1/runs/{second['id']}/files/out")).text == "made"
        for run in (first, second, again):
            assert list(tmp_path.glob("shared/*/contents/*/*"))
            assert (await front.http.delete(f"/v1/runs/{run['id']}")).status_code == 204
    assert not list(tmp_path.glob("shared/*/contents/*/*"))
    assert query(database_url, "SELECT id FROM procrastinate_jobs") == []


async def test_uploaded_tests_and_openai_files_reach_another_machine(machine):
    async with machine(work=False) as front, machine() as other:
        tests = "from solution import double\ndef test_it(): assert double(2) == 4"
        assert (await front.solve("def double(x): return 2 * x", tests=tests))["evidence"] == "checked"
        file = await front.openai().files.create(file=("n.txt", b"21"), purpose="user_data")
        box = await front.openai().containers.create(name="box", file_ids=[file.id])
        reply = await other.openai().responses.create(
            model="conductor",
            input="Python: print(2 * int(open('n.txt').read()))",
            tools=[{"type": "code_interpreter", "container": box.id}],
        )
        assert reply.output_text.startswith("42")
        await other.openai().files.delete(file.id)
        assert await front.get("/v1/files") == {"object": "list", "data": [], "has_more": False}


async def test_text_is_streamed_from_another_machine_and_hanging_up_cancels(machine):
    writer = Writer("Let me ", "think. ", PAUSE, "Done. ", final("7"))
    async with machine(work=False) as front, machine(writer):
        run, text = await front.start("A task."), ""
        async with front.http.stream("GET", f"/v1/runs/{run['id']}/events?tokens=true") as response:
            async for line in response.aiter_lines():
                text += "".join(event["text"] for event in events_in(line) if event["type"] == "text_written")
                if text == "Let me think. ":
                    writer.release.set()
        assert text == f"Let me think. Done. {final('7')}"
        writer.release.clear()
        async with await front.openai().chat.completions.create(model="conductor", messages=user("?"), stream=True):
            await until(lambda: writer.holding == 2)
        assert (await ending(front, (await front.get("/v1/runs"))[0]))["status"] == "cancelled"


async def test_a_failure_elsewhere_is_told_as_it_would_be_here(machine):
    async with machine(work=False) as front, machine(ScriptedModel(ModelError("down"), final("1"))):
        with pytest.raises(openai.APIStatusError) as caught:
            await front.openai().chat.completions.create(model="conductor", messages=user("?"))
        assert (caught.value.status_code, caught.value.code) == (502, "model_unreachable")
        [failed] = await front.get("/v1/runs")
        assert (await front.http.post(f"/v1/runs/{failed['id']}/resume")).json()["status"] == "queued"
        assert (await ending(front, failed))["answer"] == "1"


async def test_a_check_that_does_not_load_is_refused_unless_its_run_has_to_queue(machine, database_url):
    async with machine(work=False, keep_alive_seconds=PATIENCE) as front:
        queued = await front.start("1", check="def (")
        async with machine():
            assert "The check can't be loaded" in (await ending(front, queued))["reason"]
            for path in ("/v1/runs", "/v1/runs?wait=true"):
                response = await front.http.post(path, json={"task": "1", "check": "import no_such_module"})
                assert response.status_code == 400 and "no_such_module" in response.text
            assert [run["id"] for run in await front.get("/v1/runs")] == [queued["id"]]
            sound = await front.start("1", check="def check(answer): return True")
            assert (await ending(front, sound))["evidence"] == "checked"


async def test_any_machine_cancels_a_run_that_is_going_on_or_queued(machine):
    async with machine(work=False) as front, machine(max_runs=1) as worker:
        going, queued = await front.start("hold"), await front.start("2")
        await until(lambda: worker.model.holding)
        for run in (queued, going):
            assert (await front.http.post(f"/v1/runs/{run['id']}/cancel")).json()["status"] == "cancelled"
        await until(lambda: worker.model.cancelled)
        assert (await front.http.post(f"/v1/runs/{queued['id']}/resume")).status_code == 202
        assert (await ending(front, queued))["answer"] == "2"


async def test_one_of_two_decisions_counts_and_a_keys_limit_on_experts_travels(machine):
    experts = refunds(made := [], needs_approval=True)
    limited = {"api_keys": [ALICE], "limited_keys": [{"key": BOB, "experts": ["Python"]}]}
    async with machine(work=False, **limited) as one, machine(work=False, **limited) as two, machine(None, experts):
        run = await one.solve("Refund: order 7", ALICE)
        assert (run["status"], made) == ("waiting", [])
        asked = {"url": f"/v1/runs/{run['id']}/approval", "json": {"approved": True}, "headers": bearer(ALICE)}
        replies = await asyncio.gather(one.http.post(**asked), two.http.post(**asked))
        assert sorted(reply.status_code for reply in replies) == [202, 409]
        assert (await ending(two, run, ALICE))["answer"] == "Refunded"
        assert (await two.solve("Refund: order 8", BOB))["status"] != "waiting"
    assert made == ["order 7"]


async def test_notes_are_shared_and_stay_each_keys_own(machine):
    async with machine(**KEYS) as one:
        one.model.release.set()  # a prompt about notes has the word that the model waits at
        await one.solve("Memory: store capital of France = Paris", ALICE, namespace="n")
    async with machine(one.model, **KEYS) as two:
        assert "Paris" in (await two.solve("Memory: search capitals", ALICE, namespace="n"))["answer"]
        assert "Paris" not in (await two.solve("Memory: search capitals", BOB, namespace="n"))["answer"]


async def test_limits_hold_for_all_machines_and_keys_take_turns(machine):
    limits = {"work": False, "max_runs_per_key": 3, "max_runs": 1, "max_queue": 4, **KEYS}
    async with machine(**limits) as one, machine(**limits) as two:

        async def start(served, task, key):
            return await served.http.post("/v1/runs", json={"task": task}, headers=bearer(key))

        burst = await asyncio.gather(*(start(served, "alice", ALICE) for served in (one, two) * 3))
        assert sorted(reply.status_code for reply in burst) == [202] * 3 + [429] * 3
        await one.start("bob", BOB), await two.start("bob", BOB)
        assert (await start(one, "bob", BOB)).json()["error"]["code"] == "queue_full"
        async with machine(max_runs=1) as worker:
            await until(lambda: len(worker.model.requests) == 5)
    assert [messages[1].content for messages, _ in worker.model.requests] == ["alice", "bob", "alice", "bob", "alice"]


async def test_a_server_that_stops_hands_its_runs_over_with_their_variables_files_and_notes(machine, database_url):
    steps = call("Memory", "store a = 5") + call("Python", "x = 6\nopen('f', 'w').write('7')")
    later = call("Memory", "recall a") + call("Python", "print(x, open('f').read())")
    stopping, model = Writer(), ScriptedModel(later, final("<<output 3>> <<output 4>>"))

    async def two_replies(asked, on_text=None):
        stopping.pieces = [PAUSE] if stopping.pieces else [steps]
        return await Writer.generate(stopping, asked)

    stopping.generate = two_replies
    async with machine(work=False) as front:
        async with machine(stopping):
            run = await front.start("A task.")
            await until(lambda: stopping.holding and query(database_url, SAVED_VARIABLES))
        assert (await front.get(f"/v1/runs/{run['id']}"))["status"] == "queued"
        async with machine(model):
            assert (await ending(front, run))["answer"] == "5 6 7"


async def test_a_run_that_was_interrupted_on_one_machine_is_copied_and_goes_on(machine, home):
    request, experts = Request(task="Refund: order 7", strategy="conductor"), refunds(made := [])
    called = ExpertCalled(step="1.1", expert="Refund", instruction="order 7", run_id=request.id, seq=2)
    with closing(RunStore(home)) as killed:
        killed.place(Order(request=request), Hold(request.id))
        killed.restore([RunStarted(request=request, model="m", run_id=request.id, seq=1), called])
    assert conductor("runs", "copy").returncode == 0
    async with machine(None, experts) as served:
        run = await ending(served, {"id": request.id})
    assert "may or may not have taken effect" in run["answer"] and made == []


async def test_a_worker_that_was_taken_for_dead_writes_nothing_and_makes_no_call(machine, database_url):
    experts = refunds(made := [])
    async with machine(None, experts, max_runs=1, takeover_seconds=3600) as silent:
        run = await silent.start("Refund: hold")
        await until(lambda: silent.model.holding)
        query(database_url, "UPDATE procrastinate_workers SET last_heartbeat = now() - interval '1 minute'")
        async with machine(None, experts) as next_one:
            await until(lambda: next_one.model.holding)
            silent.model.release.set()
            await silent.idle()
            assert made == [] and (await silent.get(f"/v1/runs/{run['id']}"))["status"] == "running"
            assert query(database_url, "SELECT status FROM procrastinate_jobs") == [("doing",)]
            next_one.model.release.set()
            events = events_in((await silent.http.get(f"/v1/runs/{run['id']}/events")).text)
    assert [event["run"]["answer"] for event in events if event["type"] == "run_finished"] == ["Refunded"]
    assert made == ["hold"]


async def test_an_outage_of_the_database_is_a_503_and_loses_nothing(machine, postgres, caplog):
    async with machine(None, refunds(made := []), takeover_seconds=3) as served:
        run = await served.start("Refund: hold")
        await until(lambda: served.model.holding)
        streaming = asyncio.create_task(ending(served, run))
        await until(lambda: served.service.runs._news._hearers[run["id"]][1:])
        await asyncio.to_thread(postgres.stop, "immediate")
        try:
            served.model.release.set()
            assert "database, which is out of reach" in (await until_ready(served, False)).text
            for response in (await served.http.post("/v1/runs", json={"task": "1"}), await served.http.get("/v1/runs")):
                assert (response.status_code, response.json()["error"]["code"]) == (503, "store_unavailable")
            assert made == []
        finally:
            await asyncio.to_thread(postgres.start)
        assert ((await streaming)["answer"], made) == ("Refunded", ["hold"])
        await until_ready(served)
        assert (await served.solve("1"))["stored"]
    assert f"127.0.0.1:{postgres.port}" in caplog.text and "Traceback" not in caplog.text
    assert PASSWORD not in caplog.text and QUOTED_PASSWORD not in caplog.text


async def test_a_database_that_refuses_us_is_named_without_the_password(machine, database_url, caplog):
    caplog.set_level(logging.DEBUG)
    async with machine(settings={"database_url": database_url.replace(QUOTED_PASSWORD, "short")}) as served:
        response = await served.http.post("/v1/runs", json={"task": "1"})
    assert response.status_code == 503 and "database, which refuses it" in response.text
    assert "password authentication failed" in caplog.text and "short" not in caplog.text


async def test_a_machine_that_looks_in_another_folder_takes_no_work(machine, tmp_path):
    upload = {"task": "1", "files": [{"name": "a", "text": "a"}]}
    async with machine(work=False) as front:
        await until_ready(front)
        async with machine(settings={"files_url": str(tmp_path / "elsewhere")}) as stray:
            run = await front.start(**upload)
            assert "file store" in (await until_ready(stray, False)).text
            assert (await stray.http.post("/v1/runs", json=upload)).status_code == 503
            assert [each["status"] for each in await front.get("/v1/runs")] == ["queued"]
            shutil.copytree(tmp_path / "shared", tmp_path / "elsewhere")  # as when it is mounted at last
            assert (await ending(front, run))["answer"] == "1"


async def test_s3_keeps_the_files_and_its_outage_loses_nothing(machine, s3, caplog):
    settings, upload = {"files_url": s3.url("team")}, {"files": [{"name": "n", "text": "21"}]}
    task = "Python: hold = open('out', 'w').write(open('n').read() * 2); print(hold)"
    async with machine(work=False, settings=settings) as front, machine(settings=settings) as worker:
        run = await front.start(task, **upload)
        await until(lambda: worker.model.holding)
        s3.stop()
        worker.model.release.set()
        refused = await front.http.post("/v1/runs", json={"task": "1", "files": [{"name": "a", "text": "a"}]})
        assert refused.status_code == 503 and "file store, which is out of reach" in refused.text
        await until(lambda: len(worker.model.requests) == 2)
        await asyncio.to_thread(s3.start)
        assert (await ending(front, run))["answer"] == "4"
        assert (await front.http.get(f"/v1/runs/{run['id']}/files/out")).text == "2121"
        async with machine(work=False, settings={"files_url": s3.url("team", "not-the-password")}) as stranger:
            assert "file store, which refuses it" in (await until_ready(stranger, False)).text
        assert list(s3.bucket.glob("team/*/contents/*/*"))
        await front.http.delete(f"/v1/runs/{run['id']}")
        assert len(list(s3.bucket.glob("team/*/contents/*/*"))) == 0
    assert not any(secret in caplog.text for secret in (PASSWORD, QUOTED_PASSWORD, "not-the-password"))


@pytest.mark.parametrize(
    ("right", "wrong", "cause"),
    [("@runs", "@other", "bucket does not exist"), ("conductor:", "conductor%0A:", "holds a character")],
)
async def test_a_wrong_address_of_s3_is_a_503_with_its_cause_in_the_log(machine, s3, caplog, right, wrong, cause):
    async with machine(settings={"files_url": s3.url("team").replace(right, wrong)}) as served:
        response = await served.http.post("/v1/runs", json={"task": "1", "files": [{"name": "a", "text": "a"}]})
    assert response.status_code == 503 and cause in caplog.text
