"""The report as one HTML page, with nothing to fetch. Its one script adds the copy buttons."""

import base64
import hashlib
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from conductor import markup
from conductor.evals.report.plots import cost_plot
from conductor.evals.report.rows import Result
from conductor.evals.report.summary import Comparison
from conductor.evals.report.tables import interval, percent, tables
from conductor.records.run import EVIDENCE_MEANS
from conductor.terminal import harmless
from experts.text import shorten

_SIGNATURE = b'<meta name="generator" content="metaconductor">'
_MOST_ROWS = 1000
_MOST_CHANGES = 200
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
    environment.filters |= {
        "prose": _typeset(markup.prose),
        "answer": _typeset(markup.answer),
        "code": _typeset(lambda source: markup.code_block(source, "python")),
    }
    script = Path(__file__).with_name("page.js").read_text(encoding="utf-8")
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
        most_changes=_MOST_CHANGES,
        markup_style=Markup(markup.STYLESHEET.read_text(encoding="utf-8")),
        script=Markup(script),
        script_hash=Markup(base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()),
    )
    return page.encode(errors="replace")


def is_our_page(path: Path) -> bool:
    with path.open("rb") as file:
        return _SIGNATURE in file.read(1000)


def _typeset(render: Callable[[str], str]) -> Callable[[str], Markup]:
    return lambda text: Markup(render(_excerpt(text)))


def _excerpt(text: str) -> str:
    return harmless(shorten(text, _MOST_CHARACTERS))
