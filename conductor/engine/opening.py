"""Gives a run its place: a claim in the store, or a folder that goes when it ends."""

from __future__ import annotations

import asyncio
import tempfile
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from conductor.engine.accepted import Accepted
from conductor.inputs import readable
from conductor.records.run import Request
from conductor.records.run_files import WORKSPACE
from conductor.records.stored import Hold, StillGoingError, StoredRun, StoreError
from sandbox import Workspace
from sandbox.files.contents import Contents

if TYPE_CHECKING:
    from conductor.records.store import RunStore


@asynccontextmanager
async def opened(
    request: Request,
    store: RunStore,
    notify: Callable[[str], None],
    *,
    keep: bool = True,
    stored: StoredRun | None = None,
    to_order: bool = False,
) -> AsyncIterator[Accepted]:
    """What it yields is closed only if the block fails."""
    async with AsyncExitStack() as stack:
        hold = Hold(request.id, is_new=to_order)
        try:
            if keep:
                await stack.enter_async_context(store.claimed(hold))
        except StoreError as error:
            if stored:
                raise
            keep = False
            notify(f"This run goes on without being stored. {error}")
        folder = store.folder(request.id) if keep else stack.enter_context(temporary_folder())
        with readable():
            if not keep:
                workspace = throwaway(folder, store.contents)
            elif stored:
                if await asyncio.to_thread(store.events, request.id, len(stored.events)):
                    raise StillGoingError(request.id)  # another process went on with it since it was read
                workspace = await asyncio.to_thread(store.workspace, request.id, stored)
            else:
                workspace = store.workspace(request.id)
            accepted = Accepted(request, store if keep else None, folder, workspace, stored.events if stored else [])
            accepted.hold = hold if keep else None
            stack.push_async_callback(accepted.tidy)
            yield accepted
        accepted.closing = stack.pop_all()


def throwaway(folder: Path, beneath: Contents | None) -> Workspace:
    return Workspace(folder / WORKSPACE, contents=Contents(folder / WORKSPACE / "contents", beneath=beneath))


@contextmanager
def temporary_folder() -> Iterator[Path]:
    """A place that doesn't exist yet, within a private folder."""
    with tempfile.TemporaryDirectory(prefix="conductor-", ignore_cleanup_errors=True) as parent:
        yield Path(parent, "run")
