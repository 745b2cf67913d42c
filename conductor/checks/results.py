"""Whether what a function gave, in any language but Python, is what an example expects."""

import math
from functools import partial
from typing import Any

from conductor.answers.literals import read_value
from sandbox.languages.language import Braces, Character, EmptyBraces, Language

_UNREADABLE = object()


def is_expected(literal: str, expected: Any, language: Language) -> bool:
    return _is_same(_read(literal), expected, language)


def printed_by_shell(literal: str) -> tuple[str, int]:
    """And its status."""
    got = _read(literal)
    return (str(got[0]).strip(), got[1]) if isinstance(got, list) and len(got) == 2 else (literal, 1)


def is_expected_of_shell(text: str, status: int, expected: Any, shell: Language) -> bool:
    """A shell has only text, so a list is its words or its lines."""
    if isinstance(expected, bool) and not text:
        return status == (0 if expected else 1)
    if isinstance(expected, list) and not is_expected(text, expected, shell):
        splits = (each for each in (text.split(), text.split("\n")) if len(each) == len(expected))
        return any(
            all(is_expected_of_shell(a, status, b, shell) for a, b in zip(each, expected, strict=True))
            for each in splits
        )
    return text == expected if isinstance(expected, str) else is_expected(text, expected, shell)


def _read(literal: str) -> Any:
    try:
        value, end = read_value(literal)
    except ValueError:
        return _UNREADABLE
    return value if end == len(literal) else _UNREADABLE


def _is_same(got: Any, expected: Any, language: Language) -> bool:
    same = partial(_is_same, language=language)
    if isinstance(got, dict) and isinstance(expected, dict):
        if got.keys() != expected.keys():  # Go's letters are numbers
            expected = {str(ord(key)) if len(key) == 1 else key: each for key, each in expected.items()}
        return got.keys() == expected.keys() and all(same(got[key], expected[key]) for key in got)
    if _differ_in_type(got, expected, language):
        return False
    if isinstance(expected, list):
        got = [[*pair] for pair in got.items()] if isinstance(got, dict) else got
        if not isinstance(got, list) or len(got) != len(expected):
            return False
        if not isinstance(got, Braces):
            return all(map(same, got, expected))
        matches = [[same(one, each) for each in expected] for one in got]  # a set may come in any order
        return all(map(any, [*matches, *zip(*matches, strict=True)]))
    if isinstance(expected, float) and isinstance(got, int | float):
        decimals = len(repr(expected).partition(".")[2])
        is_rounded = decimals > 1 and round(got, decimals) == expected
        return is_rounded or math.isclose(got, expected, rel_tol=1e-6, abs_tol=min(1e-7, abs(expected) / 100) or 1e-7)
    return bool(got == expected) or (isinstance(expected, Character) and got == ord(expected))


def _differ_in_type(got: Any, expected: Any, language: Language) -> bool:
    if isinstance(got, bool) != isinstance(expected, bool):
        return not language.truth_is_number
    if isinstance(got, dict | Braces):
        return language.braces_differ and not isinstance(expected, Braces)
    return language.braces_differ and isinstance(expected, EmptyBraces)
