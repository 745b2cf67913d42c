"""What a call used, from the many ways in which providers count it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Usage:
    read: int | None
    written: int | None
    cached: int
    cache_written: int
    cost: float | None
    """US dollars, if the provider says."""


def read_usage(usage: Mapping[str, Any]) -> Usage:
    read, written, total = (_count(usage.get(f"{kind}_tokens")) for kind in ("prompt", "completion", "total"))
    details = _table(usage.get("prompt_tokens_details"))
    cached = _count(details.get("cached_tokens") or usage.get("prompt_cache_hit_tokens")) or 0
    cache_written = _count(details.get("cache_write_tokens") or usage.get("cache_creation_input_tokens")) or 0
    if read is not None and total and cached <= read:  # Gemini's thinking is in the total alone, and is paid for
        written = max(written or 0, total - read)
    return Usage(read, written, cached, cache_written, _cost(usage))


def _count(value: object) -> int | None:
    return value if isinstance(value, int) else None


def _cost(usage: Mapping[str, Any]) -> float | None:
    """With the user's own provider key, OpenRouter's `cost` is only its fee."""
    cost, upstream = usage.get("cost"), _table(usage.get("cost_details")).get("upstream_inference_cost")
    if not isinstance(cost, int | float):
        return None
    is_billed_apart = isinstance(upstream, int | float) and usage.get("is_byok", upstream != cost)
    return float(cost + upstream if upstream and is_billed_apart else cost)


def _table(value: object) -> Mapping[str, Any]:
    return value if isinstance(value, dict) else {}
