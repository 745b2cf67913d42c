"""Puts new versions of functions and classes into a Python module, and leaves the rest of it as it is."""

import ast
import re
from collections.abc import Iterator, Sequence
from copy import copy
from itertools import takewhile

from experts.protocol import ExpertError
from experts.repository.edits import line_end, lines_of
from experts.text import parse_python

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
_Change = tuple[int, int, str]
"""The lines from the first index up to the second, and what takes their place."""
_DEFINES = re.compile(
    r"^[ \t]*(?:(?:export|default|async|pub|static) )*(?:def|class|function|func|fn|struct)[ *]+(\w+)", re.MULTILINE
)
_ELLIPSIS = re.compile(r"^[ \t]*(?:(?:#|//|/\*|<!--|--)[^\n]{0,200}?)?(?:\.\.\.|…)[^\n]*", re.MULTILINE)


def require_whole(name: str, old: str, new: str, may_remove: bool = False) -> None:
    """Models write `# ... the rest is unchanged` where the rest should be, or just stop."""
    known = {line.strip() for line in old.split("\n")}
    if (gap := next((each for each in _ELLIPSIS.findall(new) if each.strip() not in known), "")) and known - {
        *(line.strip() for line in new.split("\n"))
    }:
        raise ExpertError(f"Nothing was changed: `{gap.strip()}` would replace real lines of {name}. Write them out.")
    lost = [each for each in dict.fromkeys(_DEFINES.findall(old)) if each not in {*_DEFINES.findall(new)}]
    if (lost or (old.strip() and not new.strip())) and not may_remove:
        raise ExpertError(
            f"Nothing was changed: {name} would lose {', '.join(lost[:10]) or 'all its text'}. Use `edit` to change a "
            "part of it, or `replace` in place of `write` if that is meant."
        )


def defined_names(source: str) -> set[str]:
    """In most languages, and also where the source doesn't parse."""
    return set(_DEFINES.findall(source))


def updated(name: str, old: str, new: str) -> str:
    """What `new` does besides, such as trying its functions out, is left out unless it is a script's whole text."""
    before, after, end = parse_python(old), parse_python(new), line_end(old)
    if after is None:
        raise ExpertError(f"Nothing was changed: the new code for {name} is not valid Python.")
    is_whole_script = before and _acts(before) and _acts(after) and defined_names(old) <= defined_names(new)
    if before is None or is_whole_script:
        require_whole(name, old, new)
        return f"{new.rstrip()}\n".replace("\n", end)
    lines = lines_of(old if old.endswith("\n") or not old else old + end)
    changes = list(_Merger(name, lines, lines_of(f"{new}\n")).module(before, after))
    for _, (start, stop, text) in sorted(enumerate(changes), key=lambda each: (each[1][:2], each[0]), reverse=True):
        lines[start:stop] = [text.replace("\n", end)]
    return "".join(lines) if changes else old


class _Merger:
    def __init__(self, name: str, old: list[str], new: list[str]) -> None:
        self._name, self._old, self._new = name, old, new

    def module(self, before: ast.Module, after: ast.Module) -> Iterator[_Change]:
        own = {name: node for node in before.body for name in _names(node)}
        given: list[ast.stmt] = [node for node in after.body if isinstance(node, Definition)]
        used = {each.id for node in given for each in ast.walk(node) if isinstance(each, ast.Name)}
        settings: list[ast.stmt] = [node for node in after.body if isinstance(node, ast.Assign | ast.AnnAssign)]
        for node in reversed(settings):
            if _names(node) & (used | own.keys()):
                used |= _names(node) | {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}
        methods = [each for node in before.body if isinstance(node, ast.ClassDef) for each in node.body]
        anchors = [_start(own[name]) for node in given for name in _names(node) if name in own]
        place = self._above_comments(min(anchors)) if anchors else _end_of_definitions(before, len(self._old))
        for node in after.body:
            twins = [each for each in methods if _names(each) == _names(node)] if _is_method(node) else []
            if isinstance(node, ast.Import | ast.ImportFrom):
                if (_names(node) - own.keys()) & {*used, "*"}:
                    yield (top := _end_of_imports(before)), top, self._text(node, "")
            elif not (node in given or (node in settings and _names(node) & used)):
                continue
            elif len(twins) > 1:
                raise ExpertError(
                    f"Nothing was changed: several classes in {self._name} have that method. Give its class."
                )
            elif old := next((own[name] for name in _names(node) if name in own), None) or next(iter(twins), None):
                yield from self._replaced(old, node)
            else:
                text = self._text(node, "")
                yield place, place, f"{text}\n\n" if anchors else f"\n\n{text}" if place else text

    def _replaced(self, old: ast.stmt, new: ast.stmt) -> Iterator[_Change]:
        margin = self._margin(old)
        if isinstance(old, ast.ClassDef) and isinstance(new, ast.ClassDef) and not _members(old) <= _members(new):
            members, end = {name: node for node in old.body for name in _names(node)}, old.end_lineno or 0
            for node in filter(_names, new.body):
                if twin := next((members[name] for name in _names(node) if name in members), None):
                    yield from self._replaced(twin, node)
                else:
                    yield end, end, f"\n{self._text(node, self._margin(old.body[0]))}"
        elif _meaning(old, new) != ast.dump(new):
            text, was = self._text(new, margin), "".join(self._old[_start(old) : old.end_lineno])
            require_whole(self._name, was, text, may_remove=True)
            yield _start(old), old.end_lineno or 0, self._with_docstring(old, new, text)

    def _with_docstring(self, old: ast.stmt, new: ast.stmt, text: str) -> str:
        """Models leave it out to be brief."""
        if not (isinstance(old, Definition) and isinstance(new, Definition) and _lacks_docstring(old, new)):
            return text
        lines, docstring, first = lines_of(text), old.body[0], _start(new.body[0]) - _start(new)
        if new.body[0].lineno == new.lineno or not lines[first].startswith(self._margin(docstring)):
            return text
        margin = lines[first].removesuffix(lines[first].lstrip(" \t"))
        kept = "".join(self._old[_start(docstring) : docstring.end_lineno]).replace("\r\n", "\n").lstrip(" \t")
        while lines[first - 1].strip()[:1] in ("#", ""):
            first -= 1
        return "".join([*lines[:first], margin + kept, *lines[first:]])

    def _text(self, node: ast.stmt, margin: str) -> str:
        lines = self._new[_start(node) : node.end_lineno]
        own = lines[0].removesuffix(lines[0].lstrip(" \t"))
        below = self._new[node.end_lineno :]
        lines += takewhile(lambda line: line.lstrip()[:1] == "#" and line.index("#") > len(own), below)
        return "".join(margin + line[len(own) :] if line.strip() and line.startswith(own) else line for line in lines)

    def _margin(self, node: ast.stmt) -> str:
        line = self._old[_start(node)]
        return line.removesuffix(line.lstrip(" \t"))

    def _above_comments(self, place: int) -> int:
        while place and self._old[place - 1].startswith("#") and not self._old[place - 1].startswith("#!"):
            place -= 1
        return place


def _meaning(old: ast.stmt, new: ast.stmt) -> str:
    if isinstance(old, Definition) and isinstance(new, Definition) and _lacks_docstring(old, new):
        old = copy(old)
        old.body = old.body[1:]
    return ast.dump(old)


def _lacks_docstring(old: Definition, new: Definition) -> bool:
    return ast.get_docstring(old) is not None and ast.get_docstring(new) is None


def _names(node: ast.stmt) -> set[str]:
    if isinstance(node, Definition):
        return {node.name}
    if isinstance(node, ast.Import | ast.ImportFrom):
        return {(alias.asname or alias.name).partition(".")[0] for alias in node.names}
    inner = ast.walk(node) if isinstance(node, ast.Assign | ast.AnnAssign) else ()
    return {each.id for each in inner if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store)}


def _members(node: ast.ClassDef) -> set[str]:
    return {name for each in node.body for name in _names(each)}


def _is_method(node: ast.stmt) -> bool:
    is_function = isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
    return is_function and ast.unparse(getattr(node, "args", node)).startswith(("self", "cls"))


def _acts(tree: ast.Module) -> bool:
    return any(not (_names(node) or _is_text(node)) for node in tree.body)


def _is_text(node: ast.stmt) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _start(node: ast.stmt) -> int:
    decorators: Sequence[ast.expr] = getattr(node, "decorator_list", ())
    return min([node.lineno, *(each.lineno for each in decorators)]) - 1


def _end_of_imports(tree: ast.Module) -> int:
    end = _start(tree.body[0]) if tree.body else 0
    for node in tree.body:
        if not (isinstance(node, ast.Import | ast.ImportFrom) or (node is tree.body[0] and _is_text(node))):
            break
        end = node.end_lineno or end
    return end


def _end_of_definitions(tree: ast.Module, length: int) -> int:
    return next((node.end_lineno or 0 for node in reversed(tree.body) if _names(node)), length)
