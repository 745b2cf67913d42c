"""The names that a calculation knows, and what it has noted on the way."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping

from .tree import Node, Refusal
from .values import Comparison, Expr, Value, operand


class Scope(ABC):
    def __init__(self) -> None:
        self.values: dict[str, Value] = {}
        self.functions: dict[str, tuple[list[str], Node]] = {}
        self.local: dict[str, Value] = {}
        """Parameters and bound variables, which hide assigned names."""
        self.spent: dict[str, set[str]] = {}
        """For each assigned name, the names whose values went into it."""
        self.constraints: list[Comparison] = []
        """Where this statement is defined. sympy cancels x/x and sqrt(x)^2, but no solution may break these."""
        self.constraints_of: dict[str, list[Comparison]] = {}
        self.notes: dict[str, None] = {}

    def note(self, text: str) -> None:
        self.notes[text] = None

    @contextlib.contextmanager
    def binding(self, names: Mapping[str, Value]) -> Iterator[None]:
        outer = self.local
        self.local = {**outer, **names}
        try:
            yield
        finally:
            self.local = outer

    @abstractmethod
    def evaluate(self, node: Node) -> Value: ...

    def operand(self, node: Node) -> Expr:
        try:
            return operand(self.evaluate(node))
        except Refusal as refusal:
            raise Refusal(refusal.cause, node.at if refusal.at is None else refusal.at) from None
