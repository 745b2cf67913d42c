"""One input to one answer."""

import contextlib
import importlib
from collections.abc import Callable

from . import rational
from .ambiguities import PERCENTAGE
from .framing import is_prose
from .messages import Answer
from .numerals import Result, abridge, write_fraction
from .parsing import parse
from .reading import reading
from .tree import Node, Refusal

_Pause = Callable[[], contextlib.AbstractContextManager[None]]
_TOO_DEEP = "it is nested too deeply"


def load_algebra() -> None:
    importlib.import_module(".program", __package__)


def calculate(source: str, pause_limits: _Pause = contextlib.nullcontext) -> Answer:
    try:
        statements = parse(source)
        lines = [f"Read as: {abridge(reading(statements), 400)}"]
    except Refusal as refusal:
        return Answer(_explain(refusal, source), is_prose=is_prose(source))
    except RecursionError:
        return Answer(_explain(Refusal(_TOO_DEEP), source))
    try:
        results, notes = _evaluate(statements, pause_limits)
    except Refusal as refusal:
        return Answer(_explain(refusal, source))
    except RecursionError:
        return Answer(_explain(Refusal(_TOO_DEEP), source))
    lines.append(abridge("\n".join(f"Result: {result.value}{result.beside}" for result in results), 2000))
    lines += [f"Note: {note}." for note in notes]
    return Answer("\n".join(lines), results[-1].value)


def _evaluate(statements: list[Node], pause_limits: _Pause) -> tuple[list[Result], list[str]]:
    as_decimal = any(_is_decimal(node) for statement in statements for node in statement.walk())
    with contextlib.suppress(rational.NotPlain):
        return [write_fraction(rational.evaluate(statement), as_decimal=as_decimal) for statement in statements], []
    with pause_limits():
        from .program import run
    return run(statements, as_decimal=as_decimal)


def _is_decimal(node: Node) -> bool:
    """Whoever writes 19.99 * 3 wants 59.97, not 5997/100."""
    if node.kind == "number":
        return not node.text.isdecimal()
    return (node.kind, node.text) in {("brackets", PERCENTAGE), ("call", "round")}


def _explain(refusal: Refusal, source: str) -> str:
    cause = abridge(refusal.cause, 400)
    if refusal.at is None:
        return f"Error: {cause}."
    start = source.rfind("\n", 0, refusal.at) + 1
    column = refusal.at - start
    place = f"column {column + 1}"
    if "\n" in source.strip():
        place = f"line {source.count(chr(10), 0, start) + 1}, {place}"
    skipped = max(column - 40, 0)
    excerpt = source[start:].partition("\n")[0][skipped : column + 40]
    excerpt = "".join(character if character.isprintable() else " " for character in excerpt)
    return f"Error at {place}: {cause}.\n{excerpt.rstrip()}\n{' ' * (column - skipped)}^"
