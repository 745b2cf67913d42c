"""What a chat client may see of a plain model call while it is being written."""

from collections.abc import Sequence

from conductor.records.redaction import PieceRedactor
from experts.text import without_reasoning

_TAGS = ("<think>", "<thinking>", "</think>", "</thinking>")


class ContentFilter:
    """Drops reasoning and secrets, and ends at a stop. Text that may be the start of one waits for the next piece."""

    def __init__(self, secrets: Sequence[str], stops: Sequence[str]) -> None:
        self.stopped = False
        self._redactor = PieceRedactor(secrets)
        self._stops = stops
        self._written = ""
        self._passed = ""
        self._held = ""

    def feed(self, piece: str) -> str:
        self._written += piece
        settled = self._written[: len(self._written) - _begun(self._written, _TAGS)]
        text = self._until_stop(self._redactor.feed(self._news(settled)))
        sure = len(text) if self.stopped else len(text) - _begun(text, self._stops)
        self._held = text[sure:]
        return text[:sure]

    def flush(self) -> str:
        return self._until_stop(self._redactor.feed(self._news(self._written)) + self._redactor.flush())

    def _news(self, written: str) -> str:
        reply = without_reasoning(written) if "think" in written else written.strip()
        passed, self._passed = self._passed, reply
        if reply.startswith(passed):
            return reply[len(passed) :]
        # A lone </think> shows that the chat template had opened the reasoning. What is sent can't be taken back.
        return f"\n\n{reply}"

    def _until_stop(self, news: str) -> str:
        if self.stopped:
            return ""
        text, self._held = self._held + news, ""
        found = [text.index(stop) for stop in self._stops if stop in text]
        self.stopped = bool(found)
        return text[: min(found, default=len(text))]


def _begun(text: str, words: Sequence[str]) -> int:
    """The length of the longest end of `text` that one of `words` begins with."""
    sizes = (size for word in words for size in range(1, min(len(word), len(text) + 1)) if text.endswith(word[:size]))
    return max(sizes, default=0)
