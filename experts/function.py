"""Turns a function or a class into an expert, and calls it."""

import functools
import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import asdict
from typing import Any, overload

from experts.names import title
from experts.protocol import Context, Expert
from experts.remote import remote
from experts.signature import Signature, read_signature
from experts.threads import in_daemon_thread
from experts.traits import Traits

_Function = Callable[..., Any]


class Adapter(ABC):
    """Stands for a function or another expert, and reads the instruction into its `signature` itself."""

    signature: Signature

    @abstractmethod
    async def consult(self, instruction: str, context: Context) -> Any: ...


class FunctionExpert(Adapter):
    """A function that is an expert. Calling it still calls the function."""

    def __init__(self, name: str, description: str, function: _Function, timeout: float | None, traits: Traits) -> None:
        functools.update_wrapper(self, function, updated=())
        self.signature = read_signature(function)
        self.name = name
        self.description = description
        self.function = function
        self.timeout = timeout
        vars(self).update(asdict(traits))

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.function(*args, **kwargs)

    async def consult(self, instruction: str, context: Context) -> Any:
        return await call_expert(self.function, self.signature, instruction, context)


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
    takes_images: bool = False,
    needs_approval: bool = False,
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
    takes_images: bool = False,
    needs_approval: bool = False,
) -> FunctionExpert | Callable[[_Function], FunctionExpert]:
    """Make an expert of a function, sync or async.

    It takes the instruction as one `str`, or typed arguments that pydantic checks and converts. It may also take
    `context`, and `options` with a pydantic model for its type. It returns a text, a value, a file or an `Output`.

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
        called = title(getattr(plain, "__name__", type(plain).__name__)) if name is None else name
        traits = Traits(ordered, pure, runs_code, exact, takes_images=takes_images, needs_approval=needs_approval)
        return FunctionExpert(called, description or inspect.getdoc(plain) or "", function, timeout, traits)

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


def signature_of(expert: Expert) -> Signature:
    """What its author declared."""
    return expert.signature if isinstance(expert, Adapter) else read_signature(expert.consult)


async def consult_expert(expert: Expert, signature: Signature, instruction: str, context: Context) -> Any:
    if isinstance(expert, Adapter):
        return await expert.consult(instruction, context)
    return await call_expert(expert.consult, signature, instruction, context)


async def call_expert(function: _Function, signature: Signature, instruction: str, context: Context) -> Any:
    """A sync function runs in a thread, where the context's methods block instead of being awaited."""
    if inspect.iscoroutinefunction(function):
        return await signature.call(function, instruction, context)
    async with remote(context, signature) as lent:
        result = await in_daemon_thread(signature.call, function, instruction, lent)
        return await result if inspect.isawaitable(result) else result  # a decorator can hide that it is async


class _Described:
    def __init__(self, instance: Any) -> None:
        self._instance = instance
        self.name = getattr(instance, "name", title(type(instance).__name__))
        self.description = getattr(instance, "description", inspect.cleandoc(type(instance).__doc__ or ""))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._instance, name)
