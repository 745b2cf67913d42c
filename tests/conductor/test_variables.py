"""Expert Python's variables: within a run, and in what comes after it."""

import json

import nbformat
import pytest

from conductor import Conductor, InputError, ModelUnreachableError
from experts.testing import ScriptedModel
from tests.conductor.helpers import Solved, conductor
from tests.endpoint import call, final
from tests.sandbox.helpers import held

DOUBLE = "n = int(open('n.txt').read()) * 2\nwith open('n.txt', 'w') as file: file.write(str(n))"


def python(*programs):
    return [call("Python", code) for code in programs]


def outputs(solved):
    return [event.reply.output for event in solved.of("expert_replied")]


@pytest.fixture
def attached(tmp_path):
    (tmp_path / "n.txt").write_text("21")
    return {"files": [tmp_path / "n.txt"]}


def test_the_backing_holds_the_steps_that_the_answer_needs(attached, tmp_path):
    solved = Solved(*python(f"{DOUBLE}\n1 / 0", "print('aside')", "print(n + 1)"), final("43"), options=attached)
    run, told = solved.run, solved.model.requests[0][-1].content
    assert (run.evidence, "aside" in run.backing.code, "n.txt" in run.backing.code) == ("computed", False, True)
    assert "last from one piece of Python code to the next" in told and "sympy" in told
    assert not held("local")
    assert conductor("runs", "rerun", "last").stdout == "43\n"
    with open(run.saved["n.txt"]) as file:  # noqa: PTH123
        assert file.read() == "42"

    done = conductor("runs", "export", "last", "--notebook", "--out", tmp_path / "out")
    nbformat.validate(notebook := json.loads(done.stdout))
    first, _, last = (cell for cell in notebook["cells"] if cell["cell_type"] == "code")
    assert (first["metadata"], last["outputs"][0]["text"]) == ({"tags": ["raises-exception"]}, "43\n")
    assert (tmp_path / "out" / f"notebook-{run.id}" / "n.txt").read_text() == "21"


def test_a_constant_is_still_typed_out_in_a_later_step():
    solved = Solved(*python("answer = 42\nprint(6 * 9)", "print(answer)"), final("42"))
    assert (outputs(solved)[1], solved.run.evidence) == ("42", "claimed")
    assert "Variables" not in str(solved.model.requests)  # a plain task is told nothing of them


def test_calls_in_one_round_run_in_order_and_a_repeat_runs_again():
    step = "n += 1\nprint(n)"
    first = "\n\n".join(python("import time\ntime.sleep(0.2)\nn = int('0')", step))
    assert outputs(Solved(first, *python(step), final("2")))[1:] == ["1", "2"]


@pytest.mark.parametrize("settings", [{"keep_variables": False}, {"strategy": "paper"}])
def test_each_call_can_start_afresh(settings):
    assert "NameError" in outputs(Solved(*python("n = int('1')", "print(n)"), final("1"), **settings))[1]


def test_a_check_and_another_attempt_see_no_variables(tmp_path):
    (tmp_path / "check.py").write_text("import builtins\ndef check(answer): return not hasattr(builtins, 'n')")
    leave = python("import builtins\nbuiltins.n = 3 + 4\nprint(n)")
    assert Solved(*leave, final("7"), options={"check": tmp_path / "check.py"}).run.evidence == "checked"
    solved = Solved(*leave, final("7"), final("8"), *python("print(n)"), final("7"), self_check=True)
    assert "NameError" in outputs(solved)[1]


def test_a_resume_and_a_follow_up_have_them_and_leave_the_files_alone(attached):
    with pytest.raises(ModelUnreachableError) as stopped:
        Solved(*python(DOUBLE), options=attached)
    look = python("print(n, open('n.txt').read())")
    with Conductor(ScriptedModel(*look, final("42 42")), sandbox="local", pool_size=0) as resuming:
        assert resuming.resume(stopped.value.run.id).evidence == "computed"
    followed = Solved(*look, final("42 42"), options={"follows": stopped.value.run.id})
    assert (outputs(followed), followed.run.files) == (["42 42"], [])
    assert "earlier in the conversation are still there" in followed.model.requests[0][-1].content


def test_the_interpreter_for_python_programs(attached, tmp_path):
    with Conductor(sandbox="local", pool_size=0) as conductor:
        with conductor.interpreter(**attached, out=tmp_path) as interpreter:
            assert interpreter.execute(DOUBLE).saved == {"n.txt": str(tmp_path / "n.new.txt")}
            assert interpreter.execute("while True: pass", timeout=0.1).status == "timeout"
            assert interpreter.execute("n").stdout == "42\n"
            assert conductor.execute("input(), 'n' in globals()", stdin="a\n").stdout == "('a', False)\n"
            with pytest.raises(InputError, match="timeout"):
                interpreter.execute("n", timeout=-1)
        with pytest.raises(InputError, match="closed"):
            interpreter.execute("n")


def test_runs_are_searched_and_pruned():
    Solved(final("1"), task="About apples")
    Solved(final("2"), task="About pears")
    assert [line.split()[-1] for line in conductor("runs", "list", "--search", "APPLES").stdout.splitlines()] == [
        "apples"
    ]
    assert "deleted: 0" in conductor("runs", "prune", "--older-than", "1").stderr
    assert "deleted: 2" in conductor("runs", "prune", "--older-than", "0").stderr
