"""The functions that bind a variable, and so evaluate their own arguments."""

from collections.abc import Callable, Sequence

import mpmath
import sympy as sp

from .crosschecks import check_antiderivative, check_fold, check_limit
from .functions import flatten, integer
from .integrals import NUMERICAL, check_integral, definite_integral
from .scope import Scope
from .solving import solve
from .tree import Node, Refusal
from .values import Comparison, Condition, Expr, Solutions, Value, is_scalar, scalar, substitute, symbol
from .writing import write

_Arguments = Sequence[Node]
_MAX_TERMS = 20_000  # added one by one; a longer sum is done in closed form


def _variable(node: Node) -> str:
    if node.bare().kind != "name":
        raise Refusal("a variable's name is needed here", node.at)
    return node.bare().text


def _sole_unknown(scope: Scope, body: Node) -> Node:
    names = {unknown.name for unknown in scope.operand(body).free_symbols} or {"x"}
    if len(names) > 1:
        raise Refusal(f"name the variable: {' or '.join(sorted(names))}")
    return Node("name", body.at, names.pop())


def _in_terms_of(scope: Scope, body: Node, names: Sequence[str]) -> Value:
    """Evaluate with these names as unknowns, whatever was assigned to them."""
    for used in body.names() - set(names):
        if lost := scope.spent.get(used, set()) & set(names):
            raise Refusal(f"{used} was worked out with a value for {min(lost)}: assign that afterwards")
    with scope.binding({name: symbol(name) for name in names}):
        return scope.evaluate(body)


def _expression(scope: Scope, body: Node, variable: str) -> Expr:
    expression = _in_terms_of(scope, body, [variable])
    return scalar(expression[0] if isinstance(expression, list) and len(expression) == 1 else expression)


def _at_current_values(scope: Scope, result: Expr, names: Sequence[str]) -> Expr:
    known = scope.values | scope.local
    return substitute(result, {symbol(name): known[name] for name in names if is_scalar(known.get(name))})


def _ranges(arguments: _Arguments) -> list[Sequence[Node]]:
    """From `x, 0, 1`, or sympy's `(x, 0, 1), (y, 0, 2)`."""
    if any(argument.kind in {"tuple", "list"} for argument in arguments):
        return [each.parts if each.kind in {"tuple", "list"} else [each] for each in arguments]
    return [arguments]


def _need(fits: object, usage: str) -> None:
    if not fits:
        raise Refusal(f"write it as {usage}")


def _diff(scope: Scope, arguments: _Arguments) -> Value:
    _need(arguments, "diff(f, x) or diff(f, x, 2)")
    body, *rest = arguments
    steps: list[tuple[str, int]] = []
    for node in [part for each in _ranges(rest) for part in each] or [_sole_unknown(scope, body)]:
        if node.kind == "number" and steps:
            steps[-1] = (steps[-1][0], integer(scope.evaluate(node)))
        else:
            steps.append((_variable(node), 1))
    names = [name for name, _ in steps]
    result = _in_terms_of(scope, body, names)
    result = result[0] if isinstance(result, list) and len(result) == 1 else result
    for name, order in steps:
        result = (result if isinstance(result, sp.MatrixBase) else scalar(result)).diff(symbol(name), order)
    if result.has(sp.Derivative):
        raise Refusal("I can't differentiate this")
    result = result.replace(sp.sign, lambda inner: inner / abs(inner))  # abs has no slope at 0, where sign is 0
    return _at_current_values(scope, result, names)


def _integrate(scope: Scope, arguments: _Arguments) -> Value:
    usage = "integrate(f, x) or integrate(f, x, a, b)"
    _need(arguments, usage)
    body, *rest = arguments
    if not rest or (len(rest) == 2 and rest[0].kind not in {"name", "tuple", "list"}):
        rest.insert(0, _sole_unknown(scope, body))
    ranges = _ranges(rest)
    _need(all(len(each) in {1, 3} for each in ranges), usage)
    names = [_variable(each[0]) for each in ranges]
    result = _in_terms_of(scope, body, names)
    result = scalar(result[0] if isinstance(result, list) and len(result) == 1 else result)
    for position, (name, (_, *bounds)) in enumerate(zip(names, ranges, strict=True)):
        ends = [scalar(_in_terms_of(scope, bound, names[position + 1 :])) for bound in bounds]
        if ends and all(end.is_number for end in ends) and result.free_symbols <= {symbol(name)}:
            result = definite_integral(result, symbol(name), ends[0], ends[1], scope.note)
            continue
        integrand, result = result, sp.integrate(result, (symbol(name), *ends))
        if ends:
            check_integral(integrand, symbol(name), ends[0], ends[1], result)
        else:
            check_antiderivative(integrand, symbol(name), result)
        if isinstance(result, sp.Piecewise) and not result.args[0].cond.has(*map(symbol, names)):
            result = _generic_case(scope, result)
        if not bounds:
            scope.note("add a constant of integration")
            result = _at_current_values(scope, result, [name])
    return _closed(scope, result, sp.Integral)


def _generic_case(scope: Scope, cases: Expr) -> Expr:
    scope.note(f"this holds if {write(cases.args[0].cond)}")
    return cases.args[0].expr


def _closed(scope: Scope, result: Expr, unevaluated: type) -> Expr:
    if isinstance(result, sp.Piecewise) and not result.args[0].expr.has(unevaluated) and result.has(unevaluated):
        return _generic_case(scope, result)
    if not result.has(unevaluated):
        return result
    converges = all(each.is_convergent() for each in result.atoms(sp.Sum) if each.has(sp.oo) and each.is_number)
    if not converges:
        raise Refusal("the series diverges, or I can't show that it converges")
    if result.is_number:
        rough, fine = result.evalf(15), result.evalf(25)
        if fine.is_finite and not fine.has(unevaluated) and abs(rough - fine) < 1e-13 * abs(fine):
            scope.note(NUMERICAL)
            return rough
    raise Refusal("I found no closed form")


def _limit(scope: Scope, arguments: _Arguments) -> Value:
    arguments = list(arguments)
    if len(arguments) > 1 and arguments[1].operators in {("->",), ("=",)}:
        arrow = arguments[1]
        arguments[1:2] = [*arrow.parts, *([Node("name", arrow.at, arrow.text)] if arrow.text else [])]
    sides = [side.text for side in arguments[3:]]
    _need(len(arguments) >= 3 and sides in ([], ["+"], ["-"]), "limit(f, x, a) or limit(f, x, a, '+')")
    name, target = _variable(arguments[1]), scalar(scope.evaluate(arguments[2]))
    body = _expression(scope, arguments[0], name)
    sides = ["+"] if target.is_infinite else sides or ["-", "+"]
    limits = [sp.limit(_without_lone_points(body, symbol(name)), symbol(name), target, side) for side in sides]
    if any(each.has(sp.Limit) for each in limits):
        raise Refusal("I can't find this limit")
    if any(each.has(sp.AccumBounds, sp.nan, sp.zoo) for each in limits):
        raise Refusal("the limit does not exist")
    for side, limit in zip(sides, limits, strict=True):
        check_limit(body, symbol(name), target, side, limit)
    if limits[0] != limits[-1] and not limits[0].equals(limits[-1]):
        raise Refusal(f"the limit does not exist: it is {write(limits[0])} from below, {write(limits[1])} from above")
    return limits[0]


def _without_lone_points(body: Expr, variable: Expr) -> Expr:
    """A case such as a geometric sum's ratio being 1 has no bearing on a limit, yet sympy may take it."""

    def general(*cases: Expr) -> Expr:
        return sp.Piecewise(*(case for case in cases if not (isinstance(case.cond, sp.Eq) and case.cond.has(variable))))

    return body.replace(sp.Piecewise, general)


def _series(scope: Scope, arguments: _Arguments) -> Value:
    _need(1 <= len(arguments) <= 4, "series(f, x, around, order)")
    name = _variable(arguments[1] if arguments[1:] else _sole_unknown(scope, arguments[0]))
    around = scalar(scope.evaluate(arguments[2])) if arguments[2:] else sp.S.Zero
    order = integer(scope.evaluate(arguments[3])) if arguments[3:] else 6
    return sp.series(_expression(scope, arguments[0], name), symbol(name), around, order)


def _fold(name: str, combine: Value, closed_form: Value) -> Callable[[Scope, _Arguments], Value]:
    def fold(scope: Scope, arguments: _Arguments) -> Value:
        usage = f"{name}(f, k, first, last) or {name}([1, 2, 3])"
        ranges = _ranges(arguments[1:])
        if len(arguments) > 1 and all(len(each) == 3 and each[0].kind == "name" for each in ranges):
            index = ranges[-1][0].text
            if index in arguments[0].names() or index not in scope.values:
                return over(scope, arguments[0], ranges)
        members = flatten([scope.evaluate(argument) for argument in arguments])
        _need(members and all(is_scalar(member) and member.is_number for member in members), usage)
        return combine(*members)

    def over(scope: Scope, body: Node, ranges: list[Sequence[Node]]) -> Expr:
        if not ranges:
            return scalar(scope.operand(body))
        *inner, (variable, *bounds) = ranges
        first, last = (scalar(scope.evaluate(bound)) for bound in bounds)
        if any(end.is_number and end.is_finite and not end.is_Integer for end in (first, last)):
            raise Refusal("the bounds must be integers")
        if first.is_Integer and last.is_Integer and last - first < _MAX_TERMS:
            terms = []
            for index in range(first, last + 1):
                with scope.binding({variable.text: sp.Integer(index)}):
                    terms.append(over(scope, body, inner))
            return combine(*terms)
        counter = sp.Symbol(variable.text, integer=True)
        with scope.binding({variable.text: counter}):
            term = over(scope, body, inner)
        _check_poles(term, counter, first, last)
        series = closed_form(term, (counter, first, last))
        check_fold(series, closed := series.doit())
        return _closed(scope, closed, closed_form)

    return fold


def _check_poles(term: Expr, counter: Expr, first: Expr, last: Expr) -> None:
    divisor = sp.denom(sp.together(term))
    if divisor.free_symbols == {counter} and divisor.is_polynomial():
        for pole in sp.Poly(divisor).ground_roots():
            if pole.is_Integer and (pole - first).is_extended_nonnegative and not (pole - last).is_positive:
                raise Refusal(f"division by zero at {counter} = {pole}")


def _condition(value: Value) -> Condition:
    """A bare expression is set equal to zero."""
    condition = Condition(((),))
    for member in flatten([value]):
        condition &= (
            member if isinstance(member, Condition) else Condition(((Comparison(scalar(member), "=", sp.S.Zero),),))
        )
    return condition


def _solve(scope: Scope, arguments: _Arguments) -> Value:
    _need(arguments, "solve(equation, x) or solve([equation, equation], [x, y])")
    subjects, names = [arguments[0]], []
    for node in arguments[1:]:
        for member in node.parts if node.kind in {"list", "tuple"} else [node]:
            if member.kind in {"relation", "congruence", "and", "or"}:
                subjects.append(member)
            else:
                names.append(_variable(member))
    condition = _condition(_in_terms_of(scope, Node("list", arguments[0].at, "", tuple(subjects)), names))
    return solve(condition, list(map(symbol, names)), scope.constraints, scope.note)


def _nsolve(scope: Scope, arguments: _Arguments) -> Value:
    _need(len(arguments) == 3, "nsolve(equation, x, guess)")
    name = _variable(arguments[1])
    cases = _condition(_in_terms_of(scope, arguments[0], [name])).cases
    _need([[each.operator for each in case] for case in cases] == [["="]], "nsolve(equation, x, guess)")
    difference, guess = cases[0][0].difference, scalar(scope.evaluate(arguments[2]))

    def residual(at: Value) -> Value:  # sympy's own nsolve would generate Python source and execute it
        return mpmath.mpmathify(difference.evalf(40, subs={symbol(name): at}))

    with mpmath.workdps(40):
        try:
            root = mpmath.findroot(residual, mpmath.mpmathify(guess.evalf(40)))
        except (ValueError, TypeError, ZeroDivisionError):
            raise Refusal("I found no root near that guess") from None
        return Solutions([{symbol(name): sp.N(root, 30)}])


def _subs(scope: Scope, arguments: _Arguments) -> Value:
    _need(len(arguments) == 3, "subs(f, x, value)")
    name = _variable(arguments[1])
    return substitute(_in_terms_of(scope, arguments[0], [name]), {symbol(name): scalar(scope.evaluate(arguments[2]))})


BINDING_FUNCTIONS: dict[str, Callable[[Scope, _Arguments], Value]] = {
    "diff": _diff,
    "integrate": _integrate,
    "limit": _limit,
    "series": _series,
    "sum": _fold("sum", sp.Add, sp.Sum),
    "product": _fold("product", sp.Mul, sp.Product),
    "solve": _solve,
    "roots": _solve,
    "nsolve": _nsolve,
    "subs": _subs,
}
