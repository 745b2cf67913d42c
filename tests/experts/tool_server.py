"""A real MCP server for tests: on stdio, or over HTTP if it is given a listening socket's descriptor."""

import os
import socket
import sys
from typing import Annotated, Literal

import anyio
import uvicorn
from mcp.server import MCPServer
from mcp.server.mcpserver import Image
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import CallToolResult, TextContent, ToolAnnotations
from pydantic import Field

server = MCPServer("kit")


@server.tool()
def shout(text: str) -> str:
    """Upper-cases a text."""
    return text.upper()


@server.tool()
def convert(
    amount: Annotated[float, Field(description="In metres.")], unit: Literal["cm", "mm"], digits: int = 1
) -> str:
    """Converts a length."""
    return f"{amount * {'cm': 100, 'mm': 1000}[unit]:.{digits}f} {unit}"


@server.tool(name="kit_processId")
def process_id() -> int:
    return os.getpid()


@server.tool()
def variable(name: str) -> str:
    if name not in os.environ:
        raise ToolError(f"{name} is not set")
    return os.environ[name]


@server.tool()
def expert_picture() -> Image:
    return Image(data=b"png", format="png")


@server.tool()
def stock() -> CallToolResult:
    return CallToolResult(
        content=[TextContent(text="Two kinds are left.")], structured_content={"nails": 40, "pins": 2}
    )


@server.tool(annotations=ToolAnnotations(destructive_hint=True))
def wipe() -> str:
    return "wiped"


@server.tool()
async def hang() -> str:
    await anyio.sleep_forever()


@server.tool()
def die() -> str:
    print("out of cheese, with", os.environ.get("TOKEN"), file=sys.stderr, flush=True)
    os._exit(1)


def guarded(app):
    async def check(scope, receive, send):
        if scope["type"] == "http" and dict(scope["headers"]).get(b"authorization") != b"Bearer open-sesame":
            await send({"type": "http.response.start", "status": 401})
            await send({"type": "http.response.body"})
        else:
            await app(scope, receive, send)

    return check


if __name__ == "__main__":
    if len(sys.argv) > 1:
        config = uvicorn.Config(guarded(server.streamable_http_app()), log_level="error")
        uvicorn.Server(config).run([socket.socket(fileno=int(sys.argv[1]))])
    else:
        print("A stray line with", os.environ.get("TOKEN"), flush=True)
        server.run()
