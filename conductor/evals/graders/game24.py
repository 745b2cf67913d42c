"""The `game24` grader. Expressions are parsed and worked out in exact fractions, never executed."""

import ast
import operator
import re
from fractions import Fraction

from conductor.evals.graders.grade import Finding, UngradableError

_OPERATIONS = {ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv}
_SPELLINGS = [
    (r"[ \t\xa0]+", " "),
    (r"(?m)^ ?(?:[-*•]|\d\.) ", ""),
    (r"\\left|\\right|\\[,;!]|[$`]", ""),
    (r"\\[()\[\]]|\\boxed", " "),
    (r"[\[{]", "("),
    (r"[\]}]", ")"),
    (r"\\times|\\cdot|[×·⋅∗]|\\\*|(?<=[\d)]) ?[xX] ?(?=[\d(])", "*"),
    (r"\\div|÷", "/"),
    (r"[−–]", "-"),
    (r"\([A-Za-z][^()]*\)", ";"),
    (r"(?<=[\d)]) ?\(", "*("),
    (r"\)(?=\d)", ")*"),
]
_FRACTION = re.compile(r"\\[dt]?frac\{([^{}]*)\}\{([^{}]*)\}")
# Forbidden signs and functions are read as part of the expression, so that they spoil it.
_ARITHMETIC = re.compile(r"(?:[0-9()+*/ ^%√²³-]|\.(?=\d)|!(?= ?[-+*/)=])|\b[a-z]+(?=\())+")
_MAX_LENGTH = 300


def grade_game24(task: str, target: str, answer: str) -> Finding:
    given = _given_numbers(task)
    expressions = _expressions(answer)
    if not expressions:
        return "wrong", "it holds no expression"
    complete = [text for text in expressions if sorted(map(int, re.findall(r"[0-9]+", text))) == given]
    if not complete:
        return "wrong", f"{expressions[0]} does not use each of {' '.join(map(str, given))} exactly once"
    expression = complete[-1]
    try:
        value = _value(ast.parse(expression, mode="eval").body)
    except ZeroDivisionError:
        return "wrong", f"{expression} divides by zero"
    except SyntaxError:
        return "wrong", f"{expression} is not an expression of + - * / and brackets"
    return "correct" if value == 24 else "wrong", f"{expression} is {value}"


def _given_numbers(task: str) -> list[int]:
    """The longest list of numbers in the task; of equals, the last."""
    lists = [re.findall(r"\d+", run) for run in re.findall(r"\d+(?:(?:,? and |, ?|[ \t]+)\d+)+", task)]
    if not lists:
        raise UngradableError("the input holds no list of numbers, such as 4 5 6 10")
    return sorted(map(int, max(reversed(lists), key=len)))


def _expressions(answer: str) -> list[str]:
    for _ in range(4):  # fractions nest
        answer = _FRACTION.sub(r"((\1)/(\2))", answer)
    for pattern, replacement in _SPELLINGS:
        answer = re.sub(pattern, replacement, answer)
    runs = (run.strip(" *") for run in _ARITHMETIC.findall(answer) if len(run) <= _MAX_LENGTH)
    return [run for run in runs if re.search(r"\d.*[-+*/^%].*\d", run)]


def _value(node: ast.expr) -> Fraction:
    match node:
        case ast.Constant(int(number)):
            return Fraction(number)
        case ast.UnaryOp(ast.USub(), operand):
            return -_value(operand)
        case ast.BinOp(left, operation, right) if type(operation) in _OPERATIONS:
            return Fraction(_OPERATIONS[type(operation)](_value(left), _value(right)))
    raise SyntaxError
