"""Executes code as `python script.py` would, and later code among the variables that it left."""

from __future__ import annotations

import ast
import io
import linecache
import os
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import CodeType, FrameType, TracebackType
from typing import Any

from .notebook import without_magics

_MODULE = "__script__"

Compiler = Callable[[ast.Module, str, "dict[str, Any]"], CodeType]


def compile_plainly(tree: ast.Module, filename: str, namespace: dict[str, Any]) -> CodeType:
    return compile(tree, filename, "exec", dont_inherit=True)


class Script:
    def __init__(self, import_roots: list[str], compiler: Compiler, has_printed: Callable[[], bool]) -> None:
        self._compiler, self._has_printed = compiler, has_printed
        self.folder, self._scratch = os.getcwd(), os.environ["TMPDIR"]
        self._roots = [self.folder, *(f"{self.folder}/{root}" for root in import_roots)]
        self.steps = 0
        self._submits: list[range] = []
        self.lasting: dict[str, str] = {}
        """The file name of each source whose functions may yet be in a traceback."""
        self.imports: dict[str, set[str]] = {}
        """The modules that the code imported, with what it took from each: a name, a space, and its alias."""
        sys.path[:0] = self._roots
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [*self._roots, os.environ.get("PYTHONPATH")]))
        programs = [f"{root}/bin" for root in self._roots if root.endswith("/.conductor/site")]
        os.environ["PATH"] = os.pathsep.join([*programs, os.environ.get("PATH", os.defpath)])
        if hasattr(sys, "set_int_max_str_digits"):
            sys.set_int_max_str_digits(0)
        self._module = sys.modules["__main__"] = type(sys)("__main__")
        self._path = self._module.__file__ = f"{self.folder}/{_MODULE}.py"
        sys.argv = [self._path]
        self.namespace = vars(self._module)

    def run(self, source: str) -> None:
        """Like a notebook, shows the value of a last bare expression."""
        filename = self._prepare(source)
        try:
            tree: ast.Module | None = _parse(source.removeprefix("\ufeff"), filename)
        except SyntaxError:
            tree = None
        tree = tree or _parse(without_magics(source.removeprefix("\ufeff")), filename)
        if "import" in source:
            self._note_imports(tree)
        _name_parts([each.value for each in tree.body if isinstance(each, ast.Expr) and _is_submit(each)])
        self._submits = [range(each.lineno, (each.end_lineno or 0) + 1) for each in tree.body if _is_submit(each)]
        last = tree.body[-1] if tree.body else None
        ending: list[ast.stmt] = []
        if isinstance(last, ast.Expr):
            target = ast.copy_location(ast.Name("__value__", ast.Store()), last)
            ending.append(ast.copy_location(ast.Assign([target], last.value), tree.body.pop()))
        body, end = (self._compiler(part, filename, self.namespace) for part in (tree, ast.Module(ending, [])))
        if any(isinstance(constant, CodeType) for constant in body.co_consts):
            self.lasting[source] = filename
        exec(body, self.namespace)
        if isinstance(last, ast.Expr):
            self._show(end, last.value)

    def submits_again(self, caller: FrameType) -> bool:
        """Whether this is one of several `submit` statements at the top level, which hand in a part each."""
        return caller.f_code.co_name == "<module>" and any(caller.f_lineno in lines for lines in self._submits[:-1])

    def recall(self, steps: int, lasting: dict[str, str], imports: dict[str, set[str]]) -> None:
        """Go on from the steps of another process."""
        self.steps, self.lasting, self.imports = steps + 1, lasting, imports
        for source, filename in lasting.items():
            _show_in_tracebacks(source, filename)

    def report(self, error: BaseException) -> None:
        seen = set()
        chain: list[BaseException | None] = [error]
        while chain:
            if (link := chain.pop()) is not None and id(link) not in seen:
                seen.add(id(link))
                link.__traceback__ = _without_our_frames(link.__traceback__)
                chain += [link.__cause__, link.__context__]
        if sys.excepthook is not sys.__excepthook__:
            sys.excepthook(type(error), error, error.__traceback__)
            return
        # The job's own files may shadow what this needs.
        whole = sys.path[:]
        sys.path[:] = [path for path in whole if path not in os.environ.get("PYTHONPATH", "").split(os.pathsep)]
        try:
            import traceback

            traceback.print_exception(type(error), error, error.__traceback__)
        finally:
            sys.path[:] = whole

    def _note_imports(self, tree: ast.Module) -> None:
        pending: list[ast.AST] = list(tree.body)
        for node in pending:
            if isinstance(node, ast.Import):
                self.imports.update({alias.name: self.imports.get(alias.name, set()) for alias in node.names})
            elif isinstance(node, ast.ImportFrom) and node.module:
                taken = {f"{alias.name} {alias.asname or alias.name}" for alias in node.names}
                self.imports.setdefault(node.module, set()).update(taken)
            pending += (child for child in ast.iter_child_nodes(node) if not isinstance(child, ast.expr))

    def _prepare(self, source: str) -> str:
        """Returns the file name that tracebacks give this source."""
        self.steps += 1
        if self.steps > 1:
            sys.stdout, sys.stderr = sys.__stdout__, sys.__stderr__
            for path in [path for path in sys.path_importer_cache if str(path).startswith(self.folder)]:
                del sys.path_importer_cache[path]
        if self.steps == 1 or ("reload" not in source and any(word in source for word in ("import", "test"))):
            self._forget_own_modules()
        filename = self.lasting.get(source) or (f"<script {self.steps}>" if self.lasting else "<script>")
        for name in (filename, self._path):
            _show_in_tracebacks(source, name)
        if any(word in source for word in ("multiprocessing", "ProcessPool")):
            # A spawned child imports the script by name. A copy outside the job's folder keeps that folder the user's.
            self._module.__spec__ = ModuleSpec(_MODULE, None)
            sys.path.append(self._scratch)
            with open(f"{self._scratch}/{_MODULE}.py", "w", errors="replace") as copy:
                copy.write(source)
        return filename

    def _forget_own_modules(self) -> None:
        """The user's own fractions.py must win, whatever was imported ahead, and an edited module is read again."""
        names = {
            entry.removesuffix(".py")
            for root in self._roots
            if os.path.isdir(root)
            for entry in os.listdir(root)
            if entry.endswith(".py")
            or os.path.exists(f"{root}/{entry}/__init__.py")
            or (entry in sys.modules and f"{root}/{entry}" in getattr(sys.modules[entry], "__path__", ()))
        }
        if shadowed := names.intersection(sys.modules).difference(sys.builtin_module_names, ["__main__"]):
            for name in [name for name in sys.modules if name.partition(".")[0] in shadowed]:
                del sys.modules[name]

    def _show(self, assignment: CodeType, expression: ast.expr) -> None:
        """After other output, a call's value is mostly a by-product. Among data, as in `df.head()`, it is the point."""
        is_call = isinstance(expression, ast.Call)
        among_data = is_call and ("pandas" in sys.modules or bool(os.listdir(self.folder)))
        printed_before = among_data and self._has_printed()
        exec(assignment, self.namespace)
        value = self.namespace.pop("__value__", None)
        if value is None or (is_call and self._has_printed()):
            return
        if not (printed_before and _is_by_product(expression, value)):
            print(repr(value))


def _parse(source: str, filename: str) -> ast.Module:
    tree = compile(source, filename, "exec", ast.PyCF_ONLY_AST, dont_inherit=True)
    assert isinstance(tree, ast.Module)
    return tree


def _is_submit(statement: ast.stmt) -> bool:
    called = getattr(statement.value, "func", None) if isinstance(statement, ast.Expr) else None
    return getattr(called, "id", "") == "submit"


def _name_parts(calls: list[Any]) -> None:
    """`submit(area, fence)` is `submit(area=area, fence=fence)`. Letters, as of a point, stay in order instead."""
    given = [argument for call in calls for argument in call.args]
    names = {each.id for each in given if isinstance(each, ast.Name) and len(each.id) > 2}
    if len(names) == len(given) > 1 and not any(call.keywords for call in calls):
        for call in calls:
            call.args, call.keywords = [], [ast.copy_location(ast.keyword(each.id, each), each) for each in call.args]


def _show_in_tracebacks(source: str, filename: str) -> None:
    lines = io.StringIO(source.removesuffix("\n") + "\n", newline=None).readlines()
    linecache.cache[filename] = (len(source), None, lines, filename)


def _is_by_product(call: ast.expr, value: object) -> bool:
    """What drawing and writing return."""
    name = getattr(getattr(call, "func", None), "attr", "")
    part = value[-1] if type(value) in (list, tuple) and value else value  # type: ignore[index]
    return name.startswith(("write", "copy")) or str(type(part).__module__).startswith(("matplotlib", "seaborn"))


def _without_our_frames(trace: TracebackType | None) -> TracebackType | None:
    kept = []
    while trace:
        if not trace.tb_frame.f_code.co_filename.startswith("<sandbox "):
            kept.append(trace)
        trace = trace.tb_next
    for entry in reversed(kept):
        entry.tb_next, trace = trace, entry
    return trace
