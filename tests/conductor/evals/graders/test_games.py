"""The game graders, and the example checks that must agree with them."""

import asyncio
import runpy
from pathlib import Path

import pytest

from benchmarks import paper
from conductor.evals.graders import Grader, extract_answer
from conductor.evals.suites import with_rules
from tests.conductor.evals.graders.helpers import grade, no_sandbox, verdict

pytest.importorskip("chess")

CHECKS = Path(__file__).parents[4] / "examples" / "checks"
FOOL = "1. f3 e5 2. g4"
TWO_MATES = "1. e4 e5 2. Bc4 a6 3. Qf3 a5 4. Nh3 a4 5. Ng5 a3 6."

CASES = [
    ("game24", "1 3 3 4", "24 = 4 × (3 + 3) × 1", True),
    ("game24", "3 3 4", "24 = 4 × (3 + 3)", True),
    ("game24", "3 3 8 8", "8 / (3 - 8 / 3)", True),
    ("game24", "3 3 8 8", r"$\frac{8}{3 - \frac{8}{3}} = 24$", True),
    ("game24", "4 9 10 13", "(13 - 9) * (10 - 4) = 4 * 6 = 24", True),
    ("game24", "4 9 10 13", "With 4, 9, 10 and 13, one way is **(13 − 9)(10 − 4)**.", True),
    ("game24", "4 9 10 13", "- [13 - 9] x [10 - 4] (each used once)", True),
    ("game24", "4 9 10 13", r"\boxed{(13 - 9) \times \left(10 - 4\right)}", True),
    ("game24", "Make 24 from 4, 9, 10 and 13.", "(13-9)*(10-4)", True),
    ("game24", "1 2 3 3", "2 ** 3 * 3 * 1", False),
    ("game24", "1 2 3 3", "2 ^ 3 * 3 * 1", False),
    ("game24", "2 3 7 8", "7 // 2 * 8 = 24", False),
    ("game24", "1 2 7 8", "7 // 2 * 8 * 1", False),
    ("game24", "1 2 3 4", "sqrt(4) * 1 * 2 * 3 = 24", False),
    ("game24", "1 2 3 4", "4! * 1 * 2 * 3 = 24", False),
    ("game24", "1 2 3 4", "4 * 3 * 2 * 1 * 1", False),
    ("game24", "1 2 3 4", "4 * 3 * 2", False),
    ("game24", "1 2 3 4", "1 + 2 + 3 + 4 = 24", False),
    ("game24", "1 1 2 4", "24 * 1 * 1", False),
    ("game24", "1 1 4 6", "4 * 6 / (1 - 1)", False),
    ("game24", "9 9 9 9", "9**9**9**9", False),
    ("game24", "1 2 3 4", "24", False),
    ("game24", "1 2 3 4", "No solution with 1, 2, 3, 4.", False),
    ("checkmate", FOOL, "Qh4#", True),
    ("checkmate", FOOL, "Qh4", True),
    ("checkmate", FOOL, "**2...Qh4+**", True),
    ("checkmate", FOOL, "Qd8-h4", True),
    ("checkmate", FOOL, "d8h4", True),
    ("checkmate", FOOL, "2. g4 Qh4#", True),
    ("checkmate", FOOL, "The queen on d8 mates: Qh4#", True),
    ("checkmate", TWO_MATES, "Qxf7#", True),
    ("checkmate", TWO_MATES, "Bxf7+", False),
    ("checkmate", FOOL, "Qg5#", False),
    ("checkmate", FOOL, "Qh5#", False),
    ("checkmate", FOOL, "2... d5 3. a3 Qh4#", False),
    ("checkmate", FOOL, "There is no mate in one. Black may try Qh4.", False),
    ("checkmate", FOOL, "I resign", False),
]


def load_check(name):
    return runpy.run_path(str(CHECKS / f"{name}.py"))["check"]


def passes(check, task, answer):
    check.__globals__["TASK"] = task
    try:
        return check(answer) is True
    except ValueError:
        return False


@pytest.mark.parametrize(("name", "input", "answer", "right"), CASES)
def test_grader_and_example_check(name, input, answer, right):
    for task in (input, with_rules(name, input)):
        assert verdict(name, answer, input=task) == ("correct" if right else "wrong")
        assert passes(load_check(name), task, answer) == right


def test_a_mate_other_than_the_target():
    position = "6k1/5ppp/8/8/8/8/8/R3R1K1 w - - 0 1"
    assert verdict("checkmate", "Re8", "Ra8#", position) == "correct"
    assert verdict("checkmate", "Re7", "Ra8#", position) == "wrong"


@pytest.mark.parametrize("answer", ["qh4#", "Queen to h4", "Move from d8 to h4."])
def test_a_move_in_small_letters_or_words(answer):
    assert verdict("checkmate", answer, input=FOOL) == "correct"


@pytest.mark.parametrize(
    ("name", "input", "cause"),
    [("game24", "Make it.", "no list of numbers"), ("checkmate", "Mate.", "neither"), ("checkmate", "1. e4 e4", "e4")],
)
def test_a_malformed_task_is_an_error(name, input, cause):
    result = grade(name, "Qh4 1 + 2", input=input)
    assert result.verdict == "error"
    assert cause in result.detail


@pytest.mark.parametrize(
    ("name", "task", "answer", "reason"),
    [
        ("game24", "1 2 3 4", "1 + 2 + 3 + 4", "is 10, not 24"),
        ("game24", "1 2 3 4", "4 * 6", r"uses \[4, 6\]"),
        ("checkmate", FOOL, "Qg5", "not mate: it can be answered by .* Black is to move"),
    ],
)
def test_an_example_check_says_why(name, task, answer, reason):
    check = load_check(name)
    check.__globals__["TASK"] = task
    with pytest.raises(ValueError, match=reason):
        check(answer)


@pytest.mark.skipif(not paper.FOLDER.is_dir(), reason=paper.ABSENT)
@pytest.mark.parametrize(
    ("task", "name", "count"), [("GameOf24", "game24", 700), ("CheckmateInOne", "checkmate", 1750)]
)
def test_example_checks_agree_with_the_graders_on_the_published_answers(task, name, count):
    rows = [row for row in paper.rows("answers.jsonl.gz") if row["task"] == task]
    grader, check = Grader(name, no_sandbox), load_check(name)

    async def disagreements():
        return [
            row["output"]
            for row in rows
            if ((await grader.grade(input=row["input"], target=None, output=row["output"])).verdict == "correct")
            != passes(check, with_rules(name, row["input"]), extract_answer(row["output"]))
        ]

    assert len(rows) == count
    assert asyncio.run(disagreements()) == []
