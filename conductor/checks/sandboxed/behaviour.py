"""Calls a function on many inputs, and reports a digest of each result."""

from __future__ import annotations

import ast
import copy
import hashlib
import inspect
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from .answer import TimeUp, load, say, timed
from .given import CALLS, ENTRY

ANY_INPUTS = [0, 1, 2, 7, 12, 100, "", "a", "Hello World", "abcba", [], [1], [3, 1, 2, 2], [-4, 0, 9], ["b", "ab", "a"]]


def variations(value: Any) -> list[Any]:
    """Values of the same kind, which the function most likely takes too."""
    if isinstance(value, bool):
        return [not value]
    if isinstance(value, (int, float)):
        return [value + 1, value + 2, value * 2, value - 1 if value > 1 else value + 5]
    if type(value) in (str, list, tuple) and value:
        return [value[::-1], value[1:] or value, value[:-1] or value, value + value[:1], value * 2]
    return []


def inputs(function: Callable[..., object]) -> Iterator[Sequence[object]]:
    calls: list[Any] = [ast.parse(call, mode="eval").body for call in CALLS]
    given = [
        [ast.literal_eval(each) for each in [*call.args, *(word.value for word in call.keywords)]] for call in calls
    ]
    for arguments in given:
        yield arguments
        for place, argument in enumerate(arguments):
            yield from ([*arguments[:place], other, *arguments[place + 1 :]] for other in variations(argument))
    if not given:
        count = sum(each.default is each.empty for each in inspect.signature(function).parameters.values())
        yield from itertools.product(ANY_INPUTS[:: 1 if count < 3 else 3], repeat=count)


def plain(value: object) -> object:
    if isinstance(value, float):
        return int(value) if value.is_integer() else float(f"{value:.7g}")
    if isinstance(value, (set, frozenset)):
        return "set", sorted(map(repr, value))
    if isinstance(value, dict):
        return "dict", sorted(repr((key, plain(each))) for key, each in value.items())
    if isinstance(value, (list, tuple)) or inspect.isgenerator(value):
        return [plain(each) for each in value]
    return value


def result(function: Callable[..., object], arguments: Sequence[object]) -> str:
    arguments = copy.deepcopy(arguments)
    with timed() as printed:
        value = function(*arguments)
        text = repr((plain(value), value is None and (arguments, printed.getvalue())))
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:8]


function = eval(ENTRY, load())
results: list[str | None] = []
for arguments in itertools.islice(inputs(function), 250):
    try:
        results.append(result(function, arguments))
    except TimeUp:
        break
    except BaseException:
        results.append(None)
say(True, "", results=results)
