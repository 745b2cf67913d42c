"""Takes a session from its start to its stored result, however it ends."""

import asyncio
import time
from dataclasses import replace

from conductor.errors import UnreachableError, unreachable
from conductor.records.events import CodeExecuted, ExpertCalled, RoundStarted, RunFinished, RunStarted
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


def record_unstarted(session: Session, outcome: Outcome) -> Run:
    _start(session)
    return _record(session, outcome, [])


def _start(session: Session) -> None:
    url = session.settings.base_url
    plain_url = url if url and "@" not in url and "?" not in url else None
    session.journal.emit(RunStarted(request=session.request, model=session.get_model().name, base_url=plain_url))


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
    files = list(own_outputs(session.folder, outputs))
    try:
        if out and outputs:
            await asyncio.to_thread(session.workspace.export, out)
    except (OSError, ValueError) as error:
        session.journal.warn(f"Not every file could be written to {out}: {error}")
    except asyncio.CancelledError:
        _record(session, replace(outcome, status="cancelled", reason=_CANCELLED), files)
        raise
    return _record(session, outcome, files)


def _record(session: Session, outcome: Outcome, files: list[str]) -> Run:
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
    )
    journal.emit(RunFinished(run=run))
    return run
