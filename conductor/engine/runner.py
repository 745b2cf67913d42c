"""Takes a session from its start to its stored result, however it ends."""

import asyncio
import time
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from conductor.changes.diff import diff_of
from conductor.errors import UnreachableError, unreachable
from conductor.records.events import CodeExecuted, ExpertCalled, Notice, RoundStarted, RunStarted
from conductor.records.folders import own_outputs
from conductor.records.run import Outcome, Request, Run
from conductor.session import Session
from conductor.strategies import STRATEGIES
from conductor.strategies.attempts import Attempts
from conductor.strategies.strategy import Strategy
from experts.models import ModelError
from sandbox import SandboxError

_CANCELLED = "It was cancelled."


async def run_session(session: Session) -> Run:
    _start(session)
    try:
        outcome = await _within_budget(session)
    except (ModelError, SandboxError) as error:
        failure: UnreachableError = unreachable(error)
        failure.run = await _finish(session, replace(session.best, status="failed", reason=str(error)))
        raise failure from None
    except asyncio.CancelledError:
        await _finish(session, replace(session.best, status="cancelled", reason=_CANCELLED))
        raise
    except Exception as error:
        await _finish(session, replace(session.best, status="failed", reason=repr(error)))
        raise
    return await _finish(session, outcome)


async def record_unstarted(session: Session, outcome: Outcome) -> Run:
    _start(session)
    return await _record(session, outcome, [])


def _start(session: Session) -> None:
    url = session.settings.base_url
    plain_url = url if url and "@" not in url and "?" not in url else None
    session.journal.emit(RunStarted(request=session.request, model=session.get_model().name, base_url=plain_url))
    if (before := session.tests_before) and before.summary:
        session.journal.emit(Notice(message=before.summary))


async def _within_budget(session: Session) -> Outcome:
    attempts = Attempts(session, strategy_of(session.request))
    try:
        async with asyncio.timeout(session.budget.max_seconds) as limit:
            outcome = await attempts.solve()
    except TimeoutError:
        if not limit.expired():
            raise
        outcome = replace(session.best, reason=f"The budget of {session.budget.max_seconds:g} s is spent.")
    attempts.keep_winners_files()
    return outcome


def strategy_of(request: Request) -> Strategy:
    assert request.strategy, "the engine fills it in"
    return STRATEGIES[request.strategy]


async def _finish(session: Session, outcome: Outcome) -> Run:
    out, outputs = session.request.out, session.workspace.outputs()
    files = own_outputs(session.folder, outputs)
    saved = files if session.journal.is_stored else {}
    try:
        if outcome.diff is None and session.workspace.originals():
            diff, warnings = await asyncio.to_thread(diff_of, session)
            outcome = replace(outcome, diff=diff)
            for warning in warnings:
                session.journal.warn(warning)
        if out and outputs:
            saved = await asyncio.to_thread(session.workspace.save, out)
    except (OSError, ValueError) as error:
        session.journal.warn(f"Not every file could be written to {out}: {error}")
    except asyncio.CancelledError:
        await _record(session, replace(outcome, status="cancelled", reason=_CANCELLED), list(files))
        raise
    return await _record(session, outcome, list(files), saved)


async def _record(session: Session, outcome: Outcome, files: list[str], saved: Mapping[str, Path] = {}) -> Run:
    request, journal = session.request, session.journal
    backends = [event.execution.backend for event in journal.events if isinstance(event, CodeExecuted)]
    run = Run(
        id=request.id,
        task=request.task,
        strategy=request.strategy or "conductor",
        model=session.get_model().name,
        status=outcome.status,
        answer=outcome.answer,
        evidence=outcome.evidence,
        backing=outcome.backing,
        reason=outcome.reason and journal.redact(outcome.reason),
        rounds=sum(isinstance(event, RoundStarted) for event in journal.events),
        usage=session.spending.usage,
        experts=[event.expert for event in journal.events if isinstance(event, ExpertCalled)],
        files=files,
        backend=backends[-1] if backends else None,
        seconds=time.monotonic() - session.started,
        stored=journal.is_stored,
        explanation=outcome.explanation,
        agreement=outcome.agreement,
        diff=outcome.diff or None,
        saved={name: str(saved[name]) for name in files if name in saved},
    )
    return await journal.finish(run)
