import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from conductor.answers.answer import marked_answer, stated_answer, unmarked_answer
from tests.endpoint import call, final

WORK = "There are 25 primes below 100."
CODE = 'def pad(x):\n    """The answer is \\boxed{x}."""\n    return """\n   \n""" + x'
POEM = "The question lingers on the air,\nAnd no one speaks.\n\nThe night is long,\nAnd ends in song."
PROOF = "Step 1: Let a = 2m and b = 2n.\nStep 2: Then a + b = 2(m + n), a multiple of 2."


@pytest.mark.parametrize(
    "ending",
    [
        final("1060"),
        final(r"$\boxed{1060}$"),
        f"```\n{final('1060')}\n```",
        '>> FINAL ANSWER:\n"1060"',
        "**>> FINAL ANSWER: 1060**",
        r"\boxed{1060}",
        "\\[\n\\boxed{1060}\n\\]",
        r"Thus, the final answer is $\boxed{\text{1060}}$.",
        "**Final Answer:** 1060",
        "**Final Answer**: **$1060**.",
        "**Final Answer: 1060**",
        "---\n### Final Answer\n1060",
        "### ✅ Final Answer:\n$$\n1060\n$$",
        "## Final Answer\n\n$$\\boxed{\\$1060}$$",
        "So the answer is **1060**.",
        'The final answer is:\n"""\n1060\n"""',
        "The final answer is:\n```\n1060\n```",
        "**Answer:** \\(1060\\)",
        "#### 1060",
        "Respuesta final: 1060",
        "**Réponse finale :** 1060",
        "Antwort: 1060",
        "Ответ: 1060",
        "答案：1060。",
        "最终答案是1060",
    ],
)
def test_a_value_that_stands_alone_leaves_only_the_working(ending):
    for reply, working in ((f"{WORK}\n\n{ending}", WORK), (ending, "")):
        answer = marked_answer(reply)
        assert (answer.text, answer.values, answer.explanation) == ("1060", {"answer": 1060}, working)


@pytest.mark.parametrize(
    "sentence",
    ["Every integer except 0.", "A loss of $200.", "West, with 1200 sales.", "Es sind nicht 5.", "No, 7 is not even."],
)
def test_a_final_line_is_never_cut_down(sentence):
    for reply in (f"Final answer: {sentence}", f"{WORK}\nFinal answer: {sentence}"):
        assert (marked_answer(reply).text, marked_answer(reply).values) == (sentence, {})


@pytest.mark.parametrize("reply", ["Since 7 * 13 = 91, it is not prime.", "Es sind nicht 5.", POEM, PROOF])
def test_a_reply_that_marks_nothing_is_kept_whole(reply):
    assert marked_answer(reply) is None
    assert (unmarked_answer(reply).text, unmarked_answer(reply).values) == (reply, {})


@pytest.mark.parametrize(
    "ending",
    [
        "Final answer: The sum of two even numbers is even.",
        "Final answer: Hence such a sum is always divisible by 2.",
        r"\boxed{\text{the sum of two even numbers is even}}",
        r"$\boxed{\blacksquare}$",
    ],
)
def test_a_proof_is_its_own_answer(ending):
    answer = marked_answer(f"{PROOF}\n\n{ending}", "Prove that the sum of two even numbers is even: divisible by 2.")
    assert (answer.kind, answer.is_argument, answer.text.startswith(PROOF)) == ("text", True, True)


def test_the_tasks_words_in_another_order_are_a_value_to_compare():
    answer = marked_answer("Compare the first letters.\nFinal answer: ant bee cat dog", "Sort: dog cat bee ant")
    assert (answer.text, answer.is_comparable, answer.is_argument) == ("ant bee cat dog", True, False)


@pytest.mark.parametrize(
    ("reply", "values"),
    [
        ("(a) It is $\\boxed{3}$.\n\n(b) Add 2:\n$$\\boxed{5}$$\n\n(c) \\boxed{5}", {"a": 3, "b": 5, "c": 5}),
        ("- Priya: $\\boxed{872.46}$\n- Tom: $\\boxed{685.51}$", {"Priya": 872.46, "Tom": 685.51}),
        (r"\(x = \boxed{1}\), \(y = \boxed{2}\)", {"x": 1, "y": 2}),
        (r"The roots are $\boxed{4}$ and $\boxed{9}$.", {"1": 4, "2": 9}),
        (r"$\boxed{\frac{1}{2}}$, that is, $\boxed{0.5}$", {"answer": 0.5}),
        ("The interest is $\\boxed{5}$.\nFinal Answer: 105", {"answer": 105}),
        ("Final Answer: 4\n\nChecking again gives $\\boxed{9}$.", {"answer": 9}),
        ("Final answer: surface: 333,7 m²; périmètre: 75,4 m", {"surface": 333.7, "périmètre": 75.4}),
        ("Final answer:\n- **Area:** 12\n- **Fence:** 14", {"Area": 12, "Fence": 14}),
        ("Respuesta final: 2.868,81 €", {"answer": 2868.81}),
        (r"\boxed{\dfrac{3}{4}}", {"answer": "3/4"}),
        (r"\boxed{\{1, 2\}}", {"answer": r"\{1, 2\}"}),
        ("Final Answer: (8 - 4) * 6 = 24", {"answer": "(8 - 4) * 6 = 24"}),
        ("The answer is Paris.\nIt lies on the Seine.", {"answer": "Paris"}),
        ("Final answer: <answer>18</answer>", {"answer": 18}),
    ],
)
def test_the_values_that_were_handed_in(reply, values):
    assert marked_answer(reply).values == values


def test_the_words_between_boxes_stay():
    assert marked_answer(r"It is $\boxed{4}$ or $\boxed{9}$.").text == "4 or 9"


@pytest.mark.parametrize("answer", [CODE, POEM, "1. ant\n2. bee", "1 2\n3 4", "| n | n² |\n|---|---|\n| 2 | 4 |"])
@pytest.mark.parametrize("form", [final, "Final Answer:\n{}".format, "The final answer is:\n```text\n{}\n```".format])
def test_code_poems_lists_and_tables_stay_whole(form, answer):
    assert marked_answer(form(answer)).text == answer


@pytest.mark.parametrize(
    "reply",
    [
        "",
        CODE,
        r"I will put it in \boxed{} as asked.",
        r"So it is \boxed{\frac{1}{2}",
        '```python\nprint("\\boxed{3}")\n# Final Answer: 3\nprint("FINAL ANSWER:", 3)\n```',
        "```python\n# The answer is 3.\nprint(",
        "<code>\nanswer: int = 3\n</code>",
        call("Poet", "Answer: in verse."),
        "The answer is the sum of both parts.\nLet me find them.",
        "Q: Why?\nAnswer: So.\n\nQ: When?\nAnswer: Now.",
        "#### 1. Find the primes\nThere are many.",
        "<think>\n\\boxed{3}\n</think>\nLet me see.",
        "Final Answer:",
    ],
)
def test_what_marks_no_answer(reply):
    assert marked_answer(reply) is None


PIECES = ["\\boxed{", "\\frac{", "Answer:", "```", '"""', "**", "/0", "\\\\", *"}$10.,x=:()-e^%²万|_\n "]


@settings(derandomize=True, max_examples=1000, deadline=None)
@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=20).map("".join))
def test_any_text_is_read(text):
    for answer in filter(None, (marked_answer(text, "1 x"), stated_answer(text), unmarked_answer(text))):
        assert len(answer.values) == len(answer.parts) * (answer.kind == "values")
        assert all(part.value.exactness >= 0 for part in answer.parts)
