"""Finds the experts that fit a task, where there are too many to list, and says how code calls each."""

import math
import re
from collections import Counter
from collections.abc import Sequence

from experts.arguments import as_parameters
from experts.names import identifier
from experts.registry import Entry

_STEM = 5  # letters: enough to match "refund" with "refunds"


def as_function(entry: Entry) -> str:
    return f"{signature(entry)}: {entry.purpose}"


def signature(entry: Entry) -> str:
    parameters = as_parameters(entry.parameters) if entry.parameters else "instruction: string"
    return f"experts.{identifier(entry.name)}({parameters})"


def best_fitting(entries: Sequence[Entry], text: str, most: int) -> list[Entry]:
    """A word counts for more where few experts have it, and double in a name."""
    wanted = _stems(text[:20_000])
    words = [(_stems(entry.name), _stems(f"{entry.name} {entry.purpose}")) for entry in entries]
    counts = Counter(word for _, its in words for word in its)
    scores = [
        sum((1 + (word in name)) * math.log(1 + len(entries) / counts[word]) for word in its & wanted)
        for name, its in words
    ]
    return [entries[at] for at in sorted(range(len(entries)), key=lambda at: -scores[at])[:most]]


def _stems(text: str) -> set[str]:
    return {word[:_STEM].removesuffix("s") for word in re.findall(r"[^\W_]+", text.casefold())}
