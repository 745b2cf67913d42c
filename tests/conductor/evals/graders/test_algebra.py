import asyncio
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from conductor.evals.graders import Grader
from tests.conductor.evals.graders.helpers import no_sandbox


@pytest.fixture(scope="module")
def verdict():
    grader = Grader("math", no_sandbox)
    yield lambda answer, target: asyncio.run(grader.grade(input="", target=target, output=answer)).verdict
    asyncio.run(grader.aclose())


@pytest.mark.parametrize(
    ("answer", "target"),
    [
        ("4*sqrt(2)", r"4\sqrt{2}"),
        ("sqrt(32)", r"4\sqrt{2}"),
        ("√2/2", r"\frac{1}{\sqrt2}"),
        ("1.414214", r"\sqrt2"),
        ("x**2 - 1", "(x-1)(x+1)"),
        ("2**10", "1024"),
        ("2**3**2", "512"),
        ("x = 3", "3"),
        (r"The value is $\frac{1}{2}$.", "0.5"),
        ("It is 42 apples", "42"),
        ("Paris", r"\text{paris}"),
        (r"\{2,1\}", r"\{1,2\}"),
        ("x = 2 or x = 3", "2, 3"),
        ("pi/2", r"\frac{\pi}{2}"),
        (r"90^\circ", "90"),
        ("3 + 4*I", "3+4i"),
        ("(1 + i)^2", "2i"),
        (r"\begin{pmatrix}1\\2\end{pmatrix}", r"\begin{pmatrix} 1 \\ 2 \end{pmatrix}"),
    ],
)
def test_equal(verdict, answer, target):
    assert verdict(answer, target) == "correct"


@pytest.mark.parametrize(
    ("answer", "target"),
    [
        (r"\frac{1}{2^{99}}", r"\frac{1}{2^{98}}"),
        ("(2^{-99}, 1)", "(2^{-98}, 1)"),
        ("0.0000001", "0.0000002"),
        (r"4\sqrt{2}", "4"),
        ("0.33", "1/3"),
        ("(1,2)", "(2,1)"),
        (r"[1,\infty)", r"(1,\infty)"),
        ("2 or 3", "3"),
        ("about 18 dollars, not 20", "20"),
        ("listen", "silent"),
        ("no solution", "3"),
    ],
)
def test_different(verdict, answer, target):
    assert verdict(answer, target) == "wrong"


def test_an_endless_sum_is_stopped_and_the_next_answer_is_graded(verdict):
    assert verdict("9**9**9", "5") == "undecided"
    assert verdict("sqrt(4)", "2") == "correct"


def test_an_answer_is_never_executed(verdict, tmp_path):
    code = f"open({str(tmp_path / 'ran')!r}, 'w')"
    for answer in (code, rf"\text{{{code}}} + 1", rf"\{{\text{{{code}}}, 1\}}"):
        assert verdict(answer, "7") != "correct"
    assert not (tmp_path / "ran").exists()


def test_threads_get_their_own_verdicts(verdict):
    with ThreadPoolExecutor(4) as threads:
        verdicts = list(threads.map(lambda n: verdict(f"sqrt({n * n})", "3"), range(1, 9)))
    assert verdicts == ["correct" if n == 3 else "wrong" for n in range(1, 9)]


@pytest.mark.anyio
async def test_the_worker_has_no_keys_and_closing_ends_it_mid_sum(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "secret")
    before = set(psutil.Process().children())
    grader = Grader("math", no_sandbox)
    await grader.grade(input="", target="2", output="sqrt(4)")
    [worker] = set(psutil.Process().children()) - before
    assert "OPENAI_API_KEY" not in worker.environ()
    endless = asyncio.create_task(grader.grade(input="", target="5", output="9**9**9"))
    await asyncio.sleep(0.1)
    endless.cancel()
    await grader.aclose()
    assert not worker.is_running()
