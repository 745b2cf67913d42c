"""The report in a terminal."""

import sys
from collections.abc import Sequence
from textwrap import indent

from rich import box
from rich.console import Console
from rich.table import Table as Grid
from rich.text import Text

from conductor.evals.report.rows import Result
from conductor.evals.report.summary import Comparison
from conductor.evals.report.tables import tables
from conductor.terminal import harmless, say, show

_MARGIN = 12


def show_tables(comparisons: Sequence[Comparison]) -> None:
    console = Console(markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else 1000)
    for comparison in comparisons:
        for table in tables(comparison):
            grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
            for number, name in enumerate(table.header):
                grid.add_column(name, justify="left" if number < table.text_columns else "right", overflow="fold")
            for row in table.rows:
                grid.add_row(*(Text(harmless(cell)) for cell in row))
            console.print(harmless(f"{comparison.title}: {table.title}".removeprefix(": ")), style="bold")
            console.print(grid)
            console.print(f"{table.note}\n" if table.note else "", style="dim")


def show_changes(comparisons: Sequence[Comparison]) -> None:
    for comparison in comparisons:
        if not (baseline := comparison.baseline):
            say("There is no baseline to compare with: that takes two strategies.")
            continue
        for summary in comparison.summaries:
            for way, changes in sorted(summary.changes.items()):
                title = f"{comparison.title}: {summary.label} {way} {len(changes):,} against {baseline.label}"
                lines = [title.removeprefix(": ")]
                for change in changes:
                    ours, theirs = change.result, change.baseline
                    lines.append(f"  {ours.id}  {_brief(ours.input, 100)}")
                    sides = [f"{side.label}: {_brief(side.answer, 40) or side.outcome}" for side in (ours, theirs)]
                    lines.append(f"    target: {_brief(ours.target, 40) or 'none'} · {' · '.join(sides)}")
                show(harmless("\n".join(lines)), end="\n\n")


def _brief(text: str, most: int) -> str:
    text = " ".join(text.split())
    return text if len(text) <= most else f"{text[: most - 1]}…"


def show_rows(results: Sequence[Result]) -> None:
    for result in results:
        backing = result.backing
        parts = {
            "Task": result.input,
            "Target": result.target,
            "Answer": result.answer,
            "Why": result.why,
            "Evidence": f"{result.evidence} ({backing.source})" if backing else result.evidence,
            "Agreement": result.agreement and str(result.agreement),
            "Working": result.explanation,
            "Code": result.code,
            "Output": backing and backing.output,
            "Run": result.run_id,
        }
        lines = [f"{result.id} · {result.label} · {result.outcome}"]
        lines += [
            f"  {name:{_MARGIN - 2}}{indent(text, ' ' * _MARGIN).strip()}" for name, text in parts.items() if text
        ]
        show(harmless("\n".join(lines)), end="\n\n")
