"""Loads the experts in the `conductor.experts` entry-point group, the built-in ones among them."""

import asyncio
from collections.abc import Callable, Collection
from importlib.metadata import EntryPoint, entry_points

from experts.function import as_expert
from experts.protocol import Expert
from experts.registry import Registry
from experts.threads import in_daemon_thread

GROUP = "conductor.experts"
LOAD_SECONDS = 20.0


async def load_plugins(registry: Registry, allowed: Collection[str] | None, report: Callable[[str], None]) -> None:
    """Register those that `allowed` names, or all. One that is broken or left out becomes unavailable."""
    points = sorted(entry_points(group=GROUP), key=lambda point: (not _is_built_in(point), point.name))
    wanted = {name.casefold() for name in (allowed if allowed is not None else [point.name for point in points])}
    for name in sorted(wanted - {point.name.casefold() for point in points}):
        report(f"The `allowed_experts` setting names {name}, which is not installed.")
    for point in points:
        if point.name.casefold() not in wanted:
            registry.add_unavailable(point.name.title(), "it is switched off in the `allowed_experts` setting")
            continue
        try:
            registry.add(await asyncio.wait_for(in_daemon_thread(_load, point), LOAD_SECONDS))
        except Exception as error:
            cause = f"it took over {LOAD_SECONDS:g} s" if isinstance(error, TimeoutError) else repr(error)
            registry.add_unavailable(point.name.title(), f"it failed to load: {cause}")
            report(f"The plugin {point.name} ({point.value}) failed to load: {cause}")


def _load(point: EntryPoint) -> Expert:
    return as_expert(point.load())


def _is_built_in(point: EntryPoint) -> bool:
    return point.dist is not None and point.dist.name == "metaconductor"
