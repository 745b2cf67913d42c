"""A batch's throughput and memory, against a scripted model on loopback. It says nothing of any model's accuracy.

python -m benchmarks.batch [throughput] [memory] [--tasks N]
"""

import argparse
import os
import subprocess
import tempfile
import time
from pathlib import Path

from tests.conductor.evals.batches.harness import COMMAND, doubling, read_rows, write_tasks
from tests.endpoint import Endpoint

AT_ONCE = 64
LATENCY = 0.2


def run(count, latency, *flags):
    """The times of the model's calls, the command's own time, and its use of the machine."""
    calls = []

    def reply(body):
        calls.append(time.monotonic())
        time.sleep(latency)
        return doubling(body)

    with tempfile.TemporaryDirectory() as folder, Endpoint(reply, keep_requests=False) as endpoint:
        tasks, out = write_tasks(Path(folder, "tasks.jsonl"), count, " Take care." * 40), Path(folder, "out.jsonl")
        flags = ["--out", out, "--model", "m", "--base-url", endpoint.url, "--concurrency", str(AT_ONCE), *flags]
        began = time.monotonic()
        environment = os.environ | {"CONDUCTOR_HOME": folder}
        process = subprocess.Popen([*COMMAND, "batch", tasks, *flags], env=environment, stderr=subprocess.DEVNULL)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        seconds = time.monotonic() - began
        assert [row["verdict"] for row in read_rows(out)] == ["correct"] * count
    return calls, seconds, usage


def throughput(count):
    ideal = AT_ONCE / LATENCY
    print(
        f"{count:,} tasks, {AT_ONCE} at a time, {LATENCY * 1000:.0f} ms a call: the ideal is {ideal:.0f} calls a second"
    )
    for flags in ("--strategy standard", "--no-self-check", "--no-self-check --no-store", "--self-check"):
        calls, seconds, usage = run(count, LATENCY, *flags.split())
        running = len(calls) / (max(calls) + LATENCY - min(calls))
        print(
            f"  {flags:28} {running / ideal:4.0%} from the first call to the last, {len(calls) / seconds / ideal:4.0%} "
            f"with start-up; {(usage.ru_utime + usage.ru_stime) / len(calls) * 1000:.1f} ms of CPU a call"
        )


def memory(count):
    few, many = (run(size, 0.05, "--no-self-check")[2].ru_maxrss / 1024 for size in (count, 10 * count))
    print(f"Peak memory: {few:.0f} MiB for {count:,} tasks, {many:.0f} MiB for {10 * count:,}: {many / few:.2f} times")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["throughput", "memory"])
    parser.add_argument("--tasks", type=int, help="6,400 for throughput and 1,000 for memory, unless set")
    arguments = parser.parse_args()
    if "memory" in arguments.parts:  # first, as a child's peak starts from its parent's size
        memory(arguments.tasks or 1000)
    if "throughput" in arguments.parts:
        throughput(arguments.tasks or 6400)
