"""Pairs brackets, and settles what commas, bars and line ends separate."""

import re
from dataclasses import dataclass, field
from itertools import pairwise

from .tree import Refusal, Token
from .vocabulary import ONE_ARGUMENT, function_named

MAX_DEPTH = 100
ENDS_OPERAND = frozenset({"NUMBER", "NAME", "CLOSE", "POSTFIX"})
_CONTINUES = frozenset({"SIGN", "TIMES", "CARET", "RELATION", "COMMA", "COLON", "AND", "OR", "END"})
_MATRICES = ("Matrix", "det")


@dataclass
class _Level:
    """One pair of brackets, or one statement outside any."""

    opener: Token | None = None
    function: str | None = None
    commas: list[Token] = field(default_factory=list)
    numbers: list[Token] = field(default_factory=list)
    """Those with commas inside."""


def separate(tokens: list[Token], text: str) -> list[Token]:
    result: list[Token] = []
    levels = [_Level()]
    has_equation = "=" in text
    for token in tokens:
        level = levels[-1]
        previous = result[-1] if result else Token("END", ";", 0, 0)
        inside = level.opener.text if level.opener else None
        if token.kind == "BAR":
            token.kind = "CLOSE" if inside == "abs" and previous.kind in ENDS_OPERAND else "OPEN"
        match token.kind:
            case "OPEN":
                levels.append(_Level(token, _function(previous, token)))
                if len(levels) > MAX_DEPTH + 1:
                    raise Refusal(f"brackets are nested more than {MAX_DEPTH} deep", token.start)
            case "CLOSE":
                if inside != token.text:
                    raise Refusal("this bracket matches no opening one", token.start)
                if previous.kind == "ROW":
                    result.pop()
                _settle_commas(levels.pop(), text)
            case "COMMA":
                level.commas.append(token)
            case "NUMBER" if "," in token.text:
                level.numbers.append(token)
            case "CELL" | "ROW" if inside in _MATRICES:
                token.kind = "COMMA" if token.kind == "CELL" else "ROW"
            case "CELL" if previous.kind == "END" or text[token.end : token.end + 8].lstrip().startswith("="):
                continue  # an alignment mark
            case "NEWLINE" if inside or previous.kind in _CONTINUES:
                continue
            case "NEWLINE" | "ROW" | "END" | "STOP" if not inside:
                if token.kind == "STOP" and not re.match(r" *+(?:[^\W\d]|$)", text[token.end : token.end + 80]):
                    raise Refusal("I can't read this full stop", token.start)
                if previous.kind == "END":
                    continue
                token.kind = "END"
                _settle_commas(level, text)
                levels[0] = _Level()
            case "SIGN" if previous.kind == "END" and result and text[previous.start] == "\n":
                if token.text == "+" or text[token.end : token.end + 1] == " " or not has_equation:
                    cause = "this line may continue the last one: join them, or separate them with ';'"
                    raise Refusal(cause, token.start)
        result.append(token)
    if opener := levels[-1].opener:
        raise Refusal("this bracket is never closed", opener.start)
    _settle_commas(levels[0], text)
    if result and result[-1].kind == "END":
        result.pop()
    return pair([piece for token in result for piece in _split(token)])


def pair(tokens: list[Token]) -> list[Token]:
    opened = []
    for index, token in enumerate(tokens):
        if token.kind == "OPEN":
            opened.append(index)
        elif token.kind == "CLOSE":
            token.partner = opened.pop()
            tokens[token.partner].partner = index
    return tokens


def _function(previous: Token, opener: Token) -> str | None:
    if opener.text != "(" or (previous.kind not in {"NAME", "METHOD"} and previous.text not in {"mod", "binomial"}):
        return None
    return function_named(previous.text) or previous.text


def _settle_commas(level: _Level, text: str) -> None:
    """Decide whether each 1,200 is one number or two. Commas left in a token's text will split it."""
    is_list = level.opener is not None and bool(level.function or level.commas or level.opener.text == "[")
    spaced = any(text[comma.end : comma.end + 1].isspace() for comma in level.commas)
    for token in level.numbers:
        padded = [group.startswith("0") for group in token.text.split(",")[1:]]
        if not is_list or level.function in ONE_ARGUMENT or all(padded):
            token.text = token.text.replace(",", "")
        elif (
            spaced
            or any(padded)
            or len(level.numbers) > 1
            or (level.function in {"log", "round", "factor", "N"} and not level.commas)
        ):
            one, several = token.text.replace(",", ""), token.text.replace(",", ", ")
            raise Refusal(f"{token.text} may be one number or several: write {one} or {several}", token.start)
    if level.opener is None:
        for comma in level.commas:
            if text[comma.start - 1 : comma.end + 1].replace(",", "").isdecimal() and comma.end < len(text):
                raise Refusal("write decimals with a point, and put a space after a list's commas", comma.start)


def _split(token: Token) -> list[Token]:
    if token.kind != "NUMBER" or "," not in token.text:
        return [token]
    edges = [0, *(edge for comma in re.finditer(",", token.text) for edge in comma.span()), len(token.text)]
    return [
        Token("COMMA" if index % 2 else "NUMBER", token.text[start:end], token.start + start, token.start + end)
        for index, (start, end) in enumerate(pairwise(edges))
    ]
