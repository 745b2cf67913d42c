"""Whether what a function gave, in any language but Python, is what an example expects."""

import math
from typing import Any

from conductor.answers.literals import read_value
from sandbox.languages.language import Character

_UNREADABLE = object()


def is_expected(literal: str, expected: Any) -> bool:
    """A set, which is written in braces, may come in any order."""
    got = _read(literal)
    if literal.startswith("{") and isinstance(got, list) and isinstance(expected, list):
        return len(got) == len(expected) and all(any(_is_same(one, each) for one in got) for each in expected)
    return _is_same(got, expected)


def printed_by_shell(literal: str) -> tuple[str, int]:
    """And its status."""
    got = _read(literal)
    return (str(got[0]).strip(), got[1]) if isinstance(got, list) and len(got) == 2 else (literal, 1)


def is_expected_of_shell(text: str, status: int, expected: Any) -> bool:
    """A shell has only text, so a list is its words or its lines."""
    if isinstance(expected, bool) and not text:
        return status == (0 if expected else 1)
    if isinstance(expected, list) and not is_expected(text, expected):
        splits = (each for each in (text.split(), text.split("\n")) if len(each) == len(expected))
        return any(
            all(is_expected_of_shell(a, status, b) for a, b in zip(each, expected, strict=True)) for each in splits
        )
    return text == expected if isinstance(expected, str) else is_expected(text, expected)


def _read(literal: str) -> Any:
    try:
        value, end = read_value(literal)
    except ValueError:
        return _UNREADABLE
    return value if end == len(literal) else _UNREADABLE


def _is_same(got: Any, expected: Any) -> bool:
    if isinstance(got, dict) and isinstance(expected, dict):
        if got.keys() != expected.keys():  # Go's letters are numbers
            expected = {str(ord(key)) if len(key) == 1 else key: each for key, each in expected.items()}
        return got.keys() == expected.keys() and all(_is_same(got[key], expected[key]) for key in got)
    if isinstance(expected, list):
        got = [[*pair] for pair in got.items()] if isinstance(got, dict) else got
        return isinstance(got, list) and len(got) == len(expected) and all(map(_is_same, got, expected))
    if isinstance(expected, float) and isinstance(got, int | float):
        decimals = len(repr(expected).partition(".")[2])
        is_rounded = decimals > 1 and round(got, decimals) == expected
        return is_rounded or math.isclose(got, expected, rel_tol=1e-6, abs_tol=min(1e-7, abs(expected) / 100) or 1e-7)
    return bool(got == expected) or (isinstance(expected, Character) and got == ord(expected))
