"""Finds the functions and types in source that has braces. Nothing is executed."""

from __future__ import annotations

from functools import lru_cache
from itertools import groupby
from typing import Any, NamedTuple

_CONTROL = {"if", "else", "for", "while", "switch", "catch", "match", "return", "new", "loop", "range", "await"}
_TYPES = {"class", "struct", "interface", "enum", "record", "impl", "trait", "namespace"}
_LONGEST = 400_000  # characters
_MOST_HEADER_LINES = 12


class Definition(NamedTuple):
    name: str
    start: int
    opening: int
    """Of its brace."""
    end: int
    """Past its closing brace, or else the end of the source."""
    is_type: bool
    owner: str
    """The type that it is in, if any."""
    is_closed: bool = True


@lru_cache(maxsize=32)
def blanked(source: str, language: str, keeps_strings: bool = False) -> str:
    """The same length and lines, with spaces for its comments and strings."""
    from pygments.lexers import get_lexer_by_name
    from pygments.token import Comment, String
    from pygments.util import ClassNotFound

    try:
        tokens: Any = get_lexer_by_name(language).get_tokens_unprocessed(f"{source[:_LONGEST]}\n")
    except ClassNotFound:
        return source
    pieces = (
        "\n".join(" " * len(line) for line in text.split("\n"))
        if (kind in String and not keeps_strings)
        or (kind in Comment and kind not in Comment.Preproc and kind not in Comment.PreprocFile)
        else text
        for _, kind, text in tokens
    )
    return "".join(pieces)[: len(source)]


def words(text: str) -> list[str]:
    return ["".join(run) for is_word, run in groupby(text, lambda each: each.isalnum() or each in "_$") if is_word]


def definitions(source: str, language: str) -> list[Definition]:
    """Those at the top and those in types, in order."""
    code, found = blanked(source, language), []
    open_ones: list[Definition | None] = []
    brackets = [0]
    for at, character in enumerate(code):
        if character in "()":
            brackets[-1] = max(0, brackets[-1] + (1 if character == "(" else -1))
        elif character == "{":
            outer = open_ones[-1] if open_ones else None
            may_define = not brackets[-1] and (not open_ones or (outer is not None and outer.is_type))
            is_a_type = code.endswith(("interface", "struct"), 0, at)  # as in Go's interface{}
            open_ones.append(
                _opened_at(code, at, outer.name if outer else "") if may_define and not is_a_type else None
            )
            brackets.append(0)
        elif character == "}" and open_ones:
            brackets.pop()
            if closed := open_ones.pop():
                found.append(closed._replace(end=at + 1))
    found += [each._replace(is_closed=False) for each in open_ones if each]
    return sorted(found, key=lambda each: each.start)


def renamed(source: str, language: str, old: str, new: str) -> str:
    """Only where a function is defined at the top."""
    for each in reversed(definitions(source, language)):
        if each.name == old and not each.owner:
            at = blanked(source, language).index(old, each.start)
            source = source[:at] + new + source[at + len(old) :]
    return source


def _opened_at(code: str, opening: int, owner: str) -> Definition | None:
    start = opening
    for lines in range(_MOST_HEADER_LINES):  # its parameters may take several lines, and its brace one of its own
        start = code.rfind("\n", max(0, opening - 2000), max(0, start - bool(lines))) + 1
        header = code[max(start, opening - 2000) : opening]
        if header.strip() and header.count("(") >= header.count(")"):
            break
    before, bracket, after = header.partition("(")
    before = before[max(map(before.rfind, ";{}")) + 1 :]
    start, named = opening - len(before + bracket + after), words(before)
    if kinds := [at for at, word in enumerate(named[:-1]) if word in _TYPES and (not bracket or word == "record")]:
        return Definition(named[kinds[-1] + 1], start, opening, len(code), True, owner)
    if "=" in before:
        is_function = "=>" in header or "function" in named
        named = words(before.partition("=")[0].partition(":")[0]) if is_function else []
    elif named == ["func"]:  # its receiver comes first
        named = words(after.partition(")")[2].partition("(")[0])
    elif not (bracket or "function" in named) or ("fn" not in named and _CONTROL.intersection(named)):
        named = []
    elif before.rstrip().endswith((">", "]")):  # type parameters follow its name
        named = words(before.replace("[", "<").partition("<")[0])
    return Definition(named[-1], start, opening, len(code), False, owner) if named else None
