"""Equations, systems, inequalities and congruences. A list of solutions is complete, or a note says otherwise."""

import math
from collections.abc import Callable, Sequence

import sympy as sp
from sympy.functions.elementary.trigonometric import TrigonometricFunction
from sympy.ntheory.modular import solve_congruence

from .branches import split
from .tree import Refusal
from .values import Comparison, Condition, Expr, Region, Solutions, Value, Written, approximate, is_zero, substitute

_Note = Callable[[str], None]
_Case = Sequence[Comparison]
_Rows = list[dict[Expr, Expr]]
_INCOMPLETE = "there may be other solutions"
_MAX_RESIDUES = 100_000


def holds(condition: Condition) -> bool:
    return any(all(map(_holds, case)) for case in condition.cases)


def solve(condition: Condition, unknowns: list[Expr], constraints: _Case, note: _Note) -> Value:
    """`constraints` say where the condition's sides are defined."""
    present = condition.free_symbols
    if not present and not unknowns:
        return holds(condition)
    if present and (absent := [unknown for unknown in unknowns if unknown not in present]):
        raise Refusal(f"{absent[0]} does not occur in what is to be solved")
    if not unknowns:
        unknowns = sorted(present, key=lambda each: (each.name not in {"x", "y", "z"}, each.name))
        if all(len(case) == 1 for case in condition.cases):
            del unknowns[1:]
    if any(each.modulus for case in condition.cases for each in case):
        if len(present) > 1 or len(condition.cases) > 1:
            raise Refusal("I solve congruences in one unknown only")
        return _congruences(condition.cases[0], unknowns[0])
    if len(present | {*unknowns}) == 1:
        return _one_unknown(condition, unknowns[0], constraints, note)
    if all(each.operator == "=" and sp.simplify(each.difference) == 0 for each in condition.cases[0]):
        return Written("True for all values")
    rows = [row for case in condition.cases for row in _system(case, unknowns, note)]
    return Solutions(_admissible(rows, constraints))


def _holds(comparison: Comparison) -> bool:
    difference = comparison.difference
    if comparison.modulus:
        return bool((difference / comparison.modulus).is_integer)
    equal = is_zero(difference)
    if equal is None or (difference.free_symbols and not equal):
        raise Refusal("I can't decide whether this holds")
    if comparison.operator in {"=", "!="}:
        return equal == (comparison.operator == "=")
    if equal:
        return comparison.operator in {"<=", ">="}
    difference = approximate(difference, 5) or difference
    if not difference.is_extended_real:
        raise Refusal("only real numbers can be compared")
    return bool(sp.Rel(difference, 0, comparison.operator))


def _admissible(rows: _Rows, constraints: _Case) -> _Rows:
    kept: _Rows = []
    for row in rows:
        decidable = [each for each in constraints if each.left.subs(row).is_number]
        if row not in kept and _satisfies(decidable, row):
            kept.append(row)
    if all(value.is_number for row in kept for value in row.values()):
        kept.sort(key=lambda row: [(not each.is_real, *each.evalf().as_real_imag()) for each in row.values()])
    return kept


def _one_unknown(condition: Condition, unknown: Expr, constraints: _Case, note: _Note) -> Value:
    members = sp.Union(*(_members(case, unknown, note) for case in condition.cases))
    if members.is_empty or isinstance(members, sp.FiniteSet):
        return Solutions(_admissible([{unknown: member} for member in members], constraints))
    constraints = [each for each in constraints if each.left.free_symbols == {unknown}]
    families = members.args if isinstance(members, sp.Union) else [members]
    if all(isinstance(family, sp.ImageSet) for family in families):
        members = sp.Union(*(family for family in families if _is_defined(family, unknown, constraints)))
    else:
        for each in constraints:
            if each.left.has(TrigonometricFunction):
                note("this holds where both sides are defined")
            else:
                members &= _domain([each], unknown)
    return Solutions([]) if members.is_empty else Region(unknown, members)


def _is_defined(family: Value, unknown: Expr, constraints: _Case) -> bool:
    """Of a family such as pi/2 + 2*pi*n, judged by its members near zero."""
    verdicts = {_satisfies(constraints, {unknown: family.lamda(n)}) for n in range(-6, 7)}
    if len(verdicts) > 1:
        raise Refusal(f"I can't list all the solutions: bound them, as by 0 <= {unknown} < 2*pi")
    return verdicts.pop()


def _members(case: _Case, unknown: Expr, note: _Note) -> Value:
    if branches := split(case, unknown):
        # Branches that can't apply are dropped, or each further abs would double the work.
        plain = [each for each in case if each.operator != "=" and each.difference.is_polynomial(unknown)]
        possible = (
            [where, *there] for where, there in branches if not _members([where, *plain], unknown, note).is_empty
        )
        return sp.Union(*(_members(branch, unknown, note) & sp.S.Reals for branch in possible))
    equations = [each.difference for each in case if each.operator == "=" and sp.simplify(each.difference) != 0]
    bounds = [each for each in case if each.operator != "="]
    if not equations:
        return _domain(bounds, unknown)
    first = equations[0]
    if first.is_rational_function(unknown):
        found = _roots(sp.numer(sp.together(first)), unknown)
    else:
        found = _real_solutions(first, unknown, _domain(bounds, unknown), note)
    if not isinstance(found, sp.FiniteSet):
        if len(equations) > 1 and not found.is_empty:
            raise Refusal("I can't solve these equations together")
        return found
    rest = [*bounds, *(Comparison(other, "=", sp.S.Zero) for other in equations[1:])]
    return sp.FiniteSet(*(member for member in found if _satisfies(rest, {unknown: member})))


def _satisfies(case: _Case, row: dict[Expr, Expr]) -> bool:
    for each in case:
        difference = each.difference.subs(row)
        if difference.has(sp.zoo, sp.nan) or (each.operator not in {"=", "!="} and difference.is_real is False):
            return False
        if not _holds(Comparison(difference, each.operator, sp.S.Zero)):
            return False
    return True


def _roots(polynomial: Expr, unknown: Expr) -> Value:
    """Exact where radicals are readable, and numerical where they would fill a page or do not exist."""
    found = []
    for factor, _ in sp.Poly(polynomial, unknown).factor_list()[1]:
        exact = sp.roots(factor, cubics=False, quartics=False, multiple=True)
        found += exact if len(exact) == factor.degree() else factor.nroots(n=30, maxsteps=500)
    return sp.FiniteSet(*found)


def _real_solutions(difference: Expr, unknown: Expr, domain: Value, note: _Note) -> Value:
    found = sp.solveset(difference, unknown, domain)
    if found.has(sp.ConditionSet, sp.Intersection, sp.Complement):
        if difference.has(TrigonometricFunction) and not found.has(sp.ConditionSet):
            return found
        try:
            found = sp.FiniteSet(*(each for each in sp.solve(difference, unknown) if each.evalf().is_real)) & domain
        except NotImplementedError:
            found = sp.S.EmptySet
        if not isinstance(found, sp.FiniteSet):
            raise Refusal(f"I found no exact solution: try nsolve(equation, {unknown}, guess)")
        note(_INCOMPLETE)
    if isinstance(found, sp.FiniteSet):
        found = sp.FiniteSet(
            *(each for each in found if abs(substitute(difference, {unknown: each}).evalf(30)) < 1e-15)
        )
    if found.is_empty:
        note("only real solutions were sought")
    return found


def _domain(bounds: _Case, unknown: Expr) -> Value:
    domain = sp.S.Reals
    for each in sorted(bounds, key=lambda bound: bound.difference.has(TrigonometricFunction)):
        if not each.difference.has(unknown):
            domain &= sp.S.Reals if _holds(each) else sp.S.EmptySet
        elif each.difference.has(TrigonometricFunction):
            domain = _periodic_domain(each, unknown, domain)
        elif each.operator == "!=":
            domain -= sp.solveset(each.difference, unknown, sp.S.Reals)
        else:
            domain &= sp.solveset(sp.Rel(each.difference, 0, each.operator), unknown, sp.S.Reals)
    if domain.has(sp.ConditionSet):
        raise Refusal("I can't solve this inequality")
    return domain


def _periodic_domain(bound: Comparison, unknown: Expr, domain: Value) -> Value:
    """sympy solves these within one period only, so that period is repeated over the range."""
    if domain.is_empty:
        return domain
    period = sp.periodicity(bound.difference, unknown)
    if not period or not domain.measure.is_finite or bound.operator == "!=":
        raise Refusal(
            f"I solve a trigonometric inequality only if it is periodic and bounded, as by 0 <= {unknown} < 2*pi"
        )
    relation = sp.Rel(bound.difference, 0, bound.operator)
    once = sp.solveset(relation, unknown, sp.S.Reals) & sp.Interval.Ropen(0, period)
    shifts = range(sp.floor(domain.inf / period), sp.floor(domain.sup / period) + 1)
    return domain & sp.Union(*(sp.imageset(sp.Lambda(unknown, unknown + n * period), once) for n in shifts))


def _system(case: _Case, unknowns: list[Expr], note: _Note) -> _Rows:
    equations = [each.difference for each in case if each.operator == "="]
    bounds = [each for each in case if each.operator != "="]
    if not equations:
        raise Refusal("I solve inequalities in one unknown only")
    if all(equation.is_rational_function(*unknowns) for equation in equations):
        stand_ins = {unknown: sp.Dummy(unknown.name) for unknown in unknowns}  # these may be complex
    else:
        stand_ins = {unknown: unknown for unknown in unknowns}
        note(_INCOMPLETE)
    back = {stand_in: unknown for unknown, stand_in in stand_ins.items()}
    found = sp.solve([equation.xreplace(stand_ins) for equation in equations], list(back), dict=True)
    if not found and any(equation.free_symbols - {*unknowns} for equation in equations):
        raise Refusal("I found no solution that holds for all values of the other names: solve for those too")
    rows = [{back[each]: row[each].xreplace(back) for each in back if each in row} for row in found]
    return [row for row in rows if _satisfies(bounds, row)]


def _congruences(case: _Case, unknown: Expr) -> Value:
    classes = [(0, 1)]
    for each in case:
        if each.modulus:
            own = _residues(each.difference, unknown, each.modulus)
            classes = [both for old in classes for new in own if (both := solve_congruence(old, new))]
    if not classes:
        return Solutions([])
    rest = [each for each in case if not each.modulus]
    if not rest:
        return Written(" or ".join(f"{unknown} = {residue} (mod {modulus})" for residue, modulus in sorted(classes)))
    domain = _members(rest, unknown, lambda _: None)
    if domain.is_empty:
        return Solutions([])
    if not (domain.inf.is_finite and domain.sup.is_finite):
        raise Refusal(f"bound {unknown} on both sides, or on neither")
    first, last = int(sp.ceiling(domain.inf)), int(sp.floor(domain.sup))
    members = (n for residue, modulus in classes for n in range(first + (residue - first) % modulus, last + 1, modulus))
    return Solutions([{unknown: sp.Integer(member)} for member in sorted(members) if member in domain])


def _residues(difference: Expr, unknown: Expr, modulus: int) -> list[tuple[int, int]]:
    polynomial = difference.as_poly(unknown)
    if polynomial is None or not polynomial.domain.is_ZZ:
        raise Refusal("I solve congruences of polynomials with integer coefficients only")
    coefficients = [int(each) for each in polynomial.all_coeffs()]
    if len(coefficients) == 2:
        slope, offset = coefficients
        common = math.gcd(slope, modulus)
        reduced = modulus // common
        return [] if offset % common else [(-offset // common * pow(slope // common, -1, reduced) % reduced, reduced)]
    if modulus > _MAX_RESIDUES:
        raise Refusal(f"a nonlinear congruence's modulus may be at most {_MAX_RESIDUES:,}")
    terms = [(degree, int(coefficient)) for (degree,), coefficient in polynomial.terms()]
    return [(n, modulus) for n in range(modulus) if sum(c * pow(n, d, modulus) for d, c in terms) % modulus == 0]
