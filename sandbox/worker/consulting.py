"""`experts`, through which a program calls the host's experts. The sandbox itself reaches nothing."""

from __future__ import annotations

import json
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any

MOST_REQUEST_BYTES = 250 * 1024
MOST_REPLY_BYTES = 16 << 20
MOST_TOGETHER = 1000


class Error(Exception):
    """An expert failed, or refused."""

    __module__ = "experts"


class Function:
    def __init__(self, name: str, send: Callable[[list[dict[str, Any]]], list[Any]]) -> None:
        self._name, self._send = name, send

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._send([{"expert": self._name, "args": args, "keywords": kwargs}])[0]

    def map(self, each: Iterable[Any]) -> list[Any]:
        """One call for each, together. A dict is a call's keywords, and a tuple its arguments."""
        calls = (
            {"keywords": one} if isinstance(one, dict) else {"args": one if isinstance(one, tuple) else [one]}
            for one in each
        )
        return self._send([{"expert": self._name, **call} for call in calls])

    def __reduce__(self) -> tuple[Any, ...]:
        return getattr, (sys.modules["experts"], self._name)


def make_experts(call: Callable[[str, object], Any]) -> Any:
    def send(calls: list[dict[str, Any]]) -> list[Any]:
        replies = [reply for batch in _batches(calls) for reply in call("experts", batch)]
        for reply in replies:
            if "error" in reply:
                raise Error(reply["error"])
        return [reply["result"] for reply in replies]

    def ask(role: str, text: str | Iterable[str]) -> Any:
        """A language model in that role, with fresh eyes. Given a list of texts, it returns a list of replies."""
        texts = [text] if isinstance(text, str) else text
        replies = send([{"expert": role, "args": [each], "kind": "ask"} for each in texts])
        return replies[0] if isinstance(text, str) else replies

    def search(words: str = "") -> Any:
        """The experts that fit those words best, each with how to call it."""
        return send([{"expert": "", "args": [words], "kind": "search"}])[0]

    def named(name: str) -> Function:
        if name.startswith("_"):
            raise AttributeError(name)
        return Function(name, send)

    module = type(sys)("experts")
    for function in (ask, search):
        function.__module__, function.__qualname__ = "experts", function.__name__  # so that it is saved by its name
    vars(module).update(ask=ask, search=search, Error=Error, __getattr__=named)
    return module


def _batches(calls: list[dict[str, Any]]) -> Iterator[list[Any]]:
    """All are checked before the first is sent."""
    texts = [json.dumps(call, default=_plain, allow_nan=False) for call in calls]
    if any(len(text) > MOST_REQUEST_BYTES for text in texts):
        raise Error(f"One call's arguments may take {MOST_REQUEST_BYTES // 1024} KiB as JSON. Send them in parts.")
    batch: list[Any] = []
    size = 0
    for text in texts:
        if size + len(text) > MOST_REQUEST_BYTES or len(batch) == MOST_TOGETHER:
            yield batch
            batch, size = [], 0
        batch.append(json.loads(text))
        size += len(text)
    if batch:
        yield batch


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, set | frozenset | range):
        return list(value)
    if type(value).__module__.startswith(("datetime", "decimal", "fractions", "pathlib", "sympy", "pandas._libs")):
        return str(value)
    raise TypeError(f"A {type(value).__name__} can't be sent to an expert. Send texts, numbers, lists and dicts.")
