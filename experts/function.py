"""Turns a function or a class into an expert."""

import asyncio
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from experts.protocol import Context, Expert
from experts.threads import in_daemon_thread


@dataclass
class FunctionExpert:
    name: str
    description: str
    function: Callable[..., Any]
    timeout: float | None = None

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.function(*args, **kwargs)

    async def consult(self, instruction: str, context: Context) -> Any:
        return await call_expert(self.function, instruction, context)


def expert(
    name: str, *, description: str | None = None, timeout: float | None = None
) -> Callable[[Callable[..., Any]], FunctionExpert]:
    """Make an expert of `function(instruction)` or `function(instruction, context)`, sync or async.

    Its docstring tells the conductor what it is for.
    """
    if not isinstance(name, str):
        raise TypeError('give the expert a name: @expert("Word Counter")')
    return lambda function: FunctionExpert(name, description or inspect.getdoc(function) or "", function, timeout)


def as_expert(candidate: Any) -> Expert:
    """Accept an expert, its class, or a plain function."""
    if inspect.isclass(candidate):
        candidate = candidate()
    if inspect.isfunction(candidate):
        candidate = expert(candidate.__name__.replace("_", " ").title())(candidate)
    if not callable(getattr(candidate, "consult", None)):
        raise TypeError(f"{type(candidate).__name__} is no expert: it has no consult method")
    for attribute in ("name", "description"):
        if not isinstance(getattr(candidate, attribute, None), str):
            raise TypeError(f"{type(candidate).__name__} is no expert: its {attribute} must be a string")
    checked: Expert = candidate
    return checked


async def call_expert(function: Callable[..., Any], instruction: str, context: Context) -> Any:
    """A sync function runs in a thread, where the context's methods block instead of being awaited."""
    count = min(2, len(inspect.signature(function).parameters))
    if inspect.iscoroutinefunction(function):
        return await function(*(instruction, context)[:count])
    blocking = _BlockingContext(context)
    try:
        return await in_daemon_thread(function, *(instruction, blocking)[:count])
    finally:
        blocking.close()


class _BlockingContext:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._loop = asyncio.get_running_loop()
        self._pending: list[Any] = []
        self._closed = False

    def __getattr__(self, name: str) -> Any:
        attribute = getattr(self._context, name)
        if not inspect.iscoroutinefunction(attribute):
            return attribute

        def wait(*args: Any, **kwargs: Any) -> Any:
            if self._closed:
                raise asyncio.CancelledError
            future = asyncio.run_coroutine_threadsafe(attribute(*args, **kwargs), self._loop)
            self._pending.append(future)
            return future.result()

        return wait

    def close(self) -> None:
        """A thread can't be stopped, but what it asked for can."""
        self._closed = True
        for future in self._pending:
            future.cancel()
