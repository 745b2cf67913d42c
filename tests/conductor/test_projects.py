"""Setting a project up, what the model is first shown of it, and edits that come as fences."""

import zipfile

import pytest

from conductor import InputError
from conductor.projects.python import read_project
from tests.conductor.helpers import Solved, conductor
from tests.endpoint import call, final

SOURCE = '''import os


def double(x):
    """Twice x."""
    return x * x


def half(x):
    return x // 2
'''
MENDED = SOURCE.replace("x * x", "2 * x")
TESTS = "from stats import double\n\n\ndef test_double():\n    assert double(3) == 6\n"
FIX = "It squares.\n```python\ndef double(x):\n    return 2 * x\n\nprint(double(3))\n```"
PYPROJECT = '[project]\nname = "stats"\nversion = "1.4"\n'


@pytest.fixture
def make(tmp_path, monkeypatch):
    (root := tmp_path / "project").mkdir()
    monkeypatch.chdir(root)

    def make(files):
        for name, text in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(text)
        return root

    make({"src/stats.py": SOURCE, "tests/test_stats.py": TESTS})
    return make


def solved(*replies, task="Mend it.", settings={}, **options):  # noqa: B006
    return Solved(*replies, task=task, options={"files": ["."], "tests": "tests", **options}, **settings)


def applied(run, root, name="src/stats.py"):
    assert conductor("runs", "apply", run.id).returncode == 0
    return (root / name).read_text()


def test_a_new_version_of_a_function_is_an_edit_and_is_tested_at_once(make):
    done = solved(FIX)
    assert (done.run.evidence, done.run.explanation, done.run.answer) == (
        "checked",
        "It squares.",
        done.run.diff.strip(),
    )
    assert applied(done.run, make({})) == MENDED


def test_a_wrong_edit_gives_way_to_a_fresh_attempt_on_the_original(make):
    wrong = "```python\ndef double(x):\n    return x\n\ndef half(x):\n    return 0\n```"
    done = solved(wrong, f"```python\n{SOURCE}```", FIX, settings={"self_check": True})
    assert [len(request) for request in done.model.requests] == [2, 2, 2]
    assert applied(done.run, make({})) == MENDED


def test_of_attempts_that_all_fail_the_nearest_is_shown(make):
    make({"tests/test_net.py": "def test_dns(): assert False\n"})
    wrong = FIX.replace("2 * x", "x")
    run = solved(wrong, FIX, lambda messages: wrong, attempts=2).run
    assert (run.evidence, "+    return 2 * x" in run.diff) == ("refuted", True)


def test_a_named_fence_is_that_file_and_a_bash_fence_is_run(make):
    root = make({"lib.js": "function one() {\n  return 2;\n}\n"})
    edits = "**lib.js**\n```js\nfunction one() {\n  return 1;\n}\n```\n\nnotes/new.md\n```markdown\n# New\n```"
    done = solved("I'll look first.\n```bash\ncat lib.js\n```", edits, "Done.", tests=None)
    assert (done.run.experts, "return 2" in done.told(1)) == (["Shell", "Files", "Files"], True)
    assert (applied(done.run, root, "lib.js"), (root / "notes/new.md").read_text()) == (
        "function one() {\n  return 1;\n}\n",
        "# New\n",
    )


def test_quoting_a_function_changes_nothing(make):
    reply = "It halves:\n```python\ndef half(x):\n    return x // 2\n```\nThe result is rounded down."
    run = solved(reply, tests=None, task="What does `half` do?").run
    assert (run.answer, run.diff, run.experts) == (reply, None, [])


def test_the_first_prompt_has_what_the_failing_test_reaches_and_does_not_grow(make):
    filler = "".join(f"\n\ndef other_{n}():\n    return {n}\n" for n in range(200))
    source = f"from helper import times\n\n\ndef double(x):\n    return times(x, x)\n{filler}"
    make({"src/stats.py": source, "src/helper.py": "def times(a, b):\n    return a * b\n", "AGENTS.md": "Use tabs."})
    small = solved(FIX).told(0)
    for part in ("Use tabs.", "assert double(3) == 6", "return times(x, x)", "return a * b", "assert 9 == 6"):
        assert part in small
    assert "other_7" not in small
    make({f"pkg{n % 40}/sub{n % 7}/module_{n}.py": "" for n in range(1000)})
    assert len(solved(FIX).told(0)) < len(small) + 1300


def test_a_project_has_its_metadata_scripts_and_generated_version(make):
    project = '[project]\nname = "stats"\ndynamic = ["version"]\n[project.scripts]\nsay = "stats:say"\n'
    says = (
        "import importlib.metadata, _version\ndef say(): print(importlib.metadata.version('stats'), _version.version)"
    )
    make({"PKG-INFO": "Name: stats\nVersion: 4.9\n", "src/stats.py": says})
    make({"pyproject.toml": f'{project}[tool.setuptools_scm]\nwrite_to = "src/_version.py"\n'})
    done = solved(call("Shell", "say"), "Done.", tests=None)
    assert ("4.9 4.9" in done.told(), done.run.diff, done.run.files) == (True, None, [])


@pytest.mark.parametrize(
    "files",
    [
        {"setup.py": "setup(name='a', version='2', install_requires=['six'], extras_require={'test': ['mock>1']})"},
        {"setup.cfg": "[metadata]\nname = a\nversion = 2\n[options]\ninstall_requires =\n six\n mock>1"},
        {"pyproject.toml": '[tool.poetry]\nname = "a"\nversion = "2"\ndependencies = {python = "^3", six = "^1"}',
         "requirements-test.txt": "\ufeff-e .\r\nmock>1  # why\r\nx @ https://example.org/x.whl\r\n"},
    ],
)  # fmt: skip
def test_other_ways_to_describe_a_project(make, files):
    project = read_project({name: make(files) / name for name in files}, "")
    assert (project.name, project.version, project.requirements) == ("a", "2", ["six", "mock>1"])


def test_its_test_dependencies_are_fetched_once(make, tmp_path, monkeypatch):
    with zipfile.ZipFile(wheel := tmp_path / "tiny_helper-1-py3-none-any.whl", "w") as archive:
        archive.writestr("tiny_helper.py", "SIX = 6")
        archive.writestr("tiny_helper-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny-helper\nVersion: 1\n")
        archive.writestr(
            "tiny_helper-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        )
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    extras = '[project.optional-dependencies]\ntests = ["pytest", "tiny-helper"]\ndocs = ["absent"]\n'
    make({"pyproject.toml": PYPROJECT + extras, "tests/test_stats.py": f"import tiny_helper\n{TESTS}"})
    with pytest.raises(InputError, match="need tiny_helper"):
        solved(settings={"fetch_dependencies": False})
    assert solved(FIX).run.evidence == "checked"
    wheel.unlink()
    make({"README.md": "Changed."})
    assert solved(FIX).run.evidence == "checked"


def test_set_up_runs_once_and_stays_out_of_the_diff(make):
    make({"tests/test_made.py": "def test_made(): assert open('made/id').read()\n", "config.txt": "old\n"})
    setup = "mkdir made; python -c 'import uuid; print(uuid.uuid4())' > made/id; echo new > config.txt"
    look = call("Shell", "cat made/id config.txt; echo spoilt > made/id")
    first, again = (solved(look, FIX, setup=setup) for _ in range(2))
    assert first.told() == again.told()
    assert ("\nnew\n" in first.told(), again.run.evidence, again.run.diff.count("diff --git")) == (True, "checked", 1)
    assert conductor("runs", "rerun", again.run.id).returncode == 0
    make({"config.txt": "other\n"})
    assert solved(look, FIX, setup=setup).told() != first.told()


@pytest.mark.parametrize(("ending", "cause"), [("exit 3", "exit status 3"), ("sleep 60", "setup_timeout")])
def test_a_set_up_that_fails_or_hangs_costs_no_model_call(make, ending, cause):
    with pytest.raises(InputError, match=f"(?s){cause}.*last words"):
        solved(setup=f"echo last words >&2; {ending}", settings={"setup_timeout": 60 if "exit" in ending else 3})


@pytest.mark.docker
def test_make_sees_which_files_are_newer_than_what_set_up_built(make, docker_options):
    make({"Makefile": "zz: a.txt\n\tcp a.txt zz\ntest: zz\n\tgit --version && grep -q right zz\n", "a.txt": "wrong\n"})
    options = {"tests": None, "test_command": "make test", "setup": "make zz"}
    run = solved(call("Files", "write a.txt\nright"), final("Done."), settings={"sandbox": "docker"}, **options).run
    assert run.evidence == "checked"
