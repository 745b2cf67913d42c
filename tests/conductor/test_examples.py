from functools import partial

import pytest

from tests.conductor import helpers
from tests.conductor.helpers import conductor

Solved = partial(helpers.Solved, allowed_experts=["python"])

TASK = '''from typing import List

def total(numbers: List[int]) -> int:
    """The sum of the squares.
    >>> total([])
    0
    >>> total([1, 3])
    10
    """
'''
CONTEST = "Add two numbers.\n\nSample Input\n3 4\n\nSample Output\n7\n"


def reply(body, after=""):
    return f"```python\ndef total(numbers: List[int]):\n    return {body}\n```\n{after}"


RIGHT, HALF_RIGHT, WRONG = reply("sum(n * n for n in numbers)"), reply("sum(numbers)"), reply("-1")


def test_a_failed_example_goes_back_and_the_evidence_says_what_passed():
    solved = Solved(HALF_RIGHT, RIGHT, task=TASK)
    assert "total([1, 3])\nExpected: 10\nGot: 4" in solved.told()
    run = solved.run
    assert (run.evidence, run.backing.summary) == ("checked", "It passed the task's 2 examples.")
    assert run.answer.startswith("from typing import List\n\ndef total")
    assert conductor("exec", "-", input=run.backing.code).returncode == 0


def test_a_wrong_result_gives_way_to_a_fresh_attempt_and_a_crash_is_mended():
    solved = Solved(HALF_RIGHT, "def total(numbers): return nothing", RIGHT, task=TASK, self_check=True)
    assert [len(request) for request in solved.model.requests] == [2, 2, 4]
    assert (solved.run.evidence, str(solved.run.agreement)) == (
        "checked",
        "1 of 2 independent attempts passed the check",
    )


def test_among_candidates_that_pass_a_lone_example_behaviour_decides():
    task = "Write a function to double.\nYour code should pass this test:\nassert double(2) == 4"
    replies = (f"def double(x): return {body}" for body in ("x * x", "2 * x", "x + x"))
    run = Solved(*replies, task=task, self_check=True).run
    assert (run.answer, run.agreement.agreeing, run.agreement.passed) == ("def double(x): return 2 * x", 2, 3)


def test_the_code_that_passes_most_is_kept_and_is_no_success():
    run = Solved(WRONG, HALF_RIGHT, lambda messages: WRONG, task=TASK, attempts=2).run
    assert (run.evidence, run.ok, run.answer.endswith("sum(numbers)")) == ("refuted", False, True)


@pytest.mark.parametrize("words", ["The second example is wrong: 1 + 9 is 10.", "None of the examples are wrong."])
def test_a_models_word_never_lifts_a_failed_example(words):
    run = Solved(RIGHT, words, task=TASK.replace("10", "11"), max_rounds=2).run
    assert (run.ok, run.evidence, "n * n" in run.answer) == (False, "refuted", True)
    assert "Expected: 11" in run.backing.output


def test_an_unreadable_example_is_passed_over():
    run = Solved(RIGHT, task=TASK.replace("total([])", "totl([])")).run
    assert (run.evidence, run.backing.summary) == (
        "checked",
        "It passed the task's one example. 1 more could not be read.",
    )


def test_an_assert_names_the_function_and_the_models_own_asserts_are_left_out():
    task = "Write a function to halve.\nYour code should pass this test:\nassert math.isclose(half(3), 1.5)"
    replies = (
        "def halve(x): return x / 2",
        "def half(x): return x // 2",
        "def half(x): return x / 2\nassert half(1) == 7",
    )
    solved = Solved(*(f"```python\n{code}\n```" for code in replies), task=task)
    assert "must define half" in solved.told(1)
    assert "Got: 1\n" in solved.told(2)
    assert (solved.run.answer, solved.run.evidence) == ("def half(x): return x / 2", "checked")


def test_an_endless_loop_fails_its_example_alone():
    slow = reply("sum(1 for _ in iter(int, 1)) if numbers else 0")
    run = Solved(slow, task=TASK, max_rounds=1, case_timeout=0.5).run
    assert (run.backing.summary, "within 0.5 s" in run.backing.output) == (
        "It passed 1 of the task's 2 examples.",
        True,
    )


def test_a_sample_input_and_output_are_a_check():
    programs = (f"```python\na, b = map(int, input().split())\nprint(a {sign} b)\n```" for sign in "*+")
    solved = Solved(*programs, task=CONTEST)
    assert "Input:\n3 4\nExpected:\n7\nGot:\n12" in solved.told()
    assert (solved.run.evidence, solved.run.experts) == ("checked", [])


def test_code_with_no_examples_is_still_run():
    solved = Solved(reply("0"), "```python\ndef total(numbers):\n    return 0\n```", task="Write a function.")
    assert "NameError" in solved.told()
    assert (solved.run.evidence, solved.run.backing.source) == ("claimed", "trial")


def test_a_program_that_waits_for_input_is_not_blamed():
    run = Solved("```python\nprint(input())\n```", task="Write a program that echoes.").run
    assert (run.ok, run.answer, run.evidence) == (True, "print(input())", "claimed")


def test_a_language_with_no_toolchain_is_not_run_as_python():
    solved = Solved("```ruby\ndef twice(x) = 2 * x\n```", task="Write a function in Ruby: twice(2) => 4")
    assert (solved.run.ok, solved.of("answer_checked")) == (True, [])


def test_attempts_are_compared_by_what_they_do():
    overfit, also_right = reply("10 if numbers else 0"), reply("sum(map(pow, numbers, [2] * len(numbers)))")
    run = Solved(overfit, RIGHT, also_right, task=TASK, attempts=3).run
    assert ("10 if" in run.answer, run.agreement.agreeing, run.evidence) == (False, 2, "checked")


@pytest.mark.parametrize("strategy", ["standard", "cot"])
def test_a_baselines_code_is_read_and_not_run(strategy):
    solved = Solved(reply("-1", "Final answer: the function above"), task=TASK, strategy=strategy)
    assert (solved.run.answer.endswith("return -1"), solved.run.evidence) == (True, "claimed")
    assert (solved.of("answer_checked"), solved.run.backend) == ([], None)


def test_a_check_gets_the_code_without_its_fence(tmp_path):
    (check := tmp_path / "check.py").write_text("def check(answer):\n    return answer == 'SELECT 1'\n")
    assert Solved("```sql\nSELECT 1\n```", options={"check": check}).run.evidence == "checked"
