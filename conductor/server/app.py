"""Puts the routes, the page and MCP behind the guard."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.server.transport_security import TransportSecuritySettings
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.responses import FileResponse, PlainTextResponse
from starlette.staticfiles import StaticFiles

from conductor.errors import ConductorError
from conductor.server.http.guard import Guard
from conductor.server.http.transport import ERRORS, KEYED, TheService
from conductor.server.mcp.tools import build_mcp
from conductor.server.native import routes as native
from conductor.server.openai_api import chat, responses, stored_files
from conductor.server.page import routes as page
from conductor.server.refusals import Refusal, as_refusal, is_disk_full
from conductor.server.work.service import Service

_STATIC = Path(__file__).parent / "page" / "static"
router = APIRouter(tags=["Operations"], responses=ERRORS)


class _App(FastAPI):
    def openapi(self) -> dict[str, Any]:
        """FastAPI takes an event stream's model for the whole body, where it describes each event's data."""
        if not self.openapi_schema:
            reply = super().openapi()["paths"]["/v1/runs/{run_id}/events"]["get"]["responses"]["200"]
            stream = reply["content"]["text/event-stream"]
            events = {"anyOf": stream["schema"]["anyOf"]}
            data = {"type": "string", "contentMediaType": "application/json", "contentSchema": events}
            stream["schema"] = {"type": "object", "properties": {"data": data}}
        return super().openapi()


def build_app(service: Service) -> FastAPI:
    config = service.config
    mcp = StreamableHTTPSessionManager(
        build_mcp(service),
        stateless=True,  # each call carries its own key, and no session can pass from one key to another
        security_settings=TransportSecuritySettings(enable_dns_rebinding_protection=False),  # the guard does that
        max_request_body_size=config.max_body_bytes,
    )

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        async with mcp.run():
            yield

    app = _App(
        title="metaconductor",
        summary="A model that computes and checks, and its sandboxed experts.",
        version=version("metaconductor"),
        lifespan=lifespan,
        docs_url=None,  # FastAPI's own pages load from a CDN
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        telemetry={"tracing": False, "metrics": False, "logs": False},
    )
    app.state.service = service
    for routes in (chat.router, responses.router, stored_files.router, native.router, page.router, router):
        app.include_router(routes)
    app.add_route("/mcp", mcp.asgi_app)  # type: ignore[arg-type]
    app.mount("/static", StaticFiles(directory=_STATIC))
    for kind in (HTTPException, RequestValidationError, ValidationError, ConductorError, OSError, Exception):
        app.add_exception_handler(kind, _refuse)
    app.add_middleware(Guard, config=config, metrics=service.metrics)
    if config.allowed_origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=config.allowed_origins,
            allow_methods=["GET", "POST", "DELETE"],
            allow_headers=["*"],
            expose_headers=["Retry-After", "Location", "x-should-retry"],
        )
    return app


async def _refuse(request: Request, error: Exception) -> Response:
    if isinstance(error, OSError) and not is_disk_full(error):
        raise error  # to the handler of the unexpected, which logs it
    return as_refusal(error).response()


@router.head("/healthz", include_in_schema=False)
@router.get("/healthz")
async def health() -> dict[str, str]:
    """The process answers."""
    return {"status": "ok"}


@router.head("/readyz", include_in_schema=False)
@router.get("/readyz")
async def readiness(service: TheService) -> dict[str, str]:
    """A 503 while the server starts or drains, or can't use its store or its sandbox. No model is called."""
    if why := await service.why_not_ready():
        raise Refusal(503, "not_ready", why)
    return {"status": "ready"}


@router.get("/metrics", response_class=PlainTextResponse, dependencies=[KEYED])
async def metrics(service: TheService) -> Response:
    """For Prometheus."""
    return Response(generate_latest(service.metrics.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)


@router.get("/", include_in_schema=False)
async def front_page() -> Response:
    return FileResponse(_STATIC / "index.html")


@router.get("/docs", include_in_schema=False)
async def reference() -> Response:
    return FileResponse(_STATIC / "reference.html")
