"""Whether the code in a reply is the answer, or only the way to one. That follows from the code, in any language."""

import ast

from conductor.answers.answer import Answer, code_answer, marked_answer
from conductor.answers.code import DEFINITIONS, code_in, completed, defined_in, statements, without_trial_calls
from conductor.answers.code_task import CodeTask
from conductor.answers.numbers import numbers_in
from conductor.answers.other_code import best_of, fenced_programs, names_in
from conductor.answers.other_code import completed as completed_other
from experts.text import fences, python_fences
from sandbox.languages import by_name


def solution_in(text: str, task: CodeTask) -> Answer | None:
    """The code in a reply to a task that waits for some, with the imports and helpers that the task gave."""
    if (other := other_code_in(text, task)) and is_awaited(other, task):
        return other
    stated = marked_answer(text)
    code = code_in(text, task.names) or (stated and code_in(stated.text, task.names))
    if not (code and task.is_python and (task.wants_code or task.names_in(code))):
        return None
    kept = code if task.wants_code else without_trial_calls(code, task.names_in(code))
    return code_answer(completed(kept, task.given), words_around(text, code))


def other_code_in(text: str, task: CodeTask) -> Answer | None:
    """The reply's program in a language that isn't Python, made whole. Several that illustrate a text are none."""
    if not (found := fenced_programs(text, task.language)) or (task.is_python and python_fences(fences(text))):
        return None
    language, programs = found[0][1], [fence.body for fence, _ in found]
    task = task.in_language(language)
    if not task.wants_code and len([code for code in programs if names_in(code, language)] or programs) > 1:
        return None
    code = best_of(programs, language, task.names)
    fence = found[programs.index(code)][0]
    said = f"{text[: fence.start].strip()}\n\n{text[fence.end :].strip()}".strip()
    return code_answer(completed_other(code, language, "\n".join(task.given)), said, language.name)


def is_awaited(answer: Answer, task: CodeTask) -> bool:
    """The task has a stub or examples for this code, which is not Python."""
    language = by_name(answer.language)
    task = task.in_language(language)
    return task.wants_code or not names_in(answer.text, language).isdisjoint(task.names)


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
