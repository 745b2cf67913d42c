"""Noticing, as a reply streams, that the model is stuck writing the same thing again and again."""

_LONGEST_PERIOD = 6000
_CHECK_EVERY = 32
# A loop is at least this many turns, and this many characters in all.
_WORDS = (3, 1000)
_DATA = (64, 2000)  # rows of zeros, ruled lines and repeating decimals are often meant
_STRICT = (3, 90)


class LoopWatch:
    """Collects a text. `strict` is for a guided model, whose replies are short and whose loops are frequent."""

    def __init__(self, *, strict: bool = False) -> None:
        self.text = ""
        self._strict = strict
        self._checked = 0
        self._period = 0

    def add(self, piece: str) -> bool:
        """Whether the text now ends in a loop."""
        self.text += piece
        if self._strict or len(self.text) - self._checked >= _CHECK_EVERY:
            self._checked, self._period = len(self.text), self._find_period()
        return bool(self._period)

    def without_repeats(self) -> str:
        """The text to the end of the loop's first turn."""
        text, period, end = self.text, self._period, len(self.text)
        while period and end > period and text[end - 1] == text[end - 1 - period]:
            end -= 1
        # What led into the loop may end as each turn does, which puts `end` a little short of the turn's last line.
        rest, newline, _ = text[end - 1 : end + period - 1].partition("\n")
        return text[: end + len(rest)] if period and newline else text[:end]

    def _find_period(self) -> int:
        text, size = self.text, len(self.text)
        shortest = (_STRICT if self._strict else _WORDS)[1]
        if size < shortest:
            return 0
        # The end of any loop also stands one period earlier, so a search finds the few periods worth trying.
        ending = text[-(shortest * 2 // 3) :]
        earliest, before, failed = max(0, size - len(ending) - _LONGEST_PERIOD), size - 1, 0
        while (found := text.rfind(ending, earliest, before)) >= 0:
            period, before = size - len(ending) - found, found + len(ending) - 1
            if failed and period % failed == 0 and period <= len(ending):
                continue  # the same repetition, counted in larger steps
            turns, length = _STRICT if self._strict else _DATA if _is_data(text[-period:]) else _WORDS
            span = max(turns * period, length)
            if span <= size and text.endswith(text[-span:-period]):
                return period
            failed = failed or period
        return 0


def _is_data(turn: str) -> bool:
    characters = set(turn)
    return len(characters) <= 14 and sum(map(str.isalpha, characters)) <= 5
