"""Latency, throughput and memory of the sandboxes, interleaved with their peers on one image.

python -m benchmarks.sandbox_speed [warm] [drained] [memory] [--rounds N] [--jobs N] [--bursts N]
"""

import argparse
import asyncio
import threading
import time
from collections import defaultdict
from contextlib import AsyncExitStack, aclosing, asynccontextmanager, closing
from statistics import median

import docker
import psutil

from benchmarks import sandbox_peers as peers
from sandbox import Limits, open_sandbox
from sandbox.backends.docker.image import image_name
from sandbox.doctor import things_of
from sandbox.owner import owner

JOBS = {
    "print(1)": ("print(1)", "1"),
    "sympy": ("import sympy; print(sympy.factorint(2**32 + 1))", "{641: 1, 6700417: 1}"),
}
MIB = 1 << 20


@asynccontextmanager
async def ours(backend, image):
    async with aclosing(await open_sandbox(peers.options(backend, image=image))) as sandbox:

        async def run(code):
            return (await sandbox.run(code)).stdout

        sandbox.warm()
        yield run


async def settle():
    """Wait until refills and removals are over, so that nobody pays for another's."""
    quiet, deadline = 0, time.monotonic() + 4
    while quiet < 2 and time.monotonic() < deadline:
        quiet = quiet + 1 if await asyncio.to_thread(psutil.cpu_percent, 0.2) < 25 else 0


async def timed(run, job):
    code, expected = JOBS[job]
    began = time.perf_counter()
    output = await run(code)
    assert output.strip() == expected, output
    return (time.perf_counter() - began) * 1000


async def warm(image, arguments):
    times = defaultdict(list)
    async with AsyncExitStack() as stack:
        runs = {f"ours, {name}": await stack.enter_async_context(ours(name, image)) for name in ("docker", "local")}
        others = {"floor": peers.floor, "bare subprocess": peers.bare_subprocess, **peers.CONTAINER_PEERS}
        for name, peer in others.items():
            try:
                runs[name] = await stack.enter_async_context(peer(image))
            except ModuleNotFoundError as error:
                print(f"Left out {name}: {error}")
        for _ in range(arguments.rounds):
            for job in JOBS:
                for name, run in runs.items():
                    getattr(run, "prepare", lambda: None)()
                    await settle()
                    times[name, job].append(await timed(run, job))
    ms = {key: median(values) for key, values in times.items()}
    print(f"\nSubmit to result, ms, median of {arguments.rounds}\n{'':32}" + "".join(f"{job:>10}" for job in JOBS))
    for name in runs:
        print(f"{name:32}" + "".join(f"{ms[name, job]:10.1f}" for job in JOBS))
    for job in JOBS:
        fastest = min((name for name in peers.CONTAINER_PEERS if name in runs), key=lambda name: ms[name, job])
        mine = ms["ours, docker", job]
        print(
            f"{job}: docker is {ms[fastest, job] / mine:.0f}x faster than {fastest} "
            f"and {mine - ms['floor', job]:.1f} ms above the floor; "
            f"local is {ms['bare subprocess', job] / ms['ours, local', job]:.0f}x faster than bare"
        )


async def drained(image, arguments):
    async def rate(contender, job, concurrency):
        """The steady state: an untimed lead-in drains the pool, and leaves as much work behind it as the end does."""

        async def work(run, queue):
            for _ in queue:
                await timed(run, job)

        await settle()
        async with contender as run:
            for count in (4, arguments.jobs):
                began, queue = time.perf_counter(), iter(range(count))
                await asyncio.gather(*(work(run, queue) for _ in range(concurrency)))
            return arguments.jobs / (time.perf_counter() - began)

    print(f"\nPool drained, jobs a second, median of {arguments.bursts} bursts of {arguments.jobs}")
    for job in JOBS:
        for concurrency in (1, 4):
            pairs = [
                [await rate(side, job, concurrency) for side in (ours("docker", image), peers.docker_run(image))]
                for _ in range(arguments.bursts)
            ]
            mine, theirs = map(median, zip(*pairs, strict=True))
            print(
                f"{job:9} {concurrency} at once: ours {mine:.2f}, docker run --rm {theirs:.2f} ({mine / theirs:.2f}x)"
            )


async def memory(image, arguments):
    print()
    for backend in ("docker", "local"):
        async with aclosing(await open_sandbox(peers.options(backend, image=image, pool_size=1))) as sandbox:
            sandbox.warm()
            await asyncio.sleep(4)
            await settle()
            if backend == "docker":
                with closing(docker.from_env()) as client:
                    stats = client.api.stats(things_of(owner(), "docker")[0], stream=False)["memory_stats"]
                cache = stats["stats"].get("total_inactive_file", stats["stats"].get("inactive_file", 0))
                print(f"An idle warm container: {(stats['usage'] - cache) / MIB:.1f} MiB, as `docker stats` counts")
            process, done = psutil.Process(), threading.Event()
            samples = [process.memory_info().rss]

            def sample(process=process, done=done, samples=samples):
                while not done.wait(0.01):
                    samples.append(process.memory_info().rss)

            threading.Thread(target=sample).start()
            execution = await sandbox.run("for _ in range(1000): print('x' * 999_999)", limits=Limits(timeout=300))
            done.set()
            assert execution.status == "ok" and execution.truncated, execution.stderr
            growth = (max(samples) - samples[0]) / MIB
            print(f"{backend}: we grew {growth:.1f} MiB while a job printed 1 GB in {execution.seconds:.1f} s")


async def main():
    parts = {"warm": warm, "drained": drained, "memory": memory}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--jobs", type=int, default=40)
    parser.add_argument("--bursts", type=int, default=3)
    arguments = parser.parse_args()
    await (await open_sandbox(peers.options("docker"), print)).aclose()
    with peers.shared_image(image_name(peers.options("docker"))) as image:
        for part in arguments.parts:
            await parts[part](image, arguments)


if __name__ == "__main__":
    asyncio.run(main())
