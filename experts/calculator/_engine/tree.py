"""Tokens, the syntax tree, and the refusal that points into the input."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple


class Refusal(Exception):
    """The input can't be read or has no value. `at` is an offset into it."""

    def __init__(self, cause: str, at: int | None = None) -> None:
        super().__init__(cause)
        self.cause = cause
        self.at = at


@dataclass(slots=True)
class Token:
    kind: str
    text: str
    """Its meaning in plain form: `*` for `\\times`."""
    start: int
    end: int
    partner: int = -1
    """For a bracket, the index of the other one."""


Kind = Literal[
    "number", "name", "negative", "sum", "product", "power", "call", "brackets", "list", "tuple",
    "relation", "congruence", "and", "or", "where",
]  # fmt: skip


class Node(NamedTuple):
    """Every notation is reduced to these few kinds. Chains are flat, so a long sum is not a deep tree."""

    kind: Kind
    at: int
    text: str = ""
    """A number's digits, a name, a function's name, or a remark on the notation that was used."""
    parts: tuple[Node, ...] = ()
    operators: tuple[str, ...] = ()
    """What stands between the parts of a sum, product or relation."""

    def walk(self) -> Iterator[Node]:
        pending = [self]
        while pending:
            node = pending.pop()
            yield node
            pending.extend(reversed(node.parts))

    def names(self) -> set[str]:
        return {node.text for node in self.walk() if node.kind == "name"}

    def bare(self) -> Node:
        """Without the brackets around it."""
        node = self
        while node.kind == "brackets":
            node = node.parts[0]
        return node


def call(name: str, at: int, *arguments: Node) -> Node:
    return Node("call", at, name, arguments)


def number(digits: str, at: int) -> Node:
    return Node("number", at, digits)


def binary(kind: Kind, left: Node, operator: str, right: Node) -> Node:
    return Node(kind, left.at, "", (left, right), (operator,))
