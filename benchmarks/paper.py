"""The paper's tasks and recorded runs, which are not in this repository."""

import gzip
import json
import os
from pathlib import Path

FOLDER = Path(os.environ.get("PAPER_DATA") or Path(__file__).resolve().parents[2] / "shared" / "paper")
ABSENT = "the paper's data is absent: set PAPER_DATA to its folder"


def rows(name):
    """The rows of a JSON Lines file in the data folder, such as `tasks/GameOf24.jsonl` or `answers.jsonl.gz`."""
    with (gzip.open if name.endswith(".gz") else open)(FOLDER / name, "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines if line.strip()]
