import json

import pytest

from conductor import Conductor
from experts.testing import ScriptedModel
from tests.conductor.helpers import Solved, conductor
from tests.conductor.server.harness import serving, user
from tests.endpoint import final


def fenced(code):
    return f"```python\n{code}\n```"


@pytest.fixture(scope="module")
def python():
    with Conductor(sandbox="local", pool_size=0, store=False) as solver, solver.interpreter() as interpreter:
        interpreter.execute("import datetime, numpy, pandas, sympy\nfrom fractions import Fraction")
        yield interpreter


@pytest.mark.parametrize(
    ("arguments", "values", "text"),
    [
        ("2**100", {"answer": 2**100}, str(2**100)),
        ("0.1 + 0.2", {"answer": 0.1 + 0.2}, "0.3"),
        ("Fraction(1, 6) * 4", {"answer": "2/3"}, "2/3"),
        ("sympy.sqrt(8), sympy.Integer(3)", {"answer": ["2*sqrt(2)", 3]}, "2*sqrt(2), 3"),
        ("sympy.Matrix([[1, 2], [3, 4]])", {"answer": [[1, 2], [3, 4]]}, "[1, 2], [3, 4]"),
        ("(3, sympy.pi / 2)", {"answer": [3, "pi/2"]}, "(3, pi/2)"),
        (
            "day=datetime.date(2026, 2, 17), ok=numpy.bool_(1)",
            {"day": "2026-02-17", "ok": True},
            "day: 2026-02-17\nok: True",
        ),
        ("pandas.Series({'a': numpy.int64(1), 'b': 2})", {"answer": {"a": 1, "b": 2}}, "a: 1\nb: 2"),
        (
            "pandas.DataFrame({'n': [1, 2], 'x': [0.5, None]})",
            {"answer": [{"n": 1, "x": 0.5}, {"n": 2, "x": None}]},
            "| n | x |\n| --- | --- |\n| 1 | 0.5 |\n| 2 |  |",
        ),
    ],
)
def test_what_can_be_handed_in(python, arguments, values, text):
    execution = python.execute(f"submit({arguments})")
    assert (execution.submission.values, execution.submission.text, execution.stdout) == (values, text, f"{text}\n")


@pytest.mark.parametrize("arguments", ["", "None", "print", "float('nan')", "range(10**9)", "'x' * 70_000", "iter([])"])
def test_what_cannot_raises_in_the_program_and_says_what_is_accepted(python, arguments):
    execution = python.execute(f"try:\n    submit({arguments})\nexcept (TypeError, ValueError) as e:\n    print(e)")
    assert execution.submission is None and "fractions" in execution.stdout and "64 KiB" in execution.stdout


@pytest.mark.parametrize("backend", ["local", "restricted", pytest.param("docker", marks=pytest.mark.docker)])
def test_it_ends_the_program_on_every_back_end(backend):
    with Conductor(sandbox=backend, pool_size=0) as solver:
        execution = solver.execute("for n in range(10**9):\n    if n * n > 50:\n        submit(n)\nsubmit('none')")
    assert (execution.status, execution.submission.values) == ("ok", {"answer": 8})


def test_parts_may_be_handed_in_one_by_one_and_a_failure_hands_in_nothing(python):
    assert python.execute("submit(a=1 + 1)\nsubmit(b=3)").submission.values == {"a": 2, "b": 3}
    assert python.execute("area, fence = 1, 2\nsubmit(area, fence)").submission.values == {"area": 1, "fence": 2}
    assert python.execute("submit(a=1 + 1)\nsubmit(b=1 / 0)").submission is None


def test_a_forged_call_is_refused_and_the_job_goes_on(python):
    code = "submit.__closure__[0].cell_contents('submit', {'values': {'a': float('inf')}, 'text': ''})"
    assert "finite numbers" in python.execute(code).stderr
    assert python.execute("raise SystemExit(67)").exit_code == 67  # the byte that opens a call


def test_the_attempt_ends_there_with_no_further_call_and_can_be_rerun():
    solved = Solved(fenced("a, b = 23.5, 14.2\nsubmit(area=round(a * b, 2), fence=2 * (a + b))"))
    run = solved.run
    assert (run.values, run.answer) == ({"area": 333.7, "fence": 75.4}, "area: 333.7\nfence: 75.4")
    assert (run.evidence, run.usage.calls) == ("computed", 1)
    assert conductor("runs", "rerun", run.id).returncode == 0
    assert json.loads(conductor("runs", "show", run.id, "--json").stdout)["values"] == run.values
    assert "def submit" in conductor("runs", "export", run.id, "--notebook").stdout


@pytest.mark.parametrize(
    "code", ["submit(42)", "x = 42\nsubmit(x)", "submit(a=6 * 7, b=9)", "submit({'a': 9, 'b': 2 * 2})"]
)
def test_a_typed_in_constant_stays_claimed(code):
    run = Solved(fenced(code)).run
    assert (run.status, run.evidence) == ("answered", "claimed")


def test_a_check_may_reject_it(tmp_path):
    (check := tmp_path / "check.py").write_text("def check(answer): return int(answer) == 42")
    run = Solved(fenced("submit(6 * 8)"), fenced("submit(6 * 7)"), options={"check": check}).run
    assert (run.values, run.evidence) == ({"answer": 42}, "checked")


def test_a_program_that_retypes_the_preview_is_sent_to_the_file_and_is_never_computed(tmp_path):
    (table := tmp_path / "sales.csv").write_text("shop,sold\n" + "".join(f"s{n},{n + 30}\n" for n in range(60)))
    retyped, reads = "submit(sum([30, 31, 32, 33]))", "import pandas\nsubmit(pandas.read_csv('sales.csv').sold.sum())"
    mended = Solved(fenced(retyped), fenced(reads), options={"files": [table]})
    assert (mended.run.values, mended.run.evidence) == ({"answer": 3570}, "computed")
    printed = Solved(fenced(retyped.replace("submit", "print")), final("126"), options={"files": [table]})
    assert (printed.run.evidence, "Read the file" in printed.told(1)) == ("claimed", True)


@pytest.mark.anyio
async def test_the_service_gives_the_values_and_they_fit_a_schema():
    async with serving(ScriptedModel(lambda messages: fenced("submit(total=6 * 7)"))) as served:
        schema = {"type": "object", "properties": {"total": {"type": "integer"}}, "required": ["total"]}
        run = await served.solve("A task.", answer_schema=schema)
        assert (json.loads(run["answer"]), run["values"], run["evidence"]) == ({"total": 42}, {"total": 42}, "computed")


@pytest.mark.anyio
@pytest.mark.parametrize("last_line", ["So the sum is even.", "So the sum is 2k, with k = m + n."])
async def test_chat_and_the_next_turn_get_the_whole_proof(last_line):
    proof = "Step 1: Write a and b as doubles of m and n.\nStep 2: Then a + b is double m + n."
    model = ScriptedModel(f"{proof}\n\nFinal answer: {last_line}", "It factors.")
    async with serving(model) as served:
        body = {"model": "conductor", "messages": user("Prove that two even numbers have an even sum.")}
        reply = (await served.http.post("/v1/chat/completions", json=body)).json()
        assert reply["choices"][0]["message"]["content"] == f"{proof}\n\n{last_line}"
        [first] = await served.get("/v1/runs")
        await served.solve("Explain step 2.", follows=first["id"])
    assert proof in model.requests[-1][-1].content
