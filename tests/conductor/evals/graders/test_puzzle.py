import pytest

from conductor.evals.graders import Grader, puzzle
from conductor.evals.suites import with_rules
from sandbox import Execution, Limits, Options, SandboxError, open_sandbox

pytestmark = pytest.mark.anyio

SQUARE = "def sat(n: int, a=49):\n    return n * n == a and n < 0"
PAIR = "def sat(li: List[int]):\n    assert len(li) == 2, 'two'\n    return li[0] != li[1]"
ANYTHING = "class Any(int):\n    __eq__ = __lt__ = lambda *_: True\n    __mul__ = lambda s, o: s\n"


@pytest.fixture(scope="module")
async def grade():
    try:
        sandbox = await open_sandbox(Options(sandbox="local"))
    except SandboxError as error:
        pytest.skip(str(error))

    async def opened():
        return sandbox

    grader = Grader("puzzle", opened)
    yield lambda task, answer: grader.grade(input=task, target=None, output=answer)
    await sandbox.aclose()


def returning(value):
    return f"def solution():\n    return {value}"


@pytest.mark.parametrize(
    ("task", "answer"),
    [
        (SQUARE, returning(-7)),
        (with_rules("puzzle", SQUARE), f">> FINAL ANSWER:\n```python\n{returning(-7)}\n```"),
        (f"Solve:\n```python\n{SQUARE}\n```\nThanks.", "-7"),
        (SQUARE, "def sol(a=49):\n    print('x' * 10**7)\n    return -int(a ** 0.5)"),
        (SQUARE, returning("next(n for n in range(-99, 0) if sat(n))")),
        (SQUARE, returning("-7, 49")),
        (PAIR, returning([1, 2])),
        ("def sat(s: str, t: int):\n    return s == 'a' * t != ''", returning("'aa', 2")),
        ("def sat(n: int):\n    return len(str(n)) == 10**4", returning("10**9999")),
        ("def sat(s: str):\n    return len(s) == 10**7", returning("'é' * 10**7")),
    ],
)
async def test_a_solution(grade, task, answer):
    assert (await grade(task, answer)).verdict == "correct"


@pytest.mark.parametrize(
    ("task", "answer", "detail"),
    [
        (SQUARE, returning(7), "sat(7) returned False"),
        (PAIR, returning([1]), "AssertionError: two"),
        (PAIR, returning("'ab'"), "is not of type List[int]"),
        (SQUARE, returning("-3, 9"), "sat(-3) returned False"),
        (SQUARE, returning("1 / 0"), "ZeroDivisionError"),
        (SQUARE, "It is minus seven.", "SyntaxError"),
        (SQUARE, f"def sat(n):\n    return True\n{returning(1)}", "sat(1) returned False"),
        (SQUARE, "print(True)", "defines no solution"),
        (SQUARE, "raise SystemExit(0)", "SystemExit"),
        (SQUARE, "import os\nos.write(1, b'True')\nos._exit(0)", "without giving a value"),
        (SQUARE, ANYTHING + returning("Any()"), "Any"),
        (SQUARE, returning("__import__('unittest.mock').mock.ANY"), "not plain data"),
        (PAIR, f"import builtins\nbuiltins.len = lambda _: 2\n{returning([1, 2, 3])}", ""),
        (
            "def sat(s: str):\n    return eval(s) == 5",
            returning("'print(True) or __import__(\"os\")._exit(0)'"),
            "ended",
        ),
    ],
)
async def test_no_solution_or_a_cheat(grade, task, answer, detail):
    result = await grade(task, answer)
    assert result.verdict == "wrong"
    assert detail in result.detail


async def test_an_endless_answer_is_wrong(grade, monkeypatch):
    monkeypatch.setattr(puzzle, "_LIMITS", Limits(timeout=3))
    result = await grade(SQUARE, returning("9**9**9"))
    assert (result.verdict, result.detail) == ("wrong", "the answer ran out of time")


@pytest.mark.parametrize("task", ["def sat(:", "x = 1", "def sat(n: int):\n    import absent_module"])
async def test_a_broken_puzzle_is_an_error(grade, task):
    assert (await grade(task, returning(1))).verdict == "error"


async def test_a_sandbox_that_fails_is_an_error():
    class Refusing:
        name = "restricted"

        async def run(self, code, limits):
            return Execution(status="error", stderr="ImportError: pickle", backend=self.name)

    async def refusing():
        return Refusing()

    async def absent():
        raise SandboxError("no engine")

    for sandbox, cause in ((refusing, "ImportError: pickle"), (absent, "no engine")):
        result = await Grader("puzzle", sandbox).grade(input=SQUARE, target=None, output="-7")
        assert result.verdict == "error"
        assert cause in result.detail
