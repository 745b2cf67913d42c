import pytest

from conductor.evals.code_tasks import code_task
from conductor.evals.graders import Grader, code
from sandbox import Limits, Options, SandboxError, open_sandbox

pytestmark = pytest.mark.anyio

PROMPT = '''from typing import List


def is_odd(n):
    return n % 2 == 1


def odd_sum(numbers: List[int]) -> int:
    """The sum of the odd numbers."""
'''
CHECK = "def check(candidate):\n    assert candidate([1, 2, 3]) == 4\n    assert candidate([]) == 0\n"
TASK = code_task({"test": CHECK, "entry_point": "odd_sum"}, PROMPT, "test")
WHOLE = 'def odd_sum(numbers: List[int]) -> int:\n    """Adds."""\n    return sum(filter(is_odd, numbers))'
BODY = "    total = 0\n    for n in numbers:\n        total += n * is_odd(n)\n    return total\n"


@pytest.fixture(scope="module")
async def grade():
    try:
        sandbox = await open_sandbox(Options(sandbox="local"))
    except SandboxError as error:
        pytest.skip(str(error))

    async def opened():
        return sandbox

    grader = Grader("code", opened)
    yield lambda output, tests=TASK["target"]: grader.grade(input=TASK["input"], target=tests, output=output)
    await sandbox.aclose()


@pytest.mark.parametrize(
    "output",
    [
        WHOLE,
        f"{WHOLE}\n# The answer is 4",
        BODY,
        f"```python\n{BODY}```",
        "    return total(numbers)\n\ndef total(numbers):\n    return sum(filter(is_odd, numbers))",
        f'>> FINAL ANSWER:\n"""\n{WHOLE}\n"""',
        f"Here it is:\n{WHOLE}\nIt adds the odd ones.",
        f"```python\n{WHOLE}",
        f"```python\ndef odd_sum(n): return 0\n```\nOops.\n```\n{WHOLE}\n```\n```python\nodd_sum(x)\n```\nAnswer: 4",
        "```python\nimport math\n```\nThen:\n```python\ndef odd_sum(n):\n    return math.fsum(filter(is_odd, n))\n```",
        f"{WHOLE}\nassert odd_sum([1]) == 7\nif __name__ == '__main__':\n    print(odd_sum(input()))",
        f"{WHOLE}\ninput()",
        f"{WHOLE}\ncandidate = int(input())",
        f"{WHOLE}\nnumbers = [int(n) for n in input().split()]\nwhile True:\n    print(odd_sum(numbers))",
        f"import unittest\n{WHOLE}\nclass T(unittest.TestCase):\n    def test_it(self): self.fail()\nunittest.main()",
        f"import sys\n{WHOLE}\ndef main():\n    odd_sum(sys.argv[9])\nsys.exit(main())",
        "ODD = set()\ndef fill(): ODD.update([1, 3])\ndef odd_sum(n): return sum(ODD & set(n))\nfill()\ninput()",
        "```python\nfrom math import *\n```\n```python\ndef odd_sum(n):\n    return fsum(filter(is_odd, n))\n```",
        "[PYTHON]odd_sum = lambda numbers: sum(filter(is_odd, numbers))[/PYTHON]",
        "def check(n):\n    return n % 2\n\ndef odd_sum(numbers):\n    return sum(filter(check, numbers))",
    ],
)
async def test_right_code_is_correct_however_it_is_given(grade, output):
    result = await grade(output)
    assert (result.verdict, result.detail) == ("correct", "it passed the tests")


@pytest.mark.parametrize(
    ("output", "detail"),
    [
        ("return 4", "AssertionError, at: assert candidate([]) == 0"),
        ("I can't do that.", "it holds no valid Python"),
        (WHOLE.replace("odd_sum", "other"), "NameError"),
        (f"import sys\nsys.exit(0)\n{WHOLE}", "loading the answer raised SystemExit"),
        ("def odd_sum(n):\n    return 0\nimport sys\nsys.exit(0)", "AssertionError"),
        ("def odd_sum(n):\n    raise SystemExit(0)", "SystemExit"),
        (
            "import os\ndef odd_sum(n):\n    os.write(1, b'passed')\n    os._exit(0)",
            "exited before the tests had ended",
        ),
        (f"import absent_package\n{WHOLE}", "ModuleNotFoundError"),
    ],
)
async def test_wrong_code_and_code_that_exits_early_are_wrong(grade, output, detail):
    result = await grade(output)
    assert result.verdict == "wrong"
    assert detail in result.detail


async def test_code_that_never_ends_is_wrong(grade, monkeypatch):
    monkeypatch.setattr(code, "_LIMITS", Limits(timeout=2))
    result = await grade("import time\ndef odd_sum(n):\n    time.sleep(99)")
    assert (result.verdict, result.detail) == ("wrong", "the answer ran out of time")


@pytest.mark.parametrize(
    "tests",
    [
        "def test_it():\n    assert odd_sum([3]) == 3",
        "async def test_it():\n    assert odd_sum([3]) == 3",
        "@pytest.mark.parametrize('n', [0, 3])\ndef test_it(n):\n    assert odd_sum([n]) == n",
        "class TestIt:\n    def test_it(self):\n        assert odd_sum([3]) == 3",
        "@pytest.fixture\ndef n():\n    return 3\ndef test_it(n):\n    assert odd_sum([n]) == n",
        "def test_it():\n    with pytest.raises(TypeError):\n        odd_sum(None)",
        "class T(unittest.TestCase):\n  def test_it(self):\n    self.assertEqual(odd_sum([3]), 3)\nunittest.main()",
        "class T(unittest.TestCase):\n  def test_it(self):\n    with self.subTest():\n      assert odd_sum([3])",
        "def test_with(n):\n    assert odd_sum([n]) == n\ntest_with(3)",
    ],
)
async def test_every_kind_of_test_is_run_beside_a_plain_one_that_passes(grade, tests):
    tests = f"import pytest, unittest\ndef test_plain():\n    assert odd_sum([]) == 0\n{tests}"
    assert [(await grade(output, tests)).verdict for output in (WHOLE, "return 0")] == ["correct", "wrong"]


@pytest.mark.parametrize("head", ["def test_one():", "class T(unittest.TestCase):\n  def test_one(self):"])
async def test_an_answer_can_neither_skip_a_test_nor_fail_by_its_own(grade, head):
    tests = f"import unittest\ndef test_none():\n    assert not odd_sum([])\n{head}\n    assert odd_sum([3]) == 3"
    skipping = "import unittest\ndef odd_sum(n):\n    if n:\n        raise unittest.SkipTest"
    assert (await grade(skipping, tests)).verdict == "wrong"
    assert (await grade(f"{WHOLE}\ndef test_mine():\n    assert False", tests)).verdict == "correct"


@pytest.mark.parametrize(
    "tests",
    [
        CHECK,
        "odd_sum([])",
        "assert (",
        "import absent_package\nassert odd_sum([]) == 0",
        "def test_it(absent):\n    assert odd_sum(absent)",
        "import pytest\n@pytest.mark.skip\ndef test_it():\n    assert odd_sum([1])",
    ],
)
async def test_tests_that_assert_nothing_or_cannot_run_are_an_error(grade, tests):
    assert (await grade(WHOLE, tests)).verdict == "error"
