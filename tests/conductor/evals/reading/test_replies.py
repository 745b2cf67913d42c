import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from conductor.evals.reading.replies import Stated, read_answer
from tests.endpoint import call, final

WORK = "There are 25 primes below 100."
CODE = 'def pad(x):\n    """The answer is \\boxed{x}."""\n    return """\n   \n""" + x'
POEM = "The question lingers on the air,\nAnd no one speaks.\n\nThe night is long,\nThe answer is a song."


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
        "Final answer：1060。",
        "---\n### Final Answer\n1060",
        "### ✅ Final Answer:\n$$\n1060\n$$",
        "## Final Answer\n\n$$\\boxed{\\$1060}$$",
        "The answer is **1060**.",
        "So the answer is 1060.",
        'The final answer is:\n"""\n1060\n"""',
        'The final answer is:\n\n"1060"',
        "The final answer is:\n```\n1060\n```",
        "Answer: 1060",
        "**Answer:** \\(1060\\)",
        "#### 1060",
        "#### 1060\n\nQuestion: And 1 + 2?\nAnswer: 3\n#### 3",
    ],
)
def test_an_answer_that_stands_alone_leaves_only_the_working(ending):
    assert read_answer(f"{WORK}\n\n{ending}") == Stated("1060", WORK)
    assert read_answer(ending) == Stated("1060", "")


@pytest.mark.parametrize(
    ("reply", "answer", "explanation"),
    [
        (r"They add up to $\boxed{1060}$ in all.", "1060", "They add up to $1060$ in all."),
        ("### Final Answer\nTheir sum is 1060.", "1060", "Their sum is 1060."),
        ("**Final Answer:** Ann earns $18 a day.", "18", "Ann earns $18 a day."),
        ("Final Answer: Ann earns **$18** in 2 days.", "18", "Ann earns **$18** in 2 days."),
        ("Final Answer: The side $AB$ has length 2*sqrt(3).", "2*sqrt(3)", "The side $AB$ has length 2*sqrt(3)."),
        ("Final Answer:\nThe area is:\n$$\n4\\pi\n$$", r"4\pi", "The area is:\n$$\n4\\pi\n$$"),
        ("The answer is **7**.\n\nAdd 3 and 4.", "7", "Add 3 and 4."),
        ("Answer: 7\nExplanation: add 3 and 4.", "7", "Explanation: add 3 and 4."),
        ("Final Answer: The final answer is $7$. I hope it is correct.", "7", "I hope it is correct."),
    ],
)
def test_a_sentence_gives_its_value_and_stays_as_the_explanation(reply, answer, explanation):
    assert read_answer(reply) == Stated(answer, explanation)


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        (r"The roots are $\boxed{4}$ and $\boxed{9}$.", "4, 9"),
        (r"\(x = \boxed{1}\), \(y = \boxed{2}\), and \(z = \boxed{3}\)", "1, 2, 3"),
        (r"$x = \boxed{4}$ or $x = \boxed{9}$", "4 or 9"),
        (r"It is either $\boxed{4}$ or $\boxed{9}$.", "either 4 or 9"),
        (r"$\boxed{\frac{1}{2}}$ or $\boxed{0.5}$", r"\frac{1}{2}"),
        (r"So $\boxed{4}$. No, that drops a term: $\boxed{9}$.", "9"),
        ("$$\\boxed{4}$$\n\n$$\\boxed{9}$$", "9"),
        (r"So $\boxed{4}$. Wait, that drops a term. The answer is 9.", "9"),
        ("Final Answer: 4\n\nChecking again gives $\\boxed{9}$.", "9"),
        ("The interest is $\\boxed{5}$.\nFinal Answer: 105", "105"),
        ("$\\boxed{18}$\nFinal Answer: She earns 18 in 2 days.", "18"),
        (r"\boxed{24 \text{ apples}}", "24 apples"),
        (r"\boxed{\{1, 2\}}", r"\{1, 2\}"),
        (r"\boxed{\text{ant bee}}", "ant bee"),
        ("Final Answer: 2**3 * 5**2", "2**3 * 5**2"),
        ("Final Answer: (8 - 4) * 6 = 24", "(8 - 4) * 6 = 24"),
        ("Final Answer: The sorted list is: ant, bee.", "ant, bee"),
        ("**Final Answer:**\nThe sorted words are:\n\nant bee", "ant bee"),
        ("Final Answer: $x^2$ and $y^2$", "x^2 and y^2"),
        ("Final Answer: __init__", "__init__"),
        ("Final Answer: No, 7 is odd.", "No, 7 is odd"),
        ("Final Answer: x is 1 and y is 2", "x is 1 and y is 2"),
        ("The answer is Paris.\nIt lies on the Seine.", "Paris"),
        (final("It rained for 3 days."), "It rained for 3 days"),
    ],
)
def test_which_answer_is_meant(reply, answer):
    assert read_answer(reply).answer == answer


@pytest.mark.parametrize("answer", [CODE, POEM, "1. ant\n2. bee", "1 2\n3 4"])
@pytest.mark.parametrize("form", [final, "Final Answer:\n{}".format, "The final answer is:\n```text\n{}\n```".format])
def test_code_poems_and_lists_stay_whole(form, answer):
    assert read_answer(form(answer)) == Stated(answer, "")


@pytest.mark.parametrize(
    "reply",
    [
        "It is 42.",
        "",
        CODE,
        r"I will put it in \boxed{} as asked.",
        r"So it is \boxed{\frac{1}{2}",
        '```python\nprint("\\boxed{3}")\n# Final Answer: 3\nprint("FINAL ANSWER:", 3)\n```',
        "```python\n# The answer is 3.\nprint(",
        "<code>\nanswer: int = 3\n</code>",
        call("Poet", "Answer: in verse."),
        "The answer is the sum of both parts.\nLet me find them.",
        "#### 1. Find the primes\nThere are many.",
        "<think>\n\\boxed{3}\n</think>\nLet me see.",
        "Final Answer:",
    ],
)
def test_what_marks_no_answer(reply):
    assert read_answer(reply) is None


def test_code_in_the_explanation_is_kept_to_the_letter():
    work = '```python\nprint("\\boxed{1}")\n```\nIt prints a box.'
    assert read_answer(f"{work} So one gets $\\boxed{{2}}$.") == Stated("2", f"{work} So one gets $2$.")


PIECES = [
    "\\boxed{",
    "}",
    "Final Answer:",
    "The answer is ",
    "```",
    '"""',
    "\n",
    "$",
    "**",
    " or ",
    "1",
    "/0",
    ".",
    "x",
]


@settings(derandomize=True, max_examples=500, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=20).map("".join))
def test_any_text_is_read(text):
    stated = read_answer(text)
    assert stated is None or stated.answer.strip()


@pytest.mark.parametrize("name", ['"figure-1.png"', "plot2.png", "out/2024.csv", "COVID-19"])
def test_a_number_in_a_name_is_not_the_answer(name):
    assert name in read_answer(f"So the answer is that it was saved as {name}.").answer
    assert read_answer(f"So the answer is that we saved 40 rows as {name}.").answer == "40"
