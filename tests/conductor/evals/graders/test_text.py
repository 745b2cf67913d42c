import pytest

from tests.conductor.evals.graders.helpers import verdict

SHAPES = "What is it?\nOptions:\n(A) circle\n(B) kite\n(C) line\n(D) line segment\n(I) sector"


@pytest.mark.parametrize(
    ("answer", "target", "exact", "soft"),
    [
        ("Ant, Bee,\nit&t.", "ant bee it&t", "correct", "correct"),
        ("1. ant\n2. bee", "ant bee", "correct", "correct"),
        ("['ant', \"o'er\"]", "ant o'er", "correct", "correct"),
        ("```text\nant bee\n```", "ant bee", "correct", "correct"),
        ("**Paris**!", "Paris", "correct", "correct"),
        ("bee ant", "ant bee", "wrong", "wrong"),
        ("ant bee cat", "ant bee", "wrong", "correct"),
        ("It is Paris, France.", "paris", "wrong", "correct"),
        ("comparison", "paris", "wrong", "wrong"),
        ("首都是北京。", "北京", "wrong", "correct"),
        ("We need 5 eggs.", "5", "wrong", "correct"),
        ("We need **5** eggs.", "5", "wrong", "correct"),
        ("15", "5", "wrong", "wrong"),
        (r"4\sqrt{2}", "4", "wrong", "wrong"),
        ("-5", "5", "wrong", "wrong"),
        ("1.5", "15", "wrong", "wrong"),
        ("5.5", "5", "wrong", "wrong"),
        ("7", "007", "wrong", "correct"),
        ("C", "C++", "wrong", "wrong"),
    ],
)
def test_exact_and_soft(answer, target, exact, soft):
    assert (verdict("exact", answer, target), verdict("soft", answer, target)) == (exact, soft)


@pytest.mark.parametrize(
    "answer",
    ["(B)", "b", "**B**", "B) kite", "B. kite", "Kite.", "kite (Option B)", "A kite", "(B), not (A)",
     "Not a circle: a kite", "(B) kite. Option (A) has no corners.", "I think it is a kite"],
)  # fmt: skip
def test_an_option_by_letter_or_text(answer):
    assert verdict("choice", answer, "(B)", SHAPES) == "correct"


@pytest.mark.parametrize(
    "answer", ["(A)", "(A) kite", "(B) and (C)", "A or B", "a kite or a circle", "not (B)", "None of them, a bent kite"]
)
def test_another_option_or_several(answer):
    assert verdict("choice", answer, "(B)", SHAPES) == "wrong"


def test_the_target_is_a_letter_or_an_options_text():
    assert verdict("choice", "It is a line segment", "D", SHAPES) == "correct"
    assert verdict("choice", "(B)", "kite", SHAPES) == "correct"
    assert verdict("choice", "12", "B", "How many? (A) 2 (B) 12") == "correct"
    assert verdict("choice", "(B)", "square", SHAPES) == "error"
