"""Shows a run in the terminal, live or from the store."""

import re
import sys
import textwrap
from collections.abc import Awaitable, Callable

import typer

from conductor.records import events
from conductor.records.journal import Listener, TextListener
from conductor.records.run import EVIDENCE_MEANS, Run, Spend
from conductor.terminal import end_line, progress_console, say, show, spinning, write
from conductor.transcript import Heading, Part, ReplyBegins, ReplyEnds, Transcript
from conductor.wording import describe_agreement, describe_attempt, describe_dissent, describe_unsourced, is_disputed
from experts import Reply
from experts.text import shorten

Say = Callable[[str, str | None], None]
_LIVE_CHARACTERS = 1200
_BINARY_PATCH = re.compile(r"^GIT binary patch\n(?:(?:literal|delta) \d+\n(?:\S+\n)+\n)+", re.MULTILINE)


async def watch(
    start: Callable[[Listener, TextListener | None], Awaitable[Run]],
    as_json: bool,
    quiet: bool,
    deliver: Callable[[Run], Awaitable[None]] | None = None,
) -> None:
    """Show each round as it is written and then the result, also of a run that failed."""
    finished: list[events.RunFinished] = []
    view = _LiveView()

    def listen(event: events.Event) -> None:
        if isinstance(event, events.RunFinished):
            finished.append(event)
        if isinstance(event, events.Notice) or not quiet:
            view.show(event)

    try:
        with view:
            run = await start(listen, None if quiet else view.show)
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
    if deliver:
        await deliver(run)
    if not run.ok:
        raise typer.Exit(1)


class RunView:
    def __init__(self, write: Say, most_characters: int) -> None:
        self._write = write
        self._most = most_characters
        self._transcript = Transcript()

    def show(self, item: events.Event | events.TextWritten) -> None:
        for part in self._transcript.add(item):
            self._show(part)

    def _show(self, part: Part) -> None:
        match part:
            case Heading():
                self._write(part.text, "bold")
            case events.ConductorReplied():
                self._block(part.remark, "dim", depth=1)
            case events.ExpertCalled():
                self._titled(f"  To Expert {part.expert}", part.instruction, "cyan")
            case events.ExpertReplied(reply=reply):
                title = f"  Expert {reply.expert} {'replied' if reply.ok else 'failed'} ({part.seconds:.2f} s)"
                self._titled(title, reply.output, "cyan" if reply.ok else "yellow")
            case events.AnswerChecked(source="examples" | "trial"):
                self._titled(f"  Ran the code. {part.summary}".removesuffix("."), part.answer, _colour(part))
                self._block(part.reason.removeprefix(part.summary).strip(), "dim")
            case events.AnswerChecked():
                title = f"  The {part.source} {'passed' if part.passed else 'rejected'} the answer"
                self._titled(title, part.answer, _colour(part))
                self._block(part.reason, "dim")
            case events.ApprovalDecided():
                self._write(
                    f"  The call to Expert {part.expert} was {'approved' if part.approved else 'refused'}.", "yellow"
                )
            case events.AttemptFinished():
                self._titled(describe_attempt(part), part.answer or "", "bold")
            case events.Notice():
                self._write(part.message, "yellow" if part.level == "warning" else "dim")

    def show_ending(self, run: Run) -> None:
        if not run.ok:
            self._write(f"\nNo accepted answer ({run.status}). {run.reason or ''}", "bold yellow")
        if run.answer and run.status != "answered":
            is_code = run.backing and run.backing.source == "examples"  # it may be right, and the example wrong
            self._write(f"The nearest attempt:\n{run.answer}" if is_code else "The last attempt:", None)
            self._block("" if is_code else run.answer)
        if run.explanation and self._transcript.has_shown(run.explanation):
            self._write("Explanation: as written above", None)
        elif run.explanation:
            self._write(f"Explanation:\n{textwrap.indent(run.explanation, '  ')}", None)
        if run.diff and run.diff.strip() != (run.answer or "").strip():
            self._write("Changes to the attached files:", None)
            self._show_diff(run.diff)
        if run.total_diff:
            self._write("Earlier turns' changes are not applied yet. --diff and --apply include them.", "dim")
        if run.evidence:
            style = {"claimed": "yellow", "refuted": "red"}.get(run.evidence, "green")
            summary = run.backing.summary if run.backing else ""
            meaning = f". {summary}" if summary else f" ({EVIDENCE_MEANS[run.evidence]})"
            self._write(f"Evidence: {run.evidence}{meaning}", style)
        if unsourced := describe_unsourced(run):
            self._write(unsourced, "bold red")
        if run.backing and run.evidence == "computed" and not self._transcript.has_shown(run.backing.code):
            self._block(run.backing.code, "dim", depth=1)
        if run.agreement:
            self._write(describe_agreement(run.agreement), "bold red" if is_disputed(run.agreement) else "green")
            for heading, text in describe_dissent(run.agreement):
                self._titled(f"  {heading}", text, "yellow")
        if run.backing and run.stored:
            self._write(f"Rerun it with no model: conductor runs rerun {run.id}", "dim")
        if run.files:
            places = [run.saved.get(name, name) for name in run.files]
            self._write(f"Files made or changed: {shorten(', '.join(places), self._most)}", None)
        self._write(
            f"Run {run.id}: {_count(run.rounds, 'round')}, {describe_spend(run.usage)}, {run.seconds:.1f} s", "dim"
        )

    def _show_diff(self, diff: str) -> None:
        lines = _BINARY_PATCH.sub("(binary, or not UTF-8)\n", diff).removesuffix("\n").split("\n")
        most = self._most // 3
        for line in lines[:most]:
            self._write(shorten(line.rstrip("\r"), self._most), {"+": "green", "-": "red", "@": "cyan"}.get(line[:1]))
        if len(lines) > most:
            self._write(f"{len(lines) - most:,} more lines. `conductor runs show` has them.", "dim")

    def _titled(self, title: str, text: str, style: str) -> None:
        self._write(f"{title}:" if text else title, style)
        self._block(text)

    def _block(self, text: str, style: str | None = None, depth: int = 2) -> None:
        if text:
            self._write(textwrap.indent(shorten(text, self._most), "  " * depth), style)


class _LiveView(RunView):
    """Also shows replies as they are written. A spinner would draw over their last line, so it runs between them."""

    def __init__(self) -> None:
        super().__init__(say, _LIVE_CHARACTERS)
        self._spinner = progress_console().status("Working. Ctrl-C stops.") if sys.stderr.isatty() else None
        self._margin = ""

    def __enter__(self) -> None:
        spinning.set(self._spin)
        self._spin(True)

    def __exit__(self, *failure: object) -> None:
        end_line()
        self._spin(False)

    def _show(self, part: Part) -> None:
        match part:
            case ReplyBegins(expert):
                self._spin(False)
                if expert:
                    say(f"  Expert {expert} writes:", "cyan")
                self._margin = "    " if expert else "  "
                write(self._margin)
            case str():
                write(part.replace("\n", f"\n{self._margin}"), "dim")
            case ReplyEnds():
                end_line()
                self._spin(True)
            case events.ExpertCalled(expert="User") | events.ExpertReplied(reply=Reply(expert="User")):
                self._spin(isinstance(part, events.ExpertReplied))  # it would draw over what they type
                super()._show(part)
            case _:
                super()._show(part)

    def _spin(self, on: bool) -> None:
        if self._spinner:
            (self._spinner.start if on else self._spinner.stop)()


def describe_spend(spend: Spend) -> str:
    tokens = "tokens unknown" if spend.total_tokens is None else _count(spend.total_tokens, "token")
    return f"{_count(spend.calls, 'model call')}, {tokens}" + (f", ${spend.cost:.4f}" if spend.cost else "")


def _colour(check: events.AnswerChecked) -> str:
    return "green" if check.passed else "yellow"


def _count(number: int, thing: str) -> str:
    return f"{number:,} {thing}{'' if number == 1 else 's'}"
