"""Whether an answer is the output of something that was executed."""

import re
from collections.abc import Sequence
from fractions import Fraction

from experts import Reply

_NUMBER = re.compile(r"-?(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+|/0*[1-9]\d*)?")
_NAMED = re.compile(r"\w{1,30} = (?=[^=]+$)")


def computed_by(answer: str, outputs: Sequence[Reply]) -> Reply | None:
    """The latest output whose result, or the last line of it, is the answer."""
    wanted = _normal(answer)
    for reply in reversed(outputs):
        result = (reply.value or reply.output).strip()
        if reply.ok and reply.code and not _only_echoes(reply.code, result):
            last_line = result.rpartition("\n")[2]
            if wanted in (_normal(result), _normal(last_line), _normal(_NAMED.sub("", last_line, count=1))):
                return reply
    return None


def _normal(text: str) -> str | Fraction:
    text = " ".join(text.split())
    return Fraction(text.replace(",", "")) if len(text) < 1000 and _NUMBER.fullmatch(text) else text


def _only_echoes(code: str, result: str) -> bool:
    """`print(42)` computes nothing, so it can't turn a claim into evidence."""
    return len({re.sub(r"""print|[\s()'"]""", "", text) for text in (code, result)}) == 1
