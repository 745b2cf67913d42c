"""Finds the program in a reply, and makes it whole. Nothing is executed."""

import ast
import builtins
import re
from collections.abc import Collection, Iterable, Iterator
from copy import copy
from itertools import takewhile

from experts.text import fences, is_program, parse_python, python_fences

DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_IMPORTS = (ast.Import, ast.ImportFrom)
_BEGINS_CODE = re.compile(r"^(?:(?:async )?def \w+ ?\(|class \w+[(:]|import \w|from [\w.]+ import |@\w)", re.MULTILINE)
_MOST_TRIES = 20


def code_in(reply: str, names: Collection[str] = ()) -> str | None:
    """The reply's last program that defines something, with what it needs from the others.

    Where the `names` of the functions that were asked for are known, the model's own trial calls are left out.
    """
    programs = programs_in(reply)
    defining = [code for code in programs if defined_in(code)]
    if not (found := [code for code in programs if bound_in(code) & set(names)] or defining or programs):
        return None
    if not names and len(defining) != 1:
        return "\n\n".join(dict.fromkeys(programs))
    return without_trial_calls(completed(found[-1], programs, names), names)


def programs_in(text: str) -> list[str]:
    """Its fenced Python, or else the code that stands among its sentences."""
    if is_program(text.strip()):
        return [text.strip()]
    if fenced := [fence.body for fence in python_fences(fences(text)) if is_program(fence.body)]:
        return fenced
    if not (start := _BEGINS_CODE.search(text)):
        return []
    lines = text[start.start() :].split("\n")
    margins = [number for number, line in enumerate(lines) if number and line[:1].strip()]
    for end in [len(lines), *reversed(margins[:_MOST_TRIES])]:
        if is_program(code := "\n".join(lines[:end]).rstrip()):
            return [code]
    return []


def defined_in(code: str) -> list[str]:
    """Its functions and classes."""
    return [statement.name for statement in statements(code) if isinstance(statement, DEFINITIONS)]


def bound_in(code: str) -> set[str]:
    return {name for statement in statements(code) for name in _binds(statement)}


def free_in(code: str) -> set[str]:
    """The names that it reads and leaves to others to define."""
    nodes = [node for statement in statements(code) for node in ast.walk(statement)]
    own = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    own |= {node.arg for node in nodes if isinstance(node, ast.arg)}
    return _uses(statements(code)) - bound_in(code) - own


def is_body(code: str) -> bool:
    """It returns or yields outside any function, so it is the inside of one."""
    return any(map(_returns, statements(code)))


def with_body(stub: ast.FunctionDef, body: str) -> str | None:
    """The function with this body, then whatever follows the body. Its first line may have lost its indent."""
    readings = (statements(f"def _():\n{indent}{body}") for indent in ("    ", "  ", "\t"))
    if is_body(body):
        whole = statements(body)
        end = next((n for n, each in enumerate(whole, 1) if isinstance(each, ast.Return)), len(whole))
        inside, after = whole[:end], whole[end:]
    elif (whole := next(filter(None, readings), [])) and isinstance(whole[0], ast.FunctionDef):
        inside, after = whole[0].body, whole[1:]
    else:
        return None
    function = copy(stub)
    function.body = inside
    return "\n".join(map(ast.unparse, [function, *after])) if any(map(_returns, inside)) else None


def completed(code: str, sources: Iterable[str], wanted: Collection[str] = ()) -> str:
    """`code`, after the imports and helpers that it takes from `sources`. A model leaves out what it was given."""
    offered = [(source, each) for source in sources if source != code for each in statements(source)]
    taken: set[int] = set()
    own = statements(code)
    known, needed = bound_in(code), {*wanted, *_uses(own)}
    while missing := needed - known:
        known |= missing
        for name in missing:
            places = [index for index, (_, each) in enumerate(offered) if name in _binds(each) and not is_stub(each)]
            taken.update(places[-1:])
            if not places and not hasattr(builtins, name):
                taken.update(index for index, (_, each) in enumerate(offered) if "*" in _binds(each))
            needed |= _uses(offered[index][1] for index in places[-1:])
    future = list(takewhile(lambda each: isinstance(each, ast.ImportFrom) and each.module == "__future__", own))
    lines, split = code.split("\n"), future[-1].end_lineno if future else 0
    added = [_text(*offered[index]) for index in sorted(taken)]
    parts = ["\n".join(lines[:split]), *added, "\n".join(lines[split:]).lstrip("\n")]
    return "\n\n".join(filter(None, parts)) if added else code


def without_trial_calls(code: str, names: Collection[str]) -> str:
    """Without the prints and asserts below the definitions. A model's own tests are often wrong."""
    body = statements(code)
    last = max((index for index, each in enumerate(body) if _binds(each) & set(names)), default=None)
    if last is None:
        return code
    last = max([last, *(index for index, each in enumerate(body) if isinstance(each, DEFINITIONS))])
    needed = _uses(body[: last + 1]) - set(names)
    for index in range(last + 1, len(body)):
        if _sets_up(body[index], needed):
            last = index
    return "\n".join(code.split("\n")[: body[last].end_lineno])


def is_stub(statement: ast.stmt) -> bool:
    """A function that is yet to be written, or a class with such a method."""
    if isinstance(statement, ast.ClassDef):
        return any(map(is_stub, statement.body))
    return isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef) and all(
        isinstance(each, ast.Pass)
        or (isinstance(each, ast.Expr) and isinstance(each.value, ast.Constant))
        or (isinstance(each, ast.Raise) and "NotImplemented" in ast.unparse(each))
        for each in statement.body
    )


def statements(code: str) -> list[ast.stmt]:
    return tree.body if (tree := parse_python(code)) else []


def _returns(node: ast.AST) -> bool:
    if isinstance(node, ast.Return | ast.Yield | ast.YieldFrom):
        return True
    return not isinstance(node, (*DEFINITIONS, ast.Lambda)) and any(map(_returns, ast.iter_child_nodes(node)))


def _sets_up(statement: ast.stmt, needed: set[str]) -> bool:
    """It fills in something that the definitions use, such as a table."""
    if isinstance(statement, ast.Assert | ast.If) or "print" in _uses([statement]):
        return False
    return bool((_binds(statement) | _changed_by(statement)) & needed)


def _changed_by(statement: ast.stmt) -> set[str]:
    parts = (node.value for node in ast.walk(statement) if isinstance(node, ast.Attribute | ast.Subscript))
    return {part.id for part in parts if isinstance(part, ast.Name)}


def _binds(statement: ast.stmt) -> set[str]:
    if isinstance(statement, DEFINITIONS):
        return {statement.name}
    if isinstance(statement, _IMPORTS):
        return {(alias.asname or alias.name).partition(".")[0] for alias in statement.names}
    return set(_names([statement], ast.Store)) if isinstance(statement, ast.Assign | ast.AnnAssign) else set()


def _uses(body: Iterable[ast.stmt]) -> set[str]:
    """The names that these read and don't set themselves."""
    used = set()
    for statement in body:
        parameters = {node.arg for node in ast.walk(statement) if isinstance(node, ast.arg)}
        used |= set(_names([statement], ast.Load)) - set(_names([statement], ast.Store)) - parameters
    return used


def _names(body: Iterable[ast.stmt], context: type[ast.expr_context]) -> Iterator[str]:
    nodes = (node for statement in body for node in ast.walk(statement))
    return (node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, context))


def _text(source: str, statement: ast.stmt) -> str:
    first = min(node.lineno for node in [statement, *getattr(statement, "decorator_list", ())])
    return "\n".join(source.split("\n")[first - 1 : statement.end_lineno])
