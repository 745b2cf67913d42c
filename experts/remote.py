"""Lends a context to an expert that runs on another thread."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

from anyio.from_thread import BlockingPortal

from experts.portals import Portal
from experts.protocol import Context
from experts.signature import Signature


@asynccontextmanager
async def remote(context: Context, signature: Signature) -> AsyncIterator[Any]:
    """A thread can't be stopped when the block ends, but what it asked for is."""
    if not signature.context:
        yield context
        return
    opened = await BlockingPortal().__aenter__()
    lent = _RemoteContext(context, Portal(opened))
    try:
        yield lent
    finally:
        lent.is_over = True
        try:
            await lent.portal.cancel_calls()
        finally:
            await opened.__aexit__(None, None, None)  # given the expert's error, it would wrap that in a group


class _RemoteContext:
    """Its calls are to be awaited where an event loop runs, and block elsewhere."""

    def __init__(self, context: Context, portal: Portal) -> None:
        self._context = context
        self.portal = portal
        self.is_over = False

    def __getattr__(self, name: str) -> Any:
        attribute = getattr(self._context, name)
        return partial(self._send, attribute) if name in ("ask", "execute") else attribute

    def _send(self, method: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        async def call() -> Any:
            if self.is_over:
                raise asyncio.CancelledError
            return await method(*args, **kwargs)

        if self.is_over:
            raise asyncio.CancelledError
        try:
            asyncio.get_running_loop()
        except RuntimeError:
            pass
        else:
            return self.portal.acall(call)
        return self.portal.call(call)
