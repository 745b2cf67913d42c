"""Tells a result that code worked out from one that its author typed in. Nothing is executed."""

import ast
import math
import re
from collections import defaultdict

from conductor.answers.quantities import quantity
from conductor.answers.sentences import bare_value, named_value
from experts.text import parse_python

# These change how a value is shown, and not what it is.
_CONVERSIONS = {
    *("str", "repr", "int", "float", "round", "format", "list", "tuple", "print", "pprint", "display", "dumps"),
    *("join", "strip", "write", "Fraction", "Decimal", "Rational", "Integer", "Float", "S", "sympify", "latex"),
}
_PRINTERS = {"print", "pprint", "display", "write"}
_LITERAL_PARTS = (ast.List, ast.Tuple, ast.Set, ast.Dict, ast.JoinedStr, ast.FormattedValue, ast.Starred)
_BRANCHES = (ast.If, ast.For, ast.While, ast.Try, ast.Match, ast.IfExp)
_ASSIGNMENT = re.compile(r"([^\W\d]\w*) ?:?= ?(.+)")


def is_typed_out(code: str, result: str) -> bool:
    """Whether the result's last line comes from constants in `code`, a program or the calculator's input."""
    if "".join(code.split()) == "".join(result.split()) or _is_lone_number(code):
        return True
    tree = parse_python(code)
    try:
        return tree is not None and _Program(tree).only_shows(result)
    except RecursionError:
        return False


def _is_lone_number(source: str) -> bool:
    """For the calculator: `1,234`, `$42`, `x = 42` and `x = 42; x`."""
    lines = [line.strip(" `=") for line in re.split(r"[;\n]", source) if line.strip(" `")]
    names = {match[1]: match[2] for line in lines if (match := _ASSIGNMENT.fullmatch(line))}
    last = lines[-1] if lines else ""
    last = match[2] if (match := _ASSIGNMENT.fullmatch(last)) else names.get(last, last)
    found = quantity(last)
    if found and (fraction := re.fullmatch(r"-?(\d{1,99}) ?/ ?(\d{1,99})", found.written)):
        return found.number.values[0].denominator == int(fraction[2])  # 84/2 is a division
    return bool(found and not found.unit.isalpha() and not re.search("[×*^]", found.written))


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
        for call in [call for calls in self._calls.values() for call in calls]:
            self._note_changes(call)
        for function in self._functions.values():
            self._note_arguments(function)

    def only_shows(self, result: str) -> bool:
        shown = [call for name in _PRINTERS for call in self._calls[name] if not _writes_a_file(call)]
        expressions: list[ast.expr] = sorted(shown, key=lambda call: (call.lineno, call.col_offset))
        if self._tree.body and isinstance(last := self._tree.body[-1], ast.Expr) and not self._is_procedure(last.value):
            expressions.append(last.value)
        typed = [node for node in expressions if self._is_constant(node) and not self._is_chosen(node)]
        if len(typed) == len(expressions):
            return bool(typed)
        # Some of it was worked out, so what matters is where the result itself came from.
        value = bare_value(result)
        if "\n" in result.strip() and not re.search(r"\d", value):  # a closing "Done"
            return False
        final = expressions[-1]
        if final in typed:
            return any(_states(constant, value) for constant in self._constants(final))
        return self._ends_with_constant(final, value)

    def _ends_with_constant(self, node: ast.expr, value: str) -> bool:
        """As in `print(f"For {2 * n} people: {answer}")`."""
        parts: list[ast.expr] = [node]
        while isinstance(last := parts[-1], ast.JoinedStr) or (isinstance(last, ast.Call) and _name(last) in _PRINTERS):
            parts = last.values if isinstance(last, ast.JoinedStr) else last.args
            parts = [part for part in parts if not (isinstance(part, ast.Constant) and part.value in (".", "!"))]
            if not parts:
                return False
        if not self._is_constant(last) or self._is_chosen(last):
            return False
        return any(_states(constant, value) for constant in self._constants(last))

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
                owner = (
                    [func.value]
                    if isinstance(func, ast.Attribute) and _name(node) in ("format", "join", "strip")
                    else []
                )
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
            return any(not quantity(text) for text in texts)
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


def _states(constant: object, value: str) -> bool:
    if isinstance(constant, int) and constant.bit_length() > 10_000:
        return False
    if named_value(str(constant)) == value:
        return True
    text = bare_value(str(constant))
    typed, shown = quantity(text), quantity(value.removeprefix("-"))
    if typed and shown:
        return typed.number.equals(shown.number) or shown.is_rounded_from(typed) or text == value
    return bool(text) and (text == value or (not isinstance(constant, str) and text in re.findall(r"[\d.]+", value)))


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
