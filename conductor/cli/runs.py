"""`conductor runs`: the stored runs."""

from __future__ import annotations

import atexit
import json
import sys
import time
from contextlib import closing
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option, Typer

from conductor import flags
from conductor.terminal import say, show, with_engine

if TYPE_CHECKING:
    from conductor.records.store import RunStore

app = Typer(help="List, show, export, resume, rerun, apply, delete and prune stored runs.", no_args_is_help=True)
RunId = Annotated[str, Argument(metavar="RUN", help="A run's id, the start of one, or last.")]


@app.command("list")
def list_runs(
    limit: Annotated[int, Option(min=1, max=10**9)] = 20,
    as_json: flags.Json = False,
    search: Annotated[
        str | None, Option(metavar="TEXT", help="Only runs with all these words in their task or answer.")
    ] = None,
) -> None:
    """List runs, the newest first."""
    summaries = _store().summaries(limit=limit, search=search)
    if as_json:
        show(json.dumps([summary.model_dump() for summary in summaries], indent=2))
        return
    if not summaries:
        say("No run matches." if search else "No runs are stored.")
    for each in summaries:
        started, task = datetime.fromtimestamp(each.started), " ".join(each.task.split())
        show(f"{each.id}  {started:%Y-%m-%d %H:%M}  {each.status:11}  {each.evidence or '-':12}  {task[:50]}")


@app.command("show")
def show_run(run_id: RunId, as_json: flags.Json = False) -> None:
    """Show a run: its rounds, its answer, and what backs it."""
    from conductor.cli.display import RunView, describe_spend

    stored = _store().load(run_id)
    if as_json:
        show((stored.run or stored.summary).model_dump_json(indent=2))
        return
    view = RunView(lambda text, style: show(text), sys.maxsize)
    show(f"Task: {stored.request.task}\n")
    for event in sorted(stored.events, key=lambda event: event.attempt):
        view.show(event)
    if not (run := stored.run):
        show(f"\nIt is {stored.summary.status}.")
        return
    if run.status == "answered":
        show(f"\nAnswer: {run.answer}")
    view.show_ending(run)
    for name, spend in run.usage.by_expert.items():
        show(f"  {name}: {describe_spend(spend)}")
    if run.backing and run.evidence != "computed":
        show(f"\nThe code behind the evidence:\n{run.backing.code}")


@app.command()
def export(
    run_id: RunId,
    out: flags.Out = None,
    notebook: Annotated[bool, Option("--notebook", help="Print it as a Jupyter notebook instead.")] = False,
    html: Annotated[bool, Option("--html", help="Print its conversation as one web page instead.")] = False,
) -> None:
    """Print a run and all its events as JSON. With --out, also write the files that it made, and a notebook."""
    from conductor.errors import InputError, needs_extra
    from conductor.inputs import require_writable
    from conductor.records.notebook import as_notebook, write_notebook

    store = _store()
    stored = store.load(run_id)
    if html and notebook:
        raise InputError("Choose one of --html and --notebook.")
    if html:
        with needs_extra("markup"):
            from conductor.export import as_html
    if not (out or notebook or html):
        return show(stored.model_dump_json(indent=2))
    require_writable(out)
    workspace = store.workspace(stored.summary.id, stored)
    if out:
        try:
            made = workspace.write_to(out, workspace.made(workspace.originals) | workspace.made())
            paths = [*made.values(), write_notebook(stored, workspace, out)]
            written = [path.relative_to(out).as_posix() for path in paths]
        except OSError as error:
            raise InputError(f"Not every file could be written to {out}: {error.strerror or error}.") from None
        say(f"Written to {out}: {', '.join(written)}", "dim")
    if html:
        return show(as_html(store, stored.summary.id))
    return show(as_notebook(stored, workspace) if notebook else stored.model_dump_json(indent=2))


@app.command()
def resume(
    run_id: RunId,
    model: flags.Model = None,
    base_url: flags.BaseUrl = None,
    sandbox: flags.Sandbox = None,
    max_rounds: flags.MaxRounds = None,
    max_tokens: flags.MaxTokens = None,
    max_cost: flags.MaxCost = None,
    max_seconds: flags.MaxSeconds = None,
    approve: flags.Approve = None,
    as_json: flags.Json = False,
) -> None:
    """Go on with a run that was cut short, repeating no finished call."""
    from conductor.cli.display import watch
    from conductor.settings import load_settings

    given = {"max_rounds": max_rounds, "max_tokens": max_tokens, "max_cost": max_cost, "max_seconds": max_seconds}
    budget: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    stored = _store().load(run_id)
    start = [event for event in stored.events if event.type == "run_started"][-1]
    if not (model or base_url or load_settings().base_url):
        base_url = start.base_url
    with_engine(
        lambda engine: watch(partial(engine.resume, stored.summary.id, budget=budget), as_json, False),
        model=model or start.model or None,
        approve=approve,
        base_url=base_url,
        sandbox=sandbox,
        dialect=start.request.dialect,
        **budget,
    )


@app.command()
def rerun(
    run_id: RunId,
    sandbox: flags.Sandbox = None,
    files: Annotated[
        list[str] | None, Option("--file", metavar="[OLD=]FILE", help="Do the analysis on this newer file. Repeatable.")
    ] = None,
    out: Annotated[Path | None, Option(help="With --file, a folder for the new charts and files.")] = None,
) -> None:
    """Execute again, with no model, what backs a run's answer."""
    if files:
        from conductor.cli.side_by_side import show_refreshed

        raise Exit(show_refreshed(with_engine(lambda engine: engine.refresh(run_id, files, out), sandbox=sandbox), out))
    holds, output = with_engine(lambda engine: engine.rerun(run_id), sandbox=sandbox)
    show(output)
    say("It backs the answer." if holds else "It does not back the answer.", "green" if holds else "red")
    raise Exit(0 if holds else 1)


@app.command()
def apply(run_id: RunId, sandbox: flags.Sandbox = None) -> None:
    """Make a run's changes to your files, merged with your own."""
    from conductor.cli.delivery import Delivery
    from conductor.engine import Engine
    from conductor.errors import InputError

    stored = _store().load(run_id)
    if not ((run := stored.run) and run.ok):
        raise InputError(f"Nothing was applied, as run {stored.summary.id} has no accepted answer.")

    async def work(engine: Engine) -> None:
        async with await engine.reopen(stored) as accepted:
            await Delivery(engine, None, applies=True)(accepted, run)

    with_engine(work, sandbox=sandbox)


@app.command()
def delete(run_ids: Annotated[list[str], Argument(metavar="RUN...")]) -> None:
    """Delete runs, with their files and notes."""
    store = _store()
    for run_id in dict.fromkeys([store.summary(given).id for given in run_ids]):
        store.delete(run_id)
        say(f"Deleted {run_id}.")


@app.command()
def prune(
    older_than: Annotated[float, Option(min=0, metavar="DAYS", help="Delete runs that started longer ago than this.")],
) -> None:
    """Delete old runs, with their files and notes, and give the space back."""
    count = _store().prune(started_before=time.time() - older_than * 86_400)
    say(f"Runs deleted: {count:,}.")


@app.command("copy")
def copy_home() -> None:
    """Copy this home's runs, files, notes and uploads from SQLite into the PostgreSQL that database_url names."""
    from conductor.errors import ConductorError, InputError
    from conductor.records.store import RunStore
    from experts import ExpertError

    if not (target := _store()).is_shared:
        raise InputError("Set database_url, or CONDUCTOR_DATABASE_URL, to the PostgreSQL database to copy into.")
    from conductor.records.shared import copying, store

    assert isinstance(target, store.SharedStore)
    try:
        with closing(RunStore(target.home)) as source:
            copied = copying.copy_home(source, target, lambda message: say(message, "yellow"))
    except ExpertError as error:
        raise ConductorError(str(error)) from error
    counts = ", ".join(f"{kind}: {copied[kind]:,}" for kind in ("runs", "notes", "uploads"))
    say(f"Copied to {target.database.place} and {target.files.place}. New {counts}.")


def _store() -> RunStore:
    from conductor.changes.transaction import undo_unfinished
    from conductor.settings import load_settings

    settings = load_settings()
    for message in undo_unfinished(settings.home):
        say(message, "yellow")
    store = settings.open_store()
    if store.is_shared:
        atexit.register(store.close)  # its copies of files go
    return store
