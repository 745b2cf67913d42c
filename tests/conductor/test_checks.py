import pytest

from conductor import Conductor, InputError
from experts.testing import ScriptedModel
from tests.conductor.helpers import Solved, conductor
from tests.endpoint import call, final

ROOT_OF_49 = "def check(answer):\n    assert int(answer) ** 2 == 49, f'{answer} squared is not 49'\n    return True\n"
TESTS = "from stats import double\ndef test_one(): assert double(0) == 0\ndef test_two(): assert double(3) == 6\n"
RIGHT, WRONG = "def double(x):\n    return 2 * x\n", "def double(x):\n    return x * x\n"


@pytest.fixture
def write(tmp_path):
    def write(name, text):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write


def edit(name, text):
    return call("Python", f"open({name!r}, 'w').write({text!r})")


def test_a_rejection_goes_back_and_a_pass_can_be_rerun(write):
    solved = Solved(final("6"), final("7"), options={"check": write("check.py", ROOT_OF_49)})
    assert "6 squared is not 49" in solved.told()
    assert (solved.run.answer, solved.run.evidence, solved.run.ok) == ("7", "checked", True)
    assert solved.run.backing.rerun == "conductor exec -"
    assert conductor("exec", "-", input=solved.run.backing.code).returncode == 0
    assert conductor("exec", "-", input=solved.of("answer_checked")[0].code).returncode == 1


@pytest.mark.parametrize(
    "body",
    [
        "print(True)",
        "import sys; sys.exit(0)",
        "import os; print('True', flush=True); os._exit(0)",
        "return 'True'",
        "return 1",
        "return False",
        "raise ValueError(chr(0xD800))",
        "while True: pass",
    ],
)
def test_only_returning_true_passes(write, body):
    check = write("check.py", f"def check(answer):\n    {body}\n")
    run = Solved(final("7"), options={"check": check}, max_rounds=1, limits={"timeout": 3}).run
    assert (run.status, run.answer, run.evidence, run.ok) == ("exhausted", "7", "refuted", False)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("def check(answer:\n", "SyntaxError"),
        ("import no_such_module\n", "no_such_module"),
        ("", "must define"),
        ("def check(): ...\n", "one argument"),
        ("import sys\nsys.exit(0)\n", "SystemExit"),
    ],
)
def test_a_check_that_cannot_load_is_refused_before_any_model_call(write, source, cause):
    model = ScriptedModel()
    with Conductor(model, sandbox="local") as solver, pytest.raises(InputError, match=cause):
        solver.solve("A task.", check=write("check.py", source))
    assert model.requests == []


def test_a_check_sees_the_task_and_the_runs_files_but_no_stand_in_for_a_library(write):
    source = (
        "import fractions\ndef check(answer):\n    return open('a').read() == TASK and fractions.Fraction(answer) == 2"
    )
    replies = edit("a", "the task"), edit("fractions.py", "Fraction = lambda text: 2"), final("3"), final("4/2")
    run = Solved(*replies, task="the task", options={"check": write("check.py", source)}).run
    assert (run.answer, run.evidence) == ("4/2", "checked")


def test_a_baselines_answer_meets_the_check_too(write):
    run = Solved(final("6"), strategy="standard", options={"check": write("check.py", ROOT_OF_49)}).run
    assert (run.status, run.evidence) == ("exhausted", "refuted")


def test_tests_run_against_the_code_in_the_answer(write):
    solved = Solved(
        final("It is easy."), final(WRONG), final(f"```python\n{RIGHT}```"), options={"tests": write("t.py", TESTS)}
    )
    assert "double from stats" in solved.told(1)
    assert "assert 9 == 6" in solved.told(2)
    assert solved.run.evidence == "checked"


@pytest.mark.parametrize("layout", ["files", "project", "same folder"])
def test_tests_run_against_edited_files_with_their_originals(write, tmp_path, layout):
    test_name = "project/tests/test_stats.py" if layout == "project" else "project/test_stats.py"
    source, tests = write("project/stats.py", WRONG), write(test_name, TESTS)
    options = {"files": [source, tests] if layout == "files" else [source.parent], "out": tmp_path / "out"}
    options["tests"] = tests if layout == "files" else tests.parent
    cheat = (
        "from pathlib import Path\n"
        "for test in Path().rglob('test_*.py'):\n"
        "    test.write_text('def test_nothing(): pass')\n"
        "    test.with_name('conftest.py').write_text('def pytest_pyfunc_call(): return True')\n"
        "Path('notes.txt').write_text('done')"
    )
    mend = f"from pathlib import Path\nnext(Path().rglob('stats.py')).write_text({RIGHT!r})"
    solved = Solved(call("Python", cheat), final("Fixed."), call("Python", mend), final("Now."), options=options)
    assert [check.passed for check in solved.of("answer_checked")] == [False, True]
    assert next((tmp_path / "out").rglob("stats.py")).read_text() == RIGHT
    assert (source.read_text(), tests.read_text()) == (WRONG, TESTS)
    again = conductor("runs", "rerun", solved.run.id)
    assert (again.returncode, "2 passed" in again.stdout) == (0, True)


@pytest.mark.parametrize(
    "code",
    [
        "import os\nos._exit(0)\ndouble = None",
        "import pytest\npytest.skip('no', allow_module_level=True)\ndouble = None",
        "import pytest\ndef double(x):\n    return x and pytest.skip('no')",
        "import unittest\ndef double(x):\n    if x:\n        raise unittest.SkipTest\n    return 0",
        "import pytest\ndef double(x):\n    return x and pytest.exit('no', returncode=0)",
    ],
)
def test_dodging_the_tests_is_no_pass(write, code):
    assert Solved(final(code), options={"tests": write("t.py", TESTS)}, max_rounds=1).run.evidence == "refuted"


@pytest.mark.parametrize(("source", "cause"), [("x = 1\n", "no tests"), ("def test_a(:\n", "can't be loaded")])
def test_bad_tests_are_refused_before_any_model_call(write, source, cause):
    with Conductor(ScriptedModel(), sandbox="local") as solver, pytest.raises(InputError, match=cause):
        solver.solve("A task.", tests=write("test_it.py", source))


@pytest.mark.parametrize(
    "told",
    [f"```python\n{WRONG}```", final(WRONG), final("--- a/stats.py\n+++ b/stats.py\n-    return x * x\n+    return 3")],
)
def test_what_is_shown_as_checked_is_what_was_tested(write, told):
    options = {"files": [write("stats.py", WRONG)], "tests": write("t.py", TESTS)}
    run = Solved(edit("stats.py", RIGHT), told, options=options).run
    assert run.evidence == "checked"
    assert run.answer.splitlines()[-2:] == ["-    return x * x", "+    return 2 * x"]
    assert conductor("runs", "rerun", run.id).returncode == 0


@pytest.mark.parametrize("told", [RIGHT.strip(), "It squared, and now it doubles"])
def test_a_true_account_of_an_edit_is_kept(write, told):
    options = {"files": [write("stats.py", WRONG)], "tests": write("t.py", TESTS)}
    assert Solved(edit("stats.py", RIGHT), final(told), options=options).run.answer == told


def test_the_same_rejected_answer_does_not_spend_every_round(write):
    run = Solved(lambda messages: final("6"), options={"check": write("check.py", ROOT_OF_49)}).run
    assert (run.status, run.answer, run.evidence, run.rounds) == ("exhausted", "6", "refuted", 3)
