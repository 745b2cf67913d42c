"""Runs statements in order. `name = value` assigns; other equations gather into a system, which is then solved."""

import sympy as sp
import sympy.physics.units

from .evaluation import Evaluator
from .numerals import Result
from .patience import at_most
from .solving import holds, solve
from .tree import Node, Refusal
from .values import Comparison, Condition, Solutions, Value, Written, is_matrix, is_scalar, substitute, symbol
from .vocabulary import FUNCTIONS
from .writing import present, write

_KEEP_THEIR_FORM = frozenset({"expand", "factor", "apart", "together", "cancel", "collect", "series", "simplify"})
_ABOUT_A_VARIABLE = _KEEP_THEIR_FORM | {"diff", "integrate"}
_MAX_TIDIED = 40  # operations; simplifying more can take longer than the calculation did


def run(statements: list[Node], *, as_decimal: bool) -> tuple[list[Result], list[str]]:
    nodes = [node for statement in statements for node in statement.walk()]
    scope = Evaluator(nodes)
    keep_form = any(node.kind == "call" and node.text in _KEEP_THEIR_FORM for node in nodes)
    try:
        values = _Program(scope).run(statements)
        return [present(_tidy(value, keep_form), as_decimal=as_decimal) for value in values], list(scope.notes)
    except (Refusal, MemoryError, RecursionError):
        raise
    except Exception as error:
        raise Refusal(f"I can't work this out: {' '.join(str(error).split()).rstrip('.')}") from error


class _Program:
    def __init__(self, scope: Evaluator) -> None:
        self.scope = scope
        self.system: Condition | None = None
        self.constraints: list[Comparison] = []
        self.earlier: Condition | None = None
        """The last system that was solved."""
        self.solutions: Solutions | None = None
        """Later expressions are evaluated at these."""

    def run(self, statements: list[Node]) -> list[Value]:
        results = []
        for statement in statements:
            self.scope.constraints = []
            value = self._statement(statement)
            if value is not None:
                results.append(value)
        if self.system:
            results.insert(len(results) - (value is not None), self._solve())
        elif value is None:
            left, right = statement.parts[0], statement.parts[-1]
            if left.kind == "call":
                with self.scope.binding({part.text: symbol(part.text) for part in left.parts}):
                    results.append(self._expression(right))
            else:
                results.append(self._expression(left))
        return results

    def _statement(self, node: Node) -> Value:
        """None if it has no result of its own."""
        if node.kind == "where":
            return self._where(node.parts[0], node.parts[1:])
        if node.operators[:1] == ("=",) and self._define(node):
            return None
        if node.bare().kind not in {"relation", "congruence", "and", "or"}:
            return self._expression(node)
        condition = self.scope.evaluate(node)
        if not condition.free_symbols:
            if self.system and not holds(condition):
                self.system &= condition
                return None
            return None if self.system else self._verdict(condition)
        self.system = self.system & condition if self.system else condition
        self.constraints += self.scope.constraints
        return None

    def _where(self, subject: Node, conditions: tuple[Node, ...]) -> Value:
        assigned = [each.parts[0] for each in conditions if each.operators == ("=",) and each.parts[0].kind == "name"]
        if len({name.text for name in assigned}) < len(assigned) and all(not c.parts[1].names() for c in conditions):
            raise Refusal("give each name one value", assigned[-1].at)
        before = dict(self.scope.values)
        try:
            *checks, result = _Program(self.scope).run([*conditions, subject])
        finally:
            self.scope.values = before
        if False in checks:
            raise Refusal("this condition does not hold", conditions[0].at)
        return result

    def _define(self, node: Node) -> bool:
        """Assign a name or define a function, unless the statement is better read as an equation."""
        scope, left, right = self.scope, node.parts[0], node.parts[1]
        if left.kind == "call" and len(node.parts) == 2 and all(part.kind == "name" for part in left.parts):
            is_new = left.text not in FUNCTIONS and left.text not in scope.functions and "'" not in left.text
            if is_new and not right.names() & left.names():  # P(A) = 0.5 would give P(B) that value too
                raise Refusal("a function's definition must use its parameter", node.at)
            if is_new:
                scope.functions[left.text] = ([part.text for part in left.parts], right)
            return is_new
        name = left.text
        if (
            left.kind != "name"
            or set(node.operators) != {"="}
            or (self.system and symbol(name) in self.system.free_symbols)
        ):
            return False
        if name in scope.values and _unknowns(scope.evaluate(left)) and name not in right.names():
            return False  # y = x^2; y = 2x + 3
        value = scope.evaluate(right)
        if symbol(name) in _unknowns(value):
            return False
        if len(node.parts) > 2:  # total = 3*4 = 12
            steps = scope.evaluate(node._replace(parts=node.parts[1:], operators=node.operators[1:]))
            if steps.free_symbols:
                return False
            if not holds(steps):
                raise Refusal(f"this is not equal to what comes before it, which is {write(value)}", node.parts[-1].at)
        used = right.names() & scope.values.keys()
        scope.spent[name] = {each for each in used if not _unknowns(scope.values[each])}.union(
            *(scope.spent.get(each, ()) for each in used)
        )
        scope.values[name] = value
        scope.constraints_of[name] = list(dict.fromkeys(scope.constraints))
        return True

    def _expression(self, node: Node) -> Value:
        value = self.scope.evaluate(node)
        if isinstance(value, list | tuple) and value and all(isinstance(member, Condition) for member in value):
            raise Refusal("write solve(...) around these equations", node.at)
        if isinstance(value, Condition):
            return solve(value, [], self.scope.constraints, self.scope.note)
        if isinstance(value, Solutions):
            self.solutions, self.earlier = value, None
            return value
        if self.system and _unknowns(value) & self.system.free_symbols:
            solved = self._solve(_unknowns(value) if node.bare().kind == "name" else set())
            if not isinstance(solved, Solutions) or not solved.rows:
                if node.bare().kind == "name":
                    return solved
                raise Refusal(f"this has no single value, as the equations give: {write(solved)}", node.at)
        if not self.solutions or not self.solutions.rows or not _unknowns(value):
            return value
        if not self.earlier and any(part.text in _ABOUT_A_VARIABLE for part in node.walk()):
            return value  # after solve(x^2 = 4, x), expand((x + 1)^2) is a new question
        outcomes = [_tidy(substitute(value, row), False) for row in self.solutions.rows]
        distinct = list(dict.fromkeys(map(write, outcomes)))
        return outcomes[0] if len(distinct) == 1 else Written(" or ".join(distinct))

    def _solve(self, wanted: set[Value] | None = None) -> Value:
        system, self.system = self.system, None
        assert system
        if self.earlier and len(system.free_symbols) > len(system.cases[0]):  # 2x = 4; x; 3y = x; y
            system &= self.earlier
        self.earlier = system
        unknowns = list(wanted) if wanted and len(wanted) == 1 and all(len(case) == 1 for case in system.cases) else []
        constraints, self.constraints = self.constraints, []
        solved = solve(system, unknowns, constraints, self.scope.note)
        if not isinstance(solved, Solutions):
            return solved
        # y = 2x + 1 was taken as an assignment, but is as much a part of the solution.
        assigned = {symbol(name): self.scope.evaluate(Node("name", 0, name)) for name in self.scope.values}
        dependent = {name: value for name, value in assigned.items() if is_scalar(value) and value.free_symbols}
        rows = [row | {name: substitute(value, row) for name, value in dependent.items()} for row in solved.rows]
        self.solutions = Solutions([dict(sorted(row.items(), key=lambda item: item[0].name)) for row in rows])
        return self.solutions

    def _verdict(self, condition: Condition) -> bool:
        verdict = holds(condition)
        match condition.cases:
            case ((Comparison(left, _, right, None),),) if not verdict:
                sides = ("".join(present(side, as_decimal=False)) for side in (left, right))
                self.scope.note("the left side is {} and the right side is {}".format(*sides))
        return verdict


def _unknowns(value: Value) -> set[Value]:
    if isinstance(value, list | tuple):
        return {unknown for member in value for unknown in _unknowns(member)}
    return set(getattr(value, "free_symbols", ()))


def _tidy(value: Value, keep_form: bool) -> Value:
    if isinstance(value, list | tuple):
        return type(value)(_tidy(member, keep_form) for member in value)
    if isinstance(value, Solutions):
        return Solutions([{name: _tidy(each, False) for name, each in row.items()} for row in value.rows])
    if is_matrix(value):
        return value.applyfunc(lambda entry: _tidy(entry, keep_form))
    if not is_scalar(value) or value.is_Atom or (keep_form and value.free_symbols):
        return value
    if value.has(sp.Float):
        return value.evalf(15) if value.is_number else value
    large = any(max(abs(each.p), each.q) > 10**40 for each in value.atoms(sp.Rational))
    if (
        large
        or sp.count_ops(value) > _MAX_TIDIED
        or any(abs(p.exp) > 200 for p in value.atoms(sp.Pow) if p.exp.is_Rational)
    ):
        return value
    forms = [value]
    with at_most(1):
        if value.is_number:
            forms.insert(0, sp.expand(sp.radsimp(value)))
        forms.append(sp.simplify(value))
    if any(form.has(sp.zoo, sp.nan) for form in forms):
        raise Refusal("the value is undefined")
    return min(forms, key=sp.count_ops)
