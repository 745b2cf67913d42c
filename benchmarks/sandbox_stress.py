"""Mixed jobs, a tenth of them misbehaving, eight at a time: is every result right, and is anything left?

python -m benchmarks.sandbox_stress [--sandbox B] [--jobs N]
"""

import argparse
import asyncio
import gc
import random
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import aclosing
from pathlib import Path

import psutil

from benchmarks.sandbox_peers import options
from sandbox import Limits, Workspace, open_sandbox
from sandbox.doctor import things_of
from sandbox.owner import owner

# Each prints its number, N, first. Then: the code, its limits, and the right status.
GOOD = {
    "print": ("", None, "ok"),
    "arithmetic": ("assert sum(range(N + 1)) == N * (N + 1) // 2", None, "ok"),
    "fresh": ("import os; assert not os.listdir(); open('mark', 'w').close()", None, "ok"),
    "file": ("file = open('n.txt', 'w'); print(N, file=file)", None, "ok"),
    "sympy": ("import sympy; assert sympy.prod(sympy.factorint(N + 2, multiple=True)) == N + 2", None, "ok"),
}
BAD = {
    "exception": ("1 / 0", None, "error"),
    "crash": ("import os; os.abort()", None, "error"),
    "loop": ("import signal; signal.signal(15, signal.SIG_IGN)\nwhile True: pass", Limits(timeout=1), "timeout"),
    "flood": ("while True: print('x' * 9999)", Limits(timeout=1), "timeout"),
    "memory": ("x = b'x' * 1_500_000_000", Limits(memory_mib=128), "memory"),
    "disk": ("for n in range(9999): open(str(n), 'wb').write(bytes(2**20))", Limits(disk_mib=8), "error"),
    "children": ("import os, time\nwhile os.fork(): pass\ntime.sleep(600)", Limits(processes=16), "error"),
    "cancelled": ("import time; time.sleep(600)", None, None),
}


async def is_right(sandbox, number, kind, folder):
    code, limits, status = (GOOD | BAD)[kind]
    workspace = Workspace(folder / str(number)) if kind == "file" else None
    run = sandbox.run(f"N = {number}; print(N)\n{code}", limits=limits, workspace=workspace)
    try:
        execution = await asyncio.wait_for(run, None if status else number % 40 / 10)
    except TimeoutError:
        return True
    right = execution.status == status and execution.stdout.partition("\n")[0] == str(number)
    if not right or (workspace and workspace.files()["n.txt"].read_text() != f"{number}\n"):
        print(f"Wrong: job {number} ({kind}): {execution!r:.500}")
        return False
    return True


def holdings(backend):
    gc.collect()
    process = psutil.Process()
    return {
        "containers or folders": len(things_of(owner(), backend)),
        "processes": len(process.children(recursive=True)),
        "threads": threading.active_count(),
        "descriptors": process.num_fds(),
    }


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sandbox", default="docker")
    parser.add_argument("--jobs", type=int, default=1000)
    arguments = parser.parse_args()
    if sys.platform == "linux":  # so that a process that slipped away is counted as ours
        import ctypes

        ctypes.CDLL(None).prctl(36, 1, 0, 0, 0)
    choose = random.Random(0).choice
    kinds = [choose(list(BAD if number % 10 == 9 else GOOD)) for number in range(arguments.jobs)]
    queue, results = iter(enumerate(kinds)), Counter()
    before, began = holdings(arguments.sandbox), time.perf_counter()
    async with aclosing(await open_sandbox(options(arguments.sandbox))) as sandbox:

        async def work(folder):
            for number, kind in queue:
                results[await is_right(sandbox, number, kind, folder)] += 1

        sandbox.warm()
        with tempfile.TemporaryDirectory() as folder:
            await asyncio.gather(*(work(Path(folder)) for _ in range(8)))
    seconds = time.perf_counter() - began
    await asyncio.sleep(0.1)  # the thread that did the closing
    left = {name: count - before[name] for name, count in holdings(arguments.sandbox).items()}
    print(f"{arguments.sandbox}: {results[True]} of {arguments.jobs} right in {seconds:.0f} s. {dict(Counter(kinds))}")
    print(f"Left: {left}")
    return bool(results[False] or any(left.values()))


if __name__ == "__main__":
    sys.exit(asyncio.run(main()))
