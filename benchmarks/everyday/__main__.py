"""Works out the targets of the `everyday` suite, and writes them into its files. A model wrote this program."""

import json

from benchmarks.everyday import test_half, tune_half
from benchmarks.everyday.notation import FOLDER

HALVES = {"tune": tune_half, "test": test_half}


def target_of(half, id):
    return getattr(HALVES[half], id.replace("-", "_"))()


if __name__ == "__main__":
    for half in HALVES:
        file = FOLDER / f"{half}.jsonl"
        rows = map(json.loads, file.read_text(encoding="utf-8").splitlines())
        lines = [json.dumps(row | {"target": target_of(half, row["id"])}, ensure_ascii=False) + "\n" for row in rows]
        file.write_text("".join(lines), encoding="utf-8")
