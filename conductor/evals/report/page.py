"""The report as one HTML page, with no script and nothing to fetch."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from conductor.evals.report.plots import cost_plot
from conductor.evals.report.rows import Result
from conductor.evals.report.summary import Comparison
from conductor.evals.report.tables import interval, percent, tables
from conductor.records.run import EVIDENCE_MEANS
from conductor.terminal import harmless
from experts.text import shorten

_SIGNATURE = b'<meta name="generator" content="metaconductor">'
_MOST_ROWS = 1000
_MOST_CHARACTERS = 4000


def to_page(comparisons: Sequence[Comparison], review: Sequence[Result], sources: Sequence[str]) -> bytes:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"percent": percent, "interval": interval, "excerpt": _excerpt, "count": "{:,}".format}
    summaries = [summary for comparison in comparisons for summary in comparison.summaries]
    results = [result for summary in summaries for result in summary.results]
    labels = dict.fromkeys(summary.label for summary in summaries)
    page = environment.get_template("page.html").render(
        comparisons=comparisons,
        tables=tables,
        cost_plot=cost_plot,
        numbers={label: number for number, label in enumerate(labels, 1)},
        sources=sources,
        models=sorted({result.model for result in results} - {""}),
        results=len(results),
        review=review[:_MOST_ROWS],
        to_review=len(review),
        outcomes=Counter(result.outcome for result in review[:_MOST_ROWS]),
        means=EVIDENCE_MEANS,
    )
    return page.encode(errors="replace")


def is_our_page(path: Path) -> bool:
    with path.open("rb") as file:
        return _SIGNATURE in file.read(1000)


def _excerpt(text: str) -> str:
    return harmless(shorten(text, _MOST_CHARACTERS))
