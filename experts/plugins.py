"""Loads the experts in the `conductor.experts` entry-point group, the built-in ones among them."""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Collection
from dataclasses import asdict
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from experts.function import Adapter, as_expert, consult_expert, signature_of
from experts.names import name_key
from experts.portals import LoopThread
from experts.protocol import Context, Expert
from experts.registry import Registry, close_expert
from experts.remote import remote
from experts.threads import in_daemon_thread
from experts.tracebacks import describe_error
from experts.traits import traits_of

GROUP = "conductor.experts"
LOAD_SECONDS = 20.0


async def load_plugins(registry: Registry, allowed: Collection[str] | None, report: Callable[[str], None]) -> None:
    """Register those that `allowed` names, or all. One that is broken or left out becomes unavailable."""
    points = sorted(entry_points(group=GROUP), key=lambda point: (not _is_built_in(point), point.name))
    installed = {name_key(point.name): point.name for point in points}
    wanted = installed.keys() if allowed is None else set(map(name_key, allowed))
    for name in allowed or ():
        if name_key(name) not in installed:
            known = ", ".join(installed.values())
            report(f"The `allowed_experts` setting names {name}, which is not installed. The plugins: {known}.")
    for point in points:
        if name_key(point.name) not in wanted:
            registry.add_unavailable(_title(point), "it is switched off in the `allowed_experts` setting")
        elif cause := await _register(point, registry):
            registry.add_unavailable(_title(point), f"it failed to load: {cause}")
            report(f"The plugin {point.name} ({point.value}) failed to load: {cause}")


async def _register(point: EntryPoint, registry: Registry) -> str | None:
    """Why it failed, if it did."""
    try:
        async with asyncio.timeout(LOAD_SECONDS) as limit:
            expert = await in_daemon_thread(_load, point)
        registry.add(expert, source=f"the plugin {point.name}")
    except Exception as error:
        return f"it took over {LOAD_SECONDS:g} s" if limit.expired() else describe_error(error)
    return None


def _load(point: EntryPoint) -> Expert:
    expert = as_expert(point.load())
    return expert if _is_built_in(point) else _Plugin(expert)


def _is_built_in(point: EntryPoint) -> bool:
    return point.dist is not None and point.dist.name == "metaconductor"


def _title(point: EntryPoint) -> str:
    return name_key(point.name).title()


class _Plugin(Adapter):
    """Gives a plugin an event loop of its own, so that async code which blocks holds up nothing else."""

    def __init__(self, expert: Expert) -> None:
        self.name = expert.name
        self.description = expert.description
        self.timeout = getattr(expert, "timeout", None)
        vars(self).update(asdict(traits_of(expert)))
        self.signature = signature_of(expert)
        self._expert = expert
        self._thread: LoopThread | None = None

    async def consult(self, instruction: str, context: Context) -> Any:
        async with remote(context, self.signature) as lent:
            return await self._on_its_loop(lambda: consult_expert(self._expert, self.signature, instruction, lent))

    async def aclose(self) -> None:
        try:
            if hasattr(self._expert, "aclose"):
                await self._on_its_loop(lambda: close_expert(self._expert))
        finally:
            if self._thread:  # its loop may be blocked for good, so nothing waits for it
                threading.Thread(target=self._thread.close, daemon=True).start()
                self._thread = None

    async def _on_its_loop(self, start: Callable[[], Awaitable[Any]]) -> Any:
        async def call() -> Any:
            try:
                return await start()
            except (SystemExit, KeyboardInterrupt) as error:  # these would end both loops
                raise RuntimeError(repr(error)) from error

        self._thread = self._thread or LoopThread(f"Expert {self.name}")
        return await self._thread.acall(call)
