"""Finds where a change may end the tests' own process, which a command takes for a pass."""

import ast
import re
from collections.abc import Iterator
from itertools import accumulate

from experts.text import parse_python
from sandbox.languages import Language
from sandbox.languages.outline import blanked, definitions, words

_STATUS = re.compile(r" ?\((?P<status>(?![1-9])[^()\n]*)\)")
_EXPECTS_AN_EXIT = re.compile(r"""SystemExit|exit_code|_EXIT\(|["']exit["']|\.exit ?=[^=]""")
_IMPORTED = re.compile(r"""(?:require\(|from )["'][^"'\n]*/(\w+)""")
_FAILURE = "97"


def exits_in(source: str, language: Language) -> list[re.Match[str]]:
    if not any(name in source for name in language.exits):
        return []
    names = "|".join(map(re.escape, language.exits))
    return list(re.finditer(rf"(?<![\w.$>-])(?:{names})(?= ?\(|[ ;\n]|$)", blanked(source, language.name)))


def with_failing_exits(old: str, new: str, tests: str, language: Language) -> str:
    """`new`, where each new exit in a function that the tests call fails. A program that they start may exit freely."""
    calls = [each for each in exits_in(new, language) if _line_at(new, each.start()) not in old]
    if not calls or _EXPECTS_AN_EXIT.search(tests):
        return new
    called = _called_by(tests, new, language)
    for call in reversed(calls):
        if (given := _STATUS.match(new, call.end())) and any(call.start() in span for span in called):
            new = f"{new[: given.start('status')]}{_FAILURE}{new[given.end('status') :]}"
    return new


def _called_by(tests: str, source: str, language: Language) -> list[range]:
    """The bodies of the functions that they name, and of those that these name."""
    plain, names = blanked(source, language.name), set(words(blanked(tests, language.name)))
    names.update(_IMPORTED.findall(tests))  # a default export goes by its file's name
    waiting, found = [each for each in _functions(source, language) if each[0] != "main"], []
    while reached := [span for name, span in waiting if name in names]:
        waiting = [each for each in waiting if each[1] not in reached]
        names.update(word for span in reached for word in words(plain[span.start : span.stop]))
        found += reached
    return found


def _functions(source: str, language: Language) -> Iterator[tuple[str, range]]:
    if not language.is_native:
        for each in definitions(source, language.name):
            yield from [] if each.is_type else [(each.name, range(each.opening, each.end))]
        return
    starts = list(accumulate((len(line) + 1 for line in source.split("\n")), initial=0))
    for node in ast.walk(parse_python(source) or ast.Pass()):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            yield node.name, range(starts[node.lineno - 1], starts[min(node.end_lineno or 0, len(starts) - 1)])


def _line_at(text: str, at: int) -> str:
    return text[text.rfind("\n", 0, at) + 1 :].partition("\n")[0]
