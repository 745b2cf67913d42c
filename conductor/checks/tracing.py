"""Traces each number in an answer to the output, or the task, that it came from."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice

from conductor.answers.mentions import Mention, mentions_in
from conductor.answers.printed import without_wording
from conductor.answers.sources import Found, Source
from conductor.answers.typed_out import types_out
from conductor.records.run import TracedNumber

_MOST_NUMBERS = 5000
_QUICK_CHARACTERS = 4000
_SENTENCE_ENDS = re.compile(r"\n|[.!?;] |[。；]")


@dataclass(frozen=True)
class Printed:
    step: str
    text: str
    code: str


async def traced(answer: str, given: Sequence[str], outputs: Sequence[Printed]) -> list[TracedNumber]:
    size = sum(map(len, [answer, *given, *(each.text for each in outputs)]))
    return (
        trace(answer, given, outputs)
        if size < _QUICK_CHARACTERS
        else await asyncio.to_thread(trace, answer, given, outputs)
    )


def trace(answer: str, given: Sequence[str], outputs: Sequence[Printed]) -> list[TracedNumber]:
    """What a program only retyped, from the task or from nowhere, is not its output."""
    numbers = []
    for mention in islice(mentions_in(answer), _MOST_NUMBERS):
        context, place = _sentence(answer, mention), {"text": mention.text, "start": mention.start}
        has_row = any(_printed_source(each).labelled(context) for each in outputs)
        found = [(hit, each) for each in reversed(outputs) if (hit := _in_output(each, mention, context, has_row))]
        if found:
            hit, output = max(found, key=lambda pair: pair[0].merit)
            line = output.text.split("\n", hit.line + 1)[hit.line]
            numbers.append(TracedNumber(**place, source="output", step=output.step, line=line[:300]))
        else:
            is_given = any(_source(text, True).find(mention, context) for text in given)
            numbers.append(TracedNumber(**place, source="task" if is_given else "none"))
    return numbers


def _in_output(output: Printed, mention: Mention, context: str, has_row: bool) -> Found | None:
    hit = _printed_source(output).find(mention, context, has_row)
    return None if hit is None or types_out(output.code, hit.written) else hit


@lru_cache(maxsize=256)
def _printed_source(output: Printed) -> Source:
    return Source(without_wording(output.text, output.code))


@lru_cache(maxsize=8)
def _source(text: str, is_prose: bool) -> Source:
    return Source(text, is_prose)


def _sentence(answer: str, mention: Mention) -> str:
    before = _SENTENCE_ENDS.split(answer[max(0, mention.start - 200) : mention.start])[-1]
    after = _SENTENCE_ENDS.split(answer[(end := mention.start + len(mention.text)) : end + 200])[0]
    return f"{before} {after}"
