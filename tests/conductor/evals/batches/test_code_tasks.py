import csv
import json

import pytest

from tests.conductor.evals.batches.harness import read_rows

ANSWER = "```python\ndef twice(n):\n    return 2 * n\n```"
TESTS = ["assert twice(1) == 2", "assert twice(4321) == 8642"]
HUMANEVAL = {
    "task_id": "Own/0",
    "prompt": '\n\ndef twice(n):\n    """Double it."""\n',
    "entry_point": "twice",
    "canonical_solution": "    return n + n\n",
    "test": "def check(candidate):\n    assert candidate(4321) == 8642\n",
}
MBPP = {"task_id": 1, "text": "Write a function to double.", "code": "n + n", "test_setup_code": "", "test_list": TESTS}


@pytest.fixture(autouse=True)
def coder(endpoint):
    endpoint.replies = [lambda body: ANSWER]


def write(folder, *rows):
    (folder / "t.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))


@pytest.mark.parametrize(
    ("row", "flags", "shown"),
    [
        (HUMANEVAL, "", "Complete this Python function."),
        (HUMANEVAL, "--column check=test", "def twice(n):"),
        (MBPP, "", TESTS[0]),
    ],
)
def test_published_rows_are_graded_and_their_tests_stay_hidden(conductor, endpoint, folder, row, flags, shown):
    write(folder, row)
    assert conductor(f"batch t.jsonl {flags}").status == 0
    assert [result["verdict"] for result in read_rows(folder / "t.results.jsonl")] == ["correct"]
    sent = json.dumps(endpoint.requests)
    assert shown in sent
    assert "4321" not in sent
    assert "n + n" not in sent


def test_stored_completions_are_graded_from_a_table(conductor, folder):
    with (folder / "t.csv").open("w", newline="") as file:
        csv.writer(file).writerows([[*MBPP, "completion"], [*MBPP.values(), "def twice(n): return n + 1"]])
    assert json.loads(conductor("grade t.csv").out)["detail"] == f"AssertionError, at: {TESTS[1]}"


def test_a_column_named_test_may_hold_something_else(conductor, endpoint, folder):
    endpoint.replies = ["4"]
    write(folder, {"test": "Midterm", "question": "Twice 2?", "answer": 4})
    conductor("batch t.jsonl")
    assert read_rows(folder / "t.results.jsonl")[0]["verdict"] == "correct"


@pytest.mark.parametrize(
    ("row", "flags", "message"),
    [
        ({"input": "Double."}, "--grader code", "needs tests"),
        ({"input": "Double.", "tests": "import absent_package\nassert twice(1)"}, "", "import absent_package, which"),
        ({"input": "Double.", "tests": "assert twice(1"}, "", "line 1: the tests are not valid Python"),
    ],
)
def test_rows_that_cannot_be_graded_cost_nothing(conductor, endpoint, folder, row, flags, message):
    write(folder, row)
    result = conductor(f"batch t.jsonl {flags}")
    assert message in " ".join(result.err.split())
    assert result.status
    assert not endpoint.requests


def test_tasks_with_nothing_to_grade_by_are_announced(conductor, folder):
    write(folder, {"input": "Double."})
    assert conductor("batch t.jsonl").err.startswith("Warning: 1 of 1 tasks have no target, tests or check.")
