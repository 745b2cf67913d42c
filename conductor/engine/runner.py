"""Takes a session from its start to its stored result, however it ends."""

import asyncio
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from conductor.changes.diff import is_editing, shown_diff
from conductor.engine.direct import call_directly
from conductor.errors import SandboxIsBackError, UnreachableError, unreachable
from conductor.records.events import CodeExecuted, ExpertCalled, Notice, RoundStarted, RunStarted
from conductor.records.run import Request, Run
from conductor.records.run_files import SAVED
from conductor.records.stored import StoreError
from conductor.session import Session
from conductor.session.approval import Waiting
from conductor.session.outcome import Outcome
from conductor.strategies import STRATEGIES
from conductor.strategies.attempts import Attempts
from conductor.strategies.strategy import Strategy
from experts.models import ModelError
from sandbox import SandboxError, SandboxUnavailableError
from sandbox.files.contents import LostContentError

_CANCELLED = "It was cancelled."


@dataclass
class _Delivered:
    files: list[str] = field(default_factory=list)
    saved: Mapping[str, Path] = field(default_factory=dict)
    diff: str = ""
    total_diff: str = ""


async def run_session(session: Session, notices: Sequence[Notice], copies_outputs: bool) -> Run:
    """With `copies_outputs`, what a stored run made can be opened in its folder."""
    _start(session, notices)
    finish = partial(_finish, session, copies_outputs)
    try:
        outcome = await _despite_outages(session)
    except Waiting as waiting:
        return await finish(Outcome("waiting", reason=str(waiting), approval=waiting.call))
    except LostContentError as error:
        return await finish(replace(session.best, status="failed", reason=str(error)))
    except (ModelError, SandboxError) as error:
        failure: UnreachableError = unreachable(error)
        failed = replace(session.best, status="failed", reason=str(error))
        failure.run = await finish(replace(failed, unreachable="model" if isinstance(error, ModelError) else "sandbox"))
        raise failure from None
    except SandboxIsBackError:
        raise
    except asyncio.CancelledError:
        await finish(replace(session.best, status="cancelled", reason=_CANCELLED))
        raise
    except StoreError as error:
        if session.journal.hold and session.journal.hold.is_patient:
            raise  # its order stands, so it goes on once the store is back
        await finish(replace(session.best, status="failed", reason=str(error)))
        raise
    except Exception as error:
        await finish(replace(session.best, status="failed", reason=repr(error)))
        raise
    return await finish(outcome)


async def record_unstarted(session: Session, notices: Sequence[Notice], outcome: Outcome) -> Run:
    _start(session, notices)
    return await _record(session, outcome, _Delivered())


def _start(session: Session, notices: Sequence[Notice]) -> None:
    url = session.settings.base_url
    plain_url = url if url and "@" not in url and "?" not in url else None
    session.journal.emit(RunStarted(request=session.request, model=_model_name(session), base_url=plain_url))
    for notice in notices:
        session.journal.emit(notice)
    if (before := session.tests_before) and before.summary:
        session.journal.emit(Notice(message=before.summary))


async def _despite_outages(session: Session) -> Outcome:
    try:
        return await _within_budget(session)
    except SandboxError as error:
        journal = session.journal
        if journal.hold and journal.hold.await_sandbox and not isinstance(error, SandboxUnavailableError):
            journal.warn(f"The run waits up to five minutes for its sandbox, which failed. {error}")
            if await journal.flush():  # going on takes all its events for stored
                await journal.hold.await_sandbox(error)
        raise


async def _within_budget(session: Session) -> Outcome:
    if session.request.expert:
        return await call_directly(session, session.request.expert)
    attempts = Attempts(session, strategy_of(session.request))
    try:
        async with asyncio.timeout(session.budget.max_seconds) as limit:
            outcome = await attempts.solve()
    except TimeoutError:
        if not limit.expired():
            raise
        outcome = replace(session.best, reason=f"The budget of {session.budget.max_seconds:g} s is spent.")
    await attempts.keep_winners_files()
    return outcome


def _model_name(session: Session) -> str:
    return session.get_model().name if session.has_model else ""


def strategy_of(request: Request) -> Strategy:
    assert request.strategy, "the engine fills it in"
    return STRATEGIES[request.strategy]


async def _finish(session: Session, copies_outputs: bool, outcome: Outcome) -> Run:
    workspace, delivered = session.workspace, _Delivered()
    if outcome.tested in workspace.state.tested:
        workspace.update(ending=outcome.tested)
    delivered.files = list(workspace.made())
    try:
        await session.store_variables(workspace)
        with _warning(session, "The record of the run's files could not be stored"):
            workspace.save()
        with _warning(session, "The diff could not be made"):
            await _add_diffs(session, delivered)
        saved = session.settings.home / "runs" / session.request.id / SAVED
        out = session.request.out or (saved if copies_outputs and session.journal.is_stored else None)
        if out and delivered.files:
            with _warning(session, f"Not every file could be written to {out}"):
                made = workspace.made(workspace.originals) if session.request.out else {}
                delivered.saved = await asyncio.to_thread(workspace.write_to, out, made | workspace.made())
    except asyncio.CancelledError:
        await _record(session, replace(outcome, status="cancelled", reason=_CANCELLED), delivered)
        raise
    return await _record(session, outcome, delivered)


async def _add_diffs(session: Session, delivered: _Delivered) -> None:
    workspace = session.workspace
    if is_editing(session.request, workspace, result := workspace.result):
        delivered.diff = await shown_diff(session, workspace.base, result)
        if workspace.base != workspace.originals:
            total = await shown_diff(session, workspace.originals, result)
            delivered.total_diff = total if total != delivered.diff else ""


@contextmanager
def _warning(session: Session, what: str) -> Iterator[None]:
    """The answer is worth having even so."""
    try:
        yield
    except (OSError, ValueError) as error:
        session.journal.warn(f"{what}: {error}")


async def _record(session: Session, outcome: Outcome, delivered: _Delivered) -> Run:
    request, journal = session.request, session.journal
    backends = [event.execution.backend for event in journal.events if isinstance(event, CodeExecuted)]
    run = Run(
        id=request.id,
        task=request.task,
        strategy=request.strategy or "conductor",
        model=_model_name(session),
        status=outcome.status,
        answer=outcome.text,
        language=(outcome.answer.language or None) if outcome.answer else None,
        values=outcome.answer.values if outcome.answer else {},
        numbers=[each for each in outcome.numbers if (outcome.text or "").startswith(each.text, each.start)],
        evidence=outcome.evidence,
        backing=outcome.backing,
        reason=journal.redact(outcome.reason) if outcome.reason and outcome.status != "answered" else None,
        approval=outcome.approval,
        rounds=sum(isinstance(event, RoundStarted) for event in journal.events),
        usage=session.spending.usage,
        experts=[event.expert for event in journal.events if isinstance(event, ExpertCalled)],
        files=delivered.files,
        backend=backends[-1] if backends else None,
        seconds=time.monotonic() - session.started,
        stored=journal.is_stored,
        explanation=(outcome.answer.explanation if outcome.answer else outcome.explanation) or None,
        agreement=outcome.agreement,
        diff=delivered.diff or None,
        total_diff=delivered.total_diff or None,
        saved={name: str(delivered.saved[name]) for name in delivered.files if name in delivered.saved},
    )
    return await journal.finish(run, outcome.unreachable)
