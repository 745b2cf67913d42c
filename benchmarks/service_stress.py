"""The service on a bad day, on loopback, with a scripted model: this measures the machinery and no model.

python -m benchmarks.service_stress [fairness lock readers] [--sandbox docker]
"""

import argparse
import asyncio
import socket
import sqlite3
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path

import httpx2
import psutil

from benchmarks.service import scripted_model, timed
from tests.conductor.server.harness import ALICE, BOB, bearer, server_process

JOBS, JOB_SECONDS, LOCK_SECONDS, READERS = 24, 5, 6, 40


async def fairness(http, server, options):
    async def execute(code, key):
        return (await http.post("/v1/execute", json={"code": code}, headers=bearer(key))).raise_for_status()

    await execute("print(1)", BOB)
    jobs = [asyncio.create_task(timed(execute(f"import time; time.sleep({JOB_SECONDS})", ALICE))) for _ in range(JOBS)]
    await asyncio.sleep(1)
    _, waited = await timed(execute("print(1)", BOB))
    seconds = [took for _, took in await asyncio.gather(*jobs)]
    print(f"Behind another key's {JOBS} jobs, which took {max(seconds):.1f} s, print(1) took {waited:.1f} s")
    print(f"  that is {waited / min(seconds):.2f}x the {min(seconds):.1f} s of the first job")
    return waited < 1.25 * min(seconds)


async def lock(http, server, options):
    async def slowest_probe(seconds):
        slowest = 0
        for _ in range(seconds * 10):
            slowest = max(slowest, (await timed(http.get("/healthz")))[1])
            await asyncio.sleep(0.1)
        return slowest

    await http.post("/v1/runs?wait=true", json={"task": "1"})
    unlocked = await slowest_probe(2)
    with closing(sqlite3.connect(options.home / "runs.db", isolation_level=None)) as database:
        database.execute("BEGIN IMMEDIATE")
        solving = asyncio.create_task(http.post("/v1/runs?wait=true", json={"task": "2"}))
        locked = await slowest_probe(LOCK_SECONDS)
    run = (await solving).json()
    print(f"The slowest /healthz: {1000 * locked:.0f} ms with the store locked, {1000 * unlocked:.0f} ms without")
    print(f"  the run that began under the lock: {run['status']}, stored: {run['stored']}")
    return locked < LOCK_SECONDS / 10 and run["stored"]


async def readers(http, server, options):
    """It stops the server, so it comes last."""
    task = {"task": "Poet: " + "la " * 300_000, "background": "Earlier. " * 100_000, "strategy": "paper"}
    run = (await http.post("/v1/runs?wait=true", json=task)).json()
    path = f"/v1/runs/{run['id']}/events"
    size, process = len((await http.get(path)).content), psutil.Process(server.popen.pid)
    before = process.memory_info().rss
    with ExitStack() as stack:
        for _ in range(READERS):
            reader = stack.enter_context(socket.socket())
            reader.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
            reader.connect(("127.0.0.1", http.base_url.port))
            reader.sendall(f"GET {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {ALICE}\r\n\r\n".encode())
        await asyncio.sleep(10)
        grown = process.memory_info().rss - before
        server.popen.terminate()
        status = await asyncio.to_thread(server.popen.wait)
    tracebacks = server.log.read_text().count("Traceback")
    print(f"{READERS} unread streams of a run with {size / 2**20:.1f} MiB of events: {grown / 2**20:.0f} MiB more")
    print(
        f"  that is {grown / READERS / size:.2f}x the run for each; at SIGTERM, exit {status}, {tracebacks} tracebacks"
    )
    return grown < READERS * size / 2 and not (status or tracebacks)


PARTS = {part.__name__: part for part in (fairness, lock, readers)}


async def measure(server, options):
    async with httpx2.AsyncClient(base_url=server.url, headers=bearer(ALICE), timeout=600) as http:
        chosen = [name for name in PARTS if name in (options.parts or PARTS)]
        return [name for name in chosen if not await PARTS[name](http, server, options)]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(PARTS)}; all unless named")
    parser.add_argument("--sandbox", default="docker", choices=["docker", "local"])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, scripted_model(1) as model_url:
        options.home = Path(folder)
        settings = {"CONDUCTOR_HOME": folder, "CONDUCTOR_SERVICE__API_KEYS": f"{ALICE},{BOB}"}
        with server_process(model_url, "--sandbox", options.sandbox, **settings) as server:
            missed = asyncio.run(measure(server, options))
    raise SystemExit(f"Missed its target: {', '.join(missed)}" if missed else 0)


if __name__ == "__main__":
    main()
