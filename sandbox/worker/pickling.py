"""Pickles a script's variables so that they come back as they were, not as copies that only look alike.

Saved variables call the functions here by name, so those must keep their names and arguments.
"""

from __future__ import annotations

import functools
import io
import marshal
import os
import sys
import types
from contextlib import suppress
from importlib import import_module
from typing import Any

_FUNCTION_PARTS = ("__qualname__", "__module__", "__doc__", "__defaults__", "__kwdefaults__", "__annotations__")
_CACHE = type(functools.lru_cache(len))
_FILES = (io.TextIOWrapper, io.BufferedReader, io.BufferedWriter, io.BufferedRandom, io.FileIO)


def pickler_class() -> Any:
    """Without cloudpickle, as in an image of the user's, the code's own classes can't be saved."""
    import pickle

    try:
        import cloudpickle
    except ImportError:
        cloudpickle = None
    base: Any = cloudpickle.Pickler if cloudpickle else pickle.Pickler

    class Pickler(base):  # type: ignore[misc]
        def __init__(self, file: Any, folder: str, buffer_callback: Any) -> None:
            super().__init__(file, protocol=5, buffer_callback=buffer_callback)
            self._folder = folder
            self._scopes: dict[int, _Scope] = {}

        def reducer_override(self, value: Any) -> Any:
            kind = type(value)
            if kind is types.FunctionType and is_own(value.__globals__, self._folder):
                parts = {name: getattr(value, name) for name in (*_FUNCTION_PARTS, "__dict__")}
                made = value.__code__, self._scope(value.__globals__), value.__name__, value.__closure__
                return function, made, parts, None, None, set_attributes
            if kind is types.ModuleType and is_own(vars(value), self._folder):
                return same, (self._scope(vars(value)),)
            if reduced := _reduced(value):
                return reduced
            home = sys.modules.get(value.__module__) if isinstance(value, type) else None
            if is_own(getattr(home, "__dict__", {}), self._folder):
                if not cloudpickle:
                    raise pickle.PicklingError("this image has no cloudpickle")
                cloudpickle.register_pickle_by_value(home)
            return super().reducer_override(value) if cloudpickle else NotImplemented

        def _scope(self, variables: dict[str, Any]) -> _Scope:
            return self._scopes.setdefault(id(variables), _Scope(variables, self._folder))

    return Pickler


def is_own(module_variables: dict[str, Any], folder: str) -> bool:
    """The script, or a module among the job's files. Those may have changed by the time that they are loaded."""
    return str(module_variables.get("__file__")).startswith(f"{folder}/")


class _Scope:
    """A module of the job's own. Its functions must go on sharing its variables, where cloudpickle would copy them."""

    def __init__(self, variables: dict[str, Any], folder: str) -> None:
        self._variables, self._folder = variables, folder

    def __reduce__(self) -> Any:
        variables = self._variables
        if variables is vars(sys.modules["__main__"]):
            return import_module, ("__main__",)
        kept = {name: value for name, value in variables.items() if name not in _NOT_OF_A_MODULE}
        return own_module, (variables["__name__"], os.path.relpath(variables["__file__"], self._folder)), kept


_NOT_OF_A_MODULE = {"__builtins__", "__loader__", "__spec__", "__file__", "__cached__", "__warningregistry__"}


def _reduced(value: Any) -> Any:
    kind = type(value)
    if kind is types.CodeType:
        return code, (sys.implementation.cache_tag, marshal.dumps(value))
    if kind is types.CellType:
        with suppress(ValueError):  # it is empty
            return cell, (), {"cell_contents": value.cell_contents}, None, None, set_attributes
        return cell, ()
    if kind is _CACHE and getattr(value, "__module__", None) == "__main__":
        return cached, (value.__wrapped__, value.cache_parameters())
    if kind in _FILES:
        if not value.closed:
            raise TypeError("it holds an open file")
        return closed_file, (value.name,)
    if isinstance(value, types.ModuleType) and sys.modules.get(value.__name__) is value:
        return import_module, (value.__name__,)
    return None


def function(body: types.CodeType, module: types.ModuleType, name: str, closure: Any) -> types.FunctionType:
    return types.FunctionType(body, vars(module), name, None, closure)


def set_attributes(target: Any, attributes: dict[str, Any]) -> None:
    for name, value in attributes.items():
        setattr(target, name, value)


def same(value: Any) -> Any:
    return value


def own_module(name: str, file: str) -> types.ModuleType:
    module = types.ModuleType(name)
    vars(module).update(__file__=f"{os.environ['TMPDIR']}/work/{file}", __builtins__=import_module("builtins"))
    return module


def code(python: str, compiled: bytes) -> Any:
    if python != sys.implementation.cache_tag:
        raise ValueError(f"it was saved by another Python, {python}")
    return marshal.loads(compiled)


def cell() -> Any:
    return types.CellType()


def cached(wrapped: Any, parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(wrapped)


def closed_file(name: Any) -> io.TextIOWrapper:
    """What `with open(...) as file` leaves behind."""
    content = io.BytesIO()
    content.name = name
    with io.TextIOWrapper(content) as file:
        return file
