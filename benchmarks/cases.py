"""100 small cases of input and output, each in a new process, beside a new interpreter for each on the host.

python -m benchmarks.cases [--sandbox B]
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from conductor import Conductor
from experts.testing import ScriptedModel

PROGRAM = "a, b = map(int, input().split())\nprint(a + b)"
COUNT, ROUNDS = 100, 3


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sandbox", default="docker")
    model = ScriptedModel(lambda messages: f"```python\n{PROGRAM}\n```")
    with (
        tempfile.TemporaryDirectory() as folder,
        Conductor(model, sandbox=parser.parse_args().sandbox, store=False) as conductor,
    ):
        for number in range(COUNT):
            Path(folder, f"{number}.in").write_text(f"{number} 1\n")
            Path(folder, f"{number}.out").write_text(f"{number + 1}\n")
        conductor.execute("pass")
        ours, bare = [], []
        for _ in range(ROUNDS):
            began = time.perf_counter()
            for number in range(COUNT):
                subprocess.run([sys.executable, "-I", "-c", PROGRAM], input=b"%d 1" % number, capture_output=True)
            bare.append(time.perf_counter() - began)
            run = conductor.solve("Add two numbers.", tests=folder)
            assert run.backing.summary == f"It passed {COUNT} of your {COUNT} cases.", run
            ours.append(run.seconds)
    print(f"The whole run takes {median(ours):.2f} s: {median(ours) / median(bare):.2f} of bare subprocesses' time.")


if __name__ == "__main__":
    main()
