"""The rows that accuracy is tuned on, and the others that it is reported on. The two never overlap."""

import json
import os
import random
from dataclasses import dataclass
from pathlib import Path

from benchmarks import paper
from conductor.evals.suites import _PAPER

DATASETS = Path(os.environ.get("DATASETS") or paper.FOLDER.parent / "datasets")
# Each source's group, and its numbers of rows for tuning and for reporting.
SOURCES = {
    "gsm8k": ("GSM8K", 43, 35),
    "math500": ("MATH-500", 8, 25),
    "multistep_arithmetic_two": ("The paper's", 2, 7),
    "word_sorting": ("The paper's", 2, 7),
    "GameOf24": ("The paper's", 3, 6),
}
_SEED = 2401


@dataclass(frozen=True)
class Row:
    id: str
    group: str
    task: str
    target: str
    grader: str


def rows(part):
    """`part` is "tuning" or "report". The first ten rows of a file, which anyone sees who opens it, are in neither."""
    chosen = []
    for source, (group, tuning, report) in SOURCES.items():
        numbered = list(enumerate(_read(source)))[10:]
        sample = random.Random(_SEED).sample(numbered, tuning + report)
        for number, (task, target, grader) in sample[:tuning] if part == "tuning" else sample[tuning:]:
            chosen.append(Row(f"{source}/{number}", group, task, target, grader))
    return chosen


def _read(source):
    if source in ("gsm8k", "math500"):
        records = map(json.loads, (DATASETS / f"{source}.jsonl").read_text(encoding="utf-8").splitlines())
        if source == "gsm8k":
            return [(row["question"], row["answer"].rpartition("#### ")[2], "number") for row in records]
        return [(row["problem"], row["answer"], "math") for row in records]
    grader, rules = _PAPER[source]
    return [(f"{rules}\n\n{row['input']}", row["target"], grader) for row in paper.rows(f"tasks/{source}.jsonl")]
