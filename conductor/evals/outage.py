"""Waits for a model or a sandbox that is out of reach, and gives up after a set time."""

import asyncio
import time
from collections.abc import Callable

from conductor.engine import Engine
from conductor.errors import SandboxUnreachableError, UnreachableError, unreachable
from experts.models import Message, ModelError, Query

_FIRST_PAUSE, _LONGEST_PAUSE = 1.0, 15.0
_LEAST_PROBE_SECONDS = 30


class Outage:
    """All of a batch's tasks share one wait, in which nothing is asked but one tiny question now and then."""

    def __init__(self, engine: Engine, most_seconds: float, notify: Callable[[str], None]) -> None:
        self._engine, self._most_seconds, self._notify = engine, most_seconds, notify
        self._waiting = asyncio.Lock()
        self._waits = 0
        self._given_up: UnreachableError | None = None

    async def passed(self) -> None:
        """Holds a task back while another is waiting."""
        async with self._waiting:
            if self._given_up:
                raise self._given_up

    async def wait_out(self, failure: UnreachableError) -> None:
        """Returns once what failed answers again."""
        waits = self._waits
        async with self._waiting:
            if not self._given_up and self._waits == waits:  # else another task has just done the waiting
                self._given_up = await self._wait(failure)
                self._waits += 1
            if self._given_up:
                raise self._given_up

    async def _wait(self, failure: UnreachableError) -> UnreachableError | None:
        deadline, pause, announced = time.monotonic() + self._most_seconds, _FIRST_PAUSE, False
        while (left := deadline - time.monotonic()) > 0:
            await asyncio.sleep(min(pause, left))
            pause = min(2 * pause, _LONGEST_PAUSE)
            try:
                async with asyncio.timeout(max(left, _LEAST_PROBE_SECONDS)):
                    await self._probe(failure)
            except UnreachableError as error:
                if error.permanent:
                    return error
            except TimeoutError:
                pass
            else:
                if announced:
                    self._notify("It answers again, and the batch goes on.")
                return None
            if not announced:
                announced = True
                self._notify(self._engine.redact(f"Waiting for up to {self._most_seconds:g} s: {failure}"))
        message = f"The batch stopped after waiting {self._most_seconds:g} s (see --wait). {failure}"
        return type(failure)(self._engine.redact(message))

    async def _probe(self, failure: UnreachableError) -> None:
        if isinstance(failure, SandboxUnreachableError):
            await self._engine.execute("pass")
            return
        try:
            await self._engine.model().generate(Query([Message("user", "Reply with OK.")], max_tokens=16, pattern="OK"))
        except ModelError as error:
            if not error.task_only:  # a refusal, such as of so few tokens, shows that the model is there
                raise unreachable(error) from None
