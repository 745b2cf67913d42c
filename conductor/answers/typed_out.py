"""Tells a result that code worked out from one that its author typed in. Nothing is executed."""

import ast
import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from functools import lru_cache

from conductor.answers.numbers import numbers_in
from conductor.answers.value import value_of
from experts.text import parse_python

# These change how a value is shown, and not what it is.
_CONVERSIONS = {
    *("str", "repr", "int", "float", "round", "format", "list", "tuple", "print", "pprint", "display", "dumps"),
    *("join", "strip", "write", "Fraction", "Decimal", "Rational", "Integer", "Float", "S", "sympify", "latex"),
    "submit",
}
_PRINTERS = {"print", "pprint", "display", "write", "submit"}
_LITERAL_PARTS = (ast.List, ast.Tuple, ast.Set, ast.Dict, ast.JoinedStr, ast.FormattedValue, ast.Starred)
_BRANCHES = (ast.If, ast.For, ast.While, ast.Try, ast.Match, ast.IfExp)
_FINDS_FILES = ("glob", "listdir", "scandir", "iterdir", "walk(")
_LEAST_RETYPED = 3


def is_typed_out(code: str, result: str) -> bool:
    """Whether the result's last line comes from constants in `code`, a program or the calculator's input."""
    if "".join(code.split()) == "".join(result.split()) or _is_lone_number(code):
        return True
    if code.startswith("```"):
        return _holds(code, result.strip().rpartition("\n")[2])
    try:
        return (program := _read(code)) is not None and program.only_shows(result)
    except RecursionError:
        return False


def types_out(code: str, value: str) -> bool:
    """Whether `code` shows this value as a constant, whatever else it works out."""
    if code.startswith("```"):
        return _holds(code, value)
    try:
        return (program := _read(code)) is not None and program.shows_constant(value)
    except RecursionError:
        return False


def retypes(code: str, describe: Callable[[], str], task: str, files: Collection[str]) -> bool:
    """Whether `code` holds data from the files' previews, and names none of the files."""
    names = {name.rpartition("/")[2] for name in files}
    if any(word in code for word in (*_FINDS_FILES, *names, *(n[:-3] for n in names if n.endswith(".py")))):
        return False
    previews = describe()
    shown, given = ({each.value for each in numbers_in(text[:50_000])} for text in (previews.replace(",", " "), task))
    numbers = {each.value for each in numbers_in(code[:50_000].replace(",", " "))} & shown - given - {0, 1, 2, 100}
    texts = (node.value for node in ast.walk(parse_python(code) or ast.Pass()) if isinstance(node, ast.Constant))
    words = {
        text for text in texts if isinstance(text, str) and len(text) > 2 and text in previews and text not in task
    }
    return len(numbers) + len(words) >= _LEAST_RETYPED


def _holds(program: str, value: str) -> bool:
    """For a fence in another language, whose flow is not followed: the value is somewhere in its text."""
    shown = {each.value for each in numbers_in(value[:2000])}
    typed = {each.value for text in (program, program.replace(",", " ")) for each in numbers_in(text[:50_000])}
    return shown <= typed if shown else value.strip() in program


@lru_cache(maxsize=16)
def _read(code: str) -> "_Program | None":
    return _Program(tree) if (tree := parse_python(code)) else None


def _is_lone_number(source: str) -> bool:
    """For the calculator: `1,234`, `$42`, `x = 42` and `x = 42; x`."""
    lines = [line.strip(" `=") for line in source.replace(";", "\n").split("\n") if line.strip(" `")]
    names = {line.partition("=")[0].strip(" :"): line.partition("=")[2] for line in lines if "=" in line}
    last = names.get(lines[-1].partition("=")[0].strip(" :"), lines[-1]) if lines else ""
    if len(last) > 1000 or not (found := value_of(last.strip()).quantity):
        return False
    if found.number.places is None and "/" in (written := found.number.written):
        return written.rpartition("/")[2].strip() == str(found.number.value.denominator)  # 84/2 is a division
    return not any(map(str.isalpha, found.unit)) and not {*"×*^"} & {*last}


class _Program:
    """Follows constants through names, functions and formatting."""

    def __init__(self, tree: ast.Module) -> None:
        self._tree = tree
        self._parents = {child: node for node in ast.walk(tree) for child in ast.iter_child_nodes(node)}
        self._sources: dict[str, list[ast.AST | None]] = defaultdict(list)
        """What each name is given. None is something unknown, such as a loop's item or a method's effect."""
        self._functions: dict[str, ast.FunctionDef] = {}
        self._calls: dict[str, list[ast.Call]] = defaultdict(list)
        self._known: dict[str, bool] = {}
        for node in ast.walk(tree):
            self._note(node)
        self._variables = set(self._sources)
        for call in [call for calls in self._calls.values() for call in calls]:
            self._note_changes(call)
        for function in self._functions.values():
            self._note_arguments(function)

    def only_shows(self, result: str) -> bool:
        if not (expressions := self._shown()):
            return False
        if all(map(self._is_typed, expressions)):
            return True
        # Some of it was worked out, so what matters is where the result itself came from.
        last_line = result.strip().rpartition("\n")[2]
        if not (numbers := numbers_in(last_line[-1000:])):  # as a closing "Done"
            return False
        return any(self._shows(piece, numbers[-1].written) for piece in [*_pieces(expressions[-1])][-1:])

    def shows_constant(self, value: str) -> bool:
        return any(self._shows(piece, value) for expression in self._shown() for piece in _pieces(expression))

    def _shown(self) -> list[ast.expr]:
        shown = [call for name in _PRINTERS for call in self._calls[name] if not _writes_a_file(call)]
        expressions: list[ast.expr] = sorted(shown, key=lambda call: (call.lineno, call.col_offset))
        if self._tree.body and isinstance(last := self._tree.body[-1], ast.Expr) and not self._is_procedure(last.value):
            expressions.append(last.value)
        return expressions

    def _is_typed(self, node: ast.expr) -> bool:
        return self._is_constant(node) and not self._is_chosen(node)

    def _shows(self, piece: ast.expr, value: str) -> bool:
        """A library's function that gives back the one constant that it was given has worked nothing out."""
        while not self._is_constant(piece):
            if isinstance(piece, ast.Name) and len(sources := self._sources[piece.id]) == 1 and sources[0]:
                source, self._sources[piece.id] = sources[0], []  # for `x = f(x)`
                try:
                    return isinstance(source, ast.expr) and self._shows(source, value)
                finally:
                    self._sources[piece.id] = sources
            if not isinstance(piece, ast.Call) or len(piece.args) != 1 or _name(piece) in self._functions:
                return False
            if not isinstance(getattr(piece.func, "value", piece.func), ast.Name) or not self._is_scalar(piece.args[0]):
                return False
            if getattr(getattr(piece.func, "value", None), "id", "") in self._variables:
                return False
            piece = piece.args[0]
        return not self._is_chosen(piece) and any(_states(constant, value) for constant in self._constants(piece))

    def _is_scalar(self, node: ast.expr) -> bool:
        """Not a list, whose greatest member is a result."""
        return len(self._constants(node)) == 1

    def _note(self, node: ast.AST) -> None:
        match node:
            case ast.FunctionDef(name):
                self._functions[name] = node
            case ast.Name(name, ast.Store()):
                self._sources[name].append(self._assigned(node))
            case ast.Subscript(ast.Name(name), _, ast.Store()) | ast.Attribute(ast.Name(name), _, ast.Store()):
                self._sources[name].append(None)
            case ast.Call():
                self._calls[_name(node)].append(node)

    def _note_changes(self, call: ast.Call) -> None:
        """`words.sort()` and `shuffle(words)` change a list that began as a constant."""
        if _name(call) in _CONVERSIONS:
            return
        if isinstance(call.func, ast.Attribute):
            for owner in ast.walk(call.func):
                if isinstance(owner, ast.Name):
                    self._sources[owner.id].append(None)
        if isinstance(self._parents[call], ast.Expr) or _name(call) in self._functions:
            for sources in (self._sources[each.id] for each in call.args if isinstance(each, ast.Name)):
                if any(isinstance(source, ast.List | ast.Dict | ast.Set) for source in sources):
                    sources.append(None)

    def _assigned(self, target: ast.expr) -> ast.AST | None:
        match self._parents[target]:
            case ast.Assign(value=value) | ast.AnnAssign(value=value) | ast.NamedExpr(value=value):
                return None if self._is_chosen(target) else value
            case ast.Tuple(targets) as group if isinstance(values := self._assigned(group), ast.Tuple):
                return values.elts[targets.index(target)] if len(targets) == len(values.elts) else None
        return None

    def _note_arguments(self, function: ast.FunctionDef) -> None:
        for position, parameter in enumerate(function.args.args):
            calls = self._calls[function.name]
            given = [call.args[position] if position < len(call.args) else None for call in calls]
            self._sources[parameter.arg] += given or [None]

    def _is_procedure(self, node: ast.expr) -> bool:
        """A call that shows nothing by its value."""
        if not isinstance(node, ast.Call):
            return False
        function = self._functions.get(_name(node))
        return _name(node) in _PRINTERS or (function is not None and not _returns(function))

    def _is_chosen(self, node: ast.AST) -> bool:
        """It is reached only if a test says so, and then `print("yes")` is a result."""
        while parent := self._parents.get(node):
            if isinstance(parent, _BRANCHES) and not _always_runs(parent, node):
                return True
            node = parent
        return False

    def _is_constant(self, node: ast.AST | None) -> bool:
        match node:
            case ast.Constant():
                return True
            case ast.Name(name):
                if name not in self._known:
                    self._known[name] = False  # for `x = x`
                    sources = self._sources[name]
                    # Of plain assignments one after another, the last one counts.
                    if len(sources) > 1 and all(self._is_top_level(source) for source in sources):
                        sources = sources[-1:]
                    self._known[name] = bool(sources) and all(map(self._is_constant, sources))
                return self._known[name]
            case ast.Call() if function := self._functions.get(_name(node)):
                key = f"{function.name}()"
                if key not in self._known:
                    self._known[key] = False  # for recursion
                    returns = _returns(function)
                    is_single = len(returns) == 1 and not self._is_chosen(returns[0])
                    self._known[key] = is_single and self._is_constant(returns[0])
                return self._known[key]
            case ast.Call(func, arguments, keywords) if _name(node) in _CONVERSIONS:
                held_by = func.value if isinstance(func, ast.Attribute) and _name(node) != "write" else None
                is_module = isinstance(held_by, ast.Name) and held_by.id not in self._variables
                owner = [held_by] if held_by and not is_module else []
                values = [keyword.value for keyword in keywords if keyword.arg != "file"]
                return all(map(self._is_constant, [*owner, *arguments, *values])) and not self._does_work(node)
            case ast.UnaryOp(ast.USub() | ast.UAdd(), operand):
                return self._is_constant(operand)
            case ast.BinOp(left, ast.Add() | ast.Mod(), right) if self._is_text(left):
                return self._is_constant(left) and self._is_constant(right)
            case ast.Subscript(value, index):
                return self._is_constant(value) and isinstance(index, ast.Constant) and not self._is_text(value)
        if isinstance(node, _LITERAL_PARTS):
            return all(self._is_constant(part) for part in ast.iter_child_nodes(node) if isinstance(part, ast.expr))
        return False

    def _does_work(self, call: ast.Call) -> bool:
        """`int("ff", 16)`, `Fraction(84, 2)` and `sympify("6*7")` do work."""
        texts = [node.value for node in call.args if isinstance(node, ast.Constant) and isinstance(node.value, str)]
        if _name(call) in ("S", "sympify"):
            return any(not value_of(text).quantity for text in texts)
        if _name(call) in ("Fraction", "Rational") and len(call.args) == 2:
            top, bottom = (getattr(node, "value", None) for node in call.args)
            return not (isinstance(top, int) and isinstance(bottom, int) and math.gcd(top, bottom) == 1)
        return _name(call) == "int" and len(call.args) > 1

    def _is_top_level(self, source: ast.AST | None) -> bool:
        return source is not None and self._parents.get(self._parents[source]) is self._tree

    def _is_text(self, node: ast.expr) -> bool:
        while isinstance(node, ast.BinOp):
            node = node.left
        sources = self._sources[node.id] if isinstance(node, ast.Name) else [node]
        return any(
            isinstance(source, ast.JoinedStr)
            or (isinstance(source, ast.Constant) and isinstance(source.value, str))
            or (isinstance(source, ast.Call) and _name(source) == "str")
            for source in sources
        )

    def _constants(self, node: ast.AST) -> list[object]:
        """The literals that a constant expression draws on."""
        found: list[object] = []
        seen, pending = set(), [node]
        while pending:
            for part in ast.walk(pending.pop()):
                if isinstance(part, ast.Constant):
                    found.append(part.value)
                elif isinstance(part, ast.Name) and part.id not in seen:
                    seen.add(part.id)
                    function = self._functions.get(part.id)
                    pending += _returns(function) if function else filter(None, self._sources[part.id][-1:])
        return found


def _pieces(shown: ast.expr) -> Iterator[ast.expr]:
    """The values that it shows, in order. Wording counts only at the end, as in `print(n, "people need 42")`."""
    match shown:
        case ast.Call(_, arguments, keywords) if _name(shown) == "submit":
            for each in (*arguments, *(keyword.value for keyword in keywords)):
                yield from _pieces(each)
        case ast.Dict(_, parts) | ast.Tuple(parts):
            for each in parts:
                yield from _pieces(each)
        case ast.JoinedStr(parts) | ast.Call(_, parts) if isinstance(shown, ast.JoinedStr) or _name(shown) in _PRINTERS:
            parts = [part for part in parts if not (isinstance(part, ast.Constant) and part.value in (".", "!"))]
            for part in parts:
                if part is parts[-1] or not (isinstance(part, ast.Constant) and isinstance(part.value, str)):
                    yield from _pieces(part)
        case ast.FormattedValue(value):
            yield value
        case _:
            yield shown


def _states(constant: object, text: str) -> bool:
    if (isinstance(constant, int) and constant.bit_length() > 10_000) or len(text) > 10_000:
        return False
    typed, shown = value_of(str(constant)), value_of(text.strip().removeprefix("-"))
    if typed.numbers and shown.numbers:
        is_alone = len(shown.numbers) == 1 and (shown.quantity or shown.words)
        return typed.tokens == shown.tokens or bool(is_alone and shown.numbers[0].agrees_with(typed.numbers[-1]))
    return bool(shown.tokens) and typed.tokens[-len(shown.tokens) :] == shown.tokens


def _name(call: ast.Call) -> str:
    return call.func.attr if isinstance(call.func, ast.Attribute) else getattr(call.func, "id", "")


def _writes_a_file(call: ast.Call) -> bool:
    return _name(call) == "write" and "stdout" not in ast.unparse(call.func)


def _returns(function: ast.FunctionDef) -> list[ast.expr]:
    return [node.value for node in ast.walk(function) if isinstance(node, ast.Return) and node.value]


def _always_runs(branch: ast.AST, child: ast.AST) -> bool:
    if isinstance(branch, ast.Try):
        return child in branch.body or child in branch.finalbody
    return isinstance(branch, ast.If) and any(getattr(node, "id", "") == "__name__" for node in ast.walk(branch.test))
