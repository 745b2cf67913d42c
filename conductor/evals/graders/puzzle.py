"""The `puzzle` grader: one sandbox turns the answer into plain data, and a second gives that data to `sat`."""

import ast
import re
import secrets
import textwrap
from importlib.resources import files

from conductor.evals.graders.grade import Finding, UngradableError
from experts.text import parse_python
from sandbox import Execution, Limits, Sandbox

_LIMITS = Limits(timeout=20, output_bytes=4 * 1024 * 1024)
_FENCED = re.compile(r"^[ \t]*```[^\n`]*\n(.*?)(?:^[ \t]*```|\Z)", re.DOTALL | re.MULTILINE)
_SOLUTION = re.compile(r"^[ \t]*def sol(?:ution)?\(", re.MULTILINE)
_PROGRAM = files(__package__).joinpath("puzzle_program.py").read_text(encoding="utf-8")


async def grade_puzzle(sandbox: Sandbox, task: str, answer: str) -> Finding:
    puzzle = _puzzle(task)
    solved, report = await _call(sandbox, "solve", puzzle, _code(answer))
    if solved.status in ("timeout", "memory"):
        return "wrong", f"the answer ran out of {'memory' if solved.status == 'memory' else 'time'}"
    if solved.truncated and not report:
        return "undecided", "the answer's value is too large to check"
    kind, _, content = report.partition(" ")
    if kind != "value":
        return "wrong", content[:300] or "the answer ended without giving a value"
    checked, report = await _call(sandbox, "check", puzzle, content)
    if checked.status in ("timeout", "memory"):
        return "undecided", f"sat ran out of {'memory' if checked.status == 'memory' else 'time'}"
    kind, _, content = report.partition(" ")
    if kind == "broken":
        raise UngradableError(content)
    return "correct" if kind == "passed" else "wrong", content[:300] or "sat ended without returning"


async def _call(sandbox: Sandbox, function: str, puzzle: str, argument: str) -> tuple[Execution, str]:
    """Runs a function of the program. Its report is marked with a token, so that no mere print passes for one."""
    token = secrets.token_hex(8)
    execution = await sandbox.run(
        f"{_PROGRAM}\nmain({token!r}, {function}, {puzzle!r}, {argument!r})\n", limits=_LIMITS
    )
    if f"{token} started" not in execution.stdout:
        cause = execution.stderr.strip().rpartition("\n")[2] or execution.status
        raise UngradableError(f"the {sandbox.name} sandbox could not run the grader: {cause}")
    report = re.search(rf"^{token} report (.*) {token}$", execution.stdout, re.MULTILINE)
    return execution, report[1] if report else ""


def _puzzle(task: str) -> str:
    """The source that defines `sat`, from a bare puzzle or one with words around it."""
    start = re.search(r"^(?:def |import \w|from \w+ import )", task, re.MULTILINE)
    for source in (*reversed(_FENCED.findall(task)), task, task[start.start() :] if start else ""):
        tree = parse_python(textwrap.dedent(source))
        if tree and any(isinstance(node, ast.FunctionDef) and node.name == "sat" for node in tree.body):
            return textwrap.dedent(source)
    raise UngradableError("the input holds no valid Python function named sat")


def _code(answer: str) -> str:
    blocks = _FENCED.findall(answer) or [answer]
    return textwrap.dedent(next((block for block in reversed(blocks) if _SOLUTION.search(block)), blocks[-1]))
