"""Rewrites what Python, sympy and our calculator print as LaTeX. It is parsed, and never evaluated."""

import ast
import warnings
from decimal import Decimal

_NAMES = {
    **dict.fromkeys(("oo", "inf", "infinity"), r"\infty "),
    **{name: rf"\{name} " for name in ("pi", "alpha", "beta", "gamma", "theta", "phi", "omega", "mu", "sigma")},
    "E": "e",
    "EmptySet": r"\emptyset ",
    "Reals": r"(-\infty, \infty)",
}
_CIRCULAR = ("sin", "cos", "tan", "sec", "csc", "cot")
_FUNCTIONS = {
    **{name: rf"\{name}(#1)" for name in (*_CIRCULAR, "sinh", "cosh", "tanh", "ln")},
    **{f"{prefix}{name}": rf"\arc{name}(#1)" for name in _CIRCULAR for prefix in ("a", "arc")},
    **dict.fromkeys(("abs", "Abs"), "|#1|"),
    **dict.fromkeys(("Decimal", "float64", "int64", "array", "Matrix"), "#1"),
    **dict.fromkeys(("Fraction", "Rational"), r"\frac{#1}{#2}"),
    "sqrt": r"\sqrt{#1}",
    "cbrt": r"\sqrt[3]{#1}",
    "exp": "e^{#1}",
    "log": r"\ln(#1)",
    "log2": r"\log_{2}(#1)",
    "log10": r"\log_{10}(#1)",
    "factorial": "(#1)!",
    "binomial": r"\binom{#1}{#2}",
    "Eq": "#1 = #2",
    "Interval": "[#1, #2]",
    "open": "(#1, #2)",
    "Lopen": "(#1, #2]",
    "Ropen": "[#1, #2)",
}
_OPERATORS: dict[type[ast.AST], str] = {
    ast.Add: "#1 + #2",
    ast.Sub: "#1 - (#2)",
    ast.Mult: r"(#1) \cdot (#2)",
    ast.Div: r"\frac{#1}{#2}",
    ast.Pow: "(#1)^{#2}",
    ast.BitAnd: r"#1 \land #2",
    ast.BitOr: r"#1 \lor #2",
    ast.USub: "-(#1)",
    ast.UAdd: "#1",
}
_RELATIONS = {ast.Eq: "=", ast.NotEq: r"\ne", ast.Lt: "<", ast.LtE: r"\le", ast.Gt: ">", ast.GtE: r"\ge"}


class _NotPythonError(Exception):
    pass


def from_python(text: str) -> str | None:
    """None if `text` is not wholly in that notation."""
    source = text.replace("^", "**").replace("≈", "=").replace("==", "=").replace("=", "==")
    source = source.replace("<==", "<=").replace(">==", ">=").replace("!==", "!=")
    try:
        with warnings.catch_warnings(action="ignore"):
            members = ast.parse(f"[{source}]", mode="eval").body
        return _listed(members.elts) if isinstance(members, ast.List) and "#" not in source else None
    except (SyntaxError, ValueError, RecursionError, MemoryError, _NotPythonError):
        return None


def _latex(node: ast.AST | None) -> str:
    match node:
        case ast.Constant(complex() as value):
            return rf"{_number(value.imag)} \cdot i"
        case ast.Constant(int(value) | float(value)) if not isinstance(value, bool):
            return _number(value)
        case ast.Name(name) if name in _NAMES or _is_symbol(name):
            return _NAMES.get(name, name)
        case ast.Attribute(ast.Name("math" | "np" | "sympy"), name) if name in _NAMES:
            return _NAMES[name]
        case ast.UnaryOp(operator, operand):
            return _filled(_OPERATORS.get(type(operator)), [operand])
        case ast.BinOp(left, operator, right):
            return _filled(_OPERATORS.get(type(operator)), [left, right])
        case ast.BoolOp(operator, values):
            return (r" \lor " if isinstance(operator, ast.Or) else r" \land ").join(map(_latex, values))
        case ast.Compare(left, relations, others) if all(type(each) in _RELATIONS for each in relations):
            rest = (f" {_RELATIONS[type(each)]} {_latex(other)}" for each, other in zip(relations, others, strict=True))
            return _latex(left) + "".join(rest)
        case ast.List([_, *_] as rows) if all(isinstance(row, ast.List) for row in rows):
            cells = (" & ".join(map(_latex, row.elts)) for row in rows if isinstance(row, ast.List))
            return r"\begin{pmatrix}" + r" \\ ".join(cells) + r"\end{pmatrix}"
        case ast.List([only]) | ast.Tuple([only]):
            return _latex(only)
        case ast.List(members):
            return f"[{_listed(members)}]"
        case ast.Tuple(members):
            return f"({_listed(members)})"
        case ast.Set(members) | ast.Call(ast.Name("FiniteSet"), members):
            return rf"\{{{_listed(members)}\}}"
        case ast.Dict(names, values):
            return ", ".join(f"{_latex(name)} = {_latex(value)}" for name, value in zip(names, values, strict=True))
        case ast.Call(ast.Name("Union"), parts):
            return r" \cup ".join(map(_latex, parts))
        case ast.Call(ast.Name(name) | ast.Attribute(_, name), arguments, []):
            return _filled(_FUNCTIONS.get(name), arguments)
    raise _NotPythonError


def _filled(template: str | None, arguments: list[ast.expr]) -> str:
    if template is None or template.count("#") != len(arguments):
        raise _NotPythonError
    for place, argument in enumerate(arguments, 1):
        template = template.replace(f"#{place}", _latex(argument))
    return template


def _is_symbol(name: str) -> bool:
    letter, has_index, index = name.partition("_")
    return len(letter) == 1 and letter.isascii() and (not has_index or (len(index) == 1 and index.isdecimal()))


def _listed(members: list[ast.expr]) -> str:
    return ", ".join(map(_latex, members))


def _number(value: float) -> str:
    return format(Decimal(repr(value)), "f").removesuffix(".0")
