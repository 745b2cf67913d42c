import gzip
import json
from pathlib import Path

import pytest

from conductor.evals.marking import Marker
from tests.conductor.evals.batches.harness import read_rows
from tests.endpoint import final

ROWS = [
    {"input": "a", "target": 5, "output": f"Let me see.\n{final(5)}", "method": "CoT", "status": "failed"},
    {"input": "b", "target": "5", "output": "25", "verdict": "mine", "usage": "little"},
    {"input": "c", "output": "1"},
    {"input": "d", "target": 1, "output": None},
]
TEXT = "".join(json.dumps(row) + "\n" for row in ROWS)


def test_rows_keep_their_order_and_their_fields(conductor):
    Path("a.jsonl.gz").write_bytes(gzip.compress(TEXT.encode()))
    assert conductor("grade a.jsonl.gz --grader number --out g.jsonl").status == 0
    rows = read_rows(Path("g.jsonl"))
    assert [row["verdict"] for row in rows] == ["correct", "wrong", "undecided", "wrong"]
    assert rows[0].items() >= (ROWS[0] | {"answer": "5"}).items()
    assert rows[1]["original_verdict"] == "mine"
    assert "CoT" in conductor("report g.jsonl").out


def test_only_earlier_grades_are_replaced(conductor):
    Path("a.jsonl").write_text(TEXT)
    paid = (Path(__file__).parent / "format_1.jsonl").read_text()
    Path("paid.jsonl").write_text(paid)
    statuses = [conductor(f"grade a.jsonl --out {out}").status for out in ("g", "g", "a.jsonl", "paid.jsonl")]
    assert statuses == [0, 0, 2, 2]
    assert (Path("a.jsonl").read_text(), Path("paid.jsonl").read_text()) == (TEXT, paid)


def test_a_file_with_no_outputs_is_refused(conductor):
    Path("t.csv").write_text("input,target,reply\na,1,1\n")
    assert "--column output=NAME" in conductor("grade t.csv").err
    assert json.loads(conductor("grade t.csv --column output=reply").out)["verdict"] == "correct"


@pytest.mark.anyio
async def test_auto_chooses_a_grader_by_the_target():
    cases = {
        ("5,600", "5600 apples"): "correct",
        ("1024", "2^{10}"): "correct",
        (r"6\sqrt{2}", "6*sqrt(2)"): "correct",
        (r"4\sqrt{2}", "4"): "wrong",
        ("x^2 - 1", "(x - 1)(x + 1)"): "correct",
        ("B", "(B) a kite"): "correct",
        ("Paris", "paris."): "correct",
        ("2024-01-02", "2024-02-01"): "wrong",
        ("A1", "1A"): "wrong",
    }
    marker = Marker(sandbox=None)
    found = {case: (await marker.mark({"target": case[0], "output": case[1]}, "auto"))["verdict"] for case in cases}
    await marker.aclose()
    assert found == cases
