"""Checks an answer to the Game of 24.

conductor solve "Make 24 from 4 5 6 10, using each number once and + - * /." --check examples/checks/game24.py
"""

import ast
import operator
import re
from fractions import Fraction

TASK: str = globals().get("TASK", "")  # the task's text, defined before this file runs

OPERATIONS = {ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv}
FRACTION = r"\\[dt]?frac\{([^{}]*)\}\{([^{}]*)\}"
SPELLINGS = [
    (r"(?m)^ *(?:[-*•]|\d\.) ", ""),  # a list's marker
    (r"\\left|\\right|\\boxed|\\[()\[\],;]|[$`]", ""),
    (r"[\[{]", "("),
    (r"[\]}]", ")"),
    (r"\\times|\\cdot|[×·]|(?<=[\d)]) *x *(?=[\d(])", "*"),
    (r"\\div|÷", "/"),
    (r"[−–]", "-"),
    (r"\([A-Za-z][^()]*\)", ";"),  # a remark in brackets
    (r"(?<=[\d)]) *\(", "*("),
]
# Powers, roots and functions are read too, so that they can be refused.
ARITHMETIC = r"(?:[0-9()+*/ ^%√²³-]|\.(?=\d)|!(?= ?[-+*/)=])|\b[a-z]+(?=\())+"


def check(answer: str) -> bool:
    given = given_numbers()
    candidates = expressions(answer)
    if not candidates:
        raise ValueError(f"The answer holds no expression. Give one that makes 24 from {given}.")
    # In "(13 - 9) * (10 - 4) = 4 * 6 = 24", only the first part uses the given numbers.
    complete = [text for text in candidates if numbers(text) == given]
    if not complete:
        raise ValueError(f"{candidates[0]} uses {numbers(candidates[0])}, but must use each of {given} exactly once.")
    expression = complete[-1]
    try:
        result = value(ast.parse(expression, mode="eval").body)
    except SyntaxError:
        raise ValueError(f"{expression} must be made of + - * / and matching brackets only.") from None
    except ZeroDivisionError:
        raise ValueError(f"{expression} divides by zero.") from None
    if result != 24:
        raise ValueError(f"{expression} is {result}, not 24.")
    return True


def given_numbers() -> list[int]:
    """The longest list of numbers in the task."""
    lists = [numbers(text) for text in re.findall(r"\d+(?:(?:,? and |, ?| +)\d+)+", TASK)]
    if not lists:
        raise ValueError("The task holds no list of numbers, such as 4 5 6 10.")
    return max(reversed(lists), key=len)


def numbers(text: str) -> list[int]:
    return sorted(int(digits) for digits in re.findall(r"\d+", text))


def expressions(answer: str) -> list[str]:
    while re.search(FRACTION, answer):
        answer = re.sub(FRACTION, r"((\1)/(\2))", answer)
    for pattern, replacement in SPELLINGS:
        answer = re.sub(pattern, replacement, answer)
    stretches = [text.strip(" *") for text in re.findall(ARITHMETIC, answer)]
    return [text for text in stretches if re.search(r"\d.*[-+*/^%].*\d", text)]


def value(node: ast.expr) -> Fraction:
    """In fractions, as 8 / (3 - 8 / 3) is not quite 24 in floating point."""
    if isinstance(node, ast.Constant) and isinstance(node.value, int):
        return Fraction(node.value)
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
        return -value(node.operand)
    if isinstance(node, ast.BinOp) and type(node.op) in OPERATIONS:
        return OPERATIONS[type(node.op)](value(node.left), value(node.right))
    raise SyntaxError
