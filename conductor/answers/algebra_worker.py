"""A program that reads [LaTeX, LaTeX, as_peers] on each line and writes [verdict, detail]."""

import json
import re
import signal
import sys
from dataclasses import replace
from fractions import Fraction
from typing import Any

import sympy
from math_verify import LatexExtractionConfig, parse, verify
from sympy.core.evalf import PrecisionExhausted

from conductor.answers.notation import shaped_like
from conductor.answers.numbers import Number, decimal

_CPU_SECONDS = 5
_MEMORY_BYTES = 2 * 1024**3
_SAME = "correct", "it equals the target"
_DIFFERENT = "wrong", "it differs from the target"
# Only the LaTeX reader is used: the other one passes text to `eval`. Its list of units would take the t off `2t`.
_READER = LatexExtractionConfig(normalization_config=replace(LatexExtractionConfig().normalization_config, units=False))


def _compare(first: str, second: str, as_peers: bool) -> tuple[str, str]:
    if first and first.replace(" ", "") == second.replace(" ", ""):
        return _SAME
    is_interval = first.count(",") == 1 and "matrix}" not in second  # as a target, [1, 2] is not a list
    wanted = _read(first if is_interval and not as_peers else shaped_like(first, second))
    stated = _read(shaped_like(second, first))
    if wanted is None:
        return ("undecided", "Math-Verify can't read the target") if {*"\\^"} & {*first} else _DIFFERENT
    if stated is None:
        return "wrong", "it holds no expression that Math-Verify can read"
    if as_peers:
        same = _is_rounded(wanted, stated) or (_is_equal(wanted, stated) and _is_equal(stated, wanted))
        return _SAME if same else _DIFFERENT
    return _SAME if _is_equal(wanted, stated) else _DIFFERENT


def _read(latex: str) -> Any:
    if "_" not in latex and "\\text" not in latex:  # where i is no index, it is the imaginary unit
        latex = re.sub(r"(?<![A-Za-z])i(?![A-Za-z])", "I", latex)
    alternatives = [part.split(r"\land") for part in latex.split(r"\lor")]
    if sum(map(len, alternatives)) > 1 and any(sign in latex for sign in ("<", ">", "\\le", "\\ge")):
        return _region([[_parse(part) for part in parts] for parts in alternatives])
    return _parse(", ".join(part for parts in alternatives for part in parts))


def _parse(latex: str) -> Any:
    found = parse(f"${latex}$", [_READER], fallback_mode="no_fallback", parsing_timeout=None) if latex else None
    return found[0] if found else None


def _region(alternatives: list[list[Any]]) -> Any:
    """Conditions on one unknown, joined by "and" and "or", as a set."""
    conditions = [condition for parts in alternatives for condition in parts]
    if not all(isinstance(each, sympy.Rel | sympy.And) for each in conditions):
        return None
    if len(set().union(*(each.free_symbols for each in conditions))) > 1:
        return sympy.Or(*(sympy.And(*(each.simplify() for each in parts)) for parts in alternatives))
    return sympy.Union(*(sympy.Intersection(*(each.as_set() for each in parts)) for parts in alternatives))


def _is_equal(wanted: Any, stated: Any) -> bool:
    if _is_number(wanted) and _is_number(stated):
        return _is_same_number(wanted, stated)
    if not verify(wanted, stated, allow_set_relation_comp=True, timeout_seconds=None):
        return False
    if isinstance(wanted, sympy.FiniteSet) and isinstance(stated, sympy.FiniteSet) and not _pair_off(wanted, stated):
        return False
    # Math-Verify rounds to decimal places, which makes all tiny numbers equal.
    return all(_is_same_number(a, b) for a, b in _side_by_side(wanted, stated) if _is_number(a) and _is_number(b))


def _pair_off(wanted: Any, stated: Any) -> bool:
    """Math-Verify reads a list as a set, but a root that is listed twice counts twice."""
    unpaired = _as_listed(stated)
    for member in _as_listed(wanted):
        place = next((place for place, other in enumerate(unpaired) if _is_equal(member, other)), None)
        if place is None:
            return False
        del unpaired[place]
    return not unpaired


def _as_listed(members: Any) -> list[Any]:
    """With their repeats, which Math-Verify's own sets remember."""
    return list(getattr(members, "_unsorted_args", members.args))


def _is_number(value: Any) -> bool:
    """A percentage holds an unevaluated part, and has two readings."""
    return isinstance(value, sympy.Expr) and bool(value.is_number) and not value.has(sympy.UnevaluatedExpr)


def _is_same_number(a: Any, b: Any) -> bool:
    a, b = a.doit(), b.doit()
    if a == b or a.is_finite is False or b.is_finite is False:
        return bool(a == b) and a not in (sympy.zoo, sympy.nan)
    if a.has(sympy.Float) or b.has(sympy.Float):
        gap, size = abs((a - b).evalf(30)), abs(a.evalf(30))
        return bool(gap.is_comparable and gap <= 1e-6 and gap <= size / 10**5)
    try:
        return bool((a - b).evalf(15, maxn=300, strict=True) == 0)
    except PrecisionExhausted:  # to 300 digits it can't be told from zero, unless a part of it is what cancels
        return bool(abs((a - b).evalf(15, maxn=300)) < sympy.Float("1e-100"))


def _side_by_side(a: Any, b: Any) -> list[tuple[Any, Any]]:
    """The matching parts of two values of one shape. Else the two values."""
    if isinstance(a, sympy.Eq) != isinstance(b, sympy.Eq):
        a, b = (side.rhs if isinstance(side, sympy.Eq) and side.lhs.is_Symbol else side for side in (a, b))
    if isinstance(a, sympy.MatrixBase) and isinstance(b, sympy.MatrixBase) and a.shape == b.shape:
        parts = list(a), list(b)
    elif isinstance(a, sympy.FiniteSet) and isinstance(b, sympy.FiniteSet) and len(_as_listed(a)) == len(_as_listed(b)):
        parts = sorted(_as_listed(a), key=_size), sorted(_as_listed(b), key=_size)
    elif type(a) is type(b) and isinstance(a, sympy.Tuple | sympy.Interval | sympy.Eq) and len(a.args) == len(b.args):
        parts = list(a.args), list(b.args)
    else:
        return [(a, b)]
    return [pair for mine, theirs in zip(*parts, strict=True) for pair in _side_by_side(mine, theirs)]


def _size(value: Any) -> Any:
    value = value.rhs if isinstance(value, sympy.Eq) else value
    return sympy.default_sort_key(value.evalf() if _is_number(value) else value)


def _is_rounded(a: Any, b: Any) -> bool:
    """Whether some decimals are roundings of their counterparts, and all else is equal."""
    pairs = _side_by_side(a, b)
    others = [(x, y) for x, y in pairs if not (_rounds(x, y) or _rounds(y, x))]
    return len(others) < len(pairs) and all(x == y or _is_equal(x, y) for x, y in others)


def _rounds(rounded: Any, exact: Any) -> bool:
    if not (_is_number(rounded) and _is_number(exact)) or not (rounded := rounded.doit()).is_Float:
        return False
    value = exact.doit().evalf(30)
    return bool(value.is_Float and abs(value) < 1e30) and decimal(repr(float(rounded))).is_rounded_from(
        Number(Fraction(repr(float(value))))
    )


def _limit_cpu(seconds: float) -> None:
    """SIGPROF is left unhandled, so it ends the process even inside one huge multiplication."""
    if sys.platform != "win32":
        signal.setitimer(signal.ITIMER_PROF, seconds)


def _serve() -> None:
    if sys.platform == "linux":
        import resource

        if resource.getrlimit(resource.RLIMIT_AS)[1] == resource.RLIM_INFINITY:
            resource.setrlimit(resource.RLIMIT_AS, (_MEMORY_BYTES, _MEMORY_BYTES))
    replies, sys.stdout = sys.stdout, sys.stderr
    _compare(r"\frac{1}{2}", "x + 1", False)  # loads the parser before any clock runs
    print("ready", file=replies, flush=True)
    for line in sys.stdin:
        _limit_cpu(_CPU_SECONDS)
        try:
            finding = _compare(*json.loads(line))
        except (MemoryError, OverflowError, RecursionError):
            finding = "undecided", "the expression is too large to compare"
        except Exception as error:
            finding = "error", f"Math-Verify failed: {type(error).__name__}: {error}"
        _limit_cpu(0)
        print(json.dumps(finding), file=replies, flush=True)


if __name__ == "__main__":
    _serve()
