"""Real accuracy of the tiny embedded model on the paper's multi-step arithmetic, through `conductor batch`.

Each sum is given as published, and within a sentence. Results are kept in the folder that you name, so it resumes.
"""

import argparse
import json
import subprocess
import sys
from itertools import cycle
from pathlib import Path

from benchmarks import paper

WORDINGS = {
    "published": ["{} ="],
    "sentences": [
        "What is {}?",
        "Please work out {} for me.",
        "My homework has the sum {} on it. What does it come to?",
        "Evaluate the following expression: {}",
        "I need the value of {} before lunch.",
        "Can you tell me what {} equals?",
        "Work out the value of this expression. Answer with the number alone.\n\n{} =",
        "If x = {}, what is x?",
        "A student wrote {} on the board. Give the result.",
        "Calculate {} and reply with just the number.",
    ],
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", default=list(WORDINGS))
    parser.add_argument("--model", default="local:tiny")
    parser.add_argument("--strategy", nargs="+", default=["conductor"])
    parser.add_argument("--first", type=int, default=100, help="the first row to take")
    parser.add_argument("--rows", type=int, default=30)
    arguments = parser.parse_args()
    conductor = [sys.executable, "-m", "conductor"]
    rows = paper.rows("tasks/multistep_arithmetic_two.jsonl")[arguments.first :][: arguments.rows]
    arguments.folder.mkdir(parents=True, exist_ok=True)
    for part in arguments.parts:
        tasks, results = (arguments.folder / f"{part}{ending}.jsonl" for ending in ("", ".results"))
        worded = [
            row | {"input": wording.format(row["input"].rstrip(" ="))}
            for row, wording in zip(rows, cycle(WORDINGS[part]))
        ]
        tasks.write_text("".join(f"{json.dumps(row)}\n" for row in worded))
        flags = ["--out", results, "--model", arguments.model, "--grader", "number", "--max-rounds", "4", "--no-store"]
        strategies = [word for each in arguments.strategy for word in ("--strategy", each)]
        subprocess.run([*conductor, "batch", tasks, "--concurrency", "1", *flags, *strategies], check=False)
        print(f"\n{part}", flush=True)
        subprocess.run([*conductor, "report", results], check=True)
