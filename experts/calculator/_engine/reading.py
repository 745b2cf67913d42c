"""Writes a tree back as plain input, to show how it was read."""

from .tree import Node

_RANKS = {"where": 0, "or": 1, "and": 2, "relation": 3, "congruence": 3, "sum": 4, "product": 5, "negative": 6}
_POWER, _ATOM = 7, 8
_OPERATORS = {"*": "*", "/": "/", "%": " mod "}


def reading(statements: list[Node]) -> str:
    return "; ".join(map(_write, statements))


def _rank(node: Node) -> int:
    return _POWER if node.kind == "power" else _RANKS.get(node.kind, _ATOM)


def _write(node: Node, least: int = 0) -> str:
    """In brackets, if it binds less tightly than `least`."""
    node = node.bare()
    text = _unbracketed(node)
    return f"({text})" if _rank(node) < least else text


def _unbracketed(node: Node) -> str:
    parts = node.parts
    match node.kind:
        case "number":
            return node.text
        case "name":
            return repr(node.text) if node.text in "+-" else node.text
        case "negative":
            return "-" + _write(parts[0], _POWER)
        case "power":
            return f"{_write(parts[0], _ATOM)}^{_write(parts[1], _ATOM)}"
        case "call":
            if node.text == "factorial" and len(parts) == 1:
                return _write(parts[0], _ATOM + (parts[0].bare().text == "factorial")) + "!"
            return f"{'ln' if node.text == 'log' and len(parts) == 1 else node.text}({_listed(parts)})"
        case "list":
            return f"[{_listed(parts)}]"
        case "tuple":
            return f"({_listed(parts)})"
        case "congruence":
            return f"{_write(parts[0])} = {_write(parts[1])} (mod {_write(parts[2])})"
        case "where":
            return f"{_write(parts[0])} where {_listed(parts[1:])}"
    pieces = [_operand(node, 0)]
    for index, operator in enumerate(node.operators, 1):
        pieces += [_OPERATORS.get(operator, f" {operator} "), _operand(node, index)]
    return "".join(pieces) + (f"^{node.text}" if node.operators == ("->",) and node.text else "")


def _operand(chain: Node, index: int) -> str:
    part = chain.parts[index].bare()
    if (part.kind == "product" and {"%", "mod"} & set(part.operators)) or (part.kind == "negative" and index):
        return _write(part, _ATOM if chain.kind in {"sum", "product"} or part.kind == "product" else 0)
    only_multiplies = chain.kind == part.kind == "product" and {*part.operators, *chain.operators[:index]} == {"*"}
    return _write(part, _rank(chain) + (not only_multiplies))


def _listed(parts: tuple[Node, ...]) -> str:
    return ", ".join(map(_write, parts))
