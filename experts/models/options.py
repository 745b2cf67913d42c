"""How to reach a model, what to send with each call, and what it costs."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from ipaddress import ip_address
from typing import Any
from urllib.parse import urlsplit

_OURS = ("model", "messages", "stream", "tools", "n")
_UNPRICED: set[tuple[str, str | None]] = set()  # a search that fails goes through the whole price list


@dataclass(frozen=True)
class ModelOptions:
    name: str
    base_url: str | None = None
    api_key: str = field(default="", repr=False)
    key_name: str = "OPENAI_API_KEY"
    """Where the key came from, for messages."""
    temperature: float | None = 0.1
    timeout: float = 600
    retries: int = 3
    guided: bool = False
    prices: tuple[float, float] | None = None
    """US dollars for a million tokens read, and written."""
    request: Mapping[str, Any] = field(default_factory=dict)
    """Sent with each call as it is."""
    context_tokens: int | None = None
    """The context that an embedded model is given."""
    api: str = "chat"

    def __post_init__(self) -> None:
        checked_request(self.request)

    def cost(self, read: int, written: int, cached: int, cache_written: int = 0) -> float | None:
        if self.prices:
            return (read * self.prices[0] + written * self.prices[1]) / 1e6
        if self.base_url and is_private_host(urlsplit(self.base_url).hostname or ""):
            return None  # a hosted model's name says nothing of what the user's own server costs
        import genai_prices

        cached = min(cached, read)
        usage = genai_prices.Usage(
            input_tokens=read,
            output_tokens=written,
            cache_read_tokens=cached,
            cache_write_tokens=min(cache_written, read - cached),
        )
        # A gateway's address is unknown to the price list, but its models' names may not be.
        for url in dict.fromkeys([self.base_url, None]):
            try:
                if (self.name, url) not in _UNPRICED:
                    return float(genai_prices.calc_price(usage, self.name, provider_api_url=url).total_price)
            except LookupError:
                _UNPRICED.add((self.name, url))
        return None


def is_private_host(host: str) -> bool:
    try:
        return not ip_address(host).is_global
    except ValueError:
        return "." not in host or host.endswith((".localhost", ".local", ".lan", ".internal"))


def checked_request(request: Mapping[str, Any]) -> Mapping[str, Any]:
    """A `[request]` table as it is, or a ValueError that says why it can't be sent."""
    if taken := [key for key in _OURS if key in request]:
        raise ValueError(f"[request] can't set {' or '.join(taken)}, which each call decides for itself. Remove it.")
    try:
        json.dumps(dict(request), allow_nan=False)
    except (TypeError, ValueError) as error:
        raise ValueError(f"[request] holds a value that JSON can't carry: {error}.") from None
    return request
