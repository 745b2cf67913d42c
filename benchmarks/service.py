"""The service under load, on loopback, with a scripted model: this measures the machinery and no model.

python -m benchmarks.service [overhead concurrent isolation memory] [--runs 5000] [--streams 200] [--sandbox docker]
"""

import argparse
import asyncio
import multiprocessing
import statistics
import tempfile
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import httpx2
import psutil

from conductor.engine import Engine
from conductor.records.run import Request
from conductor.settings import Settings
from sandbox.owner import LABEL, owner
from tests.conductor.server.harness import events_in, follow_the_plan, server_process, user
from tests.endpoint import Endpoint

ENDLESS_SECONDS = 15


def play_the_model(addresses, streams):
    """A task that ends in `+ 0` gets its first reply only once all the streams are waiting for theirs."""
    everyone = threading.Barrier(streams)

    def reply(body):
        contents = [message["content"] for message in body["messages"]]
        if len(contents) == 2 and contents[1].endswith("+ 0"):
            everyone.wait(300)
        return follow_the_plan(contents)

    with Endpoint(reply, keep_requests=False) as endpoint:
        addresses.put(endpoint.url)
        threading.Event().wait()


@contextmanager
def scripted_model(streams):
    """In a process of its own, so that it shares no interpreter with what is timed."""
    addresses = multiprocessing.Queue()
    process = multiprocessing.Process(target=play_the_model, args=(addresses, streams), daemon=True)
    process.start()
    try:
        yield addresses.get()
    finally:
        process.kill()


async def ask(http, task, stream=True):
    """The answer, and the progress that came before it."""
    body = {"model": "conductor", "messages": user(task), "stream": stream}
    response = (await http.post("/v1/chat/completions", json=body)).raise_for_status()
    if stream:
        parts = [choice["delta"] for chunk in events_in(response.text) for choice in chunk.get("choices", [])]
    else:
        parts = [response.json()["choices"][0]["message"]]
    return tuple("".join(part.get(field) or "" for part in parts) for field in ("content", "reasoning_content"))


async def timed(work):
    began = time.perf_counter()
    return await work, time.perf_counter() - began


async def overhead(http, server, options):
    """The same two-round run, in turn through the engine itself and through the service."""
    task = "Calculator: 6 * 7"
    settings = Settings(
        model="scripted", base_url=options.model_url, sandbox=options.sandbox, home=options.folder / "direct"
    )
    process = psutil.Process(server.popen.pid)

    def cpu_seconds():
        return time.process_time() + sum(process.cpu_times()[:2])

    async with Engine(settings, notify=lambda message: None) as engine:

        async def direct():
            return [(await engine.solve(Request(task=task))).answer]

        ways = {"engine": direct, "streaming": lambda: ask(http, task), "plain": lambda: ask(http, task, False)}
        seconds = {name: [] for name in ways}
        cpu = {name: [] for name in ways}
        for _ in range(20 + options.lone):
            for name, way in ways.items():
                before = cpu_seconds()
                result, took = await timed(way())
                assert result[0] == "42", result
                seconds[name].append(took)
                cpu[name].append(cpu_seconds() - before)
    medians = {name: 1000 * statistics.median(times[20:]) for name, times in seconds.items()}
    print(f"A lone run, median of {options.lone}: {medians['engine']:.1f} ms through the engine itself")
    for name in ("streaming", "plain"):
        added, ratio = medians[name] - medians["engine"], medians[name] / medians["engine"]
        print(f"  {name}: {medians[name]:.1f} ms, so the service adds {added:.1f} ms ({ratio:.2f}x)")
    used = ", ".join(f"{name} {1000 * statistics.mean(times[20:]):.1f}" for name, times in cpu.items())
    print(f"  mean CPU ms in the client and the server, which other load disturbs less: {used}")
    return medians["streaming"] - medians["engine"] < 20


async def concurrent(http, server, options):
    numbers = range(1000, 1000 + options.streams)
    asking = (ask(http, f"Calculator: {number} * 7 + 0") for number in numbers)
    results, seconds = await timed(asyncio.gather(*asking, return_exceptions=True))
    arrived = {n: result for n, result in zip(numbers, results, strict=True) if isinstance(result, tuple) and result[0]}
    crossed = sum(
        answer != str(number * 7) or [other for other in numbers if f"{other} * 7" in progress] != [number]
        for number, (answer, progress) in arrived.items()
    )
    lost = len(numbers) - len(arrived)
    print(f"{len(numbers)} streaming runs, all in flight at once: {lost} lost, {crossed} crossed, in {seconds:.1f} s")
    return not (lost or crossed)


async def isolation(http, server, options):
    async def eight():
        results = await asyncio.gather(*(timed(ask(http, f"Python: print({n} * 7)")) for n in range(8)))
        right = sum(answer == str(n * 7) for n, ((answer, _), _) in enumerate(results))
        return right, statistics.median(seconds for _, seconds in results)

    async def hang_up():
        body = {"model": "conductor", "messages": user("Python: import time; time.sleep(600)"), "stream": True}
        async with http.stream("POST", "/v1/chat/completions", json=body) as response:
            async for line in response.aiter_lines():
                if "To Expert Python" in line:
                    await asyncio.sleep(2)
                    break

    async def settled():
        """What the server holds, once that has stopped changing."""
        before, now = None, holdings(server, options)
        while now != before:
            await asyncio.sleep(4)
            before, now = now, holdings(server, options)
        return now

    await eight()
    await settled()
    _, alone = await eight()
    at_rest = await settled()
    (endless, _), _, (right, beside) = await asyncio.gather(ask(http, "Python: while True: pass"), hang_up(), eight())
    left = await settled()
    statuses = sorted(run["status"] for run in (await http.get("/v1/runs?limit=10")).json())
    idle = "conductor_running 0.0" in (await http.get("/metrics")).text
    print(f"Ten at once, one endless and one hung up ({options.sandbox} sandbox): {right} of the other 8 right")
    print(f"  their median: {beside:.2f} s, against {alone:.2f} s with only the eight ({beside / alone:.2f}x)")
    print(f"  the endless one: {endless!r}; cancelled runs: {statuses.count('cancelled')}; server idle: {idle}")
    print(f"  held before: {at_rest}\n  held after:  {left}")
    return right == 8 and "time limit" in endless and statuses.count("cancelled") == 1 and idle and left == at_rest


def holdings(server, options):
    held = {
        "processes": len(psutil.Process(server.popen.pid).children(recursive=True)),
        "temporary files": len(list((options.folder / "tmp").iterdir())),
    }
    if options.sandbox == "docker":
        import docker

        ours = {"label": f"{LABEL}={owner(server.popen.pid)}"}
        held["containers"] = len(docker.from_env().api.containers(all=True, filters=ours))
    return held


async def memory(http, server, options):
    """Streaming, plain and native runs in turn, eight at a time."""

    async def work(numbers):
        for number in numbers:
            task = f"Calculator: {number} * 7"
            if number % 3:
                answer, _ = await ask(http, task, stream=number % 3 == 1)
            else:
                run = (await http.post("/v1/runs", json={"task": task})).json()
                answer = events_in((await http.get(f"/v1/runs/{run['id']}/events")).text)[-1]["run"]["answer"]
            assert answer == str(number * 7), answer

    process, step, sizes = psutil.Process(server.popen.pid), options.runs // 10, []
    for first in range(0, 11 * step, step):  # the first batch warms it up
        numbers = iter(range(first, first + step))
        await asyncio.gather(*(work(numbers) for _ in range(8)))
        sizes.append(process.memory_info().rss / 2**20)
    print(f"The server's resident MiB after {step} runs to warm up, and then every {step} of {10 * step}:")
    print(
        f"  {' '.join(f'{size:.1f}' for size in sizes)} ({sizes[-1] / sizes[0]:.3f}x; {process.num_fds()} open files)"
    )
    return sizes[-1] / sizes[0] < 1.05


PARTS = {part.__name__: part for part in (overhead, concurrent, isolation, memory)}


async def measure(server, options):
    unlimited = httpx2.Limits(max_connections=None, max_keepalive_connections=16)
    async with httpx2.AsyncClient(base_url=server.url, timeout=600, limits=unlimited) as http:
        return [name for name in options.parts or PARTS if not await PARTS[name](http, server, options)]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(PARTS)}; all unless named")
    parser.add_argument("--lone", type=int, default=200)
    parser.add_argument("--streams", type=int, default=200)
    parser.add_argument("--runs", type=int, default=5000)
    parser.add_argument("--sandbox", default="docker", choices=["docker", "local"])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, scripted_model(options.streams) as options.model_url:
        options.folder = Path(folder)
        (options.folder / "tmp").mkdir()
        settings = {
            "TMPDIR": f"{folder}/tmp",
            "CONDUCTOR_HOME": f"{folder}/home",
            "CONDUCTOR_LIMITS__TIMEOUT": str(ENDLESS_SECONDS),
        }
        with server_process(options.model_url, "--sandbox", options.sandbox, **settings) as server:
            missed = asyncio.run(measure(server, options))
    raise SystemExit(f"Missed its target: {', '.join(missed)}" if missed else 0)


if __name__ == "__main__":
    main()
