import json
import pickle
import subprocess
import threading
from pathlib import Path

import pytest

from conductor.evals.cluster import brief_for
from conductor.evals.cluster_worker import settings_for
from conductor.evals.results import variant_of
from conductor.settings import load_settings
from tests.conductor.evals.batches import harness
from tests.conductor.evals.batches.harness import asked, doubling, read_rows, times_asked, write_tasks
from tests.endpoint import call, error

OUT = Path("out.jsonl")


@pytest.mark.parametrize("url", ["http://me:SECRET@host/v1", "http://host/v1?key=SECRET", "http://host/SECRET-key/v1"])
def test_no_secret_travels(url):
    settings = load_settings(
        model="m",
        max_rounds=3,
        base_url=url,
        api_key="SECRET-key",
        mcp_servers={"tools": {"command": "x", "env": {"TOKEN": "SECRET"}}},
        personas=[{"name": "P", "base_url": "http://me:SECRET@host/v1"}],
        options={"plugin": {"token": "SECRET"}},
        service={"keys": ["SECRET"]},
    )
    brief = brief_for(settings, ["standard"])
    assert b"SECRET" not in pickle.dumps(brief)
    assert (brief.settings, brief.needs_url) == ({"model": "m", "max_rounds": 3}, True)


@pytest.mark.parametrize("chosen", [{}, {"attempts": 3, "dialect": "tools", "instructions": "Be brief."}])
def test_a_worker_takes_attempts_dialect_and_instructions_only_from_the_batch(chosen, monkeypatch):
    brief = brief_for(load_settings(model="m", **chosen), ["standard"])
    monkeypatch.setenv("CONDUCTOR_ATTEMPTS", "9")
    assert variant_of(settings_for(brief)) == chosen


def test_two_workers_use_their_own_key_close_their_engines_and_outlive_a_death(
    conductor, endpoint, folder, monkeypatch
):
    with harness.dask_cluster(folder, OPENAI_API_KEY="sk-of-the-workers") as (address, workers):
        monkeypatch.setenv("OPENAI_API_KEY", "sk-of-the-client")
        write_tasks(Path("t.jsonl"), 300)
        batch = f"batch t.jsonl --scheduler {address} --out"

        endpoint.replies = [lambda body: error(401, "no such key")]
        refused = conductor(f"{batch} refused.jsonl")
        assert refused.status == 3
        assert "On the worker" in refused.err

        held = []

        def calculate(body):
            held.extend(child for worker in workers for child in harness.children(worker))
            return doubling(body) if len(body["messages"]) > 2 else call("Calculator", f"2*{asked(body)}")

        endpoint.replies = [calculate]
        assert conductor(f"{batch} computed.jsonl --limit 4 --strategy conductor").status == 0
        assert [row["evidence"] for row in read_rows(Path("computed.jsonl"))] == ["computed"] * 4
        assert held
        assert not [child for worker in workers for child in harness.children(worker)]

        killed = threading.Event()

        def hold_from_140(body):
            if asked(body) >= 140:
                killed.wait(120)
            return doubling(body)

        endpoint.replies = [hold_from_140]
        endpoint.requests.clear()
        command = [*harness.COMMAND, *batch.split(), OUT, "--concurrency", 8]
        with harness.started(*command, stderr=subprocess.DEVNULL) as client:
            # More are held than one worker has threads, so both are in the middle of a task.
            harness.wait_until(lambda: sum(number >= 140 for number in times_asked(endpoint)) > 4)
            done = [int(json.loads(line)["id"][1:]) for line in OUT.read_text().split("\n")[:-1]]
            workers[0].kill()
            killed.set()
            assert client.wait(180) == 0
    rows = read_rows(OUT)
    assert sorted((row["id"], row["verdict"]) for row in rows) == sorted((f"t{n}", "correct") for n in range(300))
    asks = times_asked(endpoint)
    assert len(done) > 130
    assert {asks[number] for number in done} == {1}
    assert 300 < asks.total() <= 308
    assert {headers["authorization"] for headers in endpoint.headers} == {"Bearer sk-of-the-workers"}
