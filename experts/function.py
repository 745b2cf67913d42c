"""Turns a function or a class into an expert, and calls it."""

import asyncio
import functools
import inspect
import re
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import asdict
from typing import Any, overload

from experts.protocol import Context, Expert
from experts.threads import in_daemon_thread
from experts.traits import Traits

_Function = Callable[..., Any]
_CONTEXT_NAMES = ("context", "ctx")


class FunctionExpert:
    """A function that is an expert. Calling it still calls the function."""

    def __init__(self, name: str, description: str, function: _Function, timeout: float | None, traits: Traits) -> None:
        functools.update_wrapper(self, function, updated=())
        _context_parameter(function)
        self.name = name
        self.description = description
        self.function = function
        self.timeout = timeout
        vars(self).update(asdict(traits))

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.function(*args, **kwargs)

    async def consult(self, instruction: str, context: Context) -> Any:
        return await call_expert(self.function, instruction, context)


@overload
def expert(name: _Function, /) -> FunctionExpert: ...
@overload
def expert(
    name: str | None = None,
    *,
    description: str | None = None,
    timeout: float | None = None,
    ordered: bool = False,
    pure: bool = False,
    runs_code: bool = False,
    exact: bool = False,
) -> Callable[[_Function], FunctionExpert]: ...
def expert(
    name: str | _Function | None = None,
    *,
    description: str | None = None,
    timeout: float | None = None,
    ordered: bool = False,
    pure: bool = False,
    runs_code: bool = False,
    exact: bool = False,
) -> FunctionExpert | Callable[[_Function], FunctionExpert]:
    """Make an expert of `function(instruction)` or `function(instruction, context)`, sync or async.

    Its docstring tells the conductor what it is for. With no name given, `word_counter` becomes Word Counter.
    `timeout` is in seconds. The other keywords are its traits, which `experts.traits` explains.
    """
    if callable(name):
        return expert()(name)

    def decorate(function: _Function) -> FunctionExpert:
        if inspect.isclass(function):
            raise TypeError(
                f"@expert is for functions. {function.__name__} only needs a consult method: pass it as it is."
            )
        plain = function.func if isinstance(function, functools.partial) else function
        title = _title(getattr(plain, "__name__", type(plain).__name__)) if name is None else name
        traits = Traits(ordered, pure, runs_code, exact)
        return FunctionExpert(title, description or inspect.getdoc(plain) or "", function, timeout, traits)

    return decorate


def as_expert(candidate: Any) -> Expert:
    """Accept an expert, its class, or a function. A missing name or description is taken from the definition."""
    if inspect.isclass(candidate):
        if not hasattr(candidate, "consult"):
            raise TypeError(f"{candidate.__name__} is no expert: it has no consult method")
        candidate = candidate()
    if not callable(getattr(candidate, "consult", None)):
        if not callable(candidate):
            raise TypeError(f"{candidate!r:.80} is no expert: give a function, or something with a consult method")
        candidate = expert(candidate)
    _context_parameter(candidate.consult)
    kind = type(candidate)
    if not (hasattr(candidate, "name") and hasattr(candidate, "description")):
        candidate = _Described(candidate)
    for attribute in ("name", "description"):
        if not isinstance(getattr(candidate, attribute), str):
            raise TypeError(f"{kind.__name__} is no expert: its {attribute} must be a string")
    timeout = getattr(candidate, "timeout", None)
    if timeout is not None and not (isinstance(timeout, int | float) and timeout > 0):
        raise TypeError(f"The timeout of Expert {candidate.name} must be a positive number of seconds")
    checked: Expert = candidate
    return checked


async def call_expert(function: _Function, instruction: str, context: Context) -> Any:
    """A sync function runs in a thread, where the context's methods block instead of being awaited."""
    if inspect.iscoroutinefunction(function):
        return await _call(function, instruction, context)
    with RemoteContext(context) as remote:
        result = await in_daemon_thread(_call, function, instruction, remote)
        return await result if inspect.isawaitable(result) else result  # a decorator can hide that it is async


class RemoteContext:
    """A context for another thread. Its calls are to be awaited where an event loop runs, and block elsewhere."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._loop = asyncio.get_running_loop()
        self._pending: set[Future[Any]] = set()
        self._closed = False

    def __enter__(self) -> Any:
        return self

    def __exit__(self, *failure: object) -> None:
        """A thread can't be stopped, but what it asked for can."""
        self._closed = True
        for future in self._pending.copy():
            future.cancel()

    def __getattr__(self, name: str) -> Any:
        attribute = getattr(self._context, name)
        return functools.partial(self._send, attribute) if name in ("ask", "execute") else attribute

    def _send(self, method: _Function, /, *args: Any, **kwargs: Any) -> Any:
        async def call() -> Any:
            if self._closed:
                raise asyncio.CancelledError
            return await method(*args, **kwargs)

        def start() -> Future[Any]:
            if self._closed:
                raise asyncio.CancelledError
            future = asyncio.run_coroutine_threadsafe(call(), self._loop)
            self._pending.add(future)
            future.add_done_callback(self._pending.discard)
            return future

        async def awaited() -> Any:
            return await asyncio.wrap_future(start())

        try:
            asyncio.get_running_loop()
        except RuntimeError:
            pass
        else:
            return awaited()
        return start().result()


class _Described:
    def __init__(self, instance: Any) -> None:
        self._instance = instance
        self.name = getattr(instance, "name", _title(type(instance).__name__))
        self.description = getattr(instance, "description", inspect.cleandoc(type(instance).__doc__ or ""))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._instance, name)


def _call(function: _Function, instruction: str, context: Context) -> Any:
    parameter = _context_parameter(function)
    if parameter is None:
        return function(instruction)
    if parameter.name in _CONTEXT_NAMES and parameter.kind in (parameter.KEYWORD_ONLY, parameter.POSITIONAL_OR_KEYWORD):
        return function(instruction, **{parameter.name: context})
    return function(instruction, context)


def _context_parameter(function: _Function) -> inspect.Parameter | None:
    """The one named `context`, or else the second, unless that has a default and so a meaning of its own."""
    try:
        signature = inspect.signature(function)
    except ValueError:  # some built-in functions have none
        return None
    others = list(signature.parameters.values())[1:]
    unnamed = [second for second in others[:1] if second.default is second.empty and second.kind < second.KEYWORD_ONLY]
    parameter = next((other for other in others if other.name in _CONTEXT_NAMES), next(iter(unnamed), None))
    needed = [
        other
        for other in others
        if other is not parameter
        and other.default is other.empty
        and other.kind not in (other.VAR_POSITIONAL, other.VAR_KEYWORD)
    ]
    if needed or not signature.parameters:
        name = getattr(function, "__qualname__", "An expert")
        raise TypeError(f"{name} must take (instruction) or (instruction, context), not {signature}")
    return parameter


def _title(identifier: str) -> str:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", identifier).split("_")
    return " ".join(word[0].upper() + word[1:] for word in words if word)
