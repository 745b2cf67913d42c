"""Whether the sandbox is out. An accepted run waits for it, and then goes on from its last event."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from conductor.engine import Engine
from conductor.errors import SandboxIsBackError, SandboxUnreachableError
from conductor.server.refusals import log
from sandbox import SandboxUnavailableError
from sandbox.backends.kubernetes.cluster import ClusterError

_PATIENCE_SECONDS, _PAUSE_SECONDS = 300, 2
_MOST_OUTAGES = 10
"""A run that takes the sandbox down must not do so for ever."""


def is_outage(error: BaseException | None) -> bool:
    """It is none where the server goes without a sandbox, or a toolchain, on purpose."""
    return isinstance(error, SandboxUnreachableError) and not isinstance(error.__context__, SandboxUnavailableError)


class SandboxHealth:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._probe: asyncio.Task[None] | None = None
        self.has_failed = False

    async def warm(self) -> None:
        """It waits for a cluster. Any other failure is taken for a wrong setting, and is raised."""
        is_said = False
        while True:
            try:
                return await self._engine.warm()
            except SandboxUnreachableError as error:
                if not isinstance(error.__context__, ClusterError):
                    raise
                if not is_said:
                    log.error("No run is taken up until the cluster works. %s", error)
                is_said = self.has_failed = True
            await asyncio.sleep(_PAUSE_SECONDS)

    async def works(self, within: float | None = None) -> bool:
        """All who ask share one probe."""
        if self.has_failed:
            if self._probe is None or self._probe.done():
                self._probe = asyncio.create_task(self._try_it())
            await asyncio.wait([self._probe], timeout=within)
        return not self.has_failed

    def patience_for(self, run_id: str) -> Callable[[Exception], Awaitable[None]]:
        """For that run's `Hold.await_sandbox`."""
        failures = 0

        async def await_sandbox(error: Exception) -> None:
            nonlocal failures
            failures, self.has_failed = failures + 1, True
            if failures > _MOST_OUTAGES:
                return
            log.error("Run %s waits for the sandbox. %s", run_id, error)
            with suppress(TimeoutError):
                async with asyncio.timeout(_PATIENCE_SECONDS):
                    if await self.works() and failures > 1:
                        return  # it fails again, and only for this run
                    while not await self.works():
                        await asyncio.sleep(_PAUSE_SECONDS)
                raise SandboxIsBackError

        return await_sandbox

    async def _try_it(self) -> None:
        try:
            await self._engine.execute("")
        except SandboxUnreachableError as error:
            self.has_failed = is_outage(error)
        else:
            self.has_failed = False
