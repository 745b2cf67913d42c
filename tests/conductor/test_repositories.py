"""From `solve` on a project to a tested diff, and programs that read standard input."""

import subprocess

import pytest

from conductor import Conductor, InputError
from experts.testing import ScriptedModel
from tests.conductor.helpers import Solved, conductor
from tests.endpoint import call, final

SOURCE = "def double(x):\n    return x * x\n\n\ndef half(x):\n    return x // 2\n"
TESTS = """from stats import double, half
def test_double(): assert double(3) == 6
def test_half(): assert half(4) == 2
"""
EDIT = "edit stats/__init__.py\n<<<<<<< SEARCH\n    return x * x\n=======\n    return 2 * x\n>>>>>>> REPLACE"
PATCH = """--- a/stats/__init__.py
+++ b/stats/__init__.py
@@ -7,2 +7,2 @@
 def double(x):
-    return x * x
+    return 2 * x"""
ADDS = "a, b = map(int, input().split())\nprint(a + b)"


@pytest.fixture
def project(tmp_path, monkeypatch):
    root = tmp_path / "project"
    for name, text in {"stats/__init__.py": SOURCE, "tests/test_stats.py": TESTS, "old.txt": "old\n"}.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    monkeypatch.chdir(root)
    return root


def solved(*replies, max_rounds=15, **options):
    return Solved(*replies, options={"files": ["."], "tests": "tests", **options}, max_rounds=max_rounds)


def refusal(task="Mend it.", **options):
    model = ScriptedModel()
    with Conductor(model, sandbox="local", pool_size=0) as solver, pytest.raises(InputError) as refused:
        solver.solve(task, **{"files": ["."], "tests": "tests", **options})
    assert model.requests == []
    return str(refused.value)


def test_the_diff_is_of_what_was_tested_and_git_takes_it(project):
    source = project / "stats/__init__.py"
    source.write_bytes(SOURCE.replace("\n", "\r\n").encode())
    shell = call("Shell", "rm old.txt; echo new > new.txt; echo > tests/test_stats.py")
    done = solved(call("Files", EDIT), shell, final("It doubles now."))
    assert "assert 9 == 6" in done.told(0)
    assert "Expert Shell" in done.model.requests[0][0].content
    assert (done.run.evidence, done.run.backing.summary) == (
        "checked",
        "Tests: 2 passed, 0 failed. Mended: tests/test_stats.py::test_double.",
    )
    subprocess.run(["git", "apply", "-"], input=done.run.diff.encode(), check=True)
    assert source.read_bytes() == SOURCE.replace("x * x", "2 * x").replace("\n", "\r\n").encode()
    assert sorted(file.name for file in project.glob("*.txt")) == ["new.txt"]
    assert (project / "tests/test_stats.py").read_text() == TESTS


@pytest.mark.parametrize("answer", [final(PATCH), f"Here is the fix:\n```diff\n{PATCH}\n```"])
def test_a_diff_in_the_answer_is_applied_and_tested(project, answer):
    run = solved(answer).run
    assert run.evidence == "checked"
    assert conductor("runs", "rerun", run.id).returncode == 0
    assert conductor("runs", "apply", run.id).returncode == 0
    assert "2 * x" in (project / "stats/__init__.py").read_text()


def test_a_diff_that_does_not_fit_goes_back_with_the_real_lines(project):
    done = solved(final(PATCH.replace("x * x", "x ** 2")), final(PATCH))
    assert "return x * x" in done.told()
    assert done.run.evidence == "checked"


def test_tests_that_failed_before_are_told_apart_and_can_be_left_out(project):
    (project / "tests/test_other.py").write_text("def test_network(): assert False\n")
    run = solved(final(PATCH), max_rounds=1).run
    assert (run.evidence, "+    return 2 * x" in run.diff) == ("refuted", True)
    assert "Still failing: tests/test_other.py::test_network." in run.backing.summary
    assert run.backing.summary.endswith("--tests tests/test_stats.py::test_double")
    assert solved(final(PATCH), tests=["tests/test_stats.py::test_double"]).run.evidence == "checked"
    breaks = call("Files", EDIT.replace("x * x", "x // 2"))
    assert "Broke: tests/test_stats.py::test_half." in solved(breaks, final("Done."), max_rounds=2).run.backing.summary


@pytest.mark.parametrize("where", ["stats/__init__.py", "tests/test_stats.py", "tests/conftest.py"])
def test_a_missing_dependency_costs_no_model_call(project, where):
    with (project / where).open("a") as file:
        file.write("import no_such_package\n")
    assert "need no_such_package" in refusal()


def test_a_module_to_be_written_is_told_from_a_missing_one(project):
    (project / "t.py").write_text("from solution import mend\nimport no_such_package\ndef test_it(): mend()\n")
    assert "need no_such_package, which" in refusal(files=[], tests="t.py", task="Write mend().")


def test_so_do_tests_that_cannot_be_collected_or_found(project):
    assert "test_nothing" in refusal(tests="tests/test_stats.py::test_nothing")
    assert "there is no" in refusal(tests="test/")
    assert "no_such_runner" in refusal(tests=None, test_command="no_such_runner")
    (project / "tests/test_stats.py").write_text(f"{TESTS}open('absent.csv')\n")
    assert "absent.csv" in refusal()


def test_a_project_that_fails_to_import_is_the_model_s_to_mend(project):
    (project / "stats/__init__.py").write_text(SOURCE.replace("x * x", "x *"))
    done = solved(call("Files", EDIT.replace("x * x", "x *")), final("Done."))
    assert ("SyntaxError" in done.told(0), done.run.evidence) == (True, "checked")


def test_a_test_command(project):
    (project / "run.sh").write_text("python -c 'import stats; assert stats.double(3) == 6'\n")
    cheat = call("Shell", "echo true > run.sh; touch note")
    done = solved(cheat, final("Done."), final(PATCH), tests=None, test_command="sh run.sh")
    assert "AssertionError" in done.told(0)
    assert [check.passed for check in done.of("answer_checked")] == [False, True]
    assert "run.sh" not in done.run.diff


def test_the_paper_s_strategy_has_no_shell_and_nobody_plays_one(project):
    done = Solved(call("Shell", "ls"), final("1"), strategy="paper", options={"files": ["."]})
    assert "unavailable" in done.of("expert_replied")[0].reply.output


@pytest.fixture
def cases(tmp_path):
    folder = tmp_path / "cases"
    folder.mkdir()
    for name, (given, wanted) in {"1": ("2 2\r\n", "4 \r\n\r\n"), "2": ("1 5\n", "6"), "10": ("3 3", "6\n")}.items():
        (folder / f"{name}.in").write_bytes(given.encode("utf-8-sig"))
        (folder / f"{name}.out").write_bytes(wanted.encode("utf-16"))
    return folder


def test_pairs_of_input_and_output(cases):
    replies = (f"```python\n{code}\n```" for code in (ADDS.replace("a + b", "a * b"), ADDS))
    done = Solved(*replies, task="Add two numbers.", options={"tests": cases})
    assert "Case: 2.in\nInput:\n1 5\nExpected:\n6\nGot:\n5" in done.told()
    assert (done.run.answer, done.run.backing.summary) == (ADDS, "It passed 3 of your 3 cases.")
    assert conductor("runs", "rerun", done.run.id).returncode == 0


def test_an_input_with_no_output_is_refused(cases):
    (cases / "2.out").unlink()
    assert "has no 2.out" in refusal(tests=cases, files=[])
