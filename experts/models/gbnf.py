"""Guiding patterns in llama.cpp's grammar notation."""

import re

_TOKEN = re.compile(r"(?P<same>\[(?:\\.|[^\]\\])+\]|[()|*+?]|\{\d+(?:,\d*)?\})|\\(?P<escaped>.)|(?P<plain>.)", re.S)
_SHORTHANDS = {"n": r'"\n"', "t": r'"\t"', "d": "[0-9]", "w": "[0-9A-Za-z_]", "s": r"[ \t\n]", "S": r"[^ \t\n]"}


def to_gbnf(pattern: str) -> str:
    """Classes, groups and repeats are written alike in both notations, so only literals need quoting."""
    return "root ::= " + _TOKEN.sub(_translate, pattern.replace("(?:", "("))


def _translate(token: re.Match[str]) -> str:
    if token["same"]:
        return token["same"]
    if token["plain"] == ".":
        return r" [^\n]"
    if token["escaped"] in _SHORTHANDS:
        return " " + _SHORTHANDS[token["escaped"]]
    character = token["escaped"] or token["plain"]
    return ' "' + {'"': r"\"", "\\": "\\\\", "\n": r"\n"}.get(character, character) + '"'
