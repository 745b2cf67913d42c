"""Builds the tree as the parser recognises each rule."""

from typing import Any

from lark import Token, Transformer

from .ambiguities import BARE_ARGUMENT, CHOOSE, PERCENTAGE, RANGES_OVER, SIDE_BY_SIDE, check_product, check_sum
from .statements import build_command, build_statement
from .tree import Node, Refusal, binary, call, number
from .vocabulary import INVERTIBLE, function_named

_Script = tuple[str, Node]


def _at(token: Token) -> int:
    return token.start_pos or 0


def _members(node: Node) -> tuple[Node, ...]:
    """What commas separate."""
    return node.parts if node.kind == "tuple" and node.text == "," else (node,)


def _brackets(node: Node, remark: str = "") -> Node:
    return Node("brackets", node.at, remark, (node,))


def _chain(kind: Any, children: list[Any]) -> Node:
    return Node(kind, children[0].at, "", tuple(children[::2]), tuple(token.value for token in children[1::2]))


class Builder(Transformer[Token, Any]):
    """One method for each rule of the grammar. A node's `text` remarks on notation that a later rule must know of."""

    def start(self, children: list[Any]) -> list[Node]:
        return [statement for statements in children[::2] for statement in statements]

    def statement(self, children: list[Any]) -> list[Node]:
        return build_statement(_members(children[0]), children[1:])

    def command(self, children: list[Any]) -> list[Node]:
        subject = next(child for child in children if isinstance(child, Node))
        clauses = [child for child in children if isinstance(child, dict)]
        return [build_command(children[0].value, _at(children[0]), _members(subject), clauses)]

    def clause(self, children: list[Any]) -> dict[str, tuple[Node, ...]]:
        match children[0].type:
            case "FROM":
                return {"from": (children[1], children[3])}
            case "DIFFERENTIAL":
                return {"for": (self.name(children),)}
        members = _members(children[1])
        members = tuple(part for member in members for part in (member.parts if member.kind == "and" else [member]))
        return {"where" if members[0].kind == "relation" else children[0].value: members}

    def items(self, children: list[Any]) -> Node:
        return Node("tuple", children[0].at, ",", tuple(children[::2]))

    def either(self, children: list[Any]) -> Node:
        return _chain("or", children)

    def both(self, children: list[Any]) -> Node:
        return _chain("and", children)

    def relation(self, children: list[Any]) -> Node:
        side = children.pop() if len(children) % 2 == 0 else None
        node = _chain("relation", children)
        if node.operators == ("choose",):
            return call("binomial", node.at, *node.parts)
        if side is not None:
            if node.operators != ("->",):
                raise Refusal(f"something is missing after {side.value!r}", _at(side))
            return node._replace(text=side.value)
        left, right = node.parts[0], node.parts[-1]
        compares = node.operators == ("≡",) or (node.operators == ("=",) and left.kind != "name")
        if compares and right.kind == "product" and right.operators[-1] == "mod" and "mod" not in left.operators:
            residue = right._replace(parts=right.parts[:-1], operators=right.operators[:-1])
            return Node("congruence", node.at, "", (left, residue, right.parts[-1]))
        return node

    def modular(self, children: list[Any]) -> Node:
        subject, token, modulus = children
        if subject.kind != "relation":
            return binary("product", subject, "%", modulus.bare())
        if subject.operators not in {("=",), ("==",), ("≡",)}:
            raise Refusal("a modulus must follow an expression or one congruence", _at(token))
        return Node("congruence", subject.at, "", (*subject.parts, modulus.bare()))

    def sum(self, children: list[Any]) -> Node:
        check_sum(children[::2])
        return _chain("sum", children)

    def product(self, children: list[Any]) -> Node:
        check_product(children[::2], children[1::2])
        parts, operators = [children[0]], list[str]()
        for token, factor in zip(children[1::2], children[2::2], strict=True):
            if token.value == "/" and operators[-1:] == ["÷"]:  # 1/2 ÷ 3/4
                parts[-1] = _brackets(binary("product", parts[-1], "/", factor))
            else:
                parts.append(factor)
                operators.append(token.value)
        plain = {"÷": "/", "of": "*", "@": "*"}
        return Node("product", parts[0].at, "", tuple(parts), tuple(plain.get(each, each) for each in operators))

    def signed(self, children: list[Any]) -> Node:
        operand: Node = children[1]
        return Node("negative", _at(children[0]), "", (operand,)) if children[0].value == "-" else operand

    def choose(self, children: list[Any]) -> Node:
        total, token, chosen = children
        count = call("perm" if token.value == "P" else "binomial", total.at, total, chosen)
        return _brackets(count, CHOOSE if token.value == "binomial" else "")

    def chain(self, children: list[Any]) -> Node:
        parts = tuple(children[::2])
        return Node("product", parts[0].at, SIDE_BY_SIDE, parts, ("*",) * (len(parts) - 1))

    run = chain

    def power(self, children: list[Any]) -> Node:
        return Node("power", children[0].at, "", (children[0], children[2]))

    def postfix(self, children: list[Any]) -> Node:
        operand, token = children
        at = operand.at
        match token.value:
            case "%":
                return _brackets(binary("product", operand, "/", number("100", at)), PERCENTAGE)
            case "°":
                return call("radians", at, operand)
            case "squared" | "cubed":
                return Node("power", at, "", (operand, number("2" if token.value == "squared" else "3", at)))
        if operand.kind == "call" and operand.text == "factorial2" and token.value.startswith("!"):
            raise Refusal("add brackets between these factorial signs", _at(token))
        return call({"!": "factorial", "!!": "factorial2"}.get(token.value, token.value), at, operand)

    def method(self, children: list[Any]) -> Node:
        receiver, token, group = children
        if token.value == "doit" and not group.parts:
            return _brackets(receiver)
        if not (name := function_named(token.value)):
            raise Refusal(f"I don't know the method {token.value!r}", _at(token))
        return call(name, _at(token), receiver, *group.parts)

    def number(self, children: list[Token]) -> Node:
        return number(children[0].value, _at(children[0]))

    def name(self, children: list[Any]) -> Node:
        return Node("name", _at(children[0]), children[0].value)

    def group(self, children: list[Any]) -> Node:
        bracket, at = children[0].value, _at(children[0])
        rows = [_members(row) for row in children[1:-1:2]]
        if bracket in {"Matrix", "det"}:
            matrix = Node("list", at, "", tuple(Node("list", at, "", row) for row in rows))
            return _brackets(matrix if bracket == "Matrix" else call("det", at, matrix))
        if len(rows) > 1:
            raise Refusal("rows belong in a matrix", _at(children[2]))
        members = rows[0] if rows else ()
        if bracket in {"abs", "floor", "ceil"}:
            return _brackets(call(bracket, at, *members))
        if bracket == "[":
            return Node("list", at, "", members)
        return Node("brackets" if len(members) == 1 else "tuple", at, "", members)

    def script(self, children: list[Any]) -> _Script:
        return children[0].value, children[1].bare()

    def function(self, children: list[Any]) -> Node:
        arguments = children[-1].parts
        if len(arguments) == 1 and arguments[0].kind == "tuple" and children[0].value != "print":
            arguments = (arguments[0]._replace(kind="list"),)
        return _apply(children[0], children[1:-1], arguments)

    def prefixed(self, children: list[Any]) -> Node:
        return _brackets(_apply(children[0], children[1:-1], (children[-1],)), BARE_ARGUMENT)

    def stack(self, children: list[Any]) -> Node:
        token, top, bottom = children
        if token.value == "binomial":
            return call("binomial", _at(token), top, bottom)
        return _brackets(binary("product", top, "/", bottom))

    def root(self, children: list[Any]) -> Node:
        token, operand = children
        if token.value == "2":
            return call("sqrt", _at(token), operand)
        return call("root", _at(token), operand, number(token.value, _at(token)))

    def indexed_root(self, children: list[Any]) -> Node:
        return call("root", _at(children[0]), children[2], *children[1].parts)

    def big(self, children: list[Any]) -> Node:
        token, body = children[0], children[-1]
        scripts = _scripts(token, children[1:-1])
        below, is_limit = scripts.get("_"), token.value == "limit"
        fits = below and below.operators == (("->",) if is_limit else ("=",)) and ("^" in scripts) != is_limit
        if not below or not fits:
            example = r"\lim_{x \to 0}" if is_limit else r"\sum_{k=1}^{n}"
            raise Refusal(f"write the bounds as in {example}", _at(token))
        if "mod" in body.operators:
            raise Refusal("it is unclear what 'mod' covers: add brackets", body.at)
        last = [Node("name", below.at, below.text)] if below.text else [] if is_limit else [scripts["^"]]
        return _over(below.parts[0].text, call(token.value, _at(token), body, *below.parts, *last))

    def derivative(self, children: list[Any]) -> Node:
        token, body = children
        if body.kind == "product" and not body.text and body.parts[0].kind in {"brackets", "list"}:
            raise Refusal("it is unclear what the derivative covers: put all of that in brackets", body.at)
        variable, *order = token.value.split("^")
        at = _at(token)
        return _over(variable, call("diff", at, body, Node("name", at, variable), *(number(n, at) for n in order)))

    def integral(self, children: list[Any]) -> Node:
        token, variable = children[0], self.name(children[-1:])
        body = children.pop(-2) if isinstance(children[-2], Node) else number("1", variable.at)
        scripts = _scripts(token, children[1:-1])
        if len(scripts) == 1:
            raise Refusal("an integral needs both bounds or neither", _at(token))
        return call("integrate", _at(token), body, variable, *(scripts[mark] for mark in "_^" if scripts))


def _over(variable: str, operation: Node) -> Node:
    """Remark on an operator whose reach no bracket ends."""
    body = operation.parts[0]
    return (
        operation
        if body.kind in {"brackets", "list"} and not body.text
        else _brackets(operation, RANGES_OVER + variable)
    )


def _scripts(token: Token, scripts: list[_Script]) -> dict[str, Node]:
    if len(found := dict(scripts)) < len(scripts):
        raise Refusal("there are two scripts in the same place", _at(token))
    return found


def _apply(token: Token, written: list[_Script], arguments: tuple[Node, ...]) -> Node:
    name, at, scripts = token.value, _at(token), _scripts(token, written)
    if "_" in scripts:
        if name != "log":
            raise Refusal(f"{name} takes no subscript", at)
        arguments = (*arguments, scripts["_"])
    exponent = scripts.get("^")
    if exponent is None:
        return call(name, at, *arguments)
    if exponent.kind != "negative":
        return Node("power", at, "", (call(name, at, *arguments), exponent))
    if name in INVERTIBLE and exponent.parts[0].text == "1":
        return call("a" + name, at, *arguments)
    raise Refusal("this may be an inverse or a power: put the exponent after the argument", exponent.at)
