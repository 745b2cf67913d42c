"""Bad days: a shutdown, a full disk, a locked store, a greedy key and readers who don't read."""

import asyncio
import errno
import logging
import shutil
import socket
import sqlite3
import sys
from contextlib import closing

import psutil
import pytest

from conductor.records.events import RunStarted, TextWritten
from conductor.records.run import Request
from conductor.records.store import RunStore
from conductor.records.stored import Hold, Order
from conductor.server import files
from conductor.server.work.live import LiveRun
from sandbox.turns import Turns
from tests.conductor.server.harness import ALICE, BOB, bearer, events_in, serving, until

pytestmark = pytest.mark.anyio
FULL = "CREATE TRIGGER full BEFORE INSERT ON events BEGIN SELECT RAISE(FAIL, 'database or disk is full'); END"


def another_process(home):
    return closing(sqlite3.connect(home / "runs.db", isolation_level=None))


async def ready(served):
    return (await served.http.get("/readyz")).status_code == 200


async def test_a_run_that_is_queued_at_shutdown_is_resumed_with_all_that_it_was_given():
    answer = "def double():\n    return 2 * int(open('n.txt').read())"
    tests = "from solution import double\ndef test_it(): assert double() == 42"
    async with serving(service={"max_runs": 1}) as served:
        await served.start("hold")
        queued = await served.start(answer, files=[{"name": "n.txt", "text": "21"}], tests=tests)
    async with serving() as served:
        assert (await served.get(f"/v1/runs/{queued['id']}"))["status"] == "cancelled"
        run = await served.service.engine.resume(queued["id"])
    assert (run.evidence, run.backing.source) == ("checked", "tests")


async def test_a_run_that_keeps_killing_its_server_is_given_up(home):
    request = Request(task="1", strategy="conductor")
    with closing(RunStore(home)) as store:
        store.place(Order(request=request), Hold(request.id))
        store.restore([RunStarted(request=request, model="m", run_id=request.id, seq=seq) for seq in range(1, 11)])
    async with serving() as served:
        await served.service.warm()
        run = events_in((await served.http.get(f"/v1/runs/{request.id}/events")).text)[-1]["run"]
    assert (run["status"], "10 times" in run["reason"], served.model.requests) == ("failed", True, [])


async def test_no_run_is_accepted_that_cant_be_stored(home):
    async with serving() as served:
        await served.solve("1")
        with another_process(home) as database:
            database.execute(FULL.replace("events", "orders"))
        refused = await served.http.post("/v1/runs", json={"task": "2", "files": [{"name": "a", "text": "a"}]})
        assert (refused.status_code, len(await served.get("/v1/runs")), len(served.model.requests)) == (503, 1, 1)
    assert not [*home.glob("contents/??/*"), *home.glob("runs/*/")]


async def test_a_run_that_the_store_cant_take_is_delivered_and_stored_later(home):
    async with serving() as served:
        await served.service.warm()
        path = f"/v1/runs/{(await served.start('hold'))['id']}"
        await until(lambda: served.model.holding)
        with another_process(home) as database:
            database.execute(FULL)
            served.model.release.set()
            events = events_in((await served.http.get(f"{path}/events")).text)
            while await ready(served):
                await asyncio.sleep(0.01)
            assert (await served.get(path))["answer"] == "hold"
            assert [run["status"] for run in await served.get("/v1/runs")] == ["answered"]
            refused = await served.http.post("/v1/runs", json={"task": "1"})
            assert (refused.status_code, refused.json()["error"]["code"]) == (503, "store_unavailable")
            database.execute("DROP TRIGGER full")
        while not await ready(served):
            await asyncio.sleep(0.05)
        assert (await served.solve("1"))["stored"]
    async with serving() as served:
        assert (await served.get(path))["stored"]
        assert len(events_in((await served.http.get(f"{path}/events")).text)) == len(events)


async def test_a_full_disk_refuses_new_work_and_leaves_nothing_behind(home, monkeypatch):
    def no_space(uploads, folder):
        raise OSError(errno.ENOSPC, "No space left on device")

    upload = {"files": [{"name": "a", "text": "a"}]}
    async with serving() as served:
        await served.service.warm()
        with monkeypatch.context() as patch:
            patch.setattr(files, "save", no_space)
            for path, body in [("/v1/runs", {"task": "1"}), ("/v1/execute", {"code": "1"})]:
                assert (await served.http.post(path, json=body | upload)).json()["error"]["code"] == "disk_full"
            usage = shutil.disk_usage(".")._replace(free=4096)
            patch.setattr(shutil, "disk_usage", lambda path: usage)
            assert (await served.http.post("/v1/runs", json={"task": "1"})).json()["error"]["code"] == "disk_full"
            assert not await ready(served)
        assert await ready(served) and await served.get("/v1/runs") == [] == list(home.glob("runs/*/"))


async def test_the_server_answers_while_another_process_holds_the_stores_lock(home):
    async with serving(service={"keep_alive_seconds": 0.05}) as served:
        old, doomed = await served.solve("1"), await served.solve("2")
        with another_process(home) as database:
            database.execute("BEGIN IMMEDIATE")  # released from this loop, so a write on the loop would fail
            deleting = asyncio.create_task(served.http.delete(f"/v1/runs/{doomed['id']}"))
            starting = asyncio.create_task(served.start("3", follows=old["id"]))
            assert (await served.http.get("/healthz")).status_code == 200
            assert (await served.get(f"/v1/runs/{old['id']}"))["answer"] == "1"
            assert len(await served.get("/v1/runs")) == 2 and not starting.done()  # no 202 before it is on disk
        new = await starting
        await served.idle()
        assert (await deleting).status_code == 204
        assert served.service.engine.store.load(new["id"]).run.answer == "3"


@pytest.mark.parametrize("scarce", ["runs", "sandboxes"])
async def test_a_keys_long_queue_does_not_hold_up_another_key(scarce):
    done = []

    async def execute(key):
        (await served.http.post("/v1/execute", json={"code": "1"}, headers=bearer(key))).raise_for_status()
        done.append(key)

    async with serving(service={"api_keys": [ALICE, BOB], "max_runs": 1 if scarce == "runs" else 9}) as served:
        turns = served.service.admission.turns
        if scarce == "sandboxes":
            turns = (await served.service.engine.sandbox())._turns = Turns(1)
        async with asyncio.TaskGroup() as group, turns.take():
            for count, key in enumerate([ALICE, ALICE, ALICE, BOB], 1):
                group.create_task(execute(key))
                await until(lambda count=count: sum(map(len, turns._waiting.values())) == count)
    assert done == [ALICE, BOB, ALICE, ALICE]


async def test_the_text_that_a_reader_has_not_taken_does_not_pile_up():
    live = LiveRun(Request(task="?"), "", 1, False)
    bursts = live.follow_with_text()
    for step in ["1", "2:1"] * 500:
        live.write(TextWritten(run_id="", attempt=1, step=step, expert="Conductor", text="ab"))
    assert [(piece.step, piece.text) for piece in await anext(bursts)] == [("1", "ab" * 500), ("2:1", "ab" * 500)]


async def stalled_reader(served):
    """Asks for more events than the system's buffers hold, and reads none of them."""
    run = await served.solve("1", background="é" * 900_000, strategy="standard")
    reader = socket.socket()
    reader.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
    reader.connect(("127.0.0.1", served.http.base_url.port))
    reader.sendall(f"GET /v1/runs/{run['id']}/events HTTP/1.1\r\nHost: localhost\r\n\r\n".encode() * 8)
    while "/events" not in (await served.http.get("/metrics")).text:
        await asyncio.sleep(0.01)
    return reader


async def test_a_reader_who_has_stopped_does_not_spoil_a_shutdown(caplog):
    async with serving() as served:
        reader = await stalled_reader(served)
    reader.close()
    assert [record for record in caplog.records if record.levelno >= logging.WARNING] == []


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux drops such a reader")
async def test_a_reader_who_has_stopped_is_dropped():
    async with serving(service={"slow_reader_seconds": 0.3}) as served:
        with await stalled_reader(served) as reader:
            theirs = reader.getsockname()
            await until(lambda: any(each.raddr == theirs for each in psutil.Process().net_connections()))
            await until(lambda: all(each.raddr != theirs for each in psutil.Process().net_connections()))
