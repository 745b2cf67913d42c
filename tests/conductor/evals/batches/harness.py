"""Batches as users run them: the real command, a scripted model, and a real Dask cluster on loopback."""

import json
import os
import re
import subprocess
import sys
import time
from collections import Counter
from contextlib import ExitStack, contextmanager

import psutil

from tests.endpoint import final

COMMAND = [sys.executable, "-m", "conductor"]


def write_tasks(path, count, padding=""):
    rows = ({"id": f"t{n}", "input": f"What is twice {n}?{padding}", "target": 2 * n} for n in range(count))
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def asked(body):
    """The number in the task that a request is about, or -1 for the question that tells whether the model is up."""
    return int([*re.findall(r"twice (\d+)", json.dumps(body["messages"])), -1][0])


def doubling(body):
    return final(2 * asked(body))


def times_asked(endpoint):
    return Counter(number for number in map(asked, endpoint.requests) if number >= 0)


def read_rows(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def whole_lines(path):
    return path.read_bytes().count(b"\n") if path.exists() else 0


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


@contextmanager
def started(*command, **options):
    with subprocess.Popen([str(word) for word in command], **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def dask_cluster(folder, threads=4, **worker_environment):
    """Yields the scheduler's address and two worker processes."""
    dask = [sys.executable, "-m", "dask"]
    card = folder / "scheduler.json"
    shared = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0", "--scheduler-file", card]
    with ExitStack() as stack:
        log = stack.enter_context((folder / "dask.log").open("w"))
        options = {"stdout": log, "stderr": log, "cwd": folder}
        stack.enter_context(started(*dask, "scheduler", "--port", 0, *shared, **options))
        worker = [*dask, "worker", "--no-nanny", "--nthreads", threads, "--local-directory", folder, *shared]
        workers = [stack.enter_context(started(*worker, env=os.environ | worker_environment, **options)) for _ in "ab"]
        wait_until(lambda: (folder / "dask.log").read_text().count("Registered to:") == 2)
        yield json.loads(card.read_text())["address"], workers


def children(process):
    return [child for child in psutil.Process(process.pid).children(recursive=True) if child.status() != "zombie"]
