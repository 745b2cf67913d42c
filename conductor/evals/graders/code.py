"""The `code` grader: the answer is a program, and the target holds its tests. Both run in one sandbox."""

import ast
import re
import secrets
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from importlib.resources import files

from conductor.answers.blocks import cleaned
from conductor.answers.code import (
    DEFINITIONS,
    bound_in,
    completed,
    defined_in,
    free_in,
    is_body,
    programs_in,
    statements,
    with_body,
)
from conductor.errors import InputError
from conductor.evals.graders.extract import extract_answer
from conductor.evals.graders.grade import Finding, UngradableError
from conductor.evals.graders.other_code import fenced_tests
from experts.text import dedent, fences, is_program, parse_python
from sandbox import Limits, Sandbox

_LIMITS = Limits(timeout=20)
_PROGRAM = files(__package__).joinpath("code_program.py").read_text(encoding="utf-8")
_ASSERTION = re.compile(r"^[ \t]*assert[ (]|\bself\.assert[A-Z]|\btesting\.assert_|\bpytest\.raises\(", re.MULTILINE)
_TAGGED = re.compile(r"<code>(.*?)</code>|\[PYTHON\](.*?)\[/PYTHON\]|`(def [^`]+)`", re.DOTALL)


@dataclass(frozen=True)
class Solution:
    shown: str
    """As the model wrote it."""
    source: str
    """Up to its last definition, with what it takes from the task and from the rest of the reply."""
    afterwards: list[str]
    """The statements below that. They may fill a table, or be a trial that fails where the function is right."""


def looks_like_tests(text: str) -> bool:
    return bool(fenced_tests(text) or (("assert" in text or "raises" in text) and _ASSERTION.search(text)))


def parse_tests(tests: str) -> ast.Module:
    """Tests that would assert nothing are refused, as they would pass every answer."""
    tree = parse_python(tests)
    if tree is None:
        raise InputError("the tests are not valid Python.")
    if not any(map(_runs_assertions, tree.body)) or not looks_like_tests(ast.unparse(tree)):
        raise InputError("the tests run no assertion. Give asserts, test_ functions or test classes.")
    return tree


def given_code(task: str) -> str:
    """The code in a task: its fenced blocks, or all of it. It may end at a bare signature."""
    sources = [fence.body for fence in fences(task)] or [task]
    return "\n".join(next(filter(parse_python, [source, f"{source}\n    pass"]), "") for source in sources)


def read_solution(task: str, tests: str, output: str) -> Solution | None:
    parse_tests(tests)
    given, wanted = given_code(task), free_in(tests) | _imported_from_solution(tests)
    pieces = _pieces(cleaned(output))
    if not is_program(cleaned(output)):  # in a program, "the answer is" is only a comment
        pieces += _pieces(extract_answer(output))
    try:
        programs = [piece for piece in pieces if parse_python(piece) and not is_body(piece)]
        shown, code = next(_candidates(given, wanted, pieces, programs), ("", None))
        return None if code is None else _solution(shown, completed(code, [given, *programs], wanted), wanted)
    except RecursionError:
        return None


async def grade_code(sandbox: Sandbox, solution: Solution, tests: str) -> Finding:
    """Only a report marked with a fresh token counts, so a program that prints or exits early passes nothing."""
    token = secrets.token_hex(8)
    arguments = (token, solution.source, solution.afterwards, tests, _needs_pytest(tests), _helpers(tests))
    execution = await sandbox.run(f"{_PROGRAM}\nmain{arguments!r}\n", limits=_LIMITS)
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
    names += ["pytest"] if _needs_pytest(tests) else []
    return {name.partition(".")[0] for name in names} - {"", "solution"}


async def require_packages(sandbox: Sandbox, packages: Iterable[str]) -> None:
    program = f"from importlib.util import find_spec\nprint(*(n for n in {sorted(packages)!r} if not find_spec(n)))"
    if missing := (await sandbox.run(program, limits=_LIMITS)).stdout.split():
        raise InputError(
            f"The tests import {', '.join(missing)}, which the {sandbox.name} sandbox lacks, so no answer could be "
            "graded. Add what is missing to the `packages` setting, or install it where the sandbox has no image."
        )


def _pieces(text: str) -> list[str]:
    """Each stretch of a reply that may be code, or a function's body."""
    if is_program(text):
        return [text]
    fenced = [fence.body for fence in fences(f"{text}\n```")]  # the last fence may never have been closed
    tagged = [dedent("".join(groups)).strip() for groups in _TAGGED.findall(text)]
    return fenced or tagged or [text, *programs_in(text)]


def _candidates(given: str, wanted: set[str], pieces: list[str], programs: list[str]) -> Iterator[tuple[str, str]]:
    """Each as shown and as whole code. The likeliest is the last to define what the tests call; then the last body."""
    stub = next((node for node in reversed(statements(given)) if isinstance(node, ast.FunctionDef)), None)
    names = {stub.name} if stub and stub.name in wanted else wanted
    for found_in in (defined_in, bound_in):
        yield from ((code, code) for code in reversed(programs) if names.intersection(found_in(code)))
    yield from ((piece, code) for piece in reversed(pieces) if stub and (code := with_body(stub, piece)))
    yield from ((code, code) for code in reversed(programs))


def _solution(shown: str, code: str, wanted: set[str]) -> Solution:
    body = [node for node in statements(code) if not _is_demonstration(node)]
    texts = [ast.unparse(node) for node in body]
    ends = (n for n, node in enumerate(body, 1) if isinstance(node, DEFINITIONS) or bound_in(texts[n - 1]) & wanted)
    end = max(ends, default=len(body))
    return Solution(shown, "\n".join(texts[:end]), texts[end:])


def _is_demonstration(node: ast.stmt) -> bool:
    """A model's own examples of use may be wrong, or slow, where its function is right."""
    match node:
        case ast.Assert() | ast.Expr(ast.Call(ast.Name("print"))):
            return True
    return False


def _imported_from_solution(tests: str) -> set[str]:
    imports = (node for node in statements(tests) if isinstance(node, ast.ImportFrom) and node.module == "solution")
    return {alias.name for node in imports for alias in node.names}


def _needs_pytest(tests: str) -> bool:
    collected = (node.name for node in statements(tests) if isinstance(node, DEFINITIONS) and _is_collected(node))
    return bool(set(collected).difference(_helpers(tests)))


def _helpers(tests: str) -> list[str]:
    """The functions that are named like tests, but that the tests themselves call with arguments."""
    body = statements(tests)
    calls = (node for statement in body for node in ast.walk(statement) if isinstance(node, ast.Call))
    called = {call.func.id for call in calls if isinstance(call.func, ast.Name) and (call.args or call.keywords)}
    plain = (node for node in body if isinstance(node, ast.FunctionDef) and not node.decorator_list)
    return [node.name for node in plain if _is_collected(node) and node.name in called]


def _is_collected(node: ast.stmt) -> bool:
    """Whether it is a test for pytest to run, or holds one."""
    if isinstance(node, ast.ClassDef):
        is_case = any(ast.unparse(base).endswith("TestCase") for base in node.bases)
        return is_case or (node.name.startswith("Test") and any(map(_is_collected, node.body)))
    return isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and node.name.startswith("test")


def _runs_assertions(node: ast.stmt) -> bool:
    if isinstance(node, DEFINITIONS):
        return _is_collected(node)
    if isinstance(node, ast.If) and "__name__" in ast.unparse(node.test):
        return False
    return isinstance(node, ast.Assert | ast.For | ast.While | ast.If | ast.With | ast.Try) or (
        isinstance(node, ast.Expr) and isinstance(node.value, ast.Call)
    )
