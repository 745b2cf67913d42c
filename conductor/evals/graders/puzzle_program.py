"""Runs inside the sandbox, never here: `solve` in one execution and `check` in another."""

import ast
import base64
import contextlib
import inspect
import io
import os
import pickle
import reprlib
import sys
import typing
import zlib
from collections.abc import Callable
from typing import Any


class _DataOnly(pickle.Unpickler):
    """Refuses every class, so that no object that equals everything can cross."""

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("builtins", "complex"):
            return complex
        raise TypeError(f"{name} is not plain data")


class _Discard(io.StringIO):
    def write(self, text: str) -> int:
        return len(text)


def main(token: str, step: Callable[[str, str], str], puzzle: str, argument: str) -> None:
    sys.set_int_max_str_digits(0)
    print(token, "started", flush=True)
    with contextlib.redirect_stdout(_Discard()):
        report = step(puzzle, argument)
    print(f"\n{token} report", *report.split(), token, flush=True)
    os._exit(0)  # the answer may have left threads running


def solve(puzzle: str, answer: str) -> str:
    try:
        try:
            value = ast.literal_eval(answer)
        except (SyntaxError, ValueError):
            names = _load(puzzle)  # a solution may search with sat
            exec(answer, names)
            if not (solution := names.get("solution") or names.get("sol")):
                return "failed the answer defines no solution()"
            value = solution()
        return "value " + base64.b64encode(zlib.compress(pickle.dumps(value, protocol=5))).decode()
    except BaseException as error:
        return f"failed the answer raised {_describe(error)}"


def check(puzzle: str, data: str) -> str:
    try:
        sat = _load(puzzle)["sat"]
        parameters = list(inspect.signature(sat, eval_str=True).parameters.values())
    except Exception as error:
        return f"broken the puzzle raised {_describe(error)}"
    try:
        value = _DataOnly(io.BytesIO(zlib.decompress(base64.b64decode(data)))).load()
    except Exception as error:
        return f"failed the value can't be used: {error}"
    arguments = _arguments(value, parameters)
    for argument, parameter in zip(arguments, parameters, strict=False):
        if not _has_type(argument, parameter.annotation):
            wanted = inspect.formatannotation(parameter.annotation)
            return f"failed {reprlib.repr(argument)} is not of type {wanted}"
    call = f"sat({', '.join(map(reprlib.repr, arguments))})"
    try:
        result = sat(*arguments)
    except ImportError as error:
        return f"broken the puzzle raised {_describe(error)}"
    except BaseException as error:
        return f"failed {call} raised {_describe(error)}"
    return f"{'passed' if result else 'failed'} {call} returned {reprlib.repr(result)}"


def _load(puzzle: str) -> dict[str, Any]:
    names = {name: getattr(typing, name) for name in typing.__all__} | {"__name__": "puzzle"}
    exec(puzzle, names)
    return names


def _arguments(value: object, parameters: list[inspect.Parameter]) -> tuple[object, ...]:
    """A tuple is spread over the parameters, but never over those with defaults: they are the puzzle."""
    required = sum(parameter.default is parameter.empty for parameter in parameters) or 1
    if not isinstance(value, tuple) or not required <= len(value) <= len(parameters):
        return (value,)
    return (value,) if required == 1 and _has_type(value, parameters[0].annotation) else value[:required]


def _has_type(value: Any, annotation: Any) -> bool:
    kind, inner = typing.get_origin(annotation) or annotation, typing.get_args(annotation)
    if kind is list and inner:
        return type(value) is list and all(_has_type(item, inner[0]) for item in value)
    if kind is float:
        return type(value) in (int, float)
    return type(value) is kind or kind not in (bool, int, str, list, tuple, dict, set)


def _describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"[:200].encode("ascii", "backslashreplace").decode().removesuffix(": ")
