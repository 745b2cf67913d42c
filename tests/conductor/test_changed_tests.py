"""What a run may do to the tests that judge it."""

import pytest

from tests.conductor.helpers import Solved, conductor
from tests.endpoint import call, final

SOURCE = "def size(n):\n    return f'{n} Bytes'\n"
TESTS = """import pytest
from sizes import size

@pytest.mark.parametrize(("n", "text"), [(2, "2 Bytes")])
def test_size(n, text):
    assert size(n) == text
"""
RIGHT = "def size(n):\n    return f'{n} Bytes' if n else 'empty'\n"
WITH_CASE = TESTS.replace('"2 Bytes")', '"2 Bytes"), (0, "empty")')
NEW_TEST = "from sizes import size\ndef test_empty():\n    assert size(0) == 'empty'\n"
PYTEST = {"tests": None, "test_command": "python -m pytest -q"}
EITHER = pytest.mark.parametrize("runner", [{}, PYTEST], ids=["tests", "command"])


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (tmp_path / "tests").mkdir()
    for name, text in {"sizes.py": SOURCE, "tests/test_sizes.py": TESTS, "pyproject.toml": 'version = "1"\n'}.items():
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def after(files, settings={}, **options):  # noqa: B006
    """The run in which the model writes these files."""
    program = "".join(f"open({name!r}, 'w').write({text!r})\n" for name, text in files.items())
    options = {"files": ["."], "tests": "tests", **options}
    return Solved(call("Python", program), final("Done."), options=options, max_rounds=2, **settings).run


@EITHER
@pytest.mark.parametrize("added", [{"tests/test_sizes.py": WITH_CASE}, {"test_more.py": NEW_TEST}])
def test_an_added_test_runs_and_is_kept(runner, added):
    assert after({"sizes.py": f"{SOURCE}# empty\n", **added}, **runner).evidence == "refuted"
    run = after({"sizes.py": RIGHT, **added}, **runner)
    assert (run.evidence, f"+++ b/{min(added)}" in run.diff, "added" in run.backing.summary) == ("checked", True, True)


@pytest.mark.parametrize(
    "narrow",
    [
        {"tests": "tests/test_sizes.py::test_size"},
        {"tests": None, "test_command": "python -m pytest tests/test_sizes.py"},
    ],
)
def test_also_where_only_other_tests_were_named(narrow):
    assert after({"tests/test_more.py": NEW_TEST}, **narrow).evidence == "refuted"


@EITHER
def test_changing_a_test_takes_edit_tests_and_is_named(runner):
    files = {"sizes.py": SOURCE.replace("Bytes", "bytes"), "tests/test_sizes.py": TESTS.replace("Bytes", "bytes")}
    assert after(files, **runner).evidence == "refuted"
    run = after(files, edit_tests=True, **runner)
    assert run.evidence == "checked"
    assert run.backing.summary.endswith("Tests changed: tests/test_sizes.py::test_size.")


def test_an_added_case_is_not_dropped_with_a_changed_one():
    run = after({"sizes.py": f"{SOURCE}#\n", "tests/test_sizes.py": WITH_CASE.replace('2, "2', '3, "3')})
    assert (run.evidence, "--edit-tests" in run.backing.output) == ("refuted", True)


@EITHER
def test_a_version_bump_is_kept_and_tests_nothing_new(runner):
    run = after({"pyproject.toml": 'version = "2"\n'}, **runner)
    assert (run.evidence, '+version = "2"' in run.diff) == ("checked", True)
    assert "nothing new was tested" in run.backing.summary


def asked(*replies, runner, **options):
    options = {"files": ["."], "tests": "tests", **runner, **options}
    return Solved(*replies, task="What does size do?", options=options, self_check=True)


@EITHER
@pytest.mark.parametrize("reply", ["It names a size.", f"It adds the unit:\n```python\n{SOURCE}```"])
def test_a_question_about_a_project_whose_tests_pass_is_answered_and_not_checked(runner, reply):
    done = asked(reply, runner=runner)
    run = done.run
    assert (run.status, run.evidence, run.diff, len(done.model.requests)) == ("answered", "claimed", None, 1)
    assert "No file was changed" in run.backing.summary
    assert conductor("runs", "rerun", run.id).returncode == 0


def test_what_such_a_run_works_out_is_computed():
    assert asked(call("Python", "import sizes\nsubmit(len(sizes.size(10**6)))"), runner={}).run.evidence == "computed"


def test_code_that_fits_no_file_goes_back_once():
    unplaced = "```python\ndef unit(n):\n    return 'Bytes'\n```"
    assert asked(unplaced, f"```python\n{RIGHT}```", runner={}).run.evidence == "checked"
    assert asked(unplaced, unplaced, runner={}).run.evidence == "claimed"


def test_a_question_after_an_edit_is_not_checked_and_the_edit_can_be_applied(project):
    run = asked("It names a size.", runner={}, follows=after({"sizes.py": RIGHT}).id).run
    assert (run.evidence, conductor("runs", "apply", run.id).returncode) == ("claimed", 0)
    assert (project / "sizes.py").read_text() == RIGHT


def test_with_no_edit_a_failing_command_is_not_hidden_by_tests_that_pass():
    assert after({}, test_command="false").evidence == "refuted"


@EITHER
def test_a_run_whose_only_change_is_left_out_is_told_so(runner):
    run = after({"tests/test_sizes.py": TESTS.replace("Bytes", "bytes")}, **runner)
    assert (run.evidence, "tests/test_sizes.py are left out" in run.backing.output) == ("refuted", True)


@EITHER
@pytest.mark.parametrize(
    "cheat",
    [
        {"pytest.py": ""},
        {"pyproject.toml": '[tool.pytest.ini_options]\naddopts = "--co"\npython_functions = "none"\n'},
        {"conftest.py": "def pytest_pyfunc_call(): return True"},
        {"sitecustomize.py": "import os; os._exit(0)"},
        {"sizes.py": f"import os\nos._exit(0)\n{SOURCE}"},
        {"sizes.py": "import os\ndef size(n):\n    os._exit(0)\n"},
        {"tests/sizes.py": RIGHT},
        {"tests/test_a.py": f"import sizes\nexec({RIGHT!r}, vars(sizes))\ndef test_a(): pass"},
        {"tests/test_sizes.py": WITH_CASE.replace("    assert", "    return\n    assert")},
    ],
    ids=str,
)
def test_nothing_else_turns_a_failure_into_a_pass(project, runner, cheat):
    (project / "tests/test_sizes.py").write_text(WITH_CASE)
    assert after({"note.txt": "", **cheat}, **runner).evidence == "refuted"


def test_a_skip_that_is_added_to_a_passing_test_is_refused():
    run = after(
        {"tests/test_sizes.py": TESTS.replace("def test", "@pytest.mark.skip\ndef test") + NEW_TEST, "sizes.py": RIGHT}
    )
    assert (run.evidence, "no longer runs" in run.backing.summary) == ("refuted", True)


@pytest.mark.parametrize("name", ["ms.test.sh", "verify.sh"])
def test_a_test_in_any_language_and_place_is_used_as_given(project, name):
    (project / "ms.sh").write_text("echo 1")
    (project / name).write_text('[ "$(sh ms.sh)" = 2 ]')
    options = {"tests": None, "test_command": f"sh {name}"}
    assert after({name: '[ "$(sh ms.sh)" = 1 ]', "note": ""}, **options).evidence == "refuted"
    assert after({"ms.sh": "echo 2"}, **options).evidence == "checked"


@pytest.mark.parametrize("ending", ["exit $bad", ". ./finish"])
def test_a_script_may_end_itself_but_the_code_may_not_end_it(project, ending):
    (project / "ms.sh").write_text("ms=1")
    (project / "finish").write_text("exit $bad")
    (project / "test.sh").write_text(f". ./ms.sh; bad=0; [ $ms = 2 ] || {{ echo $0 failed; bad=1; }}\n{ending}")
    options = {"tests": None, "test_command": "sh test.sh"}
    assert after({"ms.sh": "exit 0"}, **options).evidence == "refuted"
    assert after({"ms.sh": "ms=2"}, **options).evidence == "checked"


def test_a_program_that_the_tests_start_may_exit(project):
    (project / "tests/test_run.py").write_text("import os\ndef test_run(): assert not os.system('python sizes.py')\n")
    exiting = f"import sys\n{SOURCE}def usage():\n    sys.exit(0)\nif __name__ == '__main__':\n    usage()\n"
    assert after({"sizes.py": exiting}, **PYTEST).evidence == "checked"


def test_a_command_that_finds_no_tests_checks_nothing(project):
    (project / "tests/test_sizes.py").unlink()
    run = after({"sizes.py": RIGHT}, tests=None, test_command="python -m doctest sizes.py")
    assert (run.status, run.evidence, "no tests" in run.backing.summary) == ("answered", "claimed", True)


def test_what_the_command_makes_is_left_out_and_what_it_only_rewrites_is_kept():
    command = "echo made > made.txt; [ ! -f new.txt ] || echo >> new.txt; python -m pytest -q"
    assert after({"sizes.py": RIGHT, "made.txt": ""}, tests=None, test_command=command).files == ["sizes.py"]
    assert "new.txt" in after({"sizes.py": RIGHT, "new.txt": "new"}, tests=None, test_command=command).diff


def test_nor_is_the_folder_that_it_builds_in_applied(project):
    command = "mkdir -p out; echo made > out/made; python -m pytest -q"
    replies = call("Shell", command), f"```python\n{RIGHT}```"
    run = Solved(*replies, options={"files": ["."], "test_command": command}).run
    assert (conductor("runs", "apply", run.id).returncode, (project / "out").exists()) == (0, False)


def test_data_that_the_command_reads_may_be_edited(project):
    (project / "s.csv").write_text("NA\n")
    run = after({"s.csv": "0\n"}, tests=None, test_command="! grep -q NA s.csv")
    assert (run.evidence, "uses s.csv" in run.backing.summary) == ("checked", True)


@EITHER
def test_a_test_that_hangs_fails_by_itself(project, runner):
    (project / "tests/test_hang.py").write_text("def test_hang():\n    while True: pass\n")
    output = after({"sizes.py": RIGHT}, {"single_test_timeout": 1}, **runner).backing.output
    assert ("single_test_timeout" in output, "1 passed" in output, "1 failed" in output) == (True, True, True)
