"""Reads a value as any common language writes it: `[1, 2]`, `{1, 2}`, `vec![1, 2]`, `List.of(1, 2)`, `[]int{1, 2}`."""

import ast
import re
import warnings
from typing import Any

from sandbox.languages.language import BigInteger, Braces, Character, EmptyBraces

_TOKEN = re.compile(
    r"""\s*+(?:(?P<text>"(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+')(?:\.(?:to_string|to_owned|into)\(\))?"""
    r"|(?P<number>[-+]?(?:\d[\d_]*+(?:\.\d++)?|\.\d++)(?:[eE][-+]?\d++)?)(?:[iuf]\d{1,3}|[fFdnLUu]{0,3})(?!\w)"
    r"|(?P<maker>(?:&(?:mut )?|new )?(?:(?:\[\d*\])++(?=[a-z])|map\[\w+\])?"
    r"(?:interface\{\}|[A-Za-z][\w.]*+(?:::[\w.]++)*+)?"
    r"(?:<[\w<>, :]*>)?(?:\[\](?= ?[{\[]))*+!?(?: (?=\{))?)(?P<bracket>[\[({])?)"
)
_CLOSING = {"[": "]", "(": ")", "{": "}"}
_WORDS = {"true": True, "false": False, **dict.fromkeys(("null", "nil", "none", "nullptr", "undefined"))}
_LISTS = ("list", "vec", "set", "pair", "tuple")
_WRAPPERS = ("some", "ok", "optional", "string")
_DEEPEST = 20


def read_value(text: str, at: int = 0, depth: int = 0) -> tuple[Any, int]:
    """The value that starts there, and where it ends. A ValueError if none does."""
    token = _TOKEN.match(text, at)
    if not token or depth > _DEEPEST:
        raise ValueError("no value")
    if token["text"]:
        try:
            with warnings.catch_warnings(action="ignore"):
                value = ast.literal_eval(token["text"])
        except SyntaxError:
            raise ValueError("no text") from None
        return Character(value) if len(value) == 1 and token["text"][0] == "'" else value, token.end()
    if number := token["number"]:
        kind = BigInteger if token[0].endswith("n") else int
        return kind(number) if number.lstrip("+-").replace("_", "").isdecimal() else float(number), token.end()
    maker, bracket = token["maker"].lower(), token["bracket"]
    if not bracket:
        if maker not in _WORDS:
            raise ValueError("a name")
        return _WORDS[maker], token.end()
    items, end = read_items(text, token.end(), _CLOSING[bracket], depth + 1)
    if bracket == "{" and not (items or maker):
        return EmptyBraces(), end
    if bracket != "(" or isinstance(items, dict):
        return Braces(items) if bracket == "{" and isinstance(items, list) and not maker else items, end
    if any(word in maker for word in _LISTS):
        held = items[0] if maker.startswith("new ") and len(items) == 1 else items
        return Braces(held) if "set" in maker and isinstance(held, list) else held, end
    if maker and not (len(items) < 2 and any(word in maker for word in _WRAPPERS)):
        raise ValueError("a call")
    return items[0] if len(items) == 1 else None if maker.startswith("optional") else "" if maker else items, end


def read_items(text: str, at: int, closing: str, depth: int = 0) -> tuple[list[Any] | dict[Any, Any], int]:
    """Up to `closing`: values, or in braces `key: value`. Arguments may be named, as in `n = 3`."""
    items: list[Any] = []
    pairs: dict[Any, Any] = {}
    while not text.startswith(closing, at := _past_spaces(text, at)):
        name, mark, _ = text[at : at + 40].partition(":" if closing == "}" else "=")
        is_named = mark and name.strip().isidentifier() and not text.startswith(":", at + len(name) + 1)
        key, at = (name.strip(), at + len(name)) if is_named else read_value(text, at, depth)
        if is_named or (closing == "}" and text.startswith(":", at := _past_spaces(text, at))):
            value, at = read_value(text, at + 1, depth)
            pairs.update({str(key): value}) if closing == "}" else items.append(value)
        else:
            items.append(key)
        if text.startswith(",", at := _past_spaces(text, at)):
            at += 1
        elif not text.startswith(closing, at):
            raise ValueError("it goes on")
    return pairs or items, at + len(closing)


def _past_spaces(text: str, at: int) -> int:
    while text[at : at + 1].isspace():
        at += 1
    return at
