"""Verdicts on answers as models write them, and on the public sets' own solutions."""

import asyncio
import json
import os
from pathlib import Path

import pytest

from benchmarks import math_verify_cases, paper
from conductor.evals.columns import TASK_ROLES, Columns
from conductor.evals.marking import Marker
from conductor.evals.tasks import open_tasks
from tests.conductor.evals.graders.helpers import no_sandbox

DATASETS = Path(os.environ.get("DATASETS") or paper.FOLDER.parent / "datasets")
needs_datasets = pytest.mark.skipif(not DATASETS.is_dir(), reason="set DATASETS to the public sets' folder")


@pytest.fixture(scope="module")
def verdict():
    marker = Marker(no_sandbox)
    yield lambda name, target, output: asyncio.run(marker.mark({"target": target, "output": output}, name))["verdict"]
    asyncio.run(marker.aclose())


@pytest.mark.parametrize("grader", ["auto", "math", "number"])
@pytest.mark.parametrize(
    ("target", "output"),
    [
        ("Four bags of 6.\n#### 24", r"\boxed{24 \text{ apples}}"),
        ("Four bags of 6.\n#### 24", r"\boxed{\frac{48}{2}}"),
        ("Half of 2,400.\n#### 1,200", "1200"),
        (r"Halve it: $\boxed{\frac{1}{2}}$.", "0.5"),
        ("4, 9", r"The roots are $\boxed{4}$ and $\boxed{9}$."),
        (r"\begin{pmatrix} 1 & 0 \\ 2 & -4 \end{pmatrix}", "[[1, 0], [2, -4]]"),
        (r"(-\infty, 6]", "(-oo, 6]"),
        (r"\sec x", "sec(x)"),
        ("(2, 7]", "2 < x <= 7"),
        ("5 - 2i", "(5-2j)"),
        (r"2\sqrt{3}", "Final Answer: The side $AB$ has length 2*sqrt(3)."),
        *((r"\frac{1}{3}", third) for third in (r"0.\overline{3}", r"0.\dot{3}", "0.(3)", "0.333...", "0.3̅")),
        (r"-1.1\overline{6}", "-7/6"),
        (r"(\frac{1}{7}, 1)", r"(0.\overline{142857}, 0.\bar9)"),
        ("1,2,2", "2, 1, 2"),
        (r"\frac{1}{2}, 0.5, \sqrt{2}", "sqrt(2), 1/2, 1/2"),
        (r"25\%", "25 percent"),
        ("027", r"\boxed{\textbf{(027)}}"),
        (r"48\mbox{ cm}^2", "48"),
        (r"2 - \frac{1}{\mathrm{e}}", "2 - 1/e"),
        (r"\frac{\sqrt{\sqrt{7}+\sqrt{131}}}{9+2\sqrt{21}}", r"\frac{\sqrt{\sqrt{131}+\sqrt{7}}}{2\sqrt{21}+9}"),
        ("14", "7 + 7 = 14\n#### 14\n\nQuestion: What is 1 + 2?\nAnswer: 1 + 2 = 3\n#### 3"),
    ],
)
def test_correct(verdict, grader, target, output):
    assert verdict(grader, target, output) == "correct"


@pytest.mark.parametrize("grader", ["auto", "math", "number", "exact", "soft"])
@pytest.mark.parametrize(
    ("target", "output"),
    [
        *((target, r"It is either $\boxed{4}$ or $\boxed{9}$.") for target in ("4", "9", "4, 9")),
        ("9", r"It is either 4 or $\boxed{9}$."),
        ("9", "The answer is either 4 or 9."),
        ("31_5", "31_7"),
        ("1,2,2", "1,1,2"),
        ("1, 2, 2", "1, 2"),
        (r"\sqrt{2}, \sqrt{2}, 3", r"\sqrt{2}, 3, 3"),
        (r"\{1, 2, 2\}", "[1, 1, 2]"),
        (r"0.25\%", "25%"),
        ("25%", "0.25 percent"),
        (r"(0.25\%, 1)", r"(25\%, 1)"),
        ("0.3", r"0.\overline{3}"),
        (r"\frac{1}{3}", r"0.\overline{30}"),
    ],
)
def test_not_correct(verdict, grader, target, output):
    assert verdict(grader, target, output) in ("wrong", "undecided")


@pytest.mark.parametrize(
    ("grader", "target", "output", "expected"),
    [
        *(
            (name, ["Amsterdam", "A'dam"], "Amsterdam", "correct")
            for name in ("auto", "exact", "soft", "math", "parts")
        ),
        ("auto", '["Amsterdam", "A\'dam"]', "Final answer: a'dam", "correct"),
        ("auto", ["Amsterdam", "A'dam"], "Rotterdam", "wrong"),
        ("auto", ["a half", r"\frac{1}{2}"], "0.5", "correct"),
        ("choice", ["A", "C"], "(C)", "correct"),
        ("choice", ["A", "C"], "(B)", "wrong"),
        ("auto", ["apple", "pear"], "apple pear", "correct"),
        ("auto", [-2, 1], "1", "wrong"),
        ("auto", [-2, 1], "[-2, 1]", "correct"),
    ],
)
def test_a_list_of_texts_accepts_each_and_a_list_of_numbers_is_one_answer(verdict, grader, target, output, expected):
    assert verdict(grader, target, output) == expected


@pytest.mark.parametrize(("output", "expected"), [("x = 1 or x = -2", "correct"), ("-2.1", "correct"), ("1", "wrong")])
def test_a_target_with_a_comma_is_a_pair_or_a_decimal(verdict, output, expected):
    assert verdict("auto", "-2,1", output) == expected


def test_a_pair_among_english_targets_is_no_sign_of_decimal_commas(tmp_path):
    file, notices = tmp_path / "t.jsonl", []
    file.write_text("\n".join(json.dumps({"input": "?", "target": each}) for each in ("-2,1", "58,500", "1.25")))
    with open_tasks(str(file), Columns(TASK_ROLES), notices.append) as tasks:
        assert (len(list(tasks)), notices) == (3, [])


@needs_datasets
@pytest.mark.parametrize(("name", "field", "grader"), [("gsm8k", "answer", "number"), ("math500", "solution", "math")])
def test_a_public_set_loads_as_it_is_and_its_solutions_are_correct(verdict, name, field, grader):
    notices = []
    with open_tasks(str(DATASETS / f"{name}.jsonl"), Columns(TASK_ROLES), notices.append) as tasks:
        pairs = [(task.fault or task.text("target"), task.fields[field]) for task in tasks]
    missed = [pair for pair in pairs for each in ("auto", grader) if verdict(each, *pair) != "correct"]
    assert pairs
    assert (missed, [each for each in notices if "not used" not in each]) == ([], [])


@needs_datasets
@pytest.mark.anyio
async def test_the_math_grader_agrees_with_math_verify_on_its_own_cases():
    cases = [json.loads(line) for line in (DATASETS / "math-verify-cases.jsonl").read_text().splitlines()]
    assert len(await math_verify_cases.differences(cases)) <= 0.05 * len(cases)
