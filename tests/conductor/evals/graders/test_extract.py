import pytest

from conductor.evals.graders import extract_answer

CODE = 'def solution():\n    """The answer is below."""\n    answer: int = 4\n    return answer'
POEM = "\n".join(["The question lingers on the evening air"] * 13 + ["And still the answer is a distant prayer"])


@pytest.mark.parametrize(
    ("output", "answer"),
    [
        ('So.\n\n>> FINAL ANSWER:\n"""\n42\n"""', "42"),
        ('>> FINAL ANSWER: \r\n"""\r\n42\r\n"""\r\nThanks for 7.', "42"),
        (f'>> FINAL ANSWER:\n"""\n{CODE}\n"""', CODE),
        ("3 + 4 is 7.\n**Final answer:** 42", "42"),
        ("## Final Answer\n42", "42"),
        (r"So $\boxed{1}$, no, $\boxed{\frac{1}{2}}$.", r"\frac{1}{2}"),
        ("6 * 7 = 42\n#### 42", "42"),
        ("6 * 7\nAnswer: 42", "42"),
        ("We add 40 and 2.\nSo the answer is 42.", "42"),
        ("<think>\nFinal answer: 1\n</think>\n42", "42"),
        ("<think>\nFinal answer: 1", ""),
        (" 42\n", "42"),
        (CODE, CODE),
        (POEM, POEM),
    ],
)
def test_finds_the_answer_and_leaves_a_bare_one_alone(output, answer):
    assert extract_answer(output) == answer
    assert extract_answer(answer) == answer
