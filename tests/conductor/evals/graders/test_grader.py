import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from benchmarks import paper, regrade
from conductor.errors import InputError
from conductor.evals.graders import GRADERS, Grader, grader
from tests.conductor.evals.graders.helpers import grade, no_sandbox, verdict

CASES = [
    ("25", "5", "wrong"),
    ("5", "-5", "wrong"),
    ("1/2^99", "1/2^98", "wrong"),
    ("4", r"4\sqrt{2}", "wrong"),
    ("**73**", "73", "correct"),
    ("7 425,00 $", "7425", "correct"),
    ("5600", "5,600", "correct"),
    ("৫", "5", "correct"),
]


@pytest.mark.anyio
@pytest.mark.parametrize("name", ["exact", "soft", "number", "math"])
async def test_every_grader_of_values_agrees_on_the_hard_cases(name):
    each = Grader(name, no_sandbox)
    grades = [await each.grade(input="", target=target, output=answer) for answer, target, _ in CASES]
    await each.aclose()
    assert [grade.verdict for grade in grades] == [expected for _, _, expected in CASES]


def test_a_worker_thread_gets_the_same_verdict():
    with ThreadPoolExecutor(2) as threads:
        assert list(threads.map(lambda answer: verdict("number", answer, "5"), ["5", "25"])) == ["correct", "wrong"]


def test_a_crash_is_an_error(monkeypatch):
    monkeypatch.setattr(grader, "grade_exact", lambda *_: 1 / 0)
    result = grade("exact", "5", "5")
    assert (result.answer, result.verdict) == ("5", "error")
    assert "ZeroDivisionError" in result.detail


def test_no_target_no_answer_and_too_long_an_answer():
    assert verdict("number", "5", None) == "error"
    assert (grade("number", " \n", "5").answer, verdict("number", " \n", "5")) == (None, "wrong")
    assert verdict("soft", "5 " * 100_000, "5") == "undecided"


def test_which_graders_need_a_target():
    needing = [name for name in GRADERS if name != "judge" and Grader(name, no_sandbox).needs_target]
    assert needing == ["exact", "soft", "number", "math", "choice", "parts", "code", "named", "tests"]


def test_an_unknown_name_or_a_missing_extra_is_named(monkeypatch):
    with pytest.raises(InputError, match=r"'fuzzy'.*exact, soft"):
        Grader("fuzzy", no_sandbox)
    monkeypatch.setitem(sys.modules, "chess", None)
    with pytest.raises(InputError, match="`eval` extra"):
        Grader("checkmate", no_sandbox)


@pytest.mark.anyio
@pytest.mark.skipif(not paper.FOLDER.is_dir(), reason=paper.ABSENT)
async def test_each_difference_from_the_published_verdicts_is_of_a_known_kind():
    rows = [row for row in paper.rows("answers.jsonl.gz") if row["task"] in regrade.TASKS][::5]
    await regrade.regrade(rows)
    assert [row for row in rows if row["kind"] == regrade.UNEXPLAINED] == []
    assert 0 < sum(bool(row["kind"]) for row in rows) < 0.05 * len(rows)
