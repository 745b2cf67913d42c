"""Refuses sums and products that parse, but that many writers would mean another way."""

from collections.abc import Sequence
from itertools import pairwise

from lark import Token

from .tree import Node, Refusal

# Remarks on notation, which the builder leaves in a node's `text`.
PERCENTAGE = "%"
SIDE_BY_SIDE = "beside"
BARE_ARGUMENT = "bare"
CHOOSE = "choose"
RANGES_OVER = "over "  # followed by the variable

_BINDERS = frozenset({"sum", "product", "limit", "integrate", "diff"})
_DIVISIONS = frozenset({"/", "÷"})


def check_sum(terms: Sequence[Node]) -> None:
    ranging: set[str] = set()
    differentiating = False
    for before, term in pairwise(terms):
        if _remark(term) == PERCENTAGE and _remark(terms[0]) != PERCENTAGE and terms[0].text != "1":
            raise Refusal("a percentage of what? Write 80 * (1 + 15%) or 80 + 0.15", term.at)
        if term.kind == "product" and "mod" in term.operators:
            raise Refusal("it is unclear what 'mod' covers: write (a + b) mod m or a + (b mod m)", term.at)
        if (_remark(before) == CHOOSE) != (_remark(term) == CHOOSE):
            raise Refusal("it is unclear what 'choose' covers: write binomial(n, k)", term.at)
        last = _last_factor(before)
        if _remark(last).startswith(RANGES_OVER):
            ranging.add(last.text.removeprefix(RANGES_OVER))
            differentiating = last.bare().text == "diff"
        if (differentiating and _last_factor(term).bare().text != "diff") or (ranging and ranging & _free_names(term)):
            raise Refusal("it is unclear whether the operator before covers this term: add brackets", term.at)


def check_product(factors: Sequence[Node], signs: Sequence[Token]) -> None:
    for sign, (before, factor) in zip(signs, pairwise(factors), strict=True):
        divisor = factor.parts[0] if factor.kind == "negative" else factor
        if sign.value in _DIVISIONS | {"//", "%", "mod"} and (divisor.kind, divisor.text) == ("product", SIDE_BY_SIDE):
            raise Refusal("it is unclear where the divisor ends: write (a/b)*c or a/(b*c)", factor.at)
        is_bare = _remark(_last_factor(before)) == BARE_ARGUMENT
        if sign.value in _DIVISIONS and is_bare and _remark(factor) != BARE_ARGUMENT:
            raise Refusal("it is unclear what the function covers: put its argument in brackets", before.at)
    for index, (first, second) in enumerate(pairwise(signs), 1):
        middle, last = factors[index : index + 2]
        if first.value in _DIVISIONS and second.value == "of" and middle.kind != "number":
            raise Refusal("it is unclear where the divisor ends: add brackets", middle.at)
        if first.value == "mod" and second.value != "mod":
            raise Refusal("it is unclear where the modulus ends: add brackets", middle.at)
        is_fraction = middle.kind == last.kind == "number" and last.at == second.end_pos  # 100 / 5/2
        if first.value == second.value == "/" and is_fraction and middle.at != first.end_pos:
            raise Refusal("it is unclear where the divisor ends: write a/(b/c) or (a/b)/c", middle.at)


def _remark(node: Node) -> str:
    return node.text if node.kind == "brackets" else ""


def _last_factor(node: Node) -> Node:
    while node.kind in {"product", "negative"}:
        node = node.parts[-1]
    return node


def _free_names(node: Node) -> set[str]:
    bound = {each.parts[1].text for each in node.walk() if each.text in _BINDERS and len(each.parts) > 1}
    return node.names() - bound
