"""Finds the LaTeX for an answer that is a bare formula. Nothing is evaluated or rearranged."""

import ast
import re

from experts.text import parse_python

_LONGEST = 300
_LATEX_SIGN = re.compile(r"\\[a-zA-Z]{2}|\\[!,;]|[\^_]\{|\w\^\w")
_COMMAND_OR_TEXT = re.compile(r"\\(?:text[a-z]*|mbox|mathrm|operatorname|begin|end)\{[^{}]*\}|\\[a-zA-Z]+")
_NOT_A_FORMULA = re.compile(r"[A-Za-z]{3}|[A-Za-z]{2} | [A-Za-z]{2}|(?<!\\)[$`*]|\\[(\[]|\^(?:\d\d|[-(])")
_PYTHON_SIGN = re.compile(r"sqrt\(|\bpi\b|\*\*|\^|^-?\d+/\d+$")
_NAMES = {"pi": r"\pi ", "oo": r"\infty ", "E": "e", "I": "i"}
_FUNCTIONS = {"sin", "cos", "tan", "log", "ln", "exp", "sinh", "cosh", "tanh"}
_SUM, _PRODUCT, _POWER, _ATOM = range(4)


def to_latex(answer: str) -> str | None:
    """From LaTeX with no delimiters, or from the notation of SymPy and the calculator, such as `2*sqrt(3)/5`."""
    if _LATEX_SIGN.search(answer) and not _NOT_A_FORMULA.search(_COMMAND_OR_TEXT.sub("0", answer)):
        return answer
    if len(answer) > _LONGEST or "#" in answer or not _PYTHON_SIGN.search(answer):
        return None
    source = answer.replace("^", "**")
    match parse_python(source):
        case ast.Module(body=[ast.Expr(value=expression)]):
            try:
                return _Writer(source).write(expression)
            except (ValueError, RecursionError):
                return None
    return None


class _Writer:
    def __init__(self, source: str) -> None:
        self._source = source

    def write(self, node: ast.expr, at_least: int = _SUM) -> str:
        """In parentheses if it binds less tightly than `at_least`."""
        latex, binding = self._with_binding(node)
        return latex if binding >= at_least else rf"\left({latex}\right)"

    def _with_binding(self, node: ast.expr) -> tuple[str, int]:
        write = self.write
        match node:
            case ast.Constant() if re.fullmatch(r"[\d.]+", digits := ast.get_source_segment(self._source, node) or ""):
                return digits, _ATOM
            case ast.Name(id=name) if name in _NAMES or len(name) == 1:
                return _NAMES.get(name, name), _ATOM
            case ast.Call(func=ast.Name(id="sqrt"), args=[argument], keywords=[]):
                return rf"\sqrt{{{write(argument)}}}", _POWER
            case ast.Call(func=ast.Name(id=name), args=[argument], keywords=[]) if name in _FUNCTIONS:
                return rf"\{name}({write(argument)})", _POWER
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                return f"-{write(operand, _PRODUCT)}", _SUM
            case ast.BinOp(left=left, op=ast.Add() | ast.Sub() as sign, right=right):
                return f"{write(left)}{'+' if isinstance(sign, ast.Add) else '-'}{write(right, _PRODUCT)}", _SUM
            case ast.BinOp(left=left, op=ast.Mult(), right=right):
                is_negative = isinstance(left, ast.UnaryOp)
                first, second = write(left, _SUM if is_negative else _PRODUCT), write(right, _PRODUCT)
                dot = r"\cdot " if re.match(r"\{?[\d.]|\\frac", second) else " "
                return first + dot + second, _SUM if is_negative else _PRODUCT
            case ast.BinOp(left=ast.UnaryOp(op=ast.USub(), operand=top), op=ast.Div(), right=bottom):
                return rf"-\frac{{{write(top)}}}{{{write(bottom)}}}", _SUM
            case ast.BinOp(left=top, op=ast.Div(), right=bottom):
                return rf"\frac{{{write(top)}}}{{{write(bottom)}}}", _PRODUCT
            case ast.BinOp(left=base, op=ast.Pow(), right=exponent):
                return f"{{{write(base, _ATOM)}}}^{{{write(exponent)}}}", _POWER
        raise ValueError("This is not plain arithmetic.")
