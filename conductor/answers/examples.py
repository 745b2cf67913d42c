"""Finds the examples of a function in a task: doctests, asserts, `f(x) ==> y`, and an input with its output."""

import ast
import builtins
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from conductor.answers.literals import read_items, read_value
from conductor.answers.samples import EXAMPLES, INPUT, OUTPUT
from experts.text import parse_python
from sandbox.languages.language import FunctionCall

_LONGEST = 2000  # characters of one example
# An arrow, or a word or two such as "should return" or "debe devolver".
_ARROW = re.compile(
    r"`?\s{0,20}+#?\s{0,20}+(?:[=-]{1,3}>|[➞→⇒⟹]|={1,3}|[^\W\d]++(?: [^\W\d]++(?<!True)(?<!False)(?<!None))?[:：]?)"
    r"[ \t]*+`?"
)
_CALL = re.compile(r"(?<![\w.])(?P<name>[A-Za-z_]\w{0,80}) ?\(")
_DOCTEST = re.compile(
    r"^[ \t]*+>>> ?(?P<source>.*(?:\n[ \t]*+\.\.\.(?: .*)?$)*)"
    r"(?P<want>(?:\n(?![ \t]*+(?:>>>|\"{3}|'{3}|```|$)).*)*)",
    re.MULTILINE,
)
_ASSERT = re.compile(r"(?:^[ \t*-]*+|[:`.] ?)(?=assert[ (])", re.MULTILINE)
_INPUT_AND_OUTPUT = re.compile(
    rf"\b(?:{INPUT})\**+ ?[:：]\**+\s{{0,20}}+(?P<given>[^\n]{{1,500}}(?:\n[^\n]{{1,500}}){{0,5}}?)\s{{1,40}}?"
    rf"\**(?:{OUTPUT})\**+ ?[:：]\**+\s{{0,20}}+"
    r"|\b(?P<named>\w{1,40} ?=[^\n]{1,500}?),?\s{1,20}(?:[^\W\d]{2,20}:? ){2,4}"
    r"(?=[-\d'\"\[({]|True|False)",
    re.IGNORECASE,
)
_WORDS = {"true": "True", "false": "False", "null": "None"}
_ENDS_A_VALUE = re.compile(
    r"""[ \t]*+(?:$|[#`。，]|"{3}|'{3}|[.,;](?:\s|$)|\([A-Za-z]|(?<= )[^\W\d]+ `?\w+\(|(?<=\D )[^\W\d])""", re.M
)


@dataclass(frozen=True)
class Example:
    source: str
    """An expression or, if nothing is expected, any statements."""
    expected: str | None = None
    """As the task writes it."""


@dataclass(frozen=True)
class CallExample:
    """An example as data, for any language."""

    call: FunctionCall
    expected: Any
    source: str
    written: str
    """The expected value, as the task writes it."""


def find_calls(task: str, target: str | None) -> list[CallExample]:
    """`target` is what to call with a bare input. A single letter is more likely a function of mathematics."""
    task = "\n".join(line.strip().removeprefix("//").removeprefix("* ").strip() for line in task.split("\n"))
    return _calls_in(_from_its_examples(task), target) or _calls_in(task, target)


def _from_its_examples(task: str) -> str:
    """What comes before a list of examples more often defines, as in `t(1) = 3`, than shows a call."""
    lines = task.split("\n")
    headings = (at for at, line in enumerate(lines) if line.strip("#*: \t").lower().removeprefix("for ") in EXAMPLES)
    return "\n".join(lines[next(headings, 0) :])


def _calls_in(task: str, target: str | None) -> list[CallExample]:
    found: dict[str, CallExample] = {}
    for call in _CALL.finditer(task):
        ahead, before = task[call.start() : call.start() + _LONGEST], task[max(0, call.start() - 40) : call.start()]
        with suppress(ValueError):
            arguments, end = read_items(ahead, call.end() - call.start(), ")")
            if (start := _start_of_result(ahead, end, before)) and (len(call["name"]) > 1 or call["name"] == target):
                expected, stop = read_value(ahead, start)
                if _ENDS_A_VALUE.match(ahead, stop) or ahead.startswith((")", "*/"), stop):
                    made = FunctionCall(call["name"], list(arguments))
                    found[ahead[:end]] = CallExample(made, expected, ahead[:end], ahead[start:stop].strip())
    for pair in _INPUT_AND_OUTPUT.finditer(task) if target else ():
        lines = (line.strip(" \t`,") for line in (pair["given"] or pair["named"]).strip().split("\n"))
        given, ahead = f"{', '.join(lines)})", task[pair.end() : pair.end() + _LONGEST].lstrip("`")
        with suppress(ValueError):
            (arguments, _), (expected, stop) = read_items(given, 0, ")"), read_value(ahead)
            if _ENDS_A_VALUE.match(ahead, stop):
                source = f"{target}({given}"
                found[source] = CallExample(FunctionCall(target or "", list(arguments)), expected, source, ahead[:stop])
    return list(found.values())


def _start_of_result(text: str, end: int, before: str) -> int | None:
    """After an arrow, on the line below a prompt, or in an assertion of equality."""
    rest = text[end:].lstrip(" \t;")
    if before.rstrip().endswith(">>>") and rest.startswith("\n"):
        return len(text) - len(rest)
    if before.rstrip().lower().endswith(("equal(", "eq!(", "eq(")) and rest.startswith(","):
        return len(text) - len(rest) + 1
    if before.rstrip().endswith("expect(") and rest.startswith((").toBe(", ").toEqual(", ").toStrictEqual(")):
        return text.index("(", end) + 1
    if (commented := rest.lstrip("); ")).startswith("//"):
        end = len(text) - len(commented) + 2
    arrow = _ARROW.match(text, end)
    return arrow.end() if arrow and "\n\n" not in arrow[0] else end if commented.startswith("//") else None


def find_examples(task: str, functions: Collection[str], target: str | None) -> list[Example]:
    """`functions` are those that the task defines, and `target` is what to call with a bare input."""
    doctests = list(_DOCTEST.finditer(task))
    rest = _DOCTEST.sub("", task)
    arrows = list(_arrows(_from_its_examples(rest), functions)) or _arrows(rest, functions)
    stateless = [*_asserts(rest), *arrows, *(_inputs_and_outputs(rest, target) if target else ())]
    return [*filter(None, map(_doctest, doctests)), *dict.fromkeys(stateless)]


def called_in(source: str) -> list[str]:
    """The functions that it calls, apart from Python's own."""
    calls = (node.func for node in ast.walk(parse_python(source) or ast.Pass()) if isinstance(node, ast.Call))
    return [each.id for each in calls if isinstance(each, ast.Name) and not hasattr(builtins, each.id)]


def _doctest(found: re.Match[str]) -> Example | None:
    source = "\n".join(_after_dots(line) for line in found["source"].split("\n")).strip()
    want = "\n".join(line.strip() for line in found["want"].strip().split("\n"))
    if arrow := next(_arrows(source, ()), None):
        is_comparison = parse_python(source) and "#" not in source
        if not (want and is_comparison) and source.startswith(arrow.source):
            return arrow
    if not (tree := parse_python(source)) or not tree.body:
        return None
    if not want and isinstance(last := tree.body[-1], ast.Expr) and isinstance(last.value, ast.Compare):
        return Example(f"assert {source}")
    return Example(source, _value(want) or want or None)


def _after_dots(line: str) -> str:
    return line.lstrip()[3:].removeprefix(" ") if line.lstrip().startswith("...") else line


def _places(text: str, characters: str) -> list[int]:
    return [place for place, character in enumerate(text) if character in characters][:40]


def _asserts(text: str) -> Iterator[Example]:
    for found in _ASSERT.finditer(text):
        ahead = text[found.end() : found.end() + _LONGEST]
        ends = [end - ahead.endswith(".", 0, end) for end in _places(f"{ahead}\n", "\n`")]
        source = next((ahead[:end].strip() for end in ends if parse_python(ahead[:end])), None)
        if source and "(" in source:
            yield Example(source)


def _arrows(text: str, functions: Collection[str]) -> Iterator[Example]:
    for found in _CALL.finditer(text):
        is_asserted = "assert" in text[max(0, found.start() - 100) : found.start()].rpartition("\n")[2]
        if is_asserted or (found["name"] not in functions if functions else hasattr(builtins, found["name"])):
            continue
        ahead = text[found.start() : found.start() + _LONGEST]
        for closing in _places(ahead, ")"):
            if parse_python(call := ahead[: closing + 1]):
                arrow = _ARROW.match(ahead, closing + 1)
                if arrow and has_plain_arguments(call) and (expected := _value(ahead[arrow.end() :])):
                    yield Example(call, expected)
                break


def _inputs_and_outputs(text: str, target: str) -> Iterator[Example]:
    for found in _INPUT_AND_OUTPUT.finditer(text):
        lines = [line.strip(" \t`,") for line in (found["given"] or found["named"]).strip().split("\n")]
        given = re.sub(r"(?:^|(?<=, ))(\w+) ?: ", r"\1=", ", ".join(lines)).replace(" and ", ", ")
        expected = _value(text[found.end() : found.end() + _LONGEST].lstrip("`"))
        if expected and has_plain_arguments(call := f"{target}({given})"):
            yield Example(call, expected)


def has_plain_arguments(source: str) -> bool:
    """Whether it is one call, with literals for arguments."""
    match (parse_python(source) or ast.Module([], [])).body:
        case [ast.Expr(ast.Call(args=args, keywords=keywords))]:
            return all(_is_literal(each) for each in [*args, *(keyword.value for keyword in keywords)])
    return False


def _value(text: str) -> str | None:
    """The literal that `text` begins with, if it isn't the start of a sum or a sentence."""
    text = next((ours + text[len(word) :] for word, ours in _WORDS.items() if text.startswith(word)), text)[:_LONGEST]
    ends = [end.start() for end in _ENDS_A_VALUE.finditer(text)][:200]
    literals = (text[:end] for end in ends if _is_literal(text[:end]))
    if (first := next(literals, None)) is None:
        return None
    # "1, 2" is a tuple, but only if nothing else is on its line.
    line = text.partition("\n")[0].strip().removesuffix(",")
    return line if line.startswith(f"{first},") and _is_literal(line) else first.strip()


def _is_literal(source: str | ast.expr) -> bool:
    if isinstance(source, str):
        match (parse_python(source) or ast.Module([], [])).body:
            case [ast.Expr(value)]:
                return _is_literal(value)
        return False
    try:
        return ast.literal_eval(source) is not Ellipsis
    except (ValueError, TypeError, RecursionError, MemoryError):
        return False
