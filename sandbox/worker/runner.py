"""Runs one program as `python script.py` would, in a process that was started ahead of it."""

from __future__ import annotations

import ast
import atexit
import gc
import io
import json
import linecache
import os
import select
import sys
from collections.abc import Callable
from contextlib import suppress
from importlib.machinery import ModuleSpec
from types import CodeType, TracebackType
from typing import Any, NoReturn

from . import frames
from .figures import Figures

# The job can write to the control socket too, so these are single bytes, which can't leave the supervisor waiting.
LOADED = b"L"
STARTED = b"S"
ANY_OUTPUT = b"?"
OUT_OF_MEMORY = b"M"
EXITED = b"X"  # followed by the exit code

FILENAME = "<script>"
_MODULE = "__script__"

Compiler = Callable[[ast.Module, "dict[str, Any]"], CodeType]


def _compile(tree: ast.Module, namespace: dict[str, Any]) -> CodeType:
    return compile(tree, FILENAME, "exec", dont_inherit=True)


def main(environment: dict[str, str], compiler: Compiler = _compile) -> NoReturn:
    """Standard input is the control socket."""
    control = os.dup(0)
    os.dup2(empty := os.open(os.devnull, os.O_RDONLY), 0)
    os.close(empty)
    os.environ.update(environment)
    os.chdir(environment["TMPDIR"] + "/work")
    pid = os.getpid()

    def tell(message: bytes) -> bool:
        with suppress(OSError):  # the job may have closed it
            return os.getpid() == pid and os.write(control, message) > 0
        return False

    def has_printed() -> bool:
        return not tell(ANY_OUTPUT) or os.read(control, 1) != b"n"

    gc.freeze()
    job = _await_job(control)
    figures = Figures(os.getcwd())
    sys.meta_path.insert(0, figures)
    namespace = _become_script(job)
    tell(STARTED)
    try:
        _execute(job["code"], namespace, compiler, has_printed)
        code = 0
    except SystemExit as request:
        code = _exit_code(request.code)
    except BaseException as error:
        code = 1
        if isinstance(error, MemoryError):
            tell(OUT_OF_MEMORY)
        with suppress(BaseException):
            _report(error)
    if os.getpid() == pid:
        with suppress(Exception):
            figures.save()
    _finish(namespace)
    # Tearing down an interpreter takes longer than most jobs, so the result goes first.
    if tell(EXITED + bytes([code])):
        with suppress(OSError):
            os.read(control, 1)
    os._exit(code)


def _await_job(control: int) -> dict[str, Any]:
    while True:
        try:
            message: dict[str, Any] = json.loads(frames.read_frame(lambda size: os.read(control, size), 2**31)[1])
        except (EOFError, OSError):
            os._exit(0)
        if "code" in message:
            return message
        gc.disable()
        for name in message["preload"]:
            if not select.select([control], [], [], 0)[0]:
                with suppress(Exception):
                    __import__(name)
        gc.freeze()
        gc.enable()
        os.write(control, LOADED)


def _become_script(job: dict[str, Any]) -> dict[str, Any]:
    folder, scratch = os.getcwd(), os.environ["TMPDIR"]
    roots = [folder, *(f"{folder}/{root}" for root in job["import_roots"])]
    _forget_shadowed_modules(roots)
    sys.path[:0] = roots
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [*roots, os.environ.get("PYTHONPATH")]))
    if hasattr(sys, "set_int_max_str_digits"):
        sys.set_int_max_str_digits(0)

    module = sys.modules["__main__"] = type(sys)("__main__")
    module.__file__ = f"{folder}/{_MODULE}.py"
    sys.argv = [module.__file__]
    lines = io.StringIO(job["code"].removesuffix("\n") + "\n", newline=None).readlines()
    for name in (FILENAME, module.__file__):
        linecache.cache[name] = (len(job["code"]), None, lines, name)

    if any(word in job["code"] for word in ("multiprocessing", "ProcessPool")):
        # A spawned child imports the script by name. A copy outside the job's folder keeps that folder the user's own.
        module.__spec__ = ModuleSpec(_MODULE, None)
        sys.path.append(scratch)
        with open(f"{scratch}/{_MODULE}.py", "w", errors="replace") as copy:
            copy.write(job["code"])
    return vars(module)


def _forget_shadowed_modules(roots: list[str]) -> None:
    """The user's own fractions.py must win, whatever was imported ahead."""
    names = {
        entry.removesuffix(".py")
        for root in roots
        if os.path.isdir(root)
        for entry in os.listdir(root)
        if entry.endswith(".py") or os.path.exists(f"{root}/{entry}/__init__.py")
    }
    if shadowed := names.intersection(sys.modules).difference(sys.builtin_module_names, ["__main__"]):
        for name in [name for name in sys.modules if name.partition(".")[0] in shadowed]:
            del sys.modules[name]


def _execute(source: str, namespace: dict[str, Any], compiler: Compiler, has_printed: Callable[[], bool]) -> None:
    """Like a notebook, shows the value of a last bare expression; a call's, only if nothing else was printed."""
    tree = compile(source.removeprefix("\ufeff"), FILENAME, "exec", ast.PyCF_ONLY_AST, dont_inherit=True)
    assert isinstance(tree, ast.Module)
    last = tree.body[-1] if tree.body else None
    if not isinstance(last, ast.Expr):
        exec(compiler(tree, namespace), namespace)
        return
    target = ast.copy_location(ast.Name("__value__", ast.Store()), last)
    tree.body[-1] = ast.copy_location(ast.Assign([target], last.value), last)
    exec(compiler(tree, namespace), namespace)
    value = namespace.pop("__value__", None)
    if value is not None and not (isinstance(last.value, ast.Call) and has_printed()):
        print(repr(value))


def _exit_code(code: object) -> int:
    if code is None or isinstance(code, int):
        return (code or 0) & 0xFF
    with suppress(Exception):
        print(code, file=sys.stderr)
    return 1


def _report(error: BaseException) -> None:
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
    sys.path[:] = [path for path in sys.path if path not in os.environ.get("PYTHONPATH", "").split(os.pathsep)]
    import traceback

    traceback.print_exception(type(error), error, error.__traceback__)


def _without_our_frames(trace: TracebackType | None) -> TracebackType | None:
    kept = []
    while trace:
        if not trace.tb_frame.f_code.co_filename.startswith("<sandbox "):
            kept.append(trace)
        trace = trace.tb_next
    for entry in reversed(kept):
        entry.tb_next, trace = trace, entry
    return trace


def _finish(namespace: dict[str, Any]) -> None:
    """The parts of Python's shutdown that a program can notice."""

    def flush_files() -> None:
        # Frozen objects are not listed, so this sees only the job's. Newest first, as wrappers follow what they wrap.
        base: Any = io.IOBase.__base__
        for file in [item for item in reversed(gc.get_objects()) if issubclass(type(item), base)]:
            with suppress(Exception):
                file.flush()

    steps: list[Callable[[], object]] = [
        lambda: sys.modules["threading"]._shutdown(),
        atexit._run_exitfuncs,
        flush_files,
        lambda: _release(namespace),
        lambda: sys.stdout.flush(),
        lambda: sys.stderr.flush(),
    ]
    for step in steps:
        with suppress(BaseException):
            step()


def _release(namespace: dict[str, Any]) -> None:
    """Finalise the script's objects, such as an archive that it never closed."""
    threading = sys.modules.get("threading")
    if threading and threading.active_count() > 1:
        return  # daemon threads still use them
    for name in reversed(list(namespace)):
        if hasattr(type(namespace[name]), "__del__"):
            namespace[name] = None
