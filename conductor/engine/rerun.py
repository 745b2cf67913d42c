"""Executes again what backs a stored answer, each step on the files that it found."""

from conductor.checks.gate import Gate
from conductor.records.events import CodeExecuted, ExpertCalled, ExpertReplied, is_from_code
from conductor.records.run import Backing
from conductor.records.stored import StoredRun
from conductor.session import Session
from conductor.session.context import experts_for
from experts import Reply
from experts.text import fenced
from sandbox import Workspace
from sandbox.files.snapshot import Snapshot, laid_over
from sandbox.history import Step


async def rerun(
    session: Session, stored: StoredRun, source: Workspace, answer: str, backing: Backing
) -> tuple[bool, str]:
    """`session` has a throwaway copy of the `source`. Returns whether the backing holds, and its output."""
    workspace = session.workspace
    session.has_model, session.recorded = False, recorded_replies(stored)
    workspace.history.replace([])
    workspace.go_to(source.result)
    if steps := _steps_behind(backing.code, source):
        session.keeps_variables = True
        backing = backing.model_copy(update={"code": steps[-1].code})
    else:
        workspace.go_to(_found_by(backing.code, stored, source))
    try:
        for number, step in enumerate(steps, 1):
            workspace.go_to(source.at(step.found))
            if number < len(steps):
                await session.execute_step(
                    f"0.{number}", backing.source, step.code, experts_for(session, f"0.{number}/1")
                )
        traced = [each.line for each in (stored.run.numbers if stored.run else ()) if each.line]
        lines = [line for line in traced if line in backing.output]
        return await Gate(session).rerun(answer, backing, lines, (stored.run and stored.run.language) or "")
    finally:
        await session.interpreters.aclose()


def recorded_replies(stored: StoredRun) -> dict[tuple[str, str], list[Reply]]:
    """What its code's calls were answered with, by expert and instruction."""
    asked = {event.step: event.instruction for event in stored.events if isinstance(event, ExpertCalled)}
    found: dict[tuple[str, str], list[Reply]] = {}
    for event in stored.events:
        if isinstance(event, ExpertReplied) and is_from_code(event.step):
            found.setdefault((event.reply.expert, asked[event.step]), []).append(event.reply)
    return found


def _steps_behind(script: str, workspace: Workspace) -> list[Step]:
    history = workspace.history
    for number in reversed(range(len(history.steps))):
        if history.steps[number].ok and history.script(number) == script:
            return [history.steps[each] for each in history.needed_for(number)]
    return []


def _found_by(code: str, stored: StoredRun, source: Workspace) -> Snapshot:
    executed = [event for event in stored.events if isinstance(event, CodeExecuted) and event.attempt == stored.winner]
    if (
        last := next(
            (event for event in reversed(executed) if code in (event.code, fenced(event.code, event.language))), None
        )
    ) is None:
        return source.result
    if last.snapshot is not None:
        return source.at(last.snapshot)
    # Formats 1 to 3 don't say. What it was the first to write was still as the turn began.
    earlier = {name for event in executed[: executed.index(last)] for name in event.execution.files}
    return laid_over(source.result, {name: source.base.get(name) for name in {*last.execution.files} - earlier})
