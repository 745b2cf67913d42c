"""Which model to use, and how to reach it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from experts.models.protocol import Model

_UNPRICED: set[tuple[str, str | None]] = set()  # a search that fails goes through the whole price list


@dataclass(frozen=True)
class ModelSpec:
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

    @property
    def embedded(self) -> bool:
        return self.name == "local" or self.name.startswith("local:")

    def open(self, notify: Callable[[str], None]) -> Model:
        """Nothing is downloaded or contacted before the first call."""
        if self.embedded:
            from experts.models.embedded import EmbeddedModel

            return EmbeddedModel(self.name, notify)
        from experts.models.endpoint import EndpointModel

        return EndpointModel(self)

    def cost(self, read: int, written: int, cached: int) -> float | None:
        if self.prices:
            return (read * self.prices[0] + written * self.prices[1]) / 1e6
        import genai_prices

        usage = genai_prices.Usage(input_tokens=read, output_tokens=written, cache_read_tokens=min(cached, read))
        # A gateway's address is unknown to the price list, but its models' names may not be.
        for url in dict.fromkeys([self.base_url, None]):
            try:
                if (self.name, url) not in _UNPRICED:
                    return float(genai_prices.calc_price(usage, self.name, provider_api_url=url).total_price)
            except LookupError:
                _UNPRICED.add((self.name, url))
        return None
