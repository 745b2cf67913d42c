"""Ranks notes by BM25 in a time that hardly grows with their number.

FTS5's own ranking scores every match, which is slow for a common word, and takes its statistics from all
namespaces. So FTS5 picks a few candidates here, and only those are scored.
"""

import heapq
import math
import sqlite3
from collections import Counter
from collections.abc import Mapping, Sequence

_SAMPLE = 120
"""How many of a term's newest notes are read. A term with more is common, and its frequency is estimated."""
_CANDIDATES = 50
_MOST_TERMS = 32
_REQUIRED_COUNTS = (6, 4, 3, 2)
_SATURATION, _LENGTH_WEIGHT = 1.2, 0.5


def best_matches(database: sqlite3.Connection, ids: range, terms: Sequence[str], limit: int) -> list[int]:
    """The best of the notes `ids`, and among equals the newest."""

    def newest_with(required: Sequence[str], most: int) -> list[int]:
        # Terms hold no ASCII but letters and digits, so quotes make them plain text.
        rows = database.execute(
            "SELECT rowid FROM note_index(?) WHERE rowid >= ? AND rowid < ? ORDER BY rowid DESC LIMIT ?",
            (" ".join(f'"{term}"' for term in required), ids.start, ids.stop, most),
        )
        return [row[0] for row in rows]

    samples = {term: sample for term in terms if (sample := newest_with([term], _SAMPLE))}
    rarity = {term: _rarity(sample, ids) for term, sample in samples.items()}
    rarest = sorted(rarity, key=rarity.__getitem__, reverse=True)[:_MOST_TERMS]

    promise: dict[int, float] = {}
    for term in rarest:
        for note in samples[term]:
            promise[note] = promise.get(note, 0) + rarity[term]
    candidates = set(heapq.nlargest(_CANDIDATES, promise, key=lambda note: (promise[note], note)))
    if any(len(sample) == _SAMPLE for sample in samples.values()):
        # An old note is in no sample, yet may be the only one with all the terms, or with the rarer ones.
        for count in sorted({min(len(rarest), count) for count in _REQUIRED_COUNTS}, reverse=True):
            if count > 1 and len(candidates) < 2 * _CANDIDATES:
                candidates.update(newest_with(rarest[:count], _CANDIDATES))

    marks = ",".join("?" * len(candidates))
    rows = database.execute(f"SELECT rowid, terms FROM note_index WHERE rowid IN ({marks})", list(candidates))
    texts = {note: text.split() for note, text in rows}
    usual_length = sum(map(len, texts.values())) / max(1, len(texts))
    return heapq.nlargest(limit, texts, key=lambda note: (_score(texts[note], rarity, usual_length), note))


def _rarity(sample: Sequence[int], ids: range) -> float:
    notes = len(sample) if len(sample) < _SAMPLE else _SAMPLE * len(ids) / (ids.stop - sample[-1])
    return math.log(1 + (len(ids) - notes + 0.5) / (notes + 0.5))


def _score(terms: Sequence[str], rarity: Mapping[str, float], usual_length: float) -> float:
    damping = _SATURATION * (1 - _LENGTH_WEIGHT + _LENGTH_WEIGHT * len(terms) / usual_length)
    counts = Counter(filter(rarity.__contains__, terms))
    return math.fsum(rarity[term] * count / (count + damping) for term, count in counts.items())
