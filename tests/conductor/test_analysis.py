"""Traced numbers, the habits of a notebook, and handing an analysis on."""

import json

import pytest
from PIL import Image

from conductor import Conductor
from conductor.checks.tracing import Printed, trace
from tests.conductor.helpers import Solved, conductor

SALES = "region,amount\nWest,100000.10\nEast,30000.05\nWest,6142.03\n"
PROGRAM = """```python
import csv, collections
sums = collections.Counter()
for row in csv.DictReader(open('sales.csv')):
    sums[row['region']] += float(row['amount'])
for region, amount in sums.most_common():
    print(region, round(amount, 2))
print('Total:', round(sums.total(), 2))
```"""
TRUE = "Sales came to $136,142.18 in all.\n\n1. West: $106,142\n2. East: 30k"
ALTERED = TRUE.replace("136,142", "163,142")


def sources(answer, output, task="", code="print(result)"):
    return [(each.text, each.source) for each in trace(answer, [task], [Printed("1.1", output, code)])]


@pytest.mark.parametrize(
    "written",
    [
        *("2,436,142.18", "2.436.142,18", "2\u202f436\u202f142,18", "2 436 142", "2'436'142.2", "2,400,000"),
        *("2.4 million", "2,44 Mio", "2,4 millions", "2,4 млн", "243.6万", "243万6142", "２４４万", "2.44M", "2.4e6"),
        *("12.3%", "12,35 %", "12％", "0.12", "12.3 percent", "-7.5", "7.5", "15.03.2026", "2026年3月15日"),
    ],
)
def test_a_number_matches_as_people_write_it(written):
    assert sources(f"总计{written} ok", "2436142.18 0.12349 -7.5 2026-03-15") == [(written, "output")]


@pytest.mark.parametrize("written", ["2,463,142.18", "2.5 million", "24.4万", "12.4%", "-0.12", "16.03.2026"])
def test_and_an_altered_one_does_not(written):
    assert sources(f"It is {written}.", "2436142.18 0.12349 2026-03-15") == [(written, "none")]


def test_markers_names_and_code_hold_no_numbers():
    text = "## 1. Q3\n2) See figure-1.png, the 25th, COVID-19, H2O and col_7.\n```\nx = 99\n```\nTop 5: 1,2,3"
    assert sources(text, "1 2", task="List the top 5.") == [
        ("5", "task"),
        ("1", "output"),
        ("2", "output"),
        ("3", "none"),
    ]


def test_what_the_program_only_typed_is_no_source():
    code = "n = 77\nprint('Up 15% to', len(rows))\nprint(n)"
    assert [source for _, source in sources("15%, 40, 77", "Up 15% to 40\n77", code=code)] == ["none", "output", "none"]


def test_in_a_long_output_only_a_label_or_a_summary_vouches_for_a_common_number():
    output = "\n".join(f"item{n} {n % 900}" for n in range(5000)) + "\nMean: 433.5"
    found = sources("There are 417. And item4017 has 417. The mean is 434. But item12 has 13.", output)
    assert [source for _, source in found] == ["none", "output", "output", "none"]


@pytest.fixture
def sales(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "sales.csv").write_text(SALES)
    return {"files": ["sales.csv"]}


def test_a_true_report_is_computed(sales):
    run = Solved(PROGRAM, TRUE, options=sales).run
    assert (run.evidence, {(each.source, each.step) for each in run.numbers}) == ("computed", {("output", "1.1")})
    assert conductor("runs", "rerun", run.id).returncode == 0


def test_an_invented_number_goes_back_once_and_is_then_marked(sales):
    mended = Solved(PROGRAM, ALTERED, TRUE, options=sales)
    assert ("163,142.18" in mended.told(), mended.run.evidence) == (True, "computed")
    run = Solved(PROGRAM, ALTERED, ALTERED, options=sales).run
    assert (run.ok, run.evidence, run.numbers[0].source) == (True, "claimed", "none")
    assert "nor has the task: 163,142.18" in conductor("runs", "show", run.id).stdout
    later = Solved(lambda _: "Of the 163,142.18, West has 106,142.", options={"follows": run.id}).run
    assert [each.source for each in later.numbers] == ["none", "task"]


def test_the_answer_stands_if_the_model_fails_meanwhile(sales):
    run = Solved(PROGRAM, ALTERED, options=sales).run
    assert (run.status, run.answer, run.reason) == ("answered", ALTERED, None)


def test_the_habits_of_a_notebook(tmp_path):
    with Conductor(sandbox="local", pool_size=0) as solver, solver.interpreter(out=tmp_path) as notebook:
        first = notebook.execute(
            "%matplotlib inline\nimport pandas as pd, matplotlib.pyplot as plt, warnings\n"
            "from IPython.display import display, HTML\nwarnings.warn('old', FutureWarning)\n"
            "display(pd.DataFrame({f'column_{n}': [n] for n in range(14)}).describe())\nplt.hist([1, 2, 2])"
        )
        notebook.execute("plt.title('Later')\nplt.savefig('saved.png')")
    assert (first.stderr, all(f"column_{n}" in first.stdout for n in range(14))) == ("", True)
    assert (31, 119, 180) in {colour for _, colour in Image.open(tmp_path / "saved.png").convert("RGB").getcolors(9999)}


def test_a_conversation_is_exported_as_one_inert_page(sales):
    first = Solved(PROGRAM, ALTERED, ALTERED, task="Sum <script>up</script>", options=sales).run
    svg = "```python\nopen('c.svg', 'w').write('<svg/>')\n```"
    last = Solved(svg, "Drawn: 2*3*4 ![x](http://example.org/x.png)", options={"follows": first.id}, max_rounds=2).run
    page = conductor("runs", "export", last.id, "--html").stdout
    parts = (
        "&lt;script&gt;",
        'unsourced" title',
        f'href="#step-{first.id}-1.1"',
        f'id="step-{first.id}-1.1"',
        "<details>",
    )
    assert [part for part in (*parts, 'src="data:image/svg+xml') if part not in page] == []
    assert ("<script" in page, 'src="http' in page) == (False, False)
    cells = json.loads(conductor("runs", "export", last.id, "--notebook").stdout)["cells"]
    assert "```\nDrawn: 2*3*4" in cells[-1]["source"]


def test_the_same_analysis_is_done_on_next_month_s_file(sales, tmp_path):
    run = Solved(PROGRAM, TRUE, options=sales).run
    (tmp_path / "feb.csv").write_text("region,amount\nEast,9\nWest,2\n")
    done = conductor("runs", "rerun", run.id, "--file", "feb.csv")
    assert [line.split() for line in done.stdout.splitlines()] == [
        ["Old", "New"],
        ["Total", "136142.18", "11.0"],
        ["West", "106142.13", "2.0"],
        ["East", "30000.05", "9.0"],
    ]
    (tmp_path / "feb.csv").write_text("area,amount\nEast,9\n")
    failed = conductor("runs", "rerun", run.id, "--file", "feb.csv")
    assert (failed.returncode, "KeyError" in failed.stderr) == (1, True)
    (tmp_path / "feb.txt").write_text("")
    assert "OLD=" in conductor("runs", "rerun", run.id, "--file", "feb.txt").stderr


def test_submitted_values_are_compared_and_a_retyped_result_is_named(sales, tmp_path):
    run = Solved(PROGRAM, "```python\nsubmit(share=sums['East'] / 136142.18)\n```", options=sales).run
    (tmp_path / "sales.csv").write_text("region,amount\nEast,136142.18\n")
    done = conductor("runs", "rerun", run.id, "--file", "sales.csv")
    assert (done.stdout.split()[2::2], "136142.18 typed in" in done.stderr) == (["share", "1.0"], True)
