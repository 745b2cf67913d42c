"""Where runs are shared, one whose sandbox fails waits for it, and then goes on from its last stored event."""

import asyncio
import time
from collections.abc import Awaitable, Callable

from conductor.errors import SandboxUnreachableError
from conductor.records.stored import Hold, StoreError
from sandbox import Sandbox, SandboxError

_PATIENCE_SECONDS, _PAUSE_SECONDS = 300, 2


async def requeue_once_it_works(hold: Hold | None, sandbox: Callable[[], Awaitable[Sandbox]], is_suspect: bool) -> None:
    """Returns if the run is to fail. One that `is_suspect` does unless the sandbox is down for others too."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while hold and hold.is_patient and time.monotonic() < deadline:
        try:
            await (await sandbox()).run("")
        except (SandboxError, SandboxUnreachableError):
            is_suspect = False
            await asyncio.sleep(_PAUSE_SECONDS)
            continue
        if is_suspect:
            return
        raise StoreError("A run goes back in the queue, as its sandbox works again.")
