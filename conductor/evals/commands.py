"""`conductor batch`, `conductor grade` and `conductor report`."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from conductor import flags
from conductor.errors import InputError, needs_extra
from conductor.terminal import say, with_engine

if TYPE_CHECKING:
    from collections import Counter

    from conductor.engine import Engine

_Grader = Annotated[
    str | None,
    Option(
        help="auto, exact, soft, number, math, choice, parts, named, code, tests, judge, game24, checkmate, puzzle, "
        "sonnet, a plugin's name, or a .py file."
    ),
]
_Columns = Annotated[
    list[str] | None, Option("--column", metavar="ROLE=NAME", help="Name a column, as in input=Frage. Repeat it.")
]


def batch(
    file: Annotated[
        str,
        Argument(
            help="A file of tasks; or everyday, gsm8k, math500, humaneval, mbpp, quixbugs, dabench, paper:TASK "
            "or generate:KIND:N."
        ),
    ],
    more: Annotated[list[str] | None, Argument(hidden=True, metavar="")] = None,
    out: Annotated[Path | None, Option(help="The results file; NAME.results.jsonl unless set.")] = None,
    strategy: Annotated[list[str] | None, Option(help="One or more strategies, or all.")] = None,
    grader: _Grader = None,
    concurrency: Annotated[int, Option(min=1, max=10_000, help="How many tasks run at once.")] = 8,
    limit: Annotated[int | None, Option(min=1, max=10**9, help="Take only the first N tasks.", metavar="N")] = None,
    repeats: Annotated[int, Option(min=1, max=1000, metavar="N", help="Run each task this many times.")] = 1,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster.")] = None,
    columns: _Columns = None,
    check: Annotated[Path | None, Option(help="A Python file with check(answer), for tasks with no check.")] = None,
    wait: Annotated[
        float, Option(min=0, max=10**6, metavar="SECONDS", help="How long to wait for a model or sandbox that is down.")
    ] = 120,
    models: Annotated[list[str] | None, Option("--model", help="A model, as in solve. Repeat it to compare.")] = None,
    base_url: flags.BaseUrl = None,
    sandbox: flags.Sandbox = None,
    self_check: flags.SelfCheck = None,
    attempts: flags.Attempts = None,
    dialect: flags.Dialect = None,
    instructions: flags.Instructions = None,
    max_rounds: flags.MaxRounds = None,
    max_tokens: flags.MaxTokens = None,
    max_cost: flags.MaxCost = None,
    max_seconds: flags.MaxSeconds = None,
    store: flags.Store = None,
    approve: flags.Approve = None,
) -> None:
    """Solve and grade many tasks. The same command resumes."""
    from conductor.evals.launch import Order, models_in_turn, run_batch, split_arguments

    source, strategies = split_arguments([file, *(more or ())], strategy or [])
    order = Order(source, out, strategies, grader, concurrency, limit, scheduler, columns or [], check, wait, repeats)
    run = partial(
        with_engine,
        partial(run_batch, order),
        base_url=base_url,
        sandbox=sandbox,
        self_check=self_check,
        attempts=attempts,
        dialect=dialect,
        instructions=instructions,
        max_rounds=max_rounds,
        max_tokens=max_tokens,
        max_cost=max_cost,
        max_seconds=max_seconds,
        store=store,
        approve=approve,
    )
    errors = sum(run(model=model)["error"] for model in models_in_turn(models or [], source))
    raise Exit(1 if errors else 0)


def grade(
    file: Annotated[str, Argument(help="Rows with input, target and output, or a batch's results.")],
    grader: _Grader = None,
    out: Annotated[Path | None, Option(help="The graded rows; standard output unless set.")] = None,
    columns: _Columns = None,
    sandbox: flags.Sandbox = None,
) -> None:
    """Grade stored answers. Only the judge grader uses a model."""
    from contextlib import aclosing

    from conductor.evals.columns import ANSWER_ROLES, Columns
    from conductor.evals.marking import Marker
    from conductor.evals.regrade import regrade

    async def work(engine: Engine) -> Counter[str]:
        async with aclosing(Marker(engine.sandbox, engine.judge)) as marker:
            return await regrade(file, Columns(ANSWER_ROLES, columns or ()), grader, out, marker, engine.secrets)

    raise Exit(1 if with_engine(work, sandbox=sandbox)["error"] else 0)


def report(
    results: Annotated[list[Path], Argument(help="Files that batch or grade wrote.")],
    baseline: Annotated[str | None, Option(help="The strategy to compare with; standard unless set.")] = None,
    by: Annotated[str | None, Option(metavar="FIELD", help="Compare apart for each value of this field.")] = None,
    wrong: Annotated[bool, Option("--wrong", help="List the rows that are not correct, with their code.")] = False,
    changed: Annotated[
        bool, Option("--changed", help="List the tasks that each strategy gained or lost against the baseline.")
    ] = False,
    html: Annotated[Path | None, Option(help="Also write a self-contained page.")] = None,
    csv: Annotated[Path | None, Option(help="Write the rows for a spreadsheet; with --wrong, only those.")] = None,
) -> None:
    """Compare strategies, and list the answers that differ from their targets."""
    from conductor.evals.outputs import has_content, replacing, require_apart
    from conductor.evals.report.rows import read_results, to_review
    from conductor.evals.report.spreadsheet import to_csv
    from conductor.evals.report.summary import compare
    from conductor.evals.report.text import show_rows, show_tables

    rows = read_results(results, by)
    comparisons, review = compare(rows, baseline), to_review(rows)
    files = {}
    if html:
        with needs_extra("eval"):
            from conductor.evals.report.page import is_our_page, to_page
        require_apart(html, results)
        if has_content(html) and not is_our_page(html):
            raise InputError(f"{html} exists, and is not an earlier report. Name another file.")
        files[html] = to_page(comparisons, review, [path.name for path in results])
    if csv:
        require_apart(csv, [*results, *files])
        files[csv] = to_csv(review if wrong else rows)
        if has_content(csv) and csv.read_bytes() != files[csv]:
            raise InputError(f"{csv} exists, and may hold your own work. Remove it, or name another file.")
    for path, content in files.items():
        with replacing(path) as written:
            written.write(content)
    if wrong and not csv:
        show_rows(review)
    else:
        show_tables(comparisons)
    if changed:
        from conductor.evals.report.text import show_changes

        show_changes(comparisons)
    if wrong or review:
        say(f"Rows that are not correct: {len(review):,}." + ("" if wrong else " List them with --wrong."))
    for path in files:
        say(f"Wrote {path}.")
