"""Tries the code in an answer on the task's examples."""

from __future__ import annotations

import ast
import importlib
import io
import math
import sys
from typing import Any

from .answer import TimeUp, failure, in_the_answer, load, say, timed
from .given import CODE, EXAMPLES, NAMES


class Unreadable(Exception):
    pass


def needs_the_outside(error: BaseException) -> bool:
    """Its input, arguments, files, network or packages, or more time. That is no fault of the code's."""
    if isinstance(error, (NameError, SyntaxError)):
        return False
    is_given_things = any(word in CODE for word in ("argv", "environ", "stdin", "open(0"))
    return is_given_things or isinstance(error, (EOFError, OSError, SystemExit, ModuleNotFoundError, TimeUp))


def is_close(got: Any, expected: Any) -> bool:
    if isinstance(expected, float) and isinstance(got, (int, float)):
        decimals = len(repr(expected).partition(".")[2])
        return math.isclose(got, expected, rel_tol=1e-6, abs_tol=1e-9) or (
            decimals > 1 and round(got, decimals) == expected
        )
    if isinstance(expected, (list, tuple)) and isinstance(got, type(expected)):
        return len(got) == len(expected) and all(map(is_close, got, expected))
    same = got == expected
    return bool(same) if getattr(same, "ndim", 0) == 0 else False


def evaluate(node: ast.expr, names: dict[str, Any]) -> object:
    return eval(compile(ast.fix_missing_locations(ast.Expression(node)), "example", "eval"), names)


def try_assert(test: ast.expr, names: dict[str, Any]) -> tuple[bool, str, str]:
    """Says what the function itself returned, whatever the assert does with that."""
    returned = []

    def seen(value: object) -> object:
        returned.append(f"{value!r:.500}")
        return value

    class Watch(ast.NodeTransformer):
        def visit_Call(self, node: ast.Call) -> ast.AST:
            if getattr(node.func, "id", None) not in NAMES:
                return self.generic_visit(node)
            return ast.Call(ast.Name("_seen", ast.Load()), [node], [])

    expected = "that this holds"
    if isinstance(test, ast.Compare) and isinstance(test.ops[0], (ast.Eq, ast.Is)):
        expected = ast.unparse(test.comparators[0])
    names["_seen"] = seen
    return bool(evaluate(Watch().visit(test), names)), expected, ", ".join(returned[:3]) or "something else"


def try_example(
    source: str, expected: str | None, names: dict[str, Any], printed: io.StringIO
) -> tuple[bool, str, str] | None:
    """Whether it holds, what was expected and what came. None if it only prepares for another."""
    *before, last = tree = ast.parse(source).body
    for node in ast.walk(ast.Module(tree, [])):
        module = getattr(getattr(node, "value", None), "id", "")
        if isinstance(node, ast.Attribute) and module not in names and module in sys.stdlib_module_names:
            names[module] = importlib.import_module(module)
    exec(compile(ast.Module(before, []), "example", "exec", dont_inherit=True), names)
    if isinstance(last, ast.Assert):
        return try_assert(last.test, names)
    if expected is None or not isinstance(last, ast.Expr):
        exec(compile(ast.Module([last], []), "example", "exec", dont_inherit=True), names)
        return None
    got, shown = evaluate(last.value, names), printed.getvalue().strip()
    texts = [shown, repr(got), str(got), f"{shown}\n{got!r}"][: 2 if expected[0].isdigit() else 4]
    if expected.replace("<BLANKLINE>", "").split() in [text.split() for text in texts]:
        return True, expected, expected
    try:
        readings = [expected, f"{expected},"][: 1 + expected.startswith("(")]  # people write (1) for (1,)
        return any(is_close(got, ast.literal_eval(each)) for each in readings), expected, f"{got!r:.500}"
    except (ValueError, SyntaxError):
        if not (shown or expected.startswith(("Traceback", type(got).__name__ + "("))):
            raise Unreadable from None
        return False, expected, shown[:500] or f"{got!r:.500}"


def judge(source: str, expected: str | None, names: dict[str, Any]) -> bool:
    try:
        with timed() as printed:
            result = try_example(source, expected, names, printed)
    except BaseException as error:
        if expected and expected.startswith("Traceback") and type(error).__name__ in expected:
            return say(True, source)
        # An example may misspell a name, or use one that the task never gives.
        is_its_own = not in_the_answer(error) and (isinstance(error, NameError) or "unexpected keyword" in str(error))
        if is_its_own or isinstance(error, Unreadable):
            return say(False, source, unread=True)
        reason = f"{source}\nExpected: {expected or 'no error'}\nGot: {failure(error)}"
        return say(False, reason, raised=not isinstance(error, TimeUp))
    if result is None:
        return True
    return say(result[0], f"{source}\nExpected: {result[1]}\nGot: {result[2]}")


try:
    names = load()
except BaseException as error:
    sys.exit(0 if say(False, failure(error), stopped=True, unread=needs_the_outside(error)) else 1)
if missing := [name for name in NAMES if name not in names]:
    say(False, f"It must define {', '.join(missing)}.", stopped=True)
    sys.exit(1)
results = [judge(source, expected, names) for source, expected in EXAMPLES]
say(True, "It ran to its end.", finished=True)
sys.exit(0 if all(results) else 1)
