"""What routes need of HTTP: the service, the caller, streams, and noticing that a client has gone."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine
from typing import Annotated, Any, TypeVar

from fastapi import Depends, Request
from fastapi.security import HTTPBearer
from fastapi.sse import format_sse_event
from starlette.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from conductor.server.refusals import ErrorBody, Refusal
from conductor.server.work.service import Service

_T = TypeVar("_T")
_SLICE_BYTES = 1 << 16
KEEP_ALIVE = format_sse_event(comment="keep-alive")
ERRORS: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": ErrorBody, "description": "The request was refused."},
    "5XX": {"model": ErrorBody, "description": "The model or the sandbox failed, or the server is shutting down."},
}
KEYED = Depends(HTTPBearer(auto_error=False, description="Needed where the server has API keys."))
"""Only for the OpenAPI document: the guard has checked the key by now."""


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


async def _owner(request: Request) -> str:
    owner: str = request.state.owner
    return owner


TheService = Annotated[Service, Depends(_service)]
Owner = Annotated[str, Depends(_owner)]


class EventStream(StreamingResponse):
    """Frames from `format_sse_event`. A route that FastAPI streams by itself could no longer refuse, or reply whole.

    `on_close` is called however the stream ends, even if its first frame was never asked for.
    """

    media_type = "text/event-stream"

    def __init__(self, frames: AsyncIterator[bytes], on_close: Callable[[], object] = lambda: None) -> None:
        super().__init__(_sliced(frames), headers={"X-Accel-Buffering": "no"})
        self._on_close = on_close

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await super().__call__(scope, receive, send)
        finally:
            self._on_close()


async def _sliced(frames: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """The server copies whatever it is handed, and waits for a slow reader only between one write and the next."""
    async for frame in frames:
        for start in range(0, len(frame), _SLICE_BYTES):
            yield frame[start : start + _SLICE_BYTES]


async def while_connected(request: Request, work: Coroutine[Any, Any, _T]) -> _T:
    """Cancels `work` if the client hangs up. The request's body must have been read."""
    working, hanging_up = asyncio.create_task(work), asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait([working, hanging_up], return_when=asyncio.FIRST_COMPLETED)
        if not working.done():
            raise Refusal(499, "client_gone", "The client hung up.")
        return working.result()
    finally:
        working.cancel()
        hanging_up.cancel()
