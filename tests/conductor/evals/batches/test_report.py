import csv
import json
import re
import shutil
from pathlib import Path

import pytest
from scipy import stats

from conductor.evals.report.intervals import mcnemar, paired_difference, proportion

HOSTILE = "</pre><script>document.title='owned'</script><img src=x>\x1b[2J[bold]" + "w" * 300


def result(number, strategy, verdict, **more):
    usage = {"calls": 2, "prompt_tokens": 90, "completion_tokens": 10, "cost": 0.01}
    text = HOSTILE if number == 6 else f"task {number}"
    row = {"id": number, "input": text, "target": "1", "answer": "2", "usage": usage, "seconds": 3}
    return row | {"strategy": strategy, "verdict": verdict, "status": "answered", "evidence": "claimed"} | more


def write(name, *rows):
    Path(name).write_text("".join(json.dumps(row) + "\n" for row in rows))


def lines(text):
    return [" ".join(line.split()) for line in text.splitlines()]


@pytest.fixture
def results():
    backing = {"source": "Python", "code": "print(1 + 1)", "output": "2"}
    computed = {"evidence": "computed", "backing": backing, "experts": ["Python", "Python"]}
    write(
        "r.jsonl",
        *(result(number, "standard", "correct" if number in (0, 6) else "wrong") for number in range(9)),
        *(result(number, "conductor", "correct", **computed) for number in range(6)),
        result(6, "conductor", "wrong", **computed, target="=1+1", answer="-5"),
        result(7, "conductor", "wrong", status="no_solution", answer=None, evidence=None, target="1/2"),
        result(8, "conductor", "error", status="failed", evidence=None, usage=None, seconds=None),
        result(9, "conductor", "undecided", detail="there is no target"),
    )


@pytest.mark.parametrize(("hits", "count"), [(0, 1), (7, 20), (300, 300), (5000, 17959)])
def test_the_statistics_agree_with_scipy(hits, count):
    test = stats.binomtest(hits, count)
    assert proportion(hits, count)[1:] == pytest.approx(tuple(test.proportion_ci(method="wilson")), abs=1e-9)
    assert mcnemar(hits, count - hits) == pytest.approx(test.pvalue)


@pytest.mark.parametrize(("gain", "loss"), [(0.3, 0.05), (0.1, 0.1), (0.02, 0)])
def test_the_paired_interval_covers_the_true_difference(gain, loss):
    outcomes = [(gained, lost, 40 - gained - lost) for gained in range(41) for lost in range(41 - gained)]
    intervals = {outcome: paired_difference(*outcome[:2], 40) for outcome in outcomes}
    covering = [outcome for outcome, (_, low, high) in intervals.items() if low <= gain - loss <= high]
    assert stats.multinomial(40, [gain, loss, 1 - gain - loss]).pmf(covering).sum() > 0.94
    assert intervals[12, 2, 26][1:] == pytest.approx((10 / 42 - 0.1722, 10 / 42 + 0.1722), abs=1e-3)


def test_the_tables(conductor, results):
    shown = lines(conductor("report r.jsonl").out)
    assert "conductor 66.7% 35.4–87.9 10 6 1 1 1 1" in shown
    assert "conductor +44.4 -9.2 to +81.9 9 5 1 0.219 10 10 1.00×" in shown
    assert "conductor 86% (6/7) –" in shown
    assert "standard 2.0 100 $0.0100 3.0 $0.0900" in shown
    assert "conductor Python 100% (6/6) 100% (1/1)" in shown
    assert "standard -44.4" in " ".join(lines(conductor("report r.jsonl --baseline conductor").out))
    assert conductor("report r.jsonl --baseline cot").status == 2


def test_agreement_written_tokens_and_unaccepted_answers(conductor):
    def ours(number, verdict, agreeing, attempts, **more):
        votes = {"attempts": attempts, "agreeing": agreeing}
        return result(
            number, "conductor", verdict, agreement=votes, usage={"calls": 2, "completion_tokens": 25}, **more
        )

    write(
        "r.jsonl",
        *(result(number, "cot", "wrong") for number in range(6)),
        result(7, "cot", "wrong", usage={"calls": 1, "completion_tokens": 9000}),  # no pair, so not in the ratio
        ours(0, "correct", 2, 2),
        ours(1, "correct", 2, 2),
        ours(2, "wrong", 2, 3, explanation="Half of four."),
        ours(3, "correct", 1, 3),
        result(4, "conductor", "correct", status="exhausted", usage=None),
        result(5, "conductor", "correct", evidence="refuted", usage=None),
    )
    shown = lines(conductor("report r.jsonl --baseline cot --html r.html --csv r.csv").out)
    assert "conductor 50.0% 18.8–81.2 6 3 1 0 0 2" in shown
    assert any(line.startswith("conductor +50.0") and line.endswith(" 25 10 2.50×") for line in shown)
    assert {"conductor 2 or more 67% (2/3) 20.8–93.9", "conductor 2 of 2 100% (2/2) 34.2–100.0"} <= set(shown)
    page = Path("r.html").read_text()
    assert all(text in page for text in ("Accuracy by agreement", "2.50×", "ended refuted", "Half of four."))
    with Path("r.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = {row["id"]: row for row in csv.DictReader(file) if row["strategy"] == "conductor"}
    assert [rows["2"][name] for name in ("attempts", "agreeing", "written_tokens")] == ["3", "2", "25"]
    assert [rows[id]["outcome"] for id in "45"] == ["unaccepted"] * 2


def test_the_tasks_gained_and_lost_are_listed(conductor, results):
    shown = lines(conductor("report r.jsonl --changed --html r.html").out)
    gained, lost = (shown.index(f"conductor {change} against standard") for change in ("gained 5", "lost 1"))
    assert shown[gained + 1 : gained + 11 : 2] == [f"{number} task {number}" for number in range(1, 6)]
    assert shown[lost + 2] == "target: =1+1 · conductor: -5 · standard: 2"
    assert re.findall(r"gained \d|lost \d|(?<=<b>Task )\d", Path("r.html").read_text()) == [
        "gained 5",
        *"12345",
        "lost 1",
        "6",
    ]


def test_a_rejected_answer_is_shown_with_the_users_check_and_not_its_harness(conductor):
    harness = "CHECK = (\n    'def check(answer):\\n'\n    '    return False'\n)\nimport linecache"
    refuted = {"status": "exhausted", "evidence": "refuted", "answer": None, "output": "none of them"}
    write("r.jsonl", result(1, "cot", "wrong", **refuted, backing={"source": "check", "code": harness, "output": "no"}))
    shown = lines(conductor("report r.jsonl --wrong --html r.html").out)
    assert {"1 · cot · rejected", "Answer none of them", "Code def check(answer):"} <= set(shown)
    assert "linecache" not in "".join(shown) + Path("r.html").read_text()


def test_the_page_typesets_tasks_answers_and_working(conductor):
    texts = {"input": r"Halve $x^2$, for $5 or $6.", "target": r"\frac{1}{2}", "answer": "sqrt(2)"}
    write("r.jsonl", result(1, "cot", "wrong", **texts, explanation="**So**\n\n| a |\n|---|\n| 1 |"))
    conductor("report r.jsonl --html r.html")
    page = Path("r.html").read_text()
    assert all(part in page for part in ("<msup>", "for $5 or $6.", "<mfrac>", "<msqrt>", "<strong>So", "<td>1</td>"))


def test_an_unknown_cost_is_not_zero(conductor):
    unpriced = result(2, "cot", "correct", usage={"calls": 2, "cost": None})
    write("r.jsonl", result(1, "cot", "correct"), unpriced, result(1, "standard", "correct"))
    assert "cot 2.0 50 – 3.0 –" in lines(conductor("report r.jsonl --html r.html").out)
    assert "Tokens per task" in Path("r.html").read_text()


def test_files_are_pooled_unless_they_repeat_tasks(conductor):
    write("a.jsonl", result(1, "cot", "correct", topic="sums"))
    write("b.jsonl", result(2, "cot", "wrong", topic="roots"))
    write("c.jsonl", result(1, "cot", "wrong"))
    assert re.search(r"cot +50\.0%", conductor("report a.jsonl b.jsonl").out)
    assert re.search(r"cot · a +100\.0%", conductor("report a.jsonl c.jsonl").out)
    assert "roots: Accuracy" in conductor("report a.jsonl b.jsonl --by topic").out


def test_wrong_rows_come_with_their_code_and_the_best_evidence_first(conductor, results):
    first = conductor("report r.jsonl --wrong").out.partition("\n\n")[0]
    assert {"Target =1+1", "Answer -5", "Evidence computed (Python)", "Code print(1 + 1)"} <= set(lines(first))
    assert "\x1b" not in first


def test_cells_stay_text_in_a_spreadsheet(conductor, results):
    conductor("report r.jsonl --wrong --csv w.csv")
    with Path("w.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["outcome"] for row in rows] == ["wrong"] * 8 + ["no answer", "error"]
    assert [rows[0][name] for name in ("input", "target", "answer", "code")] == [HOSTILE, "'=1+1", "-5", "print(1 + 1)"]
    assert rows[8]["target"] == "'1/2"


def test_only_an_earlier_page_is_replaced(conductor, results):
    Path("mine").write_text("my work")
    flags = ["--html r.html", "--html r.html", "--html mine", "--csv mine", "--html r.jsonl", "--html x --csv x"]
    assert [conductor(f"report r.jsonl {flag}").status for flag in flags] == [0, 0, 2, 2, 2, 2]
    assert Path("mine").read_text() == "my work"


@pytest.mark.browser
@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_the_page_fetches_nothing_keeps_text_as_text_and_fits_a_phone(conductor, results):
    from playwright.sync_api import sync_playwright

    conductor("report r.jsonl --html r.html")
    address, fetched = Path("r.html").absolute().as_uri(), []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 360, "height": 800})
        page.on("request", lambda request: fetched.append(request.url))
        page.goto(address, timeout=120_000)
        assert fetched == [address]
        assert [page.locator(selector).count() for selector in ("script, img", ".bar", ".mark")] == [1, 2, 2]
        assert "<script>" in page.locator("#review .given").first.inner_text()
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        page.evaluate("() => { navigator.clipboard.writeText = async (text) => { window.copied = text } }")
        page.get_by_role("button", name="Copy the code").click(timeout=120_000)
        assert page.evaluate("window.copied") == "print(1 + 1)"
        page.uncheck("#show-wrong", timeout=120_000)
        assert page.locator("article:visible").count() == 2


@pytest.mark.parametrize(("strategies", "is_plotted"), [(["cot"], False), (["cot", "standard"], True)])
def test_cost_is_plotted_only_where_there_is_something_to_compare(conductor, strategies, is_plotted):
    pytest.importorskip("jinja2")
    write("r.jsonl", *(result(1, strategy, "correct") for strategy in strategies))
    assert conductor("report r.jsonl --html r.html").status == 0
    assert ("Accuracy against cost" in Path("r.html").read_text()) == is_plotted
