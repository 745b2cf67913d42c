"""Text by reference: `<<task>>`, `<<output>>` for the latest output, and `<<output 2>>`."""

import ast
import json
import re
from collections.abc import Sequence
from itertools import accumulate

from experts import Reply
from experts.arguments import is_json_object
from experts.text import find_code, parse_python

REFERENCE = re.compile(r"<<(?:(?P<task>task)|output(?: ?(?P<number>\d{1,4}))?)>>", re.I)
# Escapes mean nothing in r"<<task>>", and without its r it is the same text.
_RAW_PREFIX = re.compile(rf"""\br(?=("{{3}}|'{{3}}|"|')\n?{REFERENCE.pattern}\n?\1)""", re.I)
_MOST_CHARACTERS = 4_000_000


class BadReferenceError(Exception):
    """The conductor reads the message."""


def expand(text: str, task: str, outputs: Sequence[Reply], as_python: bool = False, as_json: bool = False) -> str:
    """Replace each reference. Within Python it becomes a string, so that the text stays text."""
    if as_python:
        text = _RAW_PREFIX.sub("", text)
    values = [_value(reference, task, outputs) for reference in REFERENCE.finditer(text)]
    if sum(map(len, values)) > _MOST_CHARACTERS:
        raise BadReferenceError(f"The references come to over {_MOST_CHARACTERS:,} characters.")
    if as_json and is_json_object(text):
        values = _for_json(text, values)
    remaining = iter(_for_python(text, values) if as_python and values else values)
    return REFERENCE.sub(lambda _: next(remaining), text)


def expand_answer(answer: str, task: str, outputs: Sequence[Reply]) -> str:
    if not all(_reply(found, outputs).ok for found in REFERENCE.finditer(answer) if not found["task"]):
        raise BadReferenceError("That output is a failure, not a result, so it can't be the answer.")
    if not (written := expand(answer, task, outputs).strip()):
        raise BadReferenceError("That output holds no result, so it can't be the answer.")
    return written


def _value(reference: re.Match[str], task: str, outputs: Sequence[Reply]) -> str:
    if reference["task"]:
        return task
    reply = _reply(reference, outputs)
    if reply.partial:
        raise BadReferenceError(
            f"{reference[0]} was too long to keep whole, so it can't be passed on. Print less, or write it to a file."
        )
    return reply.output if reply.value is None else reply.value


def _reply(reference: re.Match[str], outputs: Sequence[Reply]) -> Reply:
    number = int(reference["number"] or len(outputs))
    if not 1 <= number <= len(outputs):
        raise BadReferenceError(f"{reference[0]} refers to nothing: there are {len(outputs)} outputs so far.")
    return outputs[number - 1]


def _for_json(text: str, values: list[str]) -> list[str]:
    """Within a string a value is escaped. Elsewhere it is the JSON that it holds, or else a string."""
    between = REFERENCE.sub("\0", text.replace("\0", "")).split("\0")
    quotes_before = accumulate(part.replace("\\\\", "").replace('\\"', "").count('"') for part in between)
    pairs = zip(values, quotes_before, strict=False)
    return [json.dumps(value)[1:-1] if quotes % 2 else _as_json(value) for value, quotes in pairs]


def _as_json(value: str) -> str:
    try:
        json.loads(value)
    except (ValueError, RecursionError):
        return json.dumps(value)
    return value


def _for_python(text: str, values: list[str]) -> list[str]:
    names = [f"_reference_{index}_" for index in range(len(values))]
    remaining = iter(names)
    code = find_code(REFERENCE.sub(lambda _: next(remaining), text)) or ""
    tree = parse_python(code)
    nodes = list(ast.walk(tree)) if tree else []
    alone = {node.value.id for node in nodes if isinstance(node, ast.Expr) and isinstance(node.value, ast.Name)}
    operands = {node.id for node in nodes if isinstance(node, ast.Name)}
    in_code = set(re.findall(r"_reference_\d+_", code))

    def render(name: str, value: str) -> str:
        if name in alone:  # on a line of its own it stands for code
            return find_code(value) or value
        if name in operands:
            return repr(value)
        if name in in_code:  # in a string or a comment
            return re.sub(r"""[\\'"{}\x00-\x1f]""", lambda unsafe: f"\\x{ord(unsafe[0]):02x}", value)
        return value

    return [render(name, value) for name, value in zip(names, values, strict=True)]
