"""Kills a batch part of the way, and then a Dask worker. The model is scripted, and code runs in real containers.

python -m benchmarks.batch_kill [--tasks N] [--code-every N]
"""

import argparse
import json
import os
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import docker

from sandbox.owner import LABEL, owner
from tests.conductor.evals.batches import harness
from tests.endpoint import Endpoint, call


def containers(processes):
    engine = docker.from_env()
    filters = ({"label": f"{LABEL}={owner(process.pid)}"} for process in processes)
    return [container for each in filters for container in engine.api.containers(all=True, filters=each)]


def leftovers(processes):
    """The states of the containers that don't go by themselves, which are then removed."""
    with suppress(AssertionError):
        harness.wait_until(lambda: not containers(processes), 20)
    left = containers(processes)
    for container in left:
        with suppress(docker.errors.APIError):
            docker.from_env().api.remove_container(container["Id"], force=True)
    return [container["State"] for container in left]


def trial(folder, count, code_every, kill_a_worker):
    def reply(body):
        number = harness.asked(body)
        if number % code_every == 0 and "doubled to" not in json.dumps(body):
            return call("Python", f"```python\nprint('doubled', 'to', 2 * {number})\n```")
        return harness.doubling(body)

    tasks, out = harness.write_tasks(folder / "tasks.jsonl", count), folder / "out.jsonl"
    with Endpoint(reply) as endpoint:
        command = [*harness.COMMAND, "batch", tasks, "--out", out, "--model", "m", "--base-url", endpoint.url]
        command += ["--sandbox", "docker", "--no-self-check"]

        def kill_part_way(victim, everyone):
            harness.wait_until(lambda: harness.whole_lines(out) >= count * 140 // 300, 600)
            running = len(containers(everyone))
            victim.kill()
            victim.wait()
            done = [json.loads(line)["id"] for line in out.read_text().split("\n")[:-1]]
            print(f"  killed at {len(done)} rows, with {running} containers up")
            return set(done), len(endpoint.requests)

        def account(processes, done, calls_before):
            rows = harness.read_rows(out)
            again = done & {f"t{harness.asked(body)}" for body in endpoint.requests[calls_before:]}
            print(
                f"  {len(rows)} rows, {len({row['id'] for row in rows})} unique, "
                f"{sum(row['verdict'] == 'correct' for row in rows)} correct, "
                f"{sum('Python' in row['experts'] for row in rows)} by code; {len(again)} done twice; "
                f"containers left: {', '.join(leftovers(processes)) or 'none'}"
            )

        if kill_a_worker:
            with (
                harness.dask_cluster(folder) as (address, workers),
                harness.started(*command, "--scheduler", address, stderr=subprocess.DEVNULL) as batch,
            ):
                state = kill_part_way(workers[0], workers)
                assert batch.wait() == 0
                account(workers, *state)
        else:
            with harness.started(*command, stderr=subprocess.DEVNULL) as first:
                state = kill_part_way(first, [first])
            with harness.started(*command, stderr=subprocess.DEVNULL) as second:
                assert second.wait() == 0
            account([first, second], *state)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=300)
    parser.add_argument("--code-every", type=int, default=5, help="one task in this many runs code")
    arguments = parser.parse_args()
    for title, kill_a_worker in (("The batch is killed and restarted", False), ("One of two workers is killed", True)):
        print(title, flush=True)
        with tempfile.TemporaryDirectory() as folder:
            os.environ["CONDUCTOR_HOME"] = folder
            trial(Path(folder), arguments.tasks, arguments.code_every, kill_a_worker)
