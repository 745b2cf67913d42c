"""What the `restricted` back end allows: ordinary Python, but no other process, no network and no outside file.

RestrictedPython vets the script's own syntax, attributes and imports. An audit hook watches the libraries that it
calls. Code written to get past either can do so.
"""

from __future__ import annotations

import ast
import builtins
import os
import site
import sys
import sysconfig
from types import CodeType
from typing import Any

from RestrictedPython.transformer import RestrictingNodeTransformer

_ATTRIBUTES = {
    *("__builtins__", "__closure__", "__code__", "__globals__", "__loader__", "__self__", "__subclasses__"),
    *("f_back", "f_builtins", "f_globals", "f_locals", "ag_frame", "cr_frame", "gi_frame", "tb_frame"),
}
_MODULES = {"ctypes", "_ctypes", "cffi", "multiprocessing", "_multiprocessing", "_posixsubprocess", "_worker"}
_REFUSED_EVENTS = {
    **dict.fromkeys(("os.exec", "os.fork", "os.forkpty", "os.posix_spawn", "os.system"), "starting processes"),
    **dict.fromkeys(("subprocess.Popen", "os.spawn"), "starting processes"),
    **dict.fromkeys(("os.kill", "os.killpg", "resource.prlimit"), "controlling processes"),
    **dict.fromkeys(("socket.bind", "socket.connect", "socket.sendto", "socket.sendmsg"), "the network"),
    **dict.fromkeys(("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr"), "the network"),
}
_READING_EVENTS = {"os.listdir", "os.scandir"}
_WRITING_EVENTS = {
    **dict.fromkeys(("os.chmod", "os.chown", "os.mkdir", "os.remove", "os.rmdir", "os.truncate", "os.utime"), 1),
    **dict.fromkeys(("os.setxattr", "os.removexattr", "shutil.rmtree", "sqlite3.connect"), 1),
    **dict.fromkeys(("os.link", "os.rename", "os.symlink"), 2),
}
"""With how many of the event's arguments are paths."""


class _Policy(RestrictingNodeTransformer):
    """The default policy refuses `__name__`, `d[k] += 1`, `nonlocal` and much else, so this lists what to refuse."""

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, ast.Attribute) and node.attr in _ATTRIBUTES:
            self.error(node, f"the attribute {node.attr} is not allowed in the restricted sandbox")
        elif isinstance(node, ast.Name) and node.id in _ATTRIBUTES:
            self.error(node, f"the name {node.id} is not allowed in the restricted sandbox")
        return self.node_contents_visit(node)


def _vetted(tree: Any) -> Any:
    errors: list[str] = []
    _Policy(errors, [], {}).visit(tree)
    if errors:
        raise SyntaxError("; ".join(errors[:5]))
    return tree


def _import(name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> Any:
    if name.partition(".")[0] in _MODULES:
        raise ImportError(f"{name} is not allowed in the restricted sandbox")
    return builtins.__import__(name, globals, locals, fromlist, level)


def _getattr(target: object, name: str, *default: object) -> object:
    if name in _ATTRIBUTES:
        raise AttributeError(f"the attribute {name} is not allowed in the restricted sandbox")
    return getattr(target, name, *default)


def compile_and_guard(tree: ast.Module, filename: str, namespace: dict[str, Any]) -> CodeType:
    code: CodeType = compile(_vetted(tree), filename, "exec", dont_inherit=True)
    if "__builtins__" not in namespace:
        namespace["__builtins__"] = {**vars(builtins), "__import__": _import, "getattr": _getattr}
        _watch_libraries()
    return code


def python_folders() -> tuple[str, ...]:
    """Python and its installed packages, without the projects that editable installs point to."""
    libraries = sysconfig.get_path("stdlib"), os.path.join(sys.base_exec_prefix, sys.platlibdir)
    return *libraries, *site.getsitepackages(), site.getusersitepackages()


def _watch_libraries() -> None:
    def folders(*paths: str) -> tuple[str, ...]:
        return tuple(os.path.realpath(path) + "/" for path in paths)

    writable = folders(os.environ["TMPDIR"], os.devnull)
    readable = writable + folders(
        *python_folders(),
        *("/dev/urandom", "/etc/localtime", "/etc/mime.types", "/usr/share/zoneinfo", "/usr/share/fonts"),
    )

    def check(path: Any, allowed: tuple[str, ...]) -> None:
        if not isinstance(path, int) and not (os.path.realpath(os.fsdecode(path or ".")) + "/").startswith(allowed):
            raise PermissionError(13, "Outside the restricted sandbox", os.fsdecode(path))

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            check(arguments[0], writable if arguments[2] & (os.O_WRONLY | os.O_RDWR | os.O_CREAT) else readable)
        elif event in _READING_EVENTS:
            check(arguments[0], readable)
        elif event in _WRITING_EVENTS:
            for path in arguments[: _WRITING_EVENTS[event]]:
                check(path, writable)
        elif event in _REFUSED_EVENTS and not (event == "os.kill" and arguments[0] == os.getpid()):
            raise PermissionError(1, f"The restricted sandbox does not allow {_REFUSED_EVENTS[event]}")

    sys.addaudithook(hook)
