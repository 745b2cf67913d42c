"""Turns statements with commands and clauses, such as `solve x^2 = 4 for x`, into calls."""

from .tree import Node, Refusal, call

_Clauses = list[dict[str, tuple[Node, ...]]]
_CONDITIONS = frozenset({"relation", "congruence", "and", "or"})


def build_statement(members: tuple[Node, ...], written: _Clauses) -> list[Node]:
    clauses = _merge(written)
    at = members[0].at
    if "for" in clauses and members[0].kind in _CONDITIONS:
        return [build_command("solve", at, members, written)]
    if len(members) == 1 and members[0].kind == "and" and all(part.operators == ("=",) for part in members[0].parts):
        members = members[0].parts
    conditions = [member.kind in _CONDITIONS for member in members]
    if any(conditions) and not all(conditions):
        raise Refusal("these commas mix equations and values: separate statements with ';'", members[1].at)
    if all(conditions) and not clauses:
        return list(members)
    return [_finish(members[0] if len(members) == 1 else Node("list", at, "", members), clauses)]


def build_command(name: str, at: int, members: tuple[Node, ...], written: _Clauses) -> Node:
    clauses = _merge(written)
    arguments = list(members)
    if name == "solve" and len(members) > 1 and all(member.kind in _CONDITIONS for member in members):
        arguments = [Node("list", at, "", members)]
    if name in {"solve", "diff", "integrate"}:
        arguments += clauses.pop("for", ())
    if name == "integrate":
        arguments += clauses.pop("from", ())
    if name == "limit" and "where" in clauses:
        arguments += clauses.pop("where")
    if name == "solve" and "where" in clauses:
        arguments[0] = Node("list", at, "", (arguments[0], *clauses.pop("where")))
    return _finish(call(name, at, *arguments), clauses)


def _merge(written: _Clauses) -> dict[str, tuple[Node, ...]]:
    clauses: dict[str, tuple[Node, ...]] = {}
    for clause in written:
        for word, members in clause.items():
            if word in clauses:
                raise Refusal("this clause repeats an earlier one", members[0].at)
            clauses[word] = members
    return clauses


def _finish(subject: Node, clauses: dict[str, tuple[Node, ...]]) -> Node:
    conditions = clauses.pop("where", ())
    strays = [members[0] for members in clauses.values()] + [c for c in conditions if c.kind not in _CONDITIONS]
    if strays:
        raise Refusal("I can't use this clause here", strays[0].at)
    return Node("where", subject.at, "", (subject, *conditions)) if conditions else subject
