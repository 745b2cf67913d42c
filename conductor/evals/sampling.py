"""The settings that decide how a model's replies are drawn. One strategy's rows in a file must share them."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

from conductor.settings import Settings

_SETTINGS = {"temperature", "max_output_tokens", "guided"}


def sampling_of(settings: Settings) -> dict[str, Any]:
    """Those that are not at their default, and each key of `[request]`."""
    request = {f"request.{name}": _without_text(value) for name, value in settings.request.items()}
    return settings.model_dump(include=_SETTINGS, exclude_defaults=True) | request


def changes(before: Mapping[str, Any], now: Mapping[str, Any]) -> list[str]:
    return [
        f"{name} was {before.get(name, 'unset')} and is now {now.get(name, 'unset')}"
        for name in sorted({*before, *now})
        if (name in before, before.get(name)) != (name in now, now.get(name))
    ]


def _without_text(value: Any) -> Any:
    """Text in a request may be a secret, so only its digest is kept."""
    if value is None or isinstance(value, int | float):
        return value
    return "sha256:" + hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]
