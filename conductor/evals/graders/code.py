"""The `code` grader: the answer is a program, and the target holds its tests. Both run in one sandbox."""

import ast
import re
import secrets
from collections.abc import Iterable
from importlib.resources import files

from conductor.errors import InputError
from conductor.evals.graders.code_reading import Solution, find_solution
from conductor.evals.graders.grade import Finding, UngradableError
from experts.text import parse_python
from sandbox import Limits, Sandbox

_LIMITS = Limits(timeout=20)
_PROGRAM = files(__package__).joinpath("code_program.py").read_text(encoding="utf-8")
_ASSERTION = re.compile(r"^[ \t]*assert[ (]|\bself\.assert[A-Z]|\btesting\.assert_", re.MULTILINE)


def looks_like_tests(text: str) -> bool:
    return "assert" in text and bool(_ASSERTION.search(text))


def parse_tests(tests: str) -> ast.Module:
    """Tests that would assert nothing are refused, as they would pass every answer."""
    tree = parse_python(tests)
    if tree is None:
        raise InputError("the tests are not valid Python.")
    if not any(map(_runs_assertions, tree.body)) or not looks_like_tests(ast.unparse(tree)):
        raise InputError("the tests run no assertion. Give asserts, test_ functions with no arguments, or a TestCase.")
    return tree


def read_solution(task: str, tests: str, output: str) -> Solution | None:
    tree = parse_tests(tests)
    try:
        return find_solution(task, tree, output)
    except RecursionError:
        return None


async def grade_code(sandbox: Sandbox, solution: Solution, tests: str) -> Finding:
    """Only a report marked with a fresh token counts, so a program that prints or exits early passes nothing."""
    token = secrets.token_hex(8)
    call = f"main({token!r}, {solution.context!r}, {solution.source!r}, {tests!r})"
    execution = await sandbox.run(f"{_PROGRAM}\n{call}\n", limits=_LIMITS)
    if f"{token} started" not in execution.stdout:
        cause = execution.stderr.strip().rpartition("\n")[2] or execution.status
        raise UngradableError(f"the {sandbox.name} sandbox could not run the grader: {cause}")
    report = re.search(rf"^{token} report (\w+) (.*) {token}$", execution.stdout, re.MULTILINE)
    if report is None:
        ending = {"timeout": "ran out of time", "memory": "ran out of memory"}
        return "wrong", f"the answer {ending.get(execution.status, 'exited before the tests had ended')}"
    if report[1] == "broken":
        raise UngradableError(report[2])
    return "correct" if report[1] == "passed" else "wrong", report[2]


def imported_packages(tests: str) -> set[str]:
    tree = parse_python(tests)
    body = tree.body if tree else []
    names = [alias.name for node in body if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module or "" for node in body if isinstance(node, ast.ImportFrom)]
    return {name.partition(".")[0] for name in names} - {"", "solution"}


async def require_packages(sandbox: Sandbox, packages: Iterable[str]) -> None:
    program = f"from importlib.util import find_spec\nprint(*(n for n in {sorted(packages)!r} if not find_spec(n)))"
    if missing := (await sandbox.run(program, limits=_LIMITS)).stdout.split():
        raise InputError(
            f"The tests import {', '.join(missing)}, which the {sandbox.name} sandbox lacks, so no answer could be "
            "graded. Add what is missing to the `packages` setting, or install it where the sandbox has no image."
        )


def _runs_assertions(node: ast.stmt) -> bool:
    if isinstance(node, ast.FunctionDef):
        return node.name.startswith("test") and not node.args.args
    if isinstance(node, ast.ClassDef):
        return any(ast.unparse(base).endswith("TestCase") for base in node.bases)
    if isinstance(node, ast.If) and "__name__" in ast.unparse(node.test):
        return False
    return isinstance(node, ast.Assert | ast.For | ast.While | ast.If | ast.With | ast.Try) or (
        isinstance(node, ast.Expr) and isinstance(node.value, ast.Call)
    )
