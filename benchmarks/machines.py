"""Real `conductor serve` and `conductor worker` processes on a real PostgreSQL, with a scripted model.

chaos    runs over three servers, while one is killed, one is paused past its heartbeat, and PostgreSQL restarts
scaling  one worker against three, where the model is the limit
lone     one run at a time on PostgreSQL and on SQLite, and with --before also on another checkout's SQLite
traffic  the statements, commits and bytes that one run costs the database
"""

import argparse
import asyncio
import itertools
import os
import random
import re
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import httpx2

from sandbox.backends.kubernetes.cluster import Cluster
from sandbox.backends.kubernetes.pods import owned
from sandbox.owner import LABEL, owner
from sandbox.protocol import KubernetesOptions
from tests.conductor.server.harness import PATIENCE, Process, follow_the_plan
from tests.endpoint import Endpoint, call, final
from tests.services import Postgres, free_port, query

ROOT = Path(__file__).parents[1]
LEDGER = '''
import os, time
from experts import expert

@expert("Ledger")
def ledger(instruction: str) -> str:
    """Books a payment."""
    with open(os.environ["LEDGER"], "a") as file:
        file.write(instruction + "\\n")
    time.sleep(0.05)
    return "Booked"
'''


@contextmanager
def started(command, model, checkout=ROOT, **variables):
    """A process with a home of its own, as on its own machine."""
    with tempfile.TemporaryDirectory() as folder, Path(folder, "log").open("w") as log:
        settings = {"HOME": folder, "MODEL": "scripted", "BASE_URL": model.url, "SELF_CHECK": "false"}
        settings |= {"SANDBOX": "local", "POOL_SIZE": "0", "SERVICE__PORT": "0", "ALLOWED_EXPERTS": '["memory"]'}
        environment = {f"CONDUCTOR_{name}": str(value) for name, value in (settings | variables).items()}
        paths = os.pathsep.join([str(checkout), os.environ.get("PLUGINS", "")])
        popen = subprocess.Popen(
            [sys.executable, "-m", "conductor", *command.split()],
            stderr=log,
            cwd=folder,
            env={**os.environ, **environment, "PYTHONPATH": paths},
        )
        process = Process("", popen, Path(log.name))
        try:
            process.url = process.wait_for(r"(?:Serving at|Working on) (\S+)")[1]
            yield process
        finally:
            popen.send_signal(signal.SIGCONT)
            popen.terminate()
            popen.wait(PATIENCE)
            if "Traceback" in (said := process.log.read_text()):
                print(said[said.index("Traceback") - 200 :][:3000])


def planned(seconds):
    def reply(body):
        time.sleep(seconds)
        return follow_the_plan([message["content"] for message in body["messages"]])

    return reply


def sandboxes_of(servers, options):
    """Their containers, or their pods and the Jobs that own those."""
    if options.pods:
        with closing(Cluster(KubernetesOptions(namespace=options.namespace))) as cluster:
            found = [*owned(cluster, "pods").values(), *owned(cluster, "jobs").values()]
    else:
        listing = ["docker", "ps", "--all", "--format", f'{{{{.Label "{LABEL}"}}}}', "--filter", f"label={LABEL}"]
        found = subprocess.check_output(listing, text=True).split()
    return sum(found.count(owner(server.popen.pid)) for server in servers)


def booking(body):
    """Books a payment, has one run in twenty compute in the sandbox, and answers with the square."""
    messages = [message["content"] for message in body["messages"]]
    number, rounds = int(re.search(r"Square (\d+)", messages[1])[1]), (len(messages) - 2) // 2
    time.sleep(0.5)
    if rounds == 0:
        return call("Ledger", f"payment {number}")
    if number % 20:
        return final(str(number**2))
    return call("Python", f"```python\nprint({number} ** 2)\n```") if rounds == 1 else final("<<output>>")


async def chaos(postgres, folder, options):
    url, ledger = postgres.new_database(), folder / "ledger"
    (folder / "ledger_expert.py").write_text(LEDGER)
    (package := folder / "ledger-1.dist-info").mkdir()
    (package / "METADATA").write_text("Name: ledger\nVersion: 1\n")
    (package / "entry_points.txt").write_text("[conductor.experts]\nledger = ledger_expert:ledger\n")
    os.environ |= {"LEDGER": str(ledger), "PLUGINS": str(folder)}
    shared = {"DATABASE_URL": url, "FILES_URL": folder / "files", "SANDBOX": "docker", "POOL_SIZE": 1}
    shared |= {"ALLOWED_EXPERTS": '["python", "ledger"]', "SERVICE__MAX_RUNS": 24}
    shared |= {"SERVICE__MAX_QUEUE": options.runs, "SERVICE__MAX_RUNS_PER_KEY": options.runs}
    if options.pods:
        shared |= {"SANDBOX": "kubernetes", "IMAGE": options.pods, "KUBERNETES__NAMESPACE": options.namespace}
    accepted, refusals, numbers = {}, Counter(), iter(range(1, options.runs + 1))
    with ExitStack() as stack:
        model = stack.enter_context(Endpoint(booking, keep_requests=False))
        servers = [stack.enter_context(started("serve", model, **shared)) for _ in range(3)]
        victim, sleeper, turns = servers[0].popen, servers[1].popen, itertools.cycle(servers)
        taking = {server.url for server in servers}

        async def submit(http):
            for number in numbers:
                await asyncio.sleep(0.5)
                while number not in accepted:
                    if (server := next(turns)).url not in taking:  # as a load balancer would
                        continue
                    try:
                        response = await http.post(f"{server.url}/v1/runs", json={"task": f"Square {number}."})
                    except httpx2.TransportError:
                        refusals["no reply"] += 1
                        return  # it may have been accepted, so its number is not used again
                    if response.status_code == 202:
                        accepted[number] = response.json()["id"]
                    else:
                        refusals[response.status_code] += 1
                        await asyncio.sleep(0.5)

        async def reached(share):
            while len(accepted) < share * options.runs:
                await asyncio.sleep(0.1)

        async def harm():
            await reached(0.1)
            taking.remove(servers[0].url)
            await asyncio.sleep(0.3)
            victim.kill()
            killed = time.time()
            await asyncio.sleep(0.5)
            alive = "SELECT substr(application_name, 11) FROM pg_stat_activity WHERE application_name IS NOT NULL"
            orphans = [row[0] for row in query(url, f"SELECT id FROM runs WHERE holder NOT IN ({alive})")]
            await reached(0.2)
            taking.remove(servers[1].url)
            await asyncio.sleep(0.3)
            sleeper.send_signal(signal.SIGSTOP)
            await asyncio.sleep(42)
            sleeper.send_signal(signal.SIGCONT)
            taking.add(servers[1].url)
            await asyncio.sleep(2)
            left = query(url, "SELECT count(*) FROM orders")[0][0]
            await asyncio.to_thread(postgres.stop, "immediate")
            await asyncio.sleep(3)
            await asyncio.to_thread(postgres.start)
            return killed, orphans, left

        began = time.monotonic()
        async with httpx2.AsyncClient(timeout=PATIENCE) as http:
            (killed, orphans, left), *_ = await asyncio.gather(harm(), *(submit(http) for _ in range(6)))
        while query(url, "SELECT 1 FROM orders LIMIT 1"):
            await asyncio.sleep(1)
        seconds, in_use = time.monotonic() - began, sandboxes_of(servers, options)
    events = "SELECT run_id, json::json FROM events WHERE json::json ->> 'type' = %s ORDER BY seq"
    endings, starts = query(url, events, "run_finished"), query(url, events, "run_started")
    answers, ends = {run: event["run"]["answer"] for run, event in endings}, Counter(run for run, _ in endings)
    right = sum(ends[run] == 1 and answers[run] == str(number**2) for number, run in accepted.items())
    booked = Counter(ledger.read_text().splitlines())
    waits = [min(e["at"] for run, e in starts if run == each and e["at"] > killed) - killed for each in orphans]
    print(f"{len(accepted):,} runs accepted in {seconds:.0f} s; {right:,} ended once, with the right answer.")
    print(f"Refused, and sent again: {dict(refusals)}. Unfinished when PostgreSQL went down: {left}.")
    print(f"Taken over: {sum(count > 1 for count in Counter(run for run, _ in starts).values())}.")
    print(f"Payments booked: {len(booked):,}; more than once: {sum(count > 1 for count in booked.values())}.")
    print(f"The killed server's {len(orphans)} runs went on after {min(waits):.1f} to {max(waits):.1f} s.")
    remaining, kind = sandboxes_of(servers, options), "Pods and their owners" if options.pods else "Containers"
    print(f"{kind}: {in_use} before the two servers stopped, and {remaining} after.")
    print(f"Jobs left in the queue: {query(url, 'SELECT count(*) FROM procrastinate_jobs')[0][0]}.")
    assert right == len(accepted) and max(booked.values()) == 1 and not remaining


async def scaling(postgres, folder, options):
    rates = {}
    for count in (1, 3):
        shared = {"DATABASE_URL": postgres.new_database(), "FILES_URL": folder, "SERVICE__MAX_RUNS_PER_KEY": 999}
        with Endpoint(planned(1), keep_requests=False) as model, ExitStack() as stack:
            front = stack.enter_context(started("serve --no-work", model, **shared))
            for _ in range(count):
                stack.enter_context(started("worker --max-runs 8", model, **shared))
            async with httpx2.AsyncClient(base_url=front.url, timeout=PATIENCE) as http:
                await asyncio.gather(*(solve(http, "warm") for _ in range(8 * count)))
                ended, deadline = [], time.monotonic() + 15

                async def keep_asking(http=http, ended=ended, deadline=deadline):
                    while time.monotonic() < deadline:
                        await solve(http, "7")
                        ended.append(time.monotonic())

                await asyncio.gather(*(keep_asking() for _ in range(40)))
        rates[count] = sum(at <= deadline for at in ended) / 15
        print(f"{count} worker(s), 8 runs at once each, and 1 s a reply: {rates[count]:.1f} runs a second")
    print(f"Three finish {rates[3] / rates[1]:.2f} times as many as one.")


async def solve(http, task, answer=None):
    run = (await http.post("/v1/runs?wait=true", json={"task": task})).json()
    assert run["answer"] == (answer or task), run


async def lone(postgres, folder, options):
    with Endpoint(planned(0), keep_requests=False) as model, ExitStack() as stack:
        kinds = {"SQLite": {}, "PostgreSQL": {"DATABASE_URL": postgres.new_database(), "FILES_URL": folder}}
        kinds |= {"SQLite before": {"checkout": options.before}} if options.before else {}
        servers = {name: stack.enter_context(started("serve", model, **each)) for name, each in kinds.items()}
        times = {name: [] for name in servers}
        async with httpx2.AsyncClient(timeout=PATIENCE) as http:
            turns = [each for _ in range(320) for each in random.sample(list(servers.items()), len(servers))]
            for name, server in turns:
                http.base_url, began = server.url, time.perf_counter()
                await solve(http, "7")
                times[name].append(1000 * (time.perf_counter() - began))
                await asyncio.sleep(0.02)  # so that it is alone
    medians = {name: statistics.median(each[20:]) for name, each in times.items()}
    for name, median in medians.items():
        slow = statistics.quantiles(times[name][20:], n=10)[-1]
        print(f"{name}: median {median:.1f} ms ({median / medians['SQLite']:.2f} of SQLite), 90% within {slow:.1f} ms")
    print(f"PostgreSQL adds {medians['PostgreSQL'] - medians['SQLite']:.1f} ms.")


async def traffic(postgres, folder, options):
    """Counted by a relay in front of the database, from the protocol's own messages."""
    counts, url, port = Counter(), postgres.new_database(), free_port()

    async def relay(reader, writer):
        their_reader, their_writer = await asyncio.open_connection("127.0.0.1", postgres.port)

        async def send():
            while data := await reader.read(1 << 16):
                counts["bytes sent"] += len(data)
                their_writer.write(data)
            their_writer.close()

        async def receive():
            while True:
                head = await their_reader.readexactly(5)
                writer.write(message := head + await their_reader.readexactly(int.from_bytes(head[1:]) - 4))
                kind = {b"C": "statements", b"Z": "round trips", b"A": "notifications heard"}.get(head[:1])
                counts.update({"bytes received": len(message), **({kind: 1} if kind else {})})

        with suppress(OSError, asyncio.IncompleteReadError):
            await asyncio.gather(send(), receive())
        writer.close()

    def totals():
        [(log, commits)] = query(url, "SELECT pg_current_wal_insert_lsn() - '0/0', txid_current()")
        return Counter({**counts, "bytes of WAL": int(log), "commits that write": commits})

    relayed = url.replace(f":{postgres.port}/", f":{port}/") + "?sslmode=disable&gssencmode=disable"
    shared, runs = {"DATABASE_URL": relayed, "FILES_URL": folder}, 50
    with Endpoint(planned(0.05), keep_requests=False) as model, ExitStack() as stack:
        async with await asyncio.start_server(relay, "127.0.0.1", port):
            front = await asyncio.to_thread(stack.enter_context, started("serve --no-work", model, **shared))
            for workers in (1, 2):
                await asyncio.to_thread(stack.enter_context, started("worker", model, **shared))
                async with httpx2.AsyncClient(base_url=front.url, timeout=PATIENCE) as http:
                    for count in (20, runs):  # the first only warm it
                        before = totals()
                        for _ in range(count):
                            await solve(http, "Poet: A line", "echo: A line")
                each = ", ".join(f"{count / runs:,.1f} {name}" for name, count in sorted((totals() - before).items()))
                print(f"A run of three model calls, with {workers} worker(s): {each}")
            [(connections,)] = query(url, "SELECT count(*) FROM pg_stat_activity WHERE application_name ~ '^conductor'")
            print(f"Connections of the server and two workers: {connections}")
            await asyncio.to_thread(stack.close)
    [(stored,)] = query(url, "SELECT pg_total_relation_size('events') + pg_total_relation_size('runs')")
    print(f"Stored, with indexes: {stored / (2 * (runs + 20)):,.0f} bytes a run")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (chaos, scaling, lone, traffic)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--pods", metavar="IMAGE", help="for chaos: run code in pods of this image, not in Docker")
    parser.add_argument("--namespace", default="metaconductor-sandboxes")
    parser.add_argument("--before", type=Path)
    options = parser.parse_args()
    with Postgres(durable=True) as postgres, tempfile.TemporaryDirectory() as folder:
        asyncio.run(parts[options.part](postgres, Path(folder), options))
