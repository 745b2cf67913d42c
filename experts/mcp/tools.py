"""The tools of an MCP server, as experts. The SDK is imported when a server is opened."""

from __future__ import annotations

import asyncio
import importlib
import json
import os
import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from experts.arguments import read_arguments
from experts.mcp.server import VARIABLE, McpServer
from experts.mcp.session import Session
from experts.protocol import Context, Expert, ExpertError, Output
from experts.threads import in_daemon_thread

if TYPE_CHECKING:
    from mcp.types import CallToolResult, Tool

_PUBLIC_VARIABLES = {"HOME", "PATH", "PWD", "USER"}
_SECRET_NAME = re.compile("key|token|secret|passw|credential|auth|cookie", re.I)
_SHORTEST_SECRET = 6
_MOST_DESCRIPTION_CHARACTERS = 600


class McpConnection:
    """One server. If it dies, the call that met that fails, and the next one starts it again."""

    def __init__(self, name: str, server: McpServer) -> None:
        self._name = name
        self._server = server
        self._secrets = _secrets(server)
        self._session: Session | None = None
        self._starting = asyncio.Lock()
        self._closed = False

    async def open(self) -> list[Expert]:
        """An expert for each tool, or an `ExpertError` with the cause."""
        try:
            await in_daemon_thread(importlib.import_module, "mcp")  # it takes over a second
        except ModuleNotFoundError as error:
            raise ExpertError(f'The MCP server {self._name} needs the `mcp` extra: pip install ".[mcp]"') from error
        tools = {tool.name: tool for tool in (await self._started()).tools}
        wanted = tools if self._server.tools is None else self._server.tools
        if missing := [name for name in wanted if name not in tools]:
            await self.aclose()
            raise ExpertError(f"The MCP server {self._name} has no tool {missing[0]}. It has: {', '.join(tools)}.")
        return [self._expert(tools[name]) for name in wanted]

    async def aclose(self) -> None:
        self._closed = True
        if self._session:
            await self._session.stop()

    def _expert(self, tool: Tool) -> Expert:
        purpose = " ".join(self._redacted(tool.description or tool.title or "").split())
        if len(purpose) > _MOST_DESCRIPTION_CHARACTERS:
            purpose = purpose[:_MOST_DESCRIPTION_CHARACTERS] + "…"
        schema = {"properties": {}, **self._redacted_throughout(tool.input_schema)}
        return _ToolExpert(_expert_name(self._name, tool.name), purpose, schema, tool, self)

    async def _call(self, tool: str, arguments: dict[str, Any]) -> Output:
        from mcp import MCPError
        from mcp.types import CONNECTION_CLOSED

        session = await self._started()
        try:
            result = await session.call(tool, arguments)
        except Exception as error:
            if isinstance(error, MCPError) and error.code == CONNECTION_CLOSED:
                await session.stop()
                raise self._failure("stopped during the call", error, session.log) from None
            raise self._failure("failed", error) from None
        data = self._redacted_throughout(result.structured_content)
        data = data["result"] if isinstance(data, dict) and data.keys() == {"result"} else data  # the SDK's wrapping
        return Output(self._redacted(_text(result)), ok=not result.is_error, data=data)

    async def _started(self) -> Session:
        async with self._starting:
            if self._closed:
                raise ExpertError(f"The MCP server {self._name} is closed.")
            if self._session and self._session.usable:
                return self._session
            self._session = session = Session(self._server)
            try:
                await session.start()
            except Exception as error:
                raise self._failure(
                    "did not start" if self._server.command else "is out of reach", error, session.log
                ) from None
            return session

    def _failure(self, what: str, error: BaseException, log: bytes | bytearray = b"") -> ExpertError:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        message = self._redacted(f"The MCP server {self._name} {what}: {str(error) or type(error).__name__}")
        last_words = self._redacted(log.decode(errors="replace")).strip()[-500:]
        return ExpertError(f"{message}. Its last words:\n{last_words}" if last_words else message)

    def _redacted_throughout(self, part: Any) -> Any:
        if isinstance(part, dict):
            return {key: self._redacted_throughout(inner) for key, inner in part.items()}
        if isinstance(part, list):
            return list(map(self._redacted_throughout, part))
        return self._redacted(part) if isinstance(part, str) else part

    def _redacted(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "[hidden]")
        return text


@dataclass
class _ToolExpert:
    name: str
    description: str
    arguments_schema: dict[str, Any]
    tool: Tool
    connection: McpConnection

    @property
    def needs_approval(self) -> bool:
        hints = self.tool.annotations
        return bool(hints and hints.destructive_hint and not hints.read_only_hint)

    async def consult(self, instruction: str, context: Context) -> Output:
        return await self.connection._call(self.tool.name, read_arguments(instruction, self.tool.input_schema))


def _secrets(server: McpServer) -> list[str]:
    """The longest first, as one may hold another."""
    named = [(name, value.get_secret_value()) for name, value in (*server.env.items(), *server.headers.items())]
    texts = [server.url or "", *server.args, *(value for _, value in named)]
    secrets = {os.environ.get(name, "") for name in set(VARIABLE.findall(" ".join(texts))) - _PUBLIC_VARIABLES}
    secrets |= {value.removeprefix("Bearer ") for name, value in named if _SECRET_NAME.search(name)}
    secrets |= set(re.findall(r"(?<=:)[^/:@]+(?=@)|(?<==)[^&]+", server.url or ""))  # a password, or a query's values
    secrets = {secret.strip() for secret in secrets if not VARIABLE.search(secret)}
    return sorted((secret for secret in secrets if len(secret) >= _SHORTEST_SECRET), key=len, reverse=True)


def _expert_name(server: str, tool: str) -> str:
    """`weather` and `getForecast` make `Weather Get Forecast`."""
    prefix, words = (re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)) for name in (server, tool))
    if " ".join(words[: len(prefix)]).casefold() != " ".join(prefix).casefold():
        words = prefix + words
    name = " ".join(word[0].upper() + word[1:] for word in words)[-60:].strip()
    return name.replace("Expert ", "expert ")  # capitalised, it would start a call's header


def _text(result: CallToolResult) -> str:
    parts = [
        getattr(part, "text", None)
        or getattr(getattr(part, "resource", None), "text", None)
        or (f"[a link to {part.uri}]" if part.type == "resource_link" else f"[{part.type} content left out]")
        for part in result.content
        if getattr(part, "text", None) != ""
    ]
    if (data := result.structured_content) is not None and not _repeats(parts, data):
        parts.append(json.dumps(data, ensure_ascii=False))
    return "\n".join(parts) or "The tool returned nothing."


def _repeats(parts: list[str], data: Any) -> bool:
    """Many servers send the same as text."""
    readings: list[Any] = []
    for part in parts:
        try:
            readings.append(json.loads(part))
        except ValueError:
            readings.append(part)
    forms = [form for each in (parts, readings) for form in (each, *(each if len(each) == 1 else ()))]
    return bool(parts) and any(data in (form, {"result": form}) for form in forms)
