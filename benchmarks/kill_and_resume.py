"""SIGKILLs `conductor solve` at random moments of a run, then opens the store and resumes. The model is scripted."""

import argparse
import json
import os
import random
import sqlite3
import subprocess
import tempfile
import threading
import time
from contextlib import closing
from pathlib import Path

from conductor.records.store import RunStore
from tests.conductor.helpers import COMMAND
from tests.endpoint import Endpoint, call, final

TURNS = [
    call("Memory", "store base = 40") + "\n" + call("Poet", "A line on forty."),
    call("Python", "Write the number two to the file n.txt."),
    call("Memory", "recall base") + "\n" + call("Python", "print(open('n.txt').read())"),
    call("Calculator", "<<output 4>> + <<output 5>>"),
    final("<<output>>"),
]
CALLS = len(TURNS) + 2


def main(kills):
    began = threading.Event()

    def reply(body):
        began.set()
        time.sleep(0.03)
        system = body["messages"][0]["content"]
        if system.startswith("You are Expert"):
            return "```python\nopen('n.txt', 'w').write('2')\n```" if "Expert Python" in system else "Forty winks."
        return TURNS[len(body["messages"]) // 2 - 1]

    with tempfile.TemporaryDirectory() as home, Endpoint(reply) as endpoint:
        env = {**os.environ, "CONDUCTOR_HOME": home, "CONDUCTOR_SANDBOX": "local"}
        quiet = {"env": env, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        solve = [*COMMAND, "solve", "A task.", "--model", "m", "--base-url", endpoint.url]
        with subprocess.Popen(solve, **quiet) as whole:
            began.wait()
            start = time.monotonic()
            assert whole.stdout.readline() == b"42\n"
            length = time.monotonic() - start
        moments, stopped_at = random.Random(0), []
        while len(stopped_at) < kills:
            began.clear()
            with subprocess.Popen(solve, **quiet) as process:
                began.wait()
                time.sleep(moments.uniform(0, length))
                process.kill()
            with closing(sqlite3.connect(Path(home, "runs.db"))) as database:
                assert database.execute("PRAGMA integrity_check").fetchone() == ("ok",)
            with closing(RunStore(Path(home))) as store:
                stored = store.load(store.summaries(limit=1)[0].id)
            if stored.run:
                continue  # the kill came too late to count
            finished = sum(event.type == "model_called" for event in stored.events)
            time.sleep(0.1)
            endpoint.requests.clear()
            run = json.loads(subprocess.run([*COMMAND, "runs", "resume", stored.summary.id, "--json"], **quiet).stdout)
            assert (run["answer"], run["evidence"]) == ("42", "computed"), run
            assert len(endpoint.requests) == CALLS - finished, "a finished call was repeated"
            stopped_at.append(len(stored.events))
    print(
        f"{kills} kills, after {min(stopped_at)} to {max(stopped_at)} events ({len(set(stopped_at))} different points):"
    )
    print("the store opened and the run resumed each time, repeating no finished call.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    main(parser.parse_args().kills)
