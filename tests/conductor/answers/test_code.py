import pytest

from conductor.answers.code import code_in, completed
from conductor.answers.code_task import read_task
from conductor.answers.samples import first_difference


def stub(docstring):
    return f'def f(x, y=0):\n    """Does a thing.\n    {docstring}\n    """\n'


@pytest.mark.parametrize(
    ("written", "source", "expected"),
    [
        (">>> f(2)\n    4", "f(2)", "4"),
        (">>> f(2)\n    true\n    Note that it is even.", "f(2)", "True"),
        (">>> f(2) == [4]", "f(2)", "[4]"),
        (">>> f(2)  # returns 4", "f(2)", "4"),
        (">>> f([1,\n    ... 2])\n    [2,\n     4]", "f([1,\n2])", "[2,\n4]"),
        ("f('a)') ==> 'b'  # why", "f('a)')", "'b'"),
        ("* f([1, 2]) ➞ (1, 2).", "f([1, 2])", "(1, 2)"),
        ("`f(2)` should return `-1`, as it is even.", "f(2)", "-1"),
        ("f(2)\n    # => 0.5", "f(2)", "0.5"),
        ("f(2) -> 1, 2", "f(2)", "1, 2"),
        ("Input: x = [1], y = 3\n    Output: [4]", "f(x = [1], y = 3)", "[4]"),
        ("For x = 'ab', the output should be 2.", "f(x = 'ab')", "2"),
        ("f(1) = 3\n    Examples:\n    f(2) = [1]", "f(2)", "[1]"),
        ("assert f(2) == 4", "assert f(2) == 4", None),
    ],
)
def test_an_example_is_found_however_it_is_written(written, source, expected):
    task = read_task(stub(written))
    assert (task.wants_code, task.names) == (True, ["f"])
    assert [(each.source, each.expected) for each in task.examples] == [(source, expected)]


@pytest.mark.parametrize("written", ["f(n) = 1", "f(2) = 1 + f(1)", "f(2) => four", "g(2) => 4", "f(2) = 2 * 2 = 4"])
def test_what_only_looks_like_an_example_is_left_out(written):
    assert not read_task(stub(written)).examples


def test_an_assert_asks_for_the_function_that_it_calls():
    task = read_task("Find what two lists share. It should pass `assert set(shared([1], [1])) == {1}`.")
    assert (task.wants_code, task.names, len(task.examples)) == (True, ["shared"], 1)


@pytest.mark.parametrize(
    "task",
    [
        "Let f(1) = 2 and f(2) = 5. Find f(3).",
        "def sat(x):\n    return x == 2\n\nFind x so that sat(x) holds.",
        "Why does this fail?\n```python\ndef f(x):\n    return x\nassert f(1) == 2\n```",
    ],
)
def test_mathematics_and_questions_about_code_ask_for_none(task):
    assert not read_task(task).wants_code


@pytest.mark.parametrize(
    "samples",
    [
        "Sample Input 1\n2\n3 4\n\nSample Output 1\n7\n\nThree and four make seven.",
        "Examples\nInput\nCopy\n2\n3 4\nOutput\nCopy\n7\nNote\nIt adds.",
        "### Example\n**Input:**\n```\n2\n3 4\n```\n**Output:**\n```text\n7\n```\nThat is all.",
    ],
)
def test_samples_are_told_from_the_description_of_the_format(samples):
    task = read_task(f"Add them.\n\nInput\nThe first line contains n.\n\nOutput\nPrint the sum.\n\n{samples}")
    assert [(case.input, case.expected) for case in task.samples] == [("2\n3 4\n", "7")]


@pytest.mark.parametrize(
    ("expected", "got", "place"),
    [
        ("1 2\n", "1  2 \r\n\n", None),
        ("0.3333333", "0.33333333333", None),
        ("0.33", "0.34", 0),
        ("1 10000000000", "1 10000000001", 1),
        ("1", "1.0", 0),
        ("1", "1 2", 1),
    ],
)
def test_outputs_are_compared_as_a_judge_does(expected, got, place):
    assert first_difference(expected, got) == place


def test_the_last_version_is_taken_with_what_it_needs_and_without_its_trial_calls():
    first, last = "import re\nimport os\ndef f(x): ...", "def f(x):\n    return re.escape(x) + T\nT = 'a'"
    reply = f"```python\n{first}\n```\nBetter:\n```python\n{last}\nassert f('') == 1\n```\n```python\nprint(f(1))\n```"
    assert code_in(reply, ["f"]) == f"import re\n\n{last}"


def test_code_is_found_among_sentences():
    assert code_in("Here it is:\ndef f():\n    return 1\nThat is all there is to it.") == "def f():\n    return 1"


def test_code_is_completed_from_the_task_but_keeps_its_own_definitions():
    given = "from typing import List\ndef g(): return 1\ndef h(): return 2\ndef f(): ..."
    code = "def h(): return 3\ndef f(x: List): return g() + h()"
    assert completed(code, [given]) == f"from typing import List\n\ndef g(): return 1\n\n{code}"
