import datetime
import itertools
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction

import pytest

from conductor import Conductor
from experts import Output, expert
from experts.testing import ScriptedModel, consult
from tests.endpoint import call, final


@dataclass
class Price:
    amount: Decimal
    day: datetime.date


def returning(result):
    return expert("Giver")(lambda instruction: result)


@pytest.mark.parametrize(
    ("result", "text"),
    [
        (42, "42"),
        pytest.param(10**5000, "1" + "0" * 5000, id="long"),
        (False, "False"),
        (Fraction(3, 4), "3/4"),
        ({"é": (1, None)}, '{"é": [1, null]}'),
        (Price(Decimal("1.50"), datetime.date(2026, 1, 2)), '{"amount": "1.50", "day": "2026-01-02"}'),
        (Output([0.5]), "[0.5]"),
    ],
)
def test_an_ordinary_value_is_written_out(result, text):
    reply = consult(returning(result), "x")
    assert (reply.ok, reply.output) == (True, text)


def test_arrays_and_formulas_are_written_out_whole():
    numpy, sympy = pytest.importorskip("numpy"), pytest.importorskip("sympy")
    assert consult(returning(numpy.arange(2000)), "x").output == str(list(range(2000)))
    assert consult(returning({"root": sympy.sqrt(8)}), "x").output == '{"root": "2*sqrt(2)"}'


@pytest.mark.parametrize(
    ("result", "cause"),
    [
        (None, "None. Return"),
        (b"\xff", "bytes. Name them as a file"),
        (object(), "which has no text"),
        (itertools.count(), "may never end"),
        (returning, "a function, not its result"),
        (Output("1", code=1), "an Output whose code is int"),
        (Output("1", files=["a.txt"]), "files are not by name"),
        (Output("1", files={"a.txt": 1}), "the file a.txt as int"),
        (Output("1", files={"../a.txt": "1"}), "a file that can't be kept"),
    ],
)
def test_what_cannot_be_used_is_reported(result, cause):
    reply = consult(returning(result), "x")
    assert not reply.ok
    assert reply.output.startswith("Expert Giver failed: it returned ")
    assert cause in reply.output


def test_files_and_figures_join_the_run(tmp_path):
    figure = pytest.importorskip("matplotlib.figure").Figure(figsize=(1, 1))
    (report := tmp_path / "report.txt").write_text("All well.")
    results = iter([figure, report, Output(7, files={"data/a.csv": "a\n1", "plot.svg": figure})])
    giver = expert("Giver")(lambda instruction: next(results))
    model = ScriptedModel(*(call("Giver", text) for text in "abc"), final("<<output>>"))
    with Conductor(model, experts=[giver], allowed_experts=[], self_check=False) as conductor:
        run = conductor.solve("Report.", out=tmp_path / "out")
    table, picture, drawing, text = (tmp_path / "out" / name for name in run.files)
    assert (run.answer, table.read_text(), text.read_text()) == ("7", "a\n1", "All well.")
    assert picture.read_bytes().startswith(b"\x89PNG") and "<svg" in drawing.read_text()
    assert "7\nFiles written: data/a.csv, plot.svg" in model.requests[-1][-1].content


def test_only_an_expert_that_takes_images_is_shown_those_attached(tmp_path):
    (picture := tmp_path / "a.png").write_bytes(b"\x89PNG\r\n\x1a\n")
    experts = [expert(name, takes_images=name == "Eye")(lambda instruction: instruction) for name in ("Eye", "Ear")]
    with Conductor(experts=experts, allowed_experts=[]) as conductor:
        seen = [conductor.consult(name, "What?", files=[picture]).output for name in ("Eye", "Ear")]
    assert seen == ["What?\n<<image a.png>>", "What?"]
