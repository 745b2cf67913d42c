"""Runs statements that need algebra."""

from .numerals import Result
from .tree import Node, Refusal


def run(statements: list[Node], *, as_decimal: bool) -> tuple[list[Result], list[str]]:
    raise Refusal("only plain arithmetic is supported")
