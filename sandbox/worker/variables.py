"""Saves an interpreter's variables after each step, and loads them in another sandbox.

They are one series of pickles, a variable each, so that what two variables share stays shared.
"""

from __future__ import annotations

import io
import json
import os
import resource
import sys
import time
import warnings
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout, suppress
from importlib import import_module
from typing import Any

from . import frames
from .ending import unclosed
from .pickling import is_own, pickler_class
from .script import Script

SAVE_SECONDS = 60
MOST_PARTS = 8192
TRIES = 3
"""Leaving a variable out starts the series over. In all, this many times the limit may be sent."""
_SECONDS_A_TRY = 10
_PIECE, _SMALLEST_BUFFER = 1 << 20, 1 << 16
_MEMORY_SHARE = 0.8
_NOT_VARIABLES = {
    "__builtins__",
    "__name__",
    "__file__",
    "__spec__",
    "__loader__",
    "__package__",
    "__warningregistry__",
}
_SETTINGS: dict[str, tuple[Callable[[Any], Any], Callable[[Any, Any], object]]] = {
    "sys": (lambda module: module.getrecursionlimit(), lambda module, limit: module.setrecursionlimit(limit)),
    "random": (lambda module: module.getstate(), lambda module, state: module.setstate(state)),
    "numpy.random": (lambda module: module.get_state(), lambda module, state: module.set_state(state)),
    "decimal": (lambda module: module.getcontext(), lambda module, context: module.setcontext(context)),
    "mpmath": (lambda module: module.mp.prec, lambda module, bits: setattr(module.mp, "prec", bits)),
}
"""What libraries remember that changes later results: how to read it, and how to set it."""
_ABSENT = object()


class _TooMuchError(BaseException):
    """The variable that has cost most must go. The code's own `except Exception` lets this pass."""


class Variables:
    def __init__(self) -> None:
        import hashlib
        import pickle

        self._hash, self._unpickler, self._pickler = hashlib.sha256, pickle.Unpickler, pickler_class()
        self._environment, self._path = dict(os.environ), list(sys.path)
        self._refused: set[str] = set()
        self._too_much: dict[str, tuple[object, str]] = {}
        """So that no later step pays for finding that out again."""

    def save(self, script: Script, control: int, asked: dict[str, Any]) -> None:
        writer = frames.Writer(lambda data: frames.write_all(control, data))
        parts = _Parts(writer, self._hash, asked)
        try:
            with warnings.catch_warnings(), redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
                warnings.simplefilter("ignore")
                manifest = {"unclosed": unclosed(script.namespace), **self._pickled(script, parts)}
        except BaseException as error:
            manifest = {"failure": f"Saving them failed: {_cause(error)}."}
        text = json.dumps(manifest).encode()
        for start in range(0, len(text), frames.CHUNK):
            writer.add(frames.encode(frames.MANIFEST, text[start : start + frames.CHUNK]))
        writer.add(frames.encode(frames.SAVED))
        writer.flush()

    def load(self, script: Script, stream: bytes, buffers: list[bytearray]) -> dict[str, str]:
        """Returns why each variable that didn't come back is gone."""
        unpickler, gone = self._unpickler(io.BytesIO(stream), buffers=buffers), {}
        state = unpickler.load()
        script.recall(*state["script"])
        os.environ.update(state["environment"])
        sys.path[:0] = [os.path.normpath(os.path.join(script.folder, path)) for path in state["path"]]
        for module, names in state["imported"].items():
            try:
                import_module(module)
                for alias, name in names.items():
                    script.namespace[alias] = _taken(module, name)
            except Exception as error:
                gone.update({alias: _cause(error) for alias in names if alias not in script.namespace})
        for number, name in enumerate(state["names"]):
            try:
                script.namespace[name] = unpickler.load()
            except Exception as error:  # the later ones may refer to parts of it
                gone[name] = f"it could not be loaded: {_cause(error)}"
                gone.update(dict.fromkeys(state["names"][number + 1 :], f"it was saved together with {name}"))
                break
        for module, setting in state["settings"].items():
            with suppress(ImportError):
                _SETTINGS[module][1](import_module(module), self._unpickler(io.BytesIO(setting)).load())
        try:
            os.chdir(os.path.join(script.folder, state["folder"]))
        except OSError:
            gone["the current folder"] = f"there is no {state['folder']} now"
        return gone

    def _pickled(self, script: Script, parts: _Parts) -> dict[str, Any]:
        values = {name: value for name, value in list(script.namespace.items()) if name not in _NOT_VARIABLES}
        state = self._state(script, values)
        self._too_much = {name: e for name, e in self._too_much.items() if e[0] == _identity(values.get(name))}
        gone = {name: why for name, (_, why) in self._too_much.items()}
        refused, self._refused = self._refused, set()
        while True:
            # What failed last time is tried first, when starting over is cheap. What may not load goes last.
            names = sorted(values.keys() - gone.keys(), key=lambda n: (n not in refused, _risk(values[n]), n))
            parts.start_over()
            pickler = self._pickler(parts, script.folder, parts.keeps_in_band)
            pickler.dump({**state, "names": names})
            costs: dict[str, int] = {}
            for name in names:
                before = parts.size
                try:
                    pickler.dump(values[name])
                    costs[name] = parts.size - before
                except _TooMuchError as error:
                    costs[name] = parts.size - before
                    largest = max(costs, key=costs.__getitem__)
                    self._too_much[largest] = _identity(values[largest]), str(error)
                    gone[largest] = str(error)
                    break
                except Exception as error:
                    self._refused.add(name)
                    gone[name] = _cause(error)
                    break
            else:
                return {**parts.finish(), "gone": gone}

    def _state(self, script: Script, values: dict[str, Any]) -> dict[str, Any]:
        """All but the pickled variables. What can be imported again is taken out of `values`."""
        imported: dict[str, dict[str, str]] = {}
        for name, taken in script.imports.items():
            module = getattr(sys.modules.get(name), "__dict__", None)
            if module is None or is_own(module, script.folder):
                continue
            aliases = {alias: original for original, alias in map(str.split, taken)}
            aliases.update({each: each for each in values.keys() & module.keys()} if "*" in aliases else {})
            imported[name] = {a: n for a, n in aliases.items() if a in values and values[a] is module.get(n, _ABSENT)}
            for alias in imported[name]:
                del values[alias]
        used = {name.partition(".")[0] for name in script.imports}
        settings = {}
        for name, (read, _) in _SETTINGS.items():
            if name in sys.modules and (name.partition(".")[0] in used or (name == "mpmath" and "sympy" in used)):
                self._pickler(file := io.BytesIO(), script.folder, None).dump(read(sys.modules[name]))
                settings[name] = file.getvalue()
        environment = {name: value for name, value in os.environ.items() if self._environment.get(name) != value}
        environment.pop("PYTHONPATH", None)
        added = [os.path.abspath(path) for path in sys.path if path not in self._path]
        return {
            "script": (script.steps, script.lasting, script.imports),
            "imported": imported,
            "settings": settings,
            "environment": environment,
            "path": [os.path.relpath(path, script.folder) for path in added],
            "folder": os.path.relpath(os.getcwd(), script.folder),
        }


class _Parts:
    """Takes the pickles, and sends the host each part that it lacks."""

    def __init__(self, writer: frames.Writer, new_hash: Any, asked: dict[str, Any]) -> None:
        self._writer, self._hash = writer, new_hash
        self._known, self._most = set(asked["store"]["known"]), asked["store"]["most_bytes"]
        self._most_memory = max(_peak_memory(), _MEMORY_SHARE * (asked["memory_mib"] << 20))

    def start_over(self) -> None:
        self.size = 0
        self._pending = bytearray()
        self._stream: list[str] = []
        self._buffers: list[memoryview] = []
        self._deadline = time.monotonic() + _SECONDS_A_TRY

    def write(self, data: Any) -> int:
        view = data.raw() if hasattr(data, "raw") else memoryview(data)
        self._count(view.nbytes)
        for start in range(0, view.nbytes, _PIECE):
            self._pending += view[start : start + _PIECE]
            if len(self._pending) >= _PIECE:
                self._end_piece()
        return view.nbytes

    def keeps_in_band(self, buffer: Any) -> bool:
        if (view := buffer.raw()).nbytes < _SMALLEST_BUFFER or len(self._buffers) >= MOST_PARTS // 2:
            return True
        self._count(view.nbytes)
        self._buffers.append(view)
        return False

    def finish(self) -> dict[str, list[str]]:
        self._end_piece()
        return {"stream": self._stream, "buffers": [self._sent(view) for view in self._buffers]}

    def _count(self, size: int) -> None:
        self.size += size
        if self.size > max(self._most, _PIECE):
            raise _TooMuchError(f"it is past saved_variables_mib, {self._most >> 20} MiB")
        if time.monotonic() > self._deadline:
            raise _TooMuchError(f"saving it takes over {_SECONDS_A_TRY} s")
        if (peak := _peak_memory()) > self._most_memory:
            self._most_memory = peak
            raise _TooMuchError("saving it needs more memory than the limit leaves")

    def _end_piece(self) -> None:
        self._stream.append(self._sent(memoryview(self._pending)))
        self._pending = bytearray()

    def _sent(self, part: memoryview) -> str:
        digest: str = self._hash(part).hexdigest()
        if digest not in self._known:
            self._known.add(digest)
            self._writer.add(frames.encode(frames.FILE))
            for start in range(0, part.nbytes, frames.CHUNK):
                self._writer.add(frames.encode(frames.DATA, bytes(part[start : start + frames.CHUNK])))
        return digest


def receive(control: int, sizes: dict[str, list[int]]) -> tuple[bytes, list[bytearray]]:
    """The stream and the buffers, which follow a job that is to load them."""

    def part(size: int) -> bytearray:
        view = memoryview(data := bytearray(size))
        while view:
            view = view[os.readv(control, [view]) or os._exit(0) :]
        return data

    return bytes(part(sum(sizes["stream"]))), [part(size) for size in sizes["buffers"]]


def _taken(module: str, name: str) -> Any:
    """As `from module import name`, which may import a module of that name."""
    return getattr(__import__(module, fromlist=[name]), name)


def _peak_memory() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def _identity(value: object) -> tuple[int, int]:
    return id(value), len(value) if isinstance(value, (list, dict, set)) else 0


def _risk(value: object) -> int:
    kind = type(value)
    if kind in (int, float, complex, bool, str, bytes, type(None)):
        return 0
    return 1 if kind in (list, tuple, dict, set) else 2 if not callable(value) and kind.__module__ != "__main__" else 3


def _cause(error: BaseException) -> str:
    return (str(error) or type(error).__name__)[:150]
