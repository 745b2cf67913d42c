"""Keeps secrets out of all that is shown, stored or sent to a sandbox."""

import json
import re
from collections.abc import Sequence
from typing import Any

# Local servers need no key, and their guides make one up from such words: lm-studio, sk-no-key-required.
_PLACEHOLDER = re.compile(
    r"(?:(?:sk|lm|studio|ollama|llama|cpp|vllm|local|api|key|token|none|not|no|needed|required|used|your|here|empty"
    r"|dummy|placeholder|any|abc123|1234|x{3,}+)[-_. ]?)++",
    re.IGNORECASE,
)


def is_secret(key: str) -> bool:
    """A placeholder, such as `anything`, may well be in an answer, and must stay there."""
    return len(key) >= (20 if key.isalpha() or key.isdigit() else 8) and not _PLACEHOLDER.fullmatch(key)


def redact(text: str, secrets: Sequence[str]) -> str:
    """Also mends lone surrogates, which nothing can store or print."""
    for form in _forms(secrets):
        text = text.replace(form, "[secret]")
    return text.encode(errors="replace").decode()


def redact_values(value: Any, secrets: Sequence[str]) -> Any:
    """Data as JSON holds it. A text that holds no secret stays exactly as it is."""
    if isinstance(value, dict):
        return {redact_values(name, secrets): redact_values(inner, secrets) for name, inner in value.items()}
    if isinstance(value, list):
        return [redact_values(inner, secrets) for inner in value]
    holds_one = isinstance(value, str) and any(form in value for form in _forms(secrets))
    return redact(value, secrets) if holds_one else value


def _forms(secrets: Sequence[str]) -> list[str]:
    """As they are, and as JSON escapes them once and twice: an event may hold a reply that is JSON. Longest first."""
    forms = set(secrets)
    for _ in range(2):
        forms |= {json.dumps(form, ensure_ascii=False)[1:-1] for form in forms if '"' in form or "\\" in form}
    return sorted(forms, key=len, reverse=True)


class PieceRedactor:
    """For text that comes in pieces. What may be the start of a secret is held back until the next piece tells."""

    def __init__(self, secrets: Sequence[str]) -> None:
        self._secrets = secrets
        self._held = ""

    def feed(self, piece: str) -> str:
        text = redact(self._held + piece, self._secrets)
        starts = (secret[:size] for secret in self._secrets for size in range(1, len(secret)))
        self._held = max((start for start in starts if text.endswith(start)), key=len, default="")
        return text[: len(text) - len(self._held)]

    def flush(self) -> str:
        held, self._held = self._held, ""
        return held
