"""Marks an answer's traced numbers in its HTML."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from html import escape
from typing import Protocol, TypeVar


class _Traced(Protocol):
    @property
    def text(self) -> str: ...

    @property
    def source(self) -> str: ...


_N = TypeVar("_N", bound=_Traced)
_NOT_PROSE = r"<math\b.*?</math>|<pre\b.*?</pre>|<[^>]*>|&#?\w+;"


def with_numbers(html: str, numbers: Sequence[_N], link: Callable[[_N, str], str]) -> str:
    """`link` wraps one that came from an output. They are found again by their text, as typesetting has moved them."""
    waiting: dict[str, list[_N]] = defaultdict(list)
    for number in reversed(numbers):
        waiting[escape(number.text, quote=False)].append(number)
    texts = "|".join(map(re.escape, sorted(filter(None, waiting), key=len, reverse=True)))

    def marked(found: re.Match[str]) -> str:
        if not (alike := waiting.get(found[1] or "")):
            return found[0]
        number = alike.pop() if len(alike) > 1 else alike[0]
        if number.source == "none":
            return f'<mark class="unsourced" title="No output has this number, and nor has the task">{found[0]}</mark>'
        return link(number, found[0]) if number.source == "output" else found[0]

    pattern = rf"{_NOT_PROSE}|(?<![A-Za-z\d_])(?<!\d[.,])({texts})(?![.,]?\d)"
    return re.sub(pattern, marked, html, flags=re.DOTALL) if texts else html
