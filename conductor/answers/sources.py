"""Looks a number up in a text that it may have come from. A match that chance would give as well doesn't count."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property

from conductor.answers.mentions import Mention, Reading, date_parts, mentions_in

_PRINTED = re.compile(
    r"(?P<date>\d{4}-\d\d(?:-\d\d)?(?!\d)|\d\d?:\d\d(?::\d\d)?(?!\d))"
    r"|(?<![A-Za-z_\d.])(?:(?<![\d)])-)?(?:\d{1,3}(?:,\d{3})+(?![,\d]*+(?<=,\d\d))(?!\d)|\d+)(?:\.\d+)?(?:[eE][-+]?\d{1,3})?"
)
_WORD = re.compile(r"[a-zà-öø-ÿа-яё]{2,}\d*|[a-z]\d+|(?=([\u3040-\u9fff]{2}))|(?<![\d.,])\d{4}(?:-\d\d)?(?![\d.,])")
_FEW, _SOME = 12, 400
"""Numbers in a text. Among a few, any match counts. Among some, an exact or a precise one does."""
_NEIGHBOURS = 40


@dataclass(frozen=True)
class Found:
    line: int
    written: str
    merit: tuple[bool, bool]
    """Whether its line shares a label with the sentence, and whether it is exact."""


class Source:
    """Reading takes time in proportion to the text, and a look-up next to none."""

    def __init__(self, text: str, is_prose: bool = False) -> None:
        self.lines = text.split("\n")
        self._dates: dict[tuple[int, ...], Found] = {}
        entries: list[tuple[float, int, str]] = []
        for number, line in enumerate(self.lines):
            for found in _PRINTED.finditer(line):
                if not found["date"]:
                    entries.append((float(found[0][:320].replace(",", "")), number, found[0]))
                    entries += [(float(part), number, part) for part in found[0].split(",") if "," in found[0]]
                    continue
                parts = found[0].replace(":", "-").split("-")
                entries += [(float(part), number, part) for part in parts]
                for kept in (parts, parts[:2]):
                    self._dates.setdefault(date_parts(" ".join(kept)), Found(number, found[0], (False, True)))
            if is_prose or re.search(r"\d[, \xa0\u202f]\d{1,3}\b|\d[./]\d+[./]\d", line[:2000]):
                for each in mentions_in(f"={line}"):
                    if each.date:
                        self._dates.setdefault(each.date, Found(number, each.text, (False, True)))
                    if is_prose or "," in each.text:
                        entries += [(reading.value, number, each.text) for reading in each.readings]
        self._entries = sorted(set(entries), key=lambda entry: (abs(entry[0]), entry[1]))
        self._sizes = [abs(value) for value, _, _ in self._entries]
        self._counts = Counter(line for _, line, _ in self._entries)
        self._distinct = sorted(set(self._sizes))

    def labelled(self, context: str) -> set[int]:
        """The lines with numbers that share a rare word, such as a row's label, with this sentence."""
        return {line for word in _words(context) for line in self._rare_words.get(word, ()) if self._counts[line]}

    def find(self, mention: Mention, context: str, has_row: bool = False) -> Found | None:
        """`context` is the sentence around it. If that `has_row` in some table, a short number must be in that row."""
        if mention.date:
            return self._dates.get(mention.date)
        labelled = self.labelled(context)
        found = [each for reading in mention.readings for each in self._matches(reading, labelled, has_row)]
        return max(found, key=lambda each: each.merit, default=None)

    def _matches(self, reading: Reading, labelled: set[int], has_row: bool) -> list[Found]:
        size = abs(reading.value)
        reach = reading.unit / 2 + size * 1e-14
        low, high = bisect_left(self._sizes, size - reach), bisect_right(self._sizes, size + reach)
        around = bisect_right(self._distinct, size + _NEIGHBOURS * reading.unit)
        around -= bisect_left(self._distinct, size - _NEIGHBOURS * reading.unit)
        count, matches = len(self._distinct), []
        for value, line, written in self._entries[low : min(high, low + 2000)]:
            if (reading.value < 0 <= value) or (
                reading.exact and reading.exact != written.lstrip("-").replace(",", "")
            ):
                continue
            is_exact = abs(abs(value) - size) <= size * 1e-12
            is_telling = (
                count <= _SOME
                and not (has_row and reading.digits < 4)
                and (is_exact or (reading.digits > 2 and around <= 3))
            )
            stands_out = line in labelled or line in self._summaries or (around == 1 and reading.digits > 2 + has_row)
            if (is_exact or reading.digits > 1 or size < 1 or line in labelled) and (
                count <= _FEW or is_telling or stands_out
            ):
                matches.append(Found(line, written, (line in labelled, is_exact)))
        return matches

    @cached_property
    def _rare_words(self) -> dict[str, set[int]]:
        lines = defaultdict(set)
        for number, line in enumerate(self.lines):
            for word in _words(line) if len(line) < 400 else ():
                lines[word].add(number)
        return {word: found for word, found in lines.items() if len(found) <= _FEW}

    @cached_property
    def _summaries(self) -> set[int]:
        """Short lines that look like no other, as a total below a long table does."""
        shapes = [(*dict.fromkeys(re.findall(r"[^\w\s.,-]", line)), len(line.split())) for line in self.lines]
        counts = Counter(shapes)
        found = [at for at, shape in enumerate(shapes) if counts[shape] <= 2 and 0 < self._counts[at] <= 4]
        return set(found[-_FEW:])


def _words(text: str) -> list[str]:
    """Where a script has no spaces, each pair of characters."""
    return [found[1] or found[0] for found in _WORD.finditer(text.casefold())]
