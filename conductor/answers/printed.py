"""The values in a line that a program printed. The program's own wording says where they are, in any language."""

import ast

from conductor.answers.parts import as_part
from experts.text import parse_python

_MOST_LINES = 12
_LONGEST_LINE = 40_000


def result_lines(result: str) -> list[str]:
    """In a long output almost any number is somewhere, so there only the last line counts."""
    lines = [line.strip() for line in result.split("\n") if line.strip()]
    return lines if len(lines) <= _MOST_LINES else lines[-1:]


def values_in(line: str, code: str) -> list[str]:
    """What it may put forward: what the program filled in last comes first, and the whole line last."""
    if len(line) > _LONGEST_LINE:
        return [line]
    holes = line
    for wording in sorted(_wording(code), key=len, reverse=True):
        holes = holes.replace(wording, "\0")
    filled = [hole.strip(" :=,") for hole in reversed(holes.split("\0"))] if holes != line else []
    return list(dict.fromkeys(each for each in [*filled, as_part(line).text, line] if each.strip(".! ")))


def without_wording(output: str, code: str) -> str:
    """Without the digits that the program's own words have."""
    for wording in sorted(_wording(code), key=len, reverse=True):
        if any(map(str.isdecimal, wording)):
            output = output.replace(wording, "".join(" " if each.isdecimal() else each for each in wording))
    return output


def _wording(code: str) -> set[str]:
    """The words that it prints around its values."""
    texts: list[object] = []
    for node in ast.walk(parse_python(code) or ast.Pass()):
        match node:
            case ast.JoinedStr(parts) | ast.Call(ast.Name("print"), parts):
                texts += [part.value for part in parts if isinstance(part, ast.Constant)]
            case ast.BinOp(ast.Constant(str(text))) | ast.Attribute(ast.Constant(str(text)), "format"):
                texts += [piece.rpartition("}")[2] for piece in text.split("%")[0].split("{")]
    pieces = (piece.strip() for text in texts if isinstance(text, str) for piece in text.split("\n"))
    return {piece for piece in pieces if (len(piece) > 1 and any(map(str.isalpha, piece))) or piece >= "\u2e80"}
