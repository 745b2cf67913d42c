"""A request can lower the server's limits, and never raise them."""

from collections.abc import Mapping
from typing import Any

from conductor.server.refusals import Refusal

_IN_WORDS = {
    "max_rounds": "The number of rounds",
    "max_tokens": "The number of tokens",
    "max_cost": "The cost in dollars",
    "max_seconds": "The time in seconds",
    "timeout": "The time in seconds",
    "memory_mib": "The memory in MiB",
    "attempts": "The number of attempts",
}


def capped(wanted: Mapping[str, Any], ours: Mapping[str, Any]) -> dict[str, Any]:
    """Like `within`, but a higher limit is refused."""
    limits = within(wanted, ours)
    for name, limit in limits.items():
        if wanted.get(name) not in (None, limit):
            message = f"{_IN_WORDS.get(name, name)} can be at most {limit:g} on this server."
            raise Refusal(400, "limit_exceeded", message, name)
    return limits


def within(wanted: Mapping[str, Any], ours: Mapping[str, Any]) -> dict[str, Any]:
    """Each of our limits, or the wanted one where that is lower. None is no limit."""
    return {
        name: min((value for value in (wanted.get(name), limit) if value is not None), default=None)
        for name, limit in ours.items()
    }
