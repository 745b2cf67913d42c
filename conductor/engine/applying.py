"""Decides whether a run's result may be applied, and takes it back."""

import asyncio
from pathlib import Path

from conductor.changes.apply import apply, strays
from conductor.checks import UserChecks
from conductor.errors import ConductorError
from conductor.records.run import Run
from conductor.session import Session
from sandbox import Workspace
from sandbox.files.snapshot import Snapshot, between, laid_over


async def apply_result(run: Run, workspace: Workspace, trial: Session) -> list[Path]:
    """`trial` has a throwaway copy of the workspace. Returns the files that were changed."""
    request = trial.request
    if (request.tests or request.test_command) and workspace.state.ending is None:
        raise ConductorError(f"Nothing was applied: run {run.id} has only its diff. Use that with `git apply`.")
    outside = strays(workspace)
    has_others = between(workspace.originals, workspace.result).keys() - set(outside)
    if outside and has_others and run.answer and UserChecks.are_given(request):
        # They may be scratch files, or the work may need them.
        trial.workspace.go_to(laid_over(workspace.result, {name: workspace.originals.get(name) for name in outside}))
        check = await UserChecks(trial).run(0, "" if request.check is None else run.answer)
        if check and not check.passed:
            raise ConductorError(
                f"Nothing was applied: it passes only with {', '.join(outside[:20])}, outside what you attached. "
                f"Attach the folder above, or fetch the files with `conductor runs export {run.id} --out DIR`."
            )
    return await asyncio.to_thread(apply, workspace, trial.settings.home)


async def revert(before: Snapshot, workspace: Workspace, trial: Session) -> list[Path]:
    trial.workspace.update(ending=None)
    trial.workspace.go_to(before)
    restored = await asyncio.to_thread(apply, trial.workspace, trial.settings.home)
    workspace.update(attached=trial.workspace.state.attached)
    return restored
