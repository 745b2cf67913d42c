import pytest

from conductor.evals.graders.number import grade_number, grade_whole_number, target_number
from tests.conductor.evals.graders.helpers import verdict

GERMAN = "Wie viel bezahlt Mark für 12 Autos?"
YOGURT = "Terry eats 2 yogurts a day. They cost $5 for 4. What does he spend over 30 days?"


@pytest.mark.parametrize(
    ("answer", "target"),
    [
        ("$57.00.", "57"),
        ("−7", "-7"),
        ("-$7", "-7"),
        ("1,234.5", "1234.5"),
        ("1.234,5 €", "1234.5"),
        ("7\u202f425", "7425"),
        ("1,00,000", "100000"),
        ("1'250", "1250"),
        ("0,125", "0.125"),
        (".5", "0.5"),
        ("３６", "36"),
        ("共有104小时", "104"),
        ("答案是-5", "-5"),
        ("1.5 million", "1500000"),
        ("2.5万", "25000"),
        ("3/4", "0.75"),
        (r"$-\frac{3}{4}$", "-0.75"),
        ("1½", "1.5"),
        ("0.333333", "1/3"),
        ("0.30000000000000004", "0.3"),
        ("25%", "25"),
        ("25%", "0.25"),
        ("1e3", "1000"),
        (r"1.2 \times 10^{3}", "1200"),
        ("five", "5"),
        ("12 m²", "12"),
        ("60 km/h", "60"),
        ("5kg", "5"),
        (r"\boxed{18 \text{ dollars}}", "18"),
        ("6 * 7 = 42", "42"),
        ("x = -3", "-3"),
        ("42, because 6 times 7 is that", "42"),
        ("That leaves 9 eggs, so she makes $18.", "18"),
        ("He has **73** left.", "73"),
        ("3 rolls (2 blue and 1 white)", "3"),
        ("75\n\nThat is 30 days at 2.50.", "75"),
        ("18", "She sells 9 eggs at $2.\n#### 18"),
        ("18", "18 dollars"),
    ],
)
def test_the_same_number_written_another_way(answer, target):
    assert verdict("number", answer, target) == "correct"


@pytest.mark.parametrize(
    ("answer", "target"),
    [
        ("-5", "5"),
        ("106.12", "106"),
        ("3.142", "3142"),
        ("5,125", "125"),
        ("0.33", "1/3"),
        ("0.0000001", "0"),
        ("100000000000000000001", "100000000000000000000"),
        ("5²", "52"),
        ("5²", "5"),
        ("1/2", "2"),
        ("1/0", "1"),
        (r"4\sqrt{2}", "4"),
        (r"4\sqrt{2}", "2"),
        ("sqrt(4)", "4"),
        ("2x", "2"),
        ("5 million", "5"),
        ("6 * 7 = 41", "6"),
        ("9**9**9", "9"),
        ("(20 + 4)", "24"),
        ("It is not 5.", "5"),
        ("It can't be known.", "5"),
        ("9" * 5000, "9"),
    ],
)
def test_another_number(answer, target):
    assert verdict("number", answer, target) == "wrong"


def test_a_full_stop_groups_thousands_only_in_a_language_that_does_so():
    assert verdict("number", "276.000 $", "276,000", GERMAN) == "correct"
    assert verdict("number", "276.000 $", "276,000", YOGURT) == "wrong"


def test_numbers_that_restate_the_question_are_not_the_answer():
    assert verdict("number", "Terry spends $75 in 30 days.", "75", YOGURT) == "correct"
    assert verdict("number", "Terry spends $75 in 30 days.", "30", YOGURT) == "wrong"


@pytest.mark.parametrize("answer", ["30 or 75", "74, 75, 76"])
def test_listing_guesses_earns_nothing(answer):
    assert verdict("number", answer, "75", YOGURT) == "undecided"
    assert verdict("number", answer, "80", YOGURT) == "wrong"


def test_integers_of_thousands_of_digits_are_compared_whole():
    digits = "1234567890" * 600
    assert verdict("number", digits, digits) == "correct"
    assert verdict("number", digits[:-1] + "1", digits) == "wrong"


@pytest.mark.parametrize("target", ["0", "7", "-7", "1250", "9" * 60])
@pytest.mark.parametrize("answer", ["0", "7", "-7", "1250", "9" * 60, "9" * 59 + "8"])
def test_the_shortcut_for_bare_digits_agrees_with_the_full_reading(target, answer):
    assert grade_whole_number(target, answer) == grade_number("Wie viele sind 7?", target_number(target), answer)
