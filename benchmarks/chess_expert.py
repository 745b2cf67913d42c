"""The example plugin on the paper's Checkmate in One rows, with no model: python -m benchmarks.chess_expert

It shows what the plugin returns when it is sent a row whole, not whether a model would send it.
"""

import runpy
from pathlib import Path

from benchmarks import paper
from experts.testing import consult

PLUGIN = Path(__file__).parents[1] / "examples" / "chess-expert" / "chess_expert.py"


def main():
    if not paper.FOLDER.exists():
        raise SystemExit(paper.ABSENT)
    board = runpy.run_path(str(PLUGIN))["chess_board"]
    rows = paper.rows("tasks/CheckmateInOne.jsonl")
    right = sum(consult(board, row["input"]).value == row["target"] for row in rows)
    print(f"The plugin's mate is the target in {right} of {len(rows)} rows.")


if __name__ == "__main__":
    main()
