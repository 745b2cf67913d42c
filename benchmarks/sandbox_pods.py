"""A pod's time against a container's, interleaved, on one image that both the cluster and the Docker engine have.

python -m benchmarks.sandbox_pods IMAGE [--namespace NAME] [--rounds N]

The target: a warm pod answers within 3 times a warm container's time.
"""

import argparse
import asyncio
import time
from collections import defaultdict
from contextlib import AsyncExitStack, aclosing
from statistics import median

from benchmarks.sandbox_speed import JOBS, settle
from sandbox import Limits, Options, open_sandbox

BACKENDS = "docker", "kubernetes"
COLD = "cold, print(1)"
MOST = 3


async def timed(sandbox, job, limits=None):
    for spare in list(sandbox._spares[()]):
        await asyncio.wrap_future(spare)
    await settle()
    code, expected = JOBS[job]
    began = time.perf_counter()
    execution = await sandbox.run(code, limits=limits)
    elapsed = (time.perf_counter() - began) * 1000
    assert execution.stdout.strip() == expected, execution
    return elapsed


async def measure(arguments):
    times = defaultdict(list)
    async with AsyncExitStack() as stack:
        sandboxes = {}
        for name in BACKENDS:
            options = Options(sandbox=name, image=arguments.image, kubernetes={"namespace": arguments.namespace})
            sandboxes[name] = await stack.enter_async_context(aclosing(await open_sandbox(options)))
            sandboxes[name].warm()
        await asyncio.sleep(3)  # the first spares' imports
        for number in range(arguments.rounds):
            for job in JOBS:
                # Each goes first in turn, as the second may meet the first one's refill.
                for name in BACKENDS[:: -1 if number % 2 else 1]:
                    times[job, name].append(await timed(sandboxes[name], job))
        for _ in range(3):
            for name in BACKENDS:  # limits of its own get it a new sandbox
                times[COLD, name].append(await timed(sandboxes[name], "print(1)", Limits(processes=63)))
    return {key: median(values) for key, values in times.items()}


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("image")
    parser.add_argument("--namespace")
    parser.add_argument("--rounds", type=int, default=12)
    ms = asyncio.run(measure(parser.parse_args()))
    print(f"{'Submit to result, median ms':30}{'container':>12}{'pod':>12}{'ratio':>8}")
    ratios = {job: ms[job, "kubernetes"] / ms[job, "docker"] for job in (*JOBS, COLD)}
    for job, ratio in ratios.items():
        print(f"{job:30}{ms[job, 'docker']:12.1f}{ms[job, 'kubernetes']:12.1f}{ratio:8.2f}")
    raise SystemExit(any(ratios[job] > MOST for job in JOBS))


if __name__ == "__main__":
    main()
