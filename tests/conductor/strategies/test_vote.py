import pytest

from tests.conductor.helpers import Solved, conductor
from tests.endpoint import Endpoint


def submits(arguments):
    return f"```python\nsubmit({arguments})\n```"


def solved(*replies, **settings):
    return Solved(*replies, self_check=True, **settings)


def counts(run):
    return run.agreement.agreeing, run.agreement.attempts


@pytest.mark.parametrize(
    "pair", [("It fell by 12%", "It rose by 12%"), ("Alice wins by 3 points", "Bob wins by 3 points")]
)
def test_opposites_never_agree(pair):
    run = solved(*(f"Final answer: {each}" for each in pair), strategy="cot", attempts=2).run
    assert (counts(run), [rival.answer for rival in run.agreement.rivals]) == ((1, 2), [pair[1]])


def test_nor_do_they_through_a_bare_value_that_each_agrees_with():
    replies = "Final answer: It fell by 12%.", r"\boxed{12}", "12", "Final answer: It rose by 12%.", "12"
    assert counts(solved(*replies, strategy="cot", attempts=3).run)[0] == 2


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("Respuesta final: 41", "Respuesta final: 41 euros"),
        ("答案：25", "最终答案：25个"),
        ("Antwort: 2.868,81 €", r"\boxed{2868.81}"),
    ],
)
def test_other_languages_get_a_second_opinion_and_agree(first, second):
    assert counts(solved(first, second).run) == (2, 2)


@pytest.mark.parametrize(("said", "agreeing"), [("18", 2), ("none", 1), ("19", 1)])
def test_a_sentence_is_asked_for_its_value_once_and_stays_whole(said, agreeing):
    done = solved("Final answer: She makes $18 every day.", r"\boxed{18}", said, strategy="cot", attempts=2)
    assert (counts(done.run), len(done.model.requests)) == ((agreeing, 2), 3)
    assert "She makes $18 every day." in done.told()


def test_a_sentence_without_that_value_is_not_asked():
    assert (
        len(solved("Final answer: She makes $9 a day.", r"\boxed{18}", strategy="cot", attempts=2).model.requests) == 2
    )


def test_three_boxes_are_one_answer_with_three_parts():
    boxed = "(a) \\boxed{3}\n(b) \\boxed{5}\n(c) \\boxed{8}"
    run = solved(submits("a=1 + 2, b=2 + 3, c=3 + 5"), boxed).run
    assert (run.values, counts(run), run.agreement.parts) == ({"a": 3, "b": 5, "c": 8}, (2, 2), dict.fromkeys("abc", 2))


def test_each_part_has_its_own_vote():
    replies = (
        submits("area=3 * 4, fence=3 + 4"),
        "Final answer: area: 13, fence: 14",
        submits("fence=2 * 7, area=2 * 6"),
    )
    run = solved(*replies).run
    assert (run.values, run.evidence) == ({"fence": 14, "area": 12}, "computed")
    assert run.backing.code.startswith("submit(fence") and counts(run) == (2, 3)


def test_an_answer_whose_parts_come_from_several_attempts_is_only_claimed():
    rows = [(1, 2, 90), (1, 80, 3), (70, 2, 3)]
    run = solved(*("Final answer: a: {}, b: {}, c: {}".format(*row) for row in rows), strategy="cot", attempts=3).run
    assert (run.values, run.evidence, counts(run), len(run.agreement.rivals)) == (
        {"a": 1, "b": 2, "c": 3},
        "claimed",
        (2, 3),
        3,
    )


@pytest.mark.parametrize(
    ("first", "second", "shown", "evidence"),
    [
        (submits("2 ** 0.5"), r"\boxed{\sqrt{2}}", r"\sqrt{2}", "computed"),
        (submits("round(2 / 3, 2)"), r"\boxed{\frac{2}{3}}", r"\frac{2}{3}", "claimed"),
        (r"\boxed{164.6}", r"\boxed{164.64}", "164.64", "claimed"),
        (submits("round(493.93 / 3, 2)"), r"\boxed{164.6412}", "164.64", "computed"),
    ],
)
def test_a_rounded_value_agrees_and_the_exact_one_is_shown(first, second, shown, evidence):
    run = solved(first, second).run
    assert (run.answer, run.evidence, counts(run)) == (shown, evidence, (2, 2))


def test_near_values_are_reported_with_their_range_and_cost_no_third_attempt():
    run = solved(submits("329.62 / 2"), r"\boxed{165.01}").run
    near = run.agreement.near
    assert (run.answer, counts(run), near.lowest, near.highest) == ("164.81", (1, 2), "164.81", "165.01")


def test_with_no_agreement_the_best_backed_leads_and_the_terminal_shows_the_rivals():
    task = "38 cars, 7 trips on 6 days, and 3 on Sunday?"
    replies = [submits("38 * 7 * 7"), r"\boxed{1000}", submits("38 * (7 * 6 + 3)")]
    with Endpoint(*replies) as endpoint:
        done = conductor("solve", task, "--model", "scripted", "--base-url", endpoint.url, "--quiet")
    assert done.stdout == "1710\n"
    assert "1862" in done.stderr and "submit(38 * 7 * 7)" in done.stderr and "1000" in done.stderr


def test_a_proof_is_not_sampled_again():
    proof = "Step 1: Let a = 2m and b = 2n.\nStep 2: Then a + b = 2(m + n)."
    done = solved(f"{proof}\nFinal answer: The sum is even.", task="Prove that 2 even numbers have an even sum.")
    assert (done.run.answer.startswith(proof), len(done.model.requests)) == (True, 1)


def test_a_remark_before_a_call_is_no_explanation():
    run = Solved(f"I'll start by inspecting the file.\n{submits('6 * 7')}").run
    assert (run.answer, run.explanation) == ("42", None)


@pytest.mark.parametrize(
    "task",
    [
        "I need a Python function that squares. cuadrado(3) should return 9.",
        "Necesito una función cuadrado. Por ejemplo, cuadrado(3) debe devolver 9.",
        "写一个函数 cuadrado，例如 cuadrado(3) 返回 9。",
    ],
)
def test_code_is_run_on_the_examples_whatever_words_ask_for_it(task):
    wrong, right = (
        f"```python\ndef cuadrado(x):\n    return x {sign} 2\nprint(cuadrado(3))\n```" for sign in ("*", "**")
    )
    run = Solved(wrong, right, task=task).run
    assert (run.evidence, "** 2" in run.answer) == ("checked", True)


def test_a_function_of_mathematics_is_no_code_task():
    code = "```python\ndef f(n):\n    return n * n + 1\nprint(f(3))\n```"
    run = Solved(code, "Final answer: 10", task="Let f(1) = 2 and f(2) = 5. Find f(3).").run
    assert (run.answer, run.evidence) == ("10", "computed")


def test_a_calculation_that_gave_nan_never_leads():
    failed = "```python\nprint(float('inf') * 0)\n```", "Final answer: r = nan"
    assert solved(*failed, r"\boxed{0.5}", *failed).run.answer == "0.5"
