"""Real accuracy of the embedded model on the paper's tasks, with and without the conductor, through `conductor batch`.

Results are kept in the folder that you name, so the same command resumes.
"""

import argparse
import subprocess
import sys
from pathlib import Path

from benchmarks import paper

PAIR = ["standard", "conductor"]
# The task file, its grader, how many of its first rows, and the strategies.
PARTS = {
    "arithmetic": ("multistep_arithmetic_two", "number", 250, PAIR),
    "word-sorting": ("word_sorting", "exact", 25, PAIR),
    "mgsm": ("MGSM_DE", "number", 40, PAIR),
    "strategies": ("multistep_arithmetic_two", "number", 12, ["all"]),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    parser.add_argument("--model", default="local:tiny")
    arguments = parser.parse_args()
    conductor = [sys.executable, "-m", "conductor"]
    for part in arguments.parts:
        name, grader, rows, strategies = PARTS[part]
        results = arguments.folder / f"{part}.jsonl"
        flags = {"--out": results, "--model": arguments.model, "--grader": grader, "--limit": rows}
        flags |= {"--max-rounds": 4, "--concurrency": 1}
        words = [
            str(word) for pair in [*flags.items(), *(("--strategy", each) for each in strategies)] for word in pair
        ]
        subprocess.run([*conductor, "batch", paper.FOLDER / f"tasks/{name}.jsonl", "--no-store", *words], check=False)
        print(f"\n{part}", flush=True)
        subprocess.run([*conductor, "report", results], check=True)
