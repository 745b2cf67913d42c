"""Reads which variables a statement uses, sets and may change. Nothing is executed."""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Iterator

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_ONLY_LOOKS = re.compile(
    r"print|pprint|display|len|type|repr|str|int|float|round|format|sorted|min|max|sum|abs|range|isinstance|list|dict"
    r"|head|tail|info|describe|groupby|agg|mean|median|std|count|size|unique|nunique|value_counts|isna|isnull|corr"
    r"|idxmax|idxmin|nlargest|nsmallest|sort_values|keys|values|items|tolist|copy|plot|bar|barh|hist|scatter|to_\w+"
)
_CONFIGURES = re.compile(r"random|(?:^|\.)(?:seed|set\w*|use|update|chdir|insert|append|init_printing)$")


def parse(code: str) -> ast.Module:
    """Code that doesn't compile never ran, so it is empty."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(code.removeprefix("\ufeff"))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return ast.Module([], [])


class Names:
    """Of one top-level statement."""

    def __init__(self, statement: ast.stmt) -> None:
        self.reads: set[str] = set()
        """Before it sets them itself."""
        self.reads_later: set[str] = set()
        """In the bodies of its functions."""
        self.sets: set[str] = set()
        self.imports: dict[str, str] = {}
        """Each imported name's top-level module. `from x import *` sets the name `* x`."""
        self.changes: set[str] = set()
        self.configures: set[str] = set()
        """Those of `changes` that would matter even in a module, as `random.seed(1)` does."""
        self.is_certain = not isinstance(statement, ast.If | ast.For | ast.While | ast.Try | ast.Match)
        self._visit(statement, self.sets, self.reads)
        for node in ast.walk(statement):
            self._note_changes(node)

    def _visit(self, node: ast.AST, known: set[str], reads: set[str]) -> None:
        if isinstance(node, ast.Name):
            if not isinstance(node.ctx, ast.Store) and node.id not in known:
                reads.add(node.id)
            if not isinstance(node.ctx, ast.Load):
                known.add(node.id)
        elif isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                module = getattr(node, "module", None) or alias.name
                name = f"* {module}" if alias.name == "*" else alias.asname or alias.name.partition(".")[0]
                known.add(name)
                self.imports[name] = module.partition(".")[0]
        elif isinstance(node, _FUNCTIONS):
            self._visit_function(node, known, reads)
        else:
            inner = set(known) if isinstance(node, (*_COMPREHENSIONS, ast.ClassDef)) else known
            if isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
                reads.update({node.target.id} - known)
            for child in _in_running_order(node):
                self._visit(child, inner, reads)
            if isinstance(node, ast.ClassDef):
                known.add(node.name)

    def _visit_function(
        self, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda, known: set[str], reads: set[str]
    ) -> None:
        for part in [node.args, *getattr(node, "decorator_list", ())]:
            self._visit(part, known, reads)
        local = {each.arg for each in ast.walk(node.args) if isinstance(each, ast.arg)}
        if known is not self.sets:
            local |= known - self.sets
        for part in node.body if isinstance(node.body, list) else [node.body]:
            self._visit(part, local, self.reads_later)
        if not isinstance(node, ast.Lambda):
            known.add(node.name)

    def _note_changes(self, node: ast.AST) -> None:
        if isinstance(node, ast.Global):
            self.reads_later.update(node.names)
            self.sets.update(node.names)
            self.is_certain = False
        elif isinstance(node, ast.AugAssign):
            self.changes.update(_root(node.target))
        elif isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load):
            self.changes.update(_root(node))
            self.configures.update(_root(node))
        elif isinstance(node, ast.Call):
            name = getattr(node.func, "attr", None) or getattr(node.func, "id", "")
            if not _ONLY_LOOKS.fullmatch(name) or any(keyword.arg == "inplace" for keyword in node.keywords):
                for part in [node.func, *node.args, *(keyword.value for keyword in node.keywords)]:
                    self.changes.update(_root(part))
            if _CONFIGURES.search(ast.unparse(node.func)):
                self.configures.update(_root(node.func))
            if name in ("query", "eval"):  # pandas finds `@limit` among the variables
                self.reads.update(re.findall(r"@(\w+)", ast.unparse(node)))


def _in_running_order(node: ast.AST) -> Iterator[ast.AST]:
    """The tree has targets before their values, and a comprehension's result before its loops."""
    ahead = getattr(node, "generators", None) or [getattr(node, "iter", None), getattr(node, "value", None)]
    first = [each for each in ahead if isinstance(each, ast.AST)]
    yield from first
    yield from (child for child in ast.iter_child_nodes(node) if child not in first)


def _root(node: ast.AST) -> list[str]:
    """`df`, for `df.loc[0].name`."""
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Starred | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    return [node.id] if isinstance(node, ast.Name) else []
