"""What runs share: the model, the sandbox and the experts. Each is opened when first needed."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack, suppress
from typing import Any

from conductor.answers.sameness import Comparer
from conductor.errors import InputError, install_hint
from conductor.session.session import Learned
from conductor.settings import PersonaSettings, Settings
from experts import Expert, ExpertError
from experts.mcp.server import McpServer
from experts.mcp.tools import McpConnection
from experts.models import Model
from experts.persona import Persona
from experts.plugins import load_plugins
from experts.registry import Registry
from sandbox import Sandbox, SandboxUnavailableError, open_sandbox

_WARM_SECONDS = 3


class Resources:
    def __init__(
        self, settings: Settings, model: Model | None, experts: Sequence[Any], notify: Callable[[str], None]
    ) -> None:
        self._settings = settings
        self._model = model
        self._judge: Model | None = None
        self._experts = experts
        self._notify = notify
        self._registry: asyncio.Task[Registry] | None = None
        self._sandbox: asyncio.Task[Sandbox] | None = None
        self._no_sandbox: str | None = None
        self._warm = False
        self._warming: asyncio.Task[None] | None = None
        self._closing = AsyncExitStack()
        self.learned = Learned()
        self.comparer = Comparer()
        self._closing.push_async_callback(self.comparer.aclose)
        self.model_was_chosen = bool(model or settings.model)

    def model(self) -> Model:
        if self._model is None:
            spec = self._settings.model_spec()
            if spec.embedded:
                _require_local_extra(spec.name if self.model_was_chosen else "No model is set, and the embedded one")
            self._model = spec.open(self._notify)
            self._closing.push_async_callback(self._model.aclose)
        return self._model

    def judge(self) -> Model:
        if self._judge is None and (name := self._settings.judge_model):
            self._judge = self._settings.model_spec(PersonaSettings(name="judge", model=name)).open(self._notify)
            self._closing.push_async_callback(self._judge.aclose)
        return self._judge or self.model()

    async def registry(self) -> Registry:
        self._registry = self._registry or asyncio.create_task(self._open_registry())
        return await asyncio.shield(self._registry)  # one caller's cancellation must not reach the others

    async def sandbox(self) -> Sandbox:
        if self._no_sandbox:
            raise SandboxUnavailableError(self._no_sandbox)
        if self._sandbox is None or (self._sandbox.done() and self._sandbox.exception()):
            self._sandbox = asyncio.create_task(self._open_sandbox())
        return await asyncio.shield(self._sandbox)

    async def warm(self) -> None:
        """Start sandboxes and workers, so that they are ready when the model has thought."""
        registry = await self.registry()
        first, self._warm = not self._warm, True
        if first:
            registry.warm()
        if registry.interpreter().expert:
            try:
                (await self.sandbox()).warm()
            except SandboxUnavailableError as error:
                if first:
                    self._notify(f"Expert Python is unavailable. {error}")

    async def warm_for_run(self) -> None:
        """A sandbox that the user named must work. With `auto`, an image's build holds up only a run that needs it."""
        if self._settings.sandbox != "auto":
            await self.warm()
        elif self._warming is None:
            self._warming = asyncio.create_task(self.warm())
            await asyncio.wait([self._warming], timeout=_WARM_SECONDS)

    async def aclose(self) -> None:
        for opening in filter(None, (self._warming, self._registry, self._sandbox)):
            opening.cancel()
            with suppress(Exception, asyncio.CancelledError):
                await opening
        await self._closing.aclose()

    async def _open_sandbox(self) -> Sandbox:
        try:
            sandbox = await open_sandbox(self._settings, self._notify)
        except SandboxUnavailableError as error:
            if self._settings.sandbox == "auto":
                self._no_sandbox = str(error)
            raise
        self._closing.push_async_callback(sandbox.aclose)
        if self._warm:
            sandbox.warm()
        return sandbox

    async def _open_registry(self) -> Registry:
        settings = self._settings
        registry = Registry(settings.expert_timeout, self._notify)
        self._closing.push_async_callback(registry.aclose)
        await load_plugins(registry, settings.allowed_experts, self._notify)
        try:
            for expert in [*self._experts, *map(self._persona, settings.personas)]:
                registry.add(expert)
            registry.check_options(settings.options)
        except (TypeError, ValueError) as error:
            raise InputError(str(error)) from None
        servers = settings.mcp_servers
        opened = await asyncio.gather(*(self._mcp_tools(name, server) for name, server in servers.items()))
        for (name, server), tools in zip(servers.items(), opened, strict=True):
            if isinstance(tools, ExpertError):
                self._notify(f"The MCP server {name} is unavailable: {tools}")
                for reserved in (name, *(server.tools or ())):
                    registry.add_unavailable(reserved, str(tools))
                continue
            for tool in tools:
                try:
                    registry.add(tool, f"the MCP server {name}")
                except ValueError as error:
                    self._notify(f"A tool of the MCP server {name} is left out: {error}")
        try:
            registry.require_approval(settings.needs_approval)
        except ValueError as error:
            raise InputError(str(error)) from None
        return registry

    async def _mcp_tools(self, name: str, server: McpServer) -> list[Expert] | ExpertError:
        connection = McpConnection(name, server)
        self._closing.push_async_callback(connection.aclose)
        try:
            return await connection.open()
        except ExpertError as error:
            return error

    def _persona(self, declared: PersonaSettings) -> Persona:
        has_own = declared.model or declared.base_url
        model = self._settings.model_spec(declared).open(self._notify) if has_own else None
        return Persona(declared.name, declared.description, declared.prompt, model)


def _require_local_extra(subject: str) -> None:
    from experts.models.embedded import is_installed

    if not is_installed():
        raise InputError(
            f"{subject} needs the `local` extra. {install_hint('local')} "
            "Or use --model NAME --base-url URL for an endpoint."
        )
