"""Keeps secrets out of all that is shown, stored or sent to a sandbox."""

from collections.abc import Sequence


def redact(text: str, secrets: Sequence[str]) -> str:
    """Also mends lone surrogates, which nothing can store or print."""
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, "[secret]")
    return text.encode(errors="replace").decode()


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
