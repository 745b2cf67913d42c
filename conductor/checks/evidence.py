"""Whether an answer is the output of something that was executed."""

import ast
import re
from collections import Counter
from collections.abc import Sequence
from fractions import Fraction

from experts import Reply
from experts.text import parse_python

_NUMBER = re.compile(r"-?(?!0\d)(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+|/0*[1-9]\d*)?")
_NAMED = re.compile(r"\A\w{1,30} = (?=[^=]+$)")
_UNKNOWN = "\0"
_MOST_CHARACTERS = 1_000_000


def computed_by(answer: str, outputs: Sequence[Reply]) -> Reply | None:
    """The latest output whose result, or the last line of it, is the answer.

    `print(42)` computes nothing, so it can't turn a claim into evidence.
    """
    wanted = _normal(answer)
    for reply in reversed(outputs):
        result = reply.value or reply.output
        if not (reply.ok and reply.code and wanted in _readings(result)):
            continue
        if "".join(reply.code.split()) != "".join(result.split()) and wanted not in _readings(_typed_out(reply.code)):
            return reply
    return None


def _readings(result: str) -> list[str | Fraction]:
    last_line = result.strip().rpartition("\n")[2]
    return [_normal(text) for text in (result, last_line, _NAMED.sub("", last_line))]


def _normal(text: str) -> str | Fraction:
    text = " ".join(text.split())
    return Fraction(text.replace(",", "")) if len(text) < 1000 and _NUMBER.fullmatch(text) else text


def _typed_out(code: str) -> str:
    """What the program's top level prints, as far as its constants alone tell."""
    tree = parse_python(code) or ast.Module([], [])
    names = (node for node in ast.walk(tree) if isinstance(node, ast.Name))
    assignments = Counter(name.id for name in names if isinstance(name.ctx, ast.Store))
    constants: dict[str, str] = {}
    printed: list[str] = []

    def text(node: ast.expr) -> str:
        if isinstance(node, ast.FormattedValue):
            return text(node.value)
        try:
            return constants.get(node.id, _UNKNOWN) if isinstance(node, ast.Name) else str(ast.literal_eval(node))
        except (ValueError, TypeError, RecursionError, OverflowError):
            return _UNKNOWN

    for statement in tree.body:
        match statement:
            case ast.Assign([ast.Name(name)], value) if assignments[name] == 1:
                constants[name] = text(value)
            case ast.Expr(ast.Call(ast.Name("print"), arguments)):
                for argument in arguments:
                    printed += [*map(text, argument.values if isinstance(argument, ast.JoinedStr) else [argument]), " "]
                printed.append("\n")
            case ast.Expr(value) if statement is tree.body[-1]:
                printed.append(text(value))
    return "".join(printed) if sum(map(len, printed)) <= _MOST_CHARACTERS else _UNKNOWN
