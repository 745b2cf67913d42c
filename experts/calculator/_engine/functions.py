"""The functions whose arguments are evaluated first."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from fractions import Fraction

import sympy as sp
from sympy.ntheory.modular import solve_congruence

from .numerals import write_fraction
from .rational import check_digits, check_factorial
from .tree import Refusal
from .values import (
    Comparison,
    Condition,
    Expr,
    Solutions,
    Value,
    Written,
    approximate,
    floor,
    is_matrix,
    is_zero,
    matrix,
    modulo,
    operand,
    power,
    scalar,
)
from .vocabulary import INVERSES, INVERTIBLE


def apply(name: str, arguments: list[Value]) -> Value:
    if name not in _FUNCTIONS:
        raise Refusal(f"I don't know the function {name!r}")
    signature, function = _FUNCTIONS[name]
    if signature.endswith("*"):
        arguments = flatten(arguments)
        signature = signature[0] * max(len(arguments), 1)
    least, kinds = len(signature.partition("?")[0]), signature.replace("?", "")
    if not least <= len(arguments) <= len(kinds):
        expected = " or ".join(map(str, range(least, len(kinds) + 1)))
        raise Refusal(f"{name} takes {expected} argument{'s' * (expected != '1')}, not {len(arguments)}")
    return _from_python(function(*(_KINDS[kind](value) for kind, value in zip(kinds, arguments, strict=False))))


def flatten(values: Sequence[Value]) -> list[Value]:
    flat = []
    for value in values:
        if isinstance(value, Solutions) and all(len(row) == 1 for row in value.rows):
            value = [member for row in value.rows for member in row.values()]
        flat += flatten(list(value)) if isinstance(value, list | tuple) or is_matrix(value) else [value]
    return flat


def integer(value: Value, least: int | None = None) -> int:
    value = scalar(operand(value))
    value = value if value.is_Rational or not value.is_number else sp.simplify(value)
    if not value.is_Integer or (least is not None and value < least):
        raise Refusal("an integer" + ("" if least is None else f" of at least {least}") + " is needed here")
    return int(value)


def _real(value: Value) -> Expr:
    if not (scalar(value).is_number and value.is_extended_real):
        raise Refusal("a real number is needed here")
    return value


def _from_python(value: Value) -> Value:
    if isinstance(value, list):
        return [_from_python(member) for member in value]
    if isinstance(value, int) and not isinstance(value, bool):
        return sp.Integer(value)
    return value.as_immutable() if is_matrix(value) else value


def _factorial(count: Expr) -> Expr:
    if count.is_Integer:
        check_factorial(integer(count, 0))
        return math.factorial(count)
    return sp.gamma(count + 1) if count.is_number else sp.factorial(count)


def _binomial(total: Expr, chosen: Expr) -> Expr:
    if total.is_Integer and chosen.is_Integer and total >= 0 and chosen >= 0:
        return math.comb(total, chosen)
    return sp.binomial(total, chosen)


def _round(value: Expr, places: int = 0) -> Expr:
    """Halves go away from zero, as on paper."""
    check_digits(abs(places))
    scale = sp.Integer(10) ** places
    return (-1 if value < 0 else 1) * floor(abs(value) * scale + sp.S.Half) / scale


def _numerical(value: Expr, digits: int = 15) -> Value:
    check_digits(digits)
    if value.is_number and value.is_finite and not value.has(sp.Float):
        if is_zero(value):
            return sp.S.Zero
        if (value := approximate(value, digits)) is None:
            raise Refusal("this is too near zero to tell its digits")
    return value.evalf(digits) if digits <= 15 else Written(str(value.evalf(digits)).replace("**", "^"))


def _pow(base: Expr, exponent: Expr, modulus: int | None = None) -> Value:
    return power(base, exponent) if modulus is None else pow(integer(base), integer(exponent), modulus)


def _factorint(number: int) -> Written:
    factors = sorted(sp.factorint(number).items()) or [(1, 1)]
    return Written(" * ".join(f"{prime}^{count}" if count > 1 else str(prime) for prime, count in factors))


def _divisor_or_multiple(of_expressions: Callable[[Sequence[Expr]], Expr]) -> Callable[..., Expr]:
    def function(*members: Expr) -> Expr:
        # sympy would take gcd(k, 12) for polynomials and say 1, which is wrong of every sum over k.
        unknowns = {unknown for member in members for unknown in member.free_symbols}
        if any(each.is_integer for each in unknowns) or not all(m.is_Rational or m.free_symbols for m in members):
            raise Refusal("integers or polynomials are needed here")
        if unknowns and any(member.is_number for member in members):
            raise Refusal("all must be numbers, or all polynomials")
        return of_expressions(members)

    return function


def _crt(moduli: list[Value], residues: list[Value]) -> int:
    if len(moduli) != len(residues):
        raise Refusal("write it as crt([moduli], [residues])")
    found = solve_congruence(*((integer(r), integer(m, 1)) for r, m in zip(residues, moduli, strict=True)))
    if not found:
        raise Refusal("no integer has these residues")
    return int(found[0])


def _median(*members: Expr) -> Expr:
    ordered = sorted(members)
    return (ordered[len(ordered) // 2] + ordered[(len(ordered) - 1) // 2]) / 2


def _mode(*members: Expr) -> Value:
    counts = Counter(members)
    most = max(counts.values())
    modes = sorted(member for member, count in counts.items() if count == most)
    return modes[0] if len(modes) == 1 else modes


def _variance(members: Sequence[Expr], lost: int) -> Expr:
    mean = sp.Add(*members) / len(members)
    return sp.Add(*((member - mean) ** 2 for member in members)) / (len(members) - lost)


def _digits(number: int) -> str:
    return write_fraction(Fraction(abs(number))).value


def _eigenvectors(square: Expr) -> list[Value]:
    return [(value, list(vector)) for value, _, vectors in square.eigenvects() for vector in vectors]


def _reshaping(function: Callable[[Expr], Expr]) -> Callable[[Expr], Expr]:
    return lambda value: value.applyfunc(function) if is_matrix(value) else function(value)


_KINDS: dict[str, Callable[[Value], Value]] = {
    "x": lambda value: scalar(operand(value)),
    "r": _real,
    "i": integer,
    "n": lambda value: integer(value, 0),
    "p": lambda value: integer(value, 1),
    "m": matrix,
    "o": operand,
    "l": lambda value: flatten([value]),
    "a": lambda value: value,
}

# A signature has a letter of _KINDS for each argument. Those after "?" are optional, and "*" takes any number.
_FUNCTIONS: dict[str, tuple[str, Callable[..., Value]]] = {
    **{name: ("x", getattr(sp, name)) for name in INVERTIBLE | INVERSES},
    **{name: ("x", getattr(sp, name)) for name in ("sqrt", "exp", "sign", "gamma", "zeta", "erf", "LambertW")},
    **{name: ("x", getattr(sp, name)) for name in ("re", "im", "arg", "conjugate", "factorial2", "subfactorial")},
    **{name: ("x", getattr(sp, name)) for name in ("fibonacci", "lucas", "catalan", "bell", "bernoulli")},
    **{name: ("p", getattr(sp, name)) for name in ("prime", "divisors", "divisor_count", "totient", "mobius")},
    **{name: ("i", getattr(sp, name)) for name in ("isprime", "nextprime", "prevprime", "primepi", "primefactors")},
    **{name: ("o", _reshaping(getattr(sp, name))) for name in ("simplify", "expand", "cancel", "together", "trigsimp")},
    "abs": ("x", sp.Abs),
    "floor": ("x", floor),
    "ceil": ("x", lambda value: -floor(-value) if value.is_number else sp.ceiling(value)),
    "trunc": ("r", lambda value: -floor(-value) if value < 0 else floor(value)),
    "round": ("r?i", _round),
    "N": ("o?p", _numerical),
    "cbrt": ("x", lambda value: power(value, sp.Rational(1, 3))),
    "root": ("xx", lambda value, degree: power(value, 1 / degree)),
    "pow": ("ox?i", _pow),
    "mod": ("xx", modulo),
    "Rational": ("x?x", lambda top, bottom=1: top / bottom),
    "numerator": ("x", lambda value: sp.numer(sp.together(value))),
    "denominator": ("x", lambda value: sp.denom(sp.together(value))),
    "ln": ("x", sp.log),
    "log": ("x?x", sp.log),
    "log2": ("x", lambda value: sp.log(value, 2)),
    "log10": ("x", lambda value: sp.log(value, 10)),
    "atan2": ("xx", sp.atan2),
    "hypot": ("x*", lambda *sides: sp.sqrt(sum(side**2 for side in sides))),
    "degrees": ("x", lambda angle: angle * 180 / sp.pi),
    "radians": ("x", lambda angle: angle * sp.pi / 180),
    "min": ("x*", sp.Min),
    "max": ("x*", sp.Max),
    "mean": ("x*", lambda *members: sp.Add(*members) / len(members)),
    "median": ("r*", _median),
    "mode": ("r*", _mode),
    "variance": ("r*", lambda *members: _variance(members, 1)),
    "pvariance": ("r*", lambda *members: _variance(members, 0)),
    "stdev": ("r*", lambda *members: sp.sqrt(_variance(members, 1))),
    "pstdev": ("r*", lambda *members: sp.sqrt(_variance(members, 0))),
    "sorted": ("r*", lambda *members: sorted(members)),
    "len": ("l", len),
    "factorial": ("x", _factorial),
    "binomial": ("xx", _binomial),
    "perm": ("nn", math.perm),
    "multinomial": ("n*", lambda *sizes: _factorial(sp.Add(*sizes)) // math.prod(map(math.factorial, sizes))),
    "partition": ("n", sp.partition),
    "harmonic": ("x?x", sp.harmonic),
    "gcd": ("x*", _divisor_or_multiple(sp.gcd_list)),
    "lcm": ("x*", _divisor_or_multiple(sp.lcm_list)),
    "factorint": ("i", _factorint),
    "divisor_sigma": ("p?n", sp.divisor_sigma),
    "mod_inverse": ("ip", lambda number, modulus: pow(number, -1, modulus)),
    "crt": ("ll", _crt),
    "isqrt": ("n", math.isqrt),
    "digit_sum": ("i", lambda number: sum(map(int, _digits(number)))),
    "digit_count": ("i", lambda number: len(_digits(number))),
    "bin": ("i", lambda number: Written(bin(number))),
    "oct": ("i", lambda number: Written(oct(number))),
    "hex": ("i", lambda number: Written(hex(number))),
    "factor": ("x", lambda value: _factorint(int(value)) if value.is_Integer else sp.factor(value)),
    "apart": ("x?x", sp.apart),
    "collect": ("xx", lambda value, unknown: sp.collect(sp.expand(value), unknown)),
    "coeff": ("xx?i", lambda value, unknown, degree=1: sp.expand(value).coeff(unknown, degree)),
    "Eq": ("xx", lambda left, right: Condition(((Comparison(left, "=", right),),))),
    "print": ("a", lambda value: value),
    "Matrix": ("m", lambda value: value),
    "eye": ("p", sp.eye),
    "det": ("m", lambda square: square.det()),
    "inverse": ("m", lambda square: square.inv()),
    "transpose": ("m", lambda value: value.T),
    "trace": ("m", lambda square: square.trace()),
    "rank": ("m", lambda value: value.rank(simplify=True)),
    "rref": ("m", lambda value: value.rref(simplify=True)[0]),
    "nullspace": ("m", lambda value: [list(vector) for vector in value.nullspace(simplify=True)]),
    "eigenvals": ("m", lambda square: sorted(square.eigenvals(multiple=True), key=sp.default_sort_key)),
    "eigenvects": ("m", _eigenvectors),
    "charpoly": ("m", lambda square: sp.expand((sp.Symbol("lambda", real=True) * sp.eye(square.rows) - square).det())),
    "norm": ("m", lambda value: value.norm()),
    "dot": ("mm", lambda left, right: left.dot(right)),
    "cross": ("mm", lambda left, right: left.cross(right)),
}
