"""Turns a row with tests, such as HumanEval's or MBPP's, into a task for the model and a target for the grader."""

import ast
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from conductor.answers.code import statements
from conductor.answers.other_code import other_language, stub_in
from conductor.evals.graders.code import given_code, looks_like_tests
from experts.text import fenced, fences, parse_python
from sandbox.languages import PYTHON, Language

_COMPLETE = "Complete this {language.title} function.\n\n```{language.name}\n{code}\n```"
_WITH_EXAMPLE = "{words}\nYour code should pass this test:\n{example}"


def has_tests(cell: Any) -> bool:
    """A column named `test` may as well hold "Midterm"."""
    return any(map(looks_like_tests, _parts(cell)))


def language_of(row: Mapping[str, Any]) -> Language | None:
    """If it is not Python. HumanEval-X says it in the id, as in `CPP/4`."""
    prefix, slash, _ = str(row.get("task_id", "")).partition("/")
    return other_language(str(row.get("language") or prefix * bool(slash)))


def code_task(row: Mapping[str, Any], text: str, tests_column: str) -> dict[str, str]:
    """The `input` and the `target`. Only MBPP's first test is shown, as nothing else there names the function."""
    text = text.replace("\r\n", "\n").strip()
    if language := language_of(row):
        return _in_another_language(row, text, "\n".join(_parts(row[tests_column])), language)
    imports, tests = _parts(row.get("test_imports")), _parts(row[tests_column])
    setup = _parts(row.get("test_setup_code"))
    functions = [node.name for node in statements(given_code(text)) if isinstance(node, ast.FunctionDef)]
    entry_point = row.get("entry_point") or next(reversed(functions), None)
    if entry_point and _leaves_check_uncalled("\n".join(tests)):
        tests.append(f"check({entry_point})")
    if functions and not fences(text):
        text = _COMPLETE.format(language=PYTHON, code=text)
    elif text and tests and tests_column == "test_list":
        text = _WITH_EXAMPLE.format(words=text, example="\n".join([*imports, *setup, tests[0]]))
    return {"input": text, "target": "\n".join([*imports, *setup, *tests])}


def _in_another_language(row: Mapping[str, Any], text: str, tests: str, language: Language) -> dict[str, str]:
    """Some of HumanEval-X's prompts are only a comment, and leave the signature to `declaration`."""
    if not (fences(text) or stub_in(text, language)):
        text = "\n".join([text, *_parts(row.get("declaration"))])
    if not fences(text) and stub_in(text, language):
        text = _COMPLETE.format(language=language, code=text)
    return {"input": text, "target": tests if fences(tests) else fenced(tests, language.name)}


def _parts(cell: Any) -> list[str]:
    """A cell holds source, or a list of it. In a CSV file, the list is itself text."""
    if isinstance(cell, str) and cell.startswith("[") and (tree := parse_python(cell)):
        with suppress(ValueError, TypeError):
            match tree.body:
                case [ast.Expr(value)]:
                    cell = ast.literal_eval(value)
    parts = cell if isinstance(cell, list) else [cell]
    return [part.replace("\r\n", "\n").strip() for part in parts if isinstance(part, str) and part.strip()]


def _leaves_check_uncalled(tests: str) -> bool:
    tree = parse_python(tests)
    if not tree or not any(isinstance(node, ast.FunctionDef) and node.name == "check" for node in tree.body):
        return False
    return not any(isinstance(node, ast.Name) and node.id == "check" for node in ast.walk(tree))
