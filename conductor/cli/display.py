"""Shows a run in the terminal, live or from the store."""

import sys
import textwrap
from collections.abc import Awaitable, Callable
from contextlib import ExitStack

import typer

from conductor.records import events
from conductor.records.journal import Listener
from conductor.records.run import EVIDENCE_MEANS, Run, Spend
from conductor.terminal import progress_console, say, show
from experts.text import shorten

Say = Callable[[str, str | None], None]
_LIVE_CHARACTERS = 1200


async def watch(start: Callable[[Listener], Awaitable[Run]], as_json: bool, quiet: bool) -> None:
    """Show each round as it happens and then the result, also of a run that failed."""
    finished: list[events.RunFinished] = []
    view = RunView(say, _LIVE_CHARACTERS)

    def listen(event: events.Event) -> None:
        if isinstance(event, events.RunFinished):
            finished.append(event)
        elif isinstance(event, events.Notice) or not quiet:
            view.show(event)

    try:
        with ExitStack() as stack:
            if sys.stderr.isatty():
                stack.enter_context(progress_console().status("Working. Ctrl-C stops."))
            run = await start(listen)
    except BaseException:
        if finished and as_json:
            show(finished[0].run.model_dump_json(indent=2))
        if finished and finished[0].run.usage.calls and finished[0].run.stored:
            say(f"To go on from here: conductor runs resume {finished[0].run_id}", "dim")
        raise
    if as_json:
        show(run.model_dump_json(indent=2))
    elif run.status in ("answered", "no_solution"):
        say("")
        show(run.answer or "No solution")
    view.show_ending(run)
    if not run.ok:
        raise typer.Exit(1)


class RunView:
    def __init__(self, write: Say, most_characters: int) -> None:
        self._write = write
        self._most = most_characters

    def show(self, event: events.Event) -> None:
        match event:
            case events.RoundStarted():
                self._write(f"Round {event.round}", "bold")
            case events.ConductorReplied() if event.remark:
                self._block(event.remark, "dim", depth=1)
            case events.ExpertCalled():
                self._write(f"  To Expert {event.expert}:", "cyan")
                self._block(event.instruction)
            case events.ExpertReplied():
                reply = event.reply
                verb = "replied" if reply.ok else "failed"
                self._write(
                    f"  Expert {reply.expert} {verb} ({event.seconds:.2f} s):", "cyan" if reply.ok else "yellow"
                )
                self._block(reply.output)
            case events.AnswerChecked():
                verdict = "passed" if event.passed else "rejected"
                self._write(f"  The {event.source} {verdict} the answer:", "green" if event.passed else "yellow")
                self._block(event.answer)
                self._block(event.reason, "dim")
            case events.Notice():
                self._write(event.message, "yellow" if event.level == "warning" else "dim")

    def show_ending(self, run: Run) -> None:
        if not run.ok:
            self._write(f"\nNo accepted answer ({run.status}). {run.reason or ''}", "bold yellow")
        if run.answer and run.status != "answered":
            self._write("The last attempt:", None)
            self._block(run.answer)
        if run.evidence:
            style = {"claimed": "yellow", "refuted": "red"}.get(run.evidence, "green")
            self._write(f"Evidence: {run.evidence} ({EVIDENCE_MEANS[run.evidence]})", style)
        if run.backing and run.evidence == "computed":
            self._block(run.backing.code, "dim", depth=1)
        if run.backing and run.stored:
            self._write(f"Rerun it with no model: conductor runs rerun {run.id}", "dim")
        if run.files:
            self._write(f"Files made or changed: {shorten(', '.join(run.files), self._most)}", None)
        self._write(
            f"Run {run.id}: {_count(run.rounds, 'round')}, {describe_spend(run.usage)}, {run.seconds:.1f} s", "dim"
        )

    def _block(self, text: str, style: str | None = None, depth: int = 2) -> None:
        self._write(textwrap.indent(shorten(text, self._most), "  " * depth), style)


def describe_spend(spend: Spend) -> str:
    tokens = "tokens unknown" if spend.total_tokens is None else _count(spend.total_tokens, "token")
    return f"{_count(spend.calls, 'model call')}, {tokens}" + (f", ${spend.cost:.4f}" if spend.cost else "")


def _count(number: int, thing: str) -> str:
    return f"{number:,} {thing}{'' if number == 1 else 's'}"
