"""Whether the code in a reply is the answer, or only the way to one. That follows from the code, in any language."""

import ast

from conductor.answers.answer import Answer, code_answer, marked_answer
from conductor.answers.code import DEFINITIONS, code_in, completed, defined_in, statements, without_trial_calls
from conductor.answers.code_task import CodeTask
from conductor.answers.numbers import numbers_in
from experts.text import fences, python_fences


def solution_in(text: str, task: CodeTask) -> Answer | None:
    """The code in a reply to a task that waits for some, with the imports and helpers that the task gave."""
    stated = marked_answer(text)
    code = code_in(text, task.names) or (stated and code_in(stated.text, task.names))
    if not (code and task.is_python and (task.wants_code or task.names_in(code))):
        return None
    kept = code if task.wants_code else without_trial_calls(code, task.names_in(code))
    return code_answer(completed(kept, task.given), words_around(text, code))


def words_around(text: str, code: str) -> str:
    words = text.replace(code, "")
    if blocks := python_fences(fences(text)):
        edges = [0, *(edge for block in blocks for edge in (block.start, block.end)), len(text)]
        words = "\n\n".join(text[start:end].strip() for start, end in zip(edges[::2], edges[1::2], strict=True))
    head, _, last = words.strip().rpartition("\n")
    return (head if last.strip("#*>: ").casefold() == "final answer" else words).strip()


def demonstrates(code: str, task: str) -> bool:
    """It defines something that takes arguments, and tries it on nothing that the task gave."""
    body = statements(code)
    general = [each for each in body if isinstance(each, ast.ClassDef) or _takes_arguments(each)]
    if not general:
        return False
    inputs = body if _calls(code, "submit") else [each for each in body if each not in general]
    rest = [node for each in inputs for node in ast.walk(each)]
    constants = [node.value for node in rest if isinstance(node, ast.Constant)]
    given = {float(number.value) for number in numbers_in(task[:20_000]) if abs(number.value) < 10**300}
    return not any(each in given or (isinstance(each, str) and len(each) > 3 and each in task) for each in constants)


def is_named_in(code: str, task: str) -> bool:
    """The task speaks of one of its functions, as code."""
    return any(len(name) > 1 and (f"{name}(" in task or f"`{name}`" in task) for name in defined_in(code))


def reads_input(code: str) -> bool:
    """Nobody is there to type, so it can only be a program for the user."""
    return _calls(code, "input") or "sys.stdin" in code


def defines_something(code: str) -> bool:
    return any(isinstance(statement, DEFINITIONS) for statement in statements(code))


def forgot_to_call(code: str) -> bool:
    """A function that takes nothing can only have been meant to run."""
    functions = [statement for statement in statements(code) if isinstance(statement, ast.FunctionDef)]
    return bool(functions) and not _takes_arguments(functions[-1])


def only_defines(code: str) -> bool:
    """Running it would show nothing."""
    acts = [
        statement
        for statement in statements(code)
        if not isinstance(statement, (*DEFINITIONS, ast.Import, ast.ImportFrom))
        and not (isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant))
    ]
    own = {statement.name for statement in statements(code) if isinstance(statement, DEFINITIONS)}
    used = {node.id for statement in acts for node in ast.walk(statement) if isinstance(node, ast.Name)}
    return bool(own) and not own & used and all(isinstance(act, ast.Assign | ast.AnnAssign) for act in acts)


def _takes_arguments(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef) and bool(ast.unparse(statement.args))


def _calls(code: str, name: str) -> bool:
    nodes = (node for statement in statements(code) for node in ast.walk(statement))
    return any(isinstance(node, ast.Call) and getattr(node.func, "id", "") == name for node in nodes)
