"""What files and variables cost between turns, with a scripted model.

python -m benchmarks.snapshots [diff follow_up storage no_files] [--old CHECKOUT] [--sandbox docker]
"""

import argparse
import asyncio
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median, quantiles

import httpx2

from benchmarks.service import scripted_model, timed
from conductor import Conductor
from conductor.changes.diff import whole_diff
from conductor.engine import Engine
from conductor.records.run import Request
from conductor.settings import Settings
from experts.testing import ScriptedModel
from sandbox import Workspace
from tests.conductor.server.harness import events_in, follow_the_plan, server_process

ROWS = 100_000
# It runs in either checkout, so it uses only what both have.
SOLVE = """
import json, sys, time
from conductor import Conductor
from experts.testing import ScriptedModel
settings, programs, follows, pause = json.loads(sys.argv[1])
def reply(messages):
    if code and len(messages) == 2:
        return f"```python\\n{code}\\n```"
    return f"Final answer: {'<<output>>' if code else 4}"
with Conductor(ScriptedModel(reply), self_check=False, **settings) as conductor:
    for code in programs:
        began = time.perf_counter()
        run = conductor.solve("A task.", follows=follows)
        print(json.dumps([time.perf_counter() - began, time.time(), run.answer]))
        time.sleep(pause)
"""


def planner():
    return ScriptedModel(lambda messages: follow_the_plan([each.content for each in messages]))


def in_new_process(settings, programs, follows=None, pause=0.0, checkout="."):
    command = [sys.executable, "-c", SOLVE, json.dumps([settings, programs, follows, pause])]
    return [json.loads(line) for line in subprocess.check_output(command, cwd=checkout).splitlines()]


async def diff(folder, options):
    numbers = random.Random(0)
    old = [f"{row},{numbers.random():.6f},north\n" for row in range(ROWS)]
    new = [line.replace("north", "south") if row % 2 else line for row, line in enumerate(old)]
    workspace, snapshots = Workspace(folder / "workspace"), []
    for side, lines in (("old", old), ("new", new)):
        (folder / side).write_text("".join(lines))
        (folder / "rows.csv").write_text("".join(lines))
        workspace.attach([folder / "rows.csv"])
        snapshots.append(workspace.snapshot)
    pairs = []
    for _ in range(11):
        text, ours = await timed(whole_diff(workspace, *snapshots))
        began = time.perf_counter()
        subprocess.run(["git", "diff", "--no-index", "old", "new"], cwd=folder, capture_output=True)
        pairs.append((ours, time.perf_counter() - began))
        assert text.count("south") == ROWS // 2
    ours, gits = map(median, zip(*pairs, strict=True))
    print(f"A diff of {ROWS:,} rows: {ours:.2f} s, and git {gits:.2f} s: {ours / gits:.1f} times")
    await health(folder, "".join(old), options)


async def health(folder, rows, options):
    edit = "Python: t = open('r.csv').readlines(); t[1::2] = [l.replace('north', 'south') for l in t[1::2]]; "
    edit += "open('r.csv', 'w').writelines(t); print(len(t))"

    settings = {"CONDUCTOR_HOME": str(folder / "home"), "CONDUCTOR_POOL_SIZE": "0"}  # no refill competes with it

    async def probes(http, going_on):
        times = {}
        while going_on():
            times[time.time()] = (await timed(http.get("/healthz")))[1] * 1000
            await asyncio.sleep(0.01)
        return times

    async def edits(http):
        """When each run was between its answer and its end."""
        spans = []
        for _ in range(5):
            body = {"task": edit, "files": [{"name": "r.csv", "text": rows}]}
            run = (await http.post("/v1/runs?wait=true", json=body)).raise_for_status().json()
            assert run["diff"].count("south") == ROWS // 2
            *_, answered, finished = events_in((await http.get(f"/v1/runs/{run['id']}/events")).text)
            spans.append((answered["at"], finished["at"]))
        return spans

    def spread(times):
        return f"median {median(times):.1f} ms, 95th percentile {quantiles(times, n=20)[-1]:.1f}, most {max(times):.0f}"

    with (
        scripted_model(1) as url,
        server_process(url, "--sandbox", options.sandbox, **settings) as server,
    ):
        async with httpx2.AsyncClient(base_url=server.url, timeout=600) as http:
            await http.post("/v1/runs?wait=true", json={"task": "Python: print(1 + 1)"})
            await asyncio.sleep(5)
            until = time.monotonic() + 3
            idle = await probes(http, lambda: time.monotonic() < until)
            work = asyncio.create_task(edits(http))
            busy, spans = await probes(http, lambda: not work.done()), await work
    print(f"/healthz when idle: {spread([*idle.values()])}")
    print(f"  while that diff is made: {spread([busy[at] for at in busy if any(a < at < b for a, b in spans)])}")


async def follow_up(folder, options):
    settings = {"home": str(folder), "sandbox": options.sandbox}
    slow = "Python: import time, pandas; time.sleep(15); table = pandas.DataFrame({'a': range(10**6)}); print(1 + 1)"
    ask = "Python: print(table.a.sum())"
    async with Engine(Settings(**settings, self_check=False), model=planner()) as engine:
        engine.keeps_interpreters = True
        first = await engine.solve(Request(task=slow))
        last = second = await engine.solve(Request(task=slow, follows=first.id))
        turns, alone = [], []
        for _ in range(9):
            await asyncio.sleep(0.5)
            last, seconds = await timed(engine.solve(Request(task=ask, follows=last.id), (events := []).append))
            assert last.answer == "499999500000"
            alone += [event.seconds for event in events if event.type == "expert_replied"]
            turns.append(seconds)
    steps = []
    with Conductor(**settings) as conductor, conductor.interpreter() as python:
        await asyncio.to_thread(python.execute, slow.removeprefix("Python: ").replace("(15)", "(0)"))
        for _ in range(9):
            await asyncio.sleep(0.5)
            steps.append((await timed(asyncio.to_thread(python.execute, ask.removeprefix("Python: "))))[1])
    print(f"In a chat, a follow-up's step takes {median(alone) * 1000:.1f} ms, and a later step ", end="")
    print(f"{median(steps) * 1000:.1f} ms. The whole turn takes {median(turns) * 1000:.0f} ms")
    times = []
    for _ in range(3):
        began = time.time()
        [(seconds, ended, answer)] = in_new_process(settings, [ask.removeprefix("Python: ")], second.id)
        times.append((seconds, ended - began))
        assert answer == "499999500000"
    before, (run, process) = first.seconds + second.seconds, map(median, zip(*times, strict=True))
    print(f"After {before:.0f} s of steps, a follow-up in a new process takes {run:.1f} s: {run / before:.3f} of that.")
    print(f"  From the process's launch to the answer, {process:.1f} s: {process / before:.3f}")


async def storage(folder, options):
    (file := folder / "data.bin").write_bytes(os.urandom(size := 50_000_000))
    settings = Settings(home=folder / "home", sandbox=options.sandbox, self_check=False)
    async with Engine(settings, model=planner()) as engine:
        engine.keeps_interpreters, run = True, None
        for _ in range(100):
            task = "Python: import os; print(os.path.getsize('data.bin'))"
            run = await engine.solve(Request(task=task, files=[file], follows=run and run.id))
            assert run.answer == str(size)
    stored = {path: path.stat().st_size for path in settings.home.rglob("*") if path.is_file()}
    copies = sum(each == size for each in stored.values())
    print(f"100 turns on 50 MB: {copies} copy, and {sum(stored.values()) / size:.2f} times its size in all")


async def no_files(folder, options):
    for kind, code, pause in (("no code", "", 0.01), ("one program", "print(2 + 2)", 2.0)):
        times = {options.old: [], ".": []}
        for checkout in [*times] * 3:
            settings = {"home": tempfile.mkdtemp(dir=folder), "sandbox": options.sandbox}
            runs = in_new_process(settings, [code] * (7 if code else 100), pause=pause, checkout=checkout)
            times[checkout] += [seconds * 1000 for seconds, *_ in runs[3:]]
        old, new = map(median, times.values())
        print(f"A run with no files and {kind}: {new:.1f} ms, against {old:.1f} ms: {new / old:.2f} times")


PARTS = {part.__name__: part for part in (diff, follow_up, storage, no_files)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(PARTS)}; all unless named")
    parser.add_argument("--old", help="an earlier checkout, which no_files needs")
    parser.add_argument("--sandbox", default="docker")
    options = parser.parse_args()
    for name in options.parts or [name for name in PARTS if options.old or name != "no_files"]:
        with tempfile.TemporaryDirectory() as scratch:
            asyncio.run(PARTS[name](Path(scratch), options))
