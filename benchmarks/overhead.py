"""The product's own cost: start-up, the loop's work in a round, and how reply parsing grows with its input."""

import asyncio
import statistics
import subprocess
import sys
import tempfile
import time

from conductor.answers.blocks import e_exp, e_ret, own_words
from conductor.engine import Engine
from conductor.records.run import Request
from conductor.settings import load_settings
from experts import expert
from experts.testing import ScriptedModel
from experts.text import find_code
from tests.endpoint import call, final

ROUNDS = 15
PIECES = {
    "calls": call("Python", 'def f():\n    """Doc."""\n    return 1') + "\n",
    "prose": "Expert opinion has it that the final answer is near. ",
    "open calls": 'Expert A:\n"""\nx = """ ',
    "quotes": '"',
    "spaces": " ",
    "think tags": "<think></think>\n",
    "fences": "```python\nx = (\n```\n",
}


def seconds(work, repeats):
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return statistics.median(times)


def start_up():
    bare = seconds(lambda: subprocess.run([sys.executable, "-c", "pass"], check=True), 15)
    ours = seconds(lambda: subprocess.run([sys.executable, "-m", "conductor", "--help"], capture_output=True), 15)
    print(f"conductor --help: {ours:.3f} s, {ours / bare:.1f} times a bare interpreter")


async def loop_cost(store):
    @expert("Echo")
    async def echo(instruction):
        return instruction

    def reply(messages):
        return final("done") if len(messages) == 2 * ROUNDS else call("Echo", f"{len(messages)} " + "word " * 200)

    with tempfile.TemporaryDirectory() as home:
        settings = load_settings(home=home, store=store, self_check=False, allowed_experts=[])
        async with Engine(settings, model=ScriptedModel(reply), experts=[echo]) as engine:
            runs = [await engine.solve(Request(task="A task.")) for _ in range(100)]
    assert all(run.rounds == ROUNDS and run.ok for run in runs)
    each = statistics.median(run.seconds for run in runs) / ROUNDS
    print(f"A round, with an instant model and expert, {'stored' if store else 'not stored'}: {each * 1000:.2f} ms")


def parsing():
    def read(text):
        return lambda: (e_exp(text), e_ret(text), own_words(text), find_code(text))

    for name, piece in PIECES.items():
        usual, large = (seconds(read(piece * (size // len(piece))), 5) for size in (10_000, 100_000))
        print(f"Parsing {name}: {usual * 1000:.2f} ms for 10 kB, and {large / usual:.1f} times that for 100 kB")


if __name__ == "__main__":
    start_up()
    for store in (True, False):
        asyncio.run(loop_cost(store))
    parsing()
