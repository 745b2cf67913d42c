"""Whole runs that keep variables, a tenth of them misbehaving: does any variable cross runs, and is anything left?

python -m benchmarks.sandbox_state [--sandbox B] [--runs N] [--at-once N] [--idle N] [--think SECONDS]

The model is scripted. With more runs at once than may idle, interpreters are ended and rebuilt all the time.
"""

import argparse
import asyncio
import random
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from benchmarks.sandbox_stress import holdings
from conductor import Conductor
from experts.models import Completion
from sandbox.doctor import things_of
from sandbox.owner import owner

FIRST = """import builtins, os
assert "mine" not in globals() and not hasattr(builtins, "left") and not os.listdir()
mine = builtins.left = {number}
with open("log", "a") as log: log.write("once")"""
LAST = "assert open('log').read() == 'once' and builtins.left == mine\nprint(mine * 2)"
# The step between those two, and its right status.
GOOD = {
    "look": ("print(mine)", "ok"),
    "define": ("def twice(n): return 2 * n\nprint(twice(mine))", "ok"),
    "file": ("print(mine, file=open('n.txt', 'w'))", "ok"),
    "table": ("squares = {n: n * n for n in range(10_000)}\nprint(squares[mine % 100])", "ok"),
}
BAD = {
    "exception": ("print(mine / 0)", "error"),
    "crash": ("mine = None\nos.abort()", "error"),
    "loop": ("import signal, time\nmine = None\nsignal.signal(15, signal.SIG_IGN)\ntime.sleep(600)", "timeout"),
    "flood": ("for _ in range(5000): print('x' * 9999)", "ok"),
    "memory": ("mine = b'x' * 1_500_000_000", "memory"),
    "child": ("import time\nif not os.fork(): time.sleep(600)\nprint(1)", "ok"),
    "cancelled": ("import time\ntime.sleep(600)", None),
}


class Model:
    """A run's task is its number and its kind."""

    name, guided = "scripted", False

    def __init__(self, think):
        self._think = think

    async def generate(self, query, on_text=None):
        messages = query.messages
        number, kind = messages[1].content.split()[:2]
        programs = [FIRST.format(number=number), (GOOD | BAD)[kind][0], LAST]
        replies = [*(f"```python\n{code}\n```" for code in programs), f"\\boxed{{{2 * int(number)}}}"]
        await asyncio.sleep(self._think)
        return Completion(replies[sum(message.role == "assistant" for message in messages)])

    async def aclose(self):
        pass


async def is_right(conductor, number, kind):
    statuses, status = [], (GOOD | BAD)[kind][1]
    events = aiter(conductor.stream(f"{number} {kind}"))
    async for event in events:
        if event.type == "code_executed":
            statuses.append(event.execution.status)
        if status is None and event.type == "expert_called" and statuses:
            await asyncio.sleep(number % 7 / 10)
            await events.aclose()
            return statuses == ["ok"]
    right = statuses == ["ok", status, "ok"] and (event.run.answer, event.run.evidence) == (f"{2 * number}", "computed")
    if not right:
        print(f"Wrong: run {number} ({kind}): {statuses} {event.run!r:.500}")
    return right


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sandbox", default="docker")
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--at-once", type=int, default=8)
    parser.add_argument("--idle", type=int, default=6)
    parser.add_argument("--think", type=float, default=0.05, help="what each model call takes")
    arguments = parser.parse_args()
    if sys.platform == "linux":  # so that a process that slipped away is counted as ours
        import ctypes

        ctypes.CDLL(None).prctl(36, 1, 0, 0, 0)
    choose, bad = random.Random(0).choice, list(BAD)
    kinds = [
        bad[number // 10 % len(bad)] if number % 10 == 9 else choose(list(GOOD)) for number in range(arguments.runs)
    ]
    queue, results, most = iter(enumerate(kinds)), Counter(), 0
    before, began = holdings(arguments.sandbox), time.perf_counter()
    settings = {"idle_interpreters": arguments.idle, "limits": {"timeout": 5, "memory_mib": 200}, "self_check": False}
    with (
        tempfile.TemporaryDirectory() as home,
        Conductor(Model(arguments.think), sandbox=arguments.sandbox, home=Path(home), **settings) as conductor,
    ):

        async def work():
            for number, kind in queue:
                results[await is_right(conductor, number, kind)] += 1

        working = asyncio.gather(*(work() for _ in range(arguments.at_once)))
        while not (await asyncio.wait([working], timeout=1))[0]:
            most = max(most, len(things_of(owner(), arguments.sandbox)))
        await working
    seconds = time.perf_counter() - began
    await asyncio.sleep(0.5)  # the threads that did the closing
    left = {name: count - before[name] for name, count in holdings(arguments.sandbox).items()}
    print(f"{arguments.sandbox}: {results[True]} of {arguments.runs} right in {seconds:.0f} s. {dict(Counter(kinds))}")
    print(f"At most {most} sandboxes at once. Left: {left}")
    return bool(results[False] or any(left.values()))


if __name__ == "__main__":
    sys.exit(asyncio.run(main()))
