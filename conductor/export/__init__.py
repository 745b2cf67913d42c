"""A conversation as one HTML file, which runs nothing and fetches nothing."""

import base64
from collections.abc import Callable, Iterator
from datetime import datetime
from html import escape
from pathlib import Path, PurePosixPath

from conductor import markup
from conductor.markup.numbers import with_numbers
from conductor.records.events import ExpertCalled, ExpertReplied
from conductor.records.run import EVIDENCE_MEANS, Run, TracedNumber
from conductor.records.store import RunStore
from conductor.records.stored import StoredRun, UnknownRunError
from conductor.wording import describe_agreement, describe_unsourced
from experts.text import fences, find_code
from sandbox.files.contents import LostContentError

_PICTURES = {".png": "png", ".jpg": "jpeg", ".jpeg": "jpeg", ".gif": "gif", ".webp": "webp", ".svg": "svg+xml"}
_LARGEST_PICTURE = 20 << 20
_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
<title>{title}</title>
<style>{style}</style>
<main>{turns}</main>
</html>
"""


def as_html(store: RunStore, run_id: str, owner: str | None = None, discreet: Callable[[str], str] = str) -> str:
    """That run, after those that it follows. `discreet` edits our own messages, which may name this machine's paths."""
    runs = [store.load(run_id, owner)]
    try:
        while earlier := runs[-1].request.follows:
            runs.append(store.load(earlier, owner))
    except UnknownRunError:  # they have been deleted
        pass
    for each in runs:
        each.summary.model = discreet(each.summary.model)
        if each.run and each.run.reason:
            each.run.reason = discreet(each.run.reason)
        for reply in (event.reply for event in each.events if isinstance(event, ExpertReplied) and not event.reply.ok):
            reply.output = discreet(reply.output)
    style = "".join(
        path.read_text(encoding="utf-8")
        for path in (markup.COLOURS, Path(__file__).with_name("page.css"), markup.STYLESHEET)
    )
    turns = "".join(f"<article>{''.join(_turn(store, each))}</article>" for each in reversed(runs))
    return _PAGE.format(title=escape(runs[-1].request.task[:80]), style=style, turns=turns)


def _turn(store: RunStore, stored: StoredRun) -> Iterator[str]:
    request, run, summary = stored.request, stored.run, stored.summary
    facts = [
        f"{datetime.fromtimestamp(summary.started):%Y-%m-%d %H:%M}",
        summary.model,
        *(f.name for f in request.files),
    ]
    yield f'<p class="facts">{escape(" · ".join(facts))}</p><div class="rich task">{markup.prose(request.task)}</div>'
    if run is None:
        yield f'<p class="bad">It is {summary.status}.</p>'
        return
    yield from _result(run)
    files = store.workspace(run.id, stored).outputs()
    for name in files:
        try:
            if (kind := _PICTURES.get(PurePosixPath(name).suffix.lower())) and files[
                name
            ].stat().st_size <= _LARGEST_PICTURE:
                data = base64.b64encode(files[name].read_bytes()).decode()
                yield f'<img alt="{escape(name)}" src="data:image/{kind};base64,{data}">'
        except LostContentError:
            yield f'<p class="bad">{escape(name)} is lost.</p>'
    if run.files:
        yield f'<p class="facts">Files made: {escape(", ".join(run.files))}</p>'
    yield from _steps(stored)


def _result(run: Run) -> Iterator[str]:
    def link(number: TracedNumber, text: str) -> str:
        place = _anchor(run.id, number.step or "")
        return f'<a class="traced" href="#{place}" title="{escape(number.line or "")}">{text}</a>'

    if not run.ok:
        yield f'<p class="bad">No accepted answer. {escape(run.reason or "")}</p>'
    if run.answer and run.language:
        yield markup.code_block(run.answer, run.language)
    elif run.answer:
        yield f'<div class="rich answer">{with_numbers(markup.answer(run.answer), run.numbers, link)}</div>'
    if run.evidence:
        meaning = (run.backing and run.backing.summary) or EVIDENCE_MEANS[run.evidence]
        yield f'<p><b class="{run.evidence}">{run.evidence}</b>: {escape(meaning)}</p>'
    if unsourced := describe_unsourced(run):
        yield f'<p class="bad">{escape(unsourced)}</p>'
    if run.agreement:
        yield f"<p>{escape(describe_agreement(run.agreement))}</p>"
    if run.explanation and not any(fence.tag for fence in fences(run.explanation)):  # its code is among the steps
        yield f'<div class="rich">{markup.prose(run.explanation)}</div>'
    if run.diff and run.diff.strip() != (run.answer or "").strip():
        yield markup.code_block(run.diff, "diff")


def _steps(stored: StoredRun) -> Iterator[str]:
    """A browser unfolds a step when a link leads into it."""
    winner = stored.winner
    asked = {event.step: event.instruction for event in stored.events if isinstance(event, ExpertCalled)}
    replies = [event for event in stored.events if isinstance(event, ExpertReplied) and event.attempt == winner]
    for number, event in enumerate(replies, 1):
        sent, reply = asked[event.step], event.reply
        title = f"Step {number}: Expert {reply.expert}{'' if reply.ok else ', which failed'}"
        yield f"<details><summary>{escape(title)}</summary>"
        yield markup.code_block(find_code(sent) or sent, "python" if find_code(sent) else "")
        yield f'<pre class="code" id="{_anchor(stored.summary.id, event.step)}">{escape(reply.output)}</pre></details>'


def _anchor(run_id: str, step: str) -> str:
    return escape(f"step-{run_id}-{step}")
