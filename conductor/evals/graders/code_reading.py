"""Finds the program in an answer to a code task, however it was given. Nothing is executed here."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass

from conductor.answers.blocks import cleaned
from conductor.evals.graders.extract import extract_answer
from experts.text import dedent, fences, is_program, parse_python

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_DEFINITIONS = (*_FUNCTIONS, ast.ClassDef, ast.Import, ast.ImportFrom)
_CODE_START = re.compile(r"^[ \t]*(?:def \w+\(|class \w+[(:]|import \w|from [\w.]+ import |@\w)", re.MULTILINE)
_TAGGED = re.compile(r"<code>(.*?)</code>|\[PYTHON\](.*?)\[/PYTHON\]|`(def [^`]+)`", re.DOTALL)
_UNINDENTED = re.compile(r"\n(?=\S)")
_MOST_TRIES = 50


@dataclass(frozen=True)
class Solution:
    shown: str
    """As the model wrote it."""
    source: str
    context: list[str]
    """Statements that it may rely on: the task's own imports and helpers, and definitions elsewhere in the reply."""


def find_solution(task: str, tests: ast.Module, output: str) -> Solution | None:
    """The last piece of code that defines what the tests call, or else the last body for the task's function."""
    given = given_code(task)
    context: list[ast.stmt] = [node for node in given if isinstance(node, (*_DEFINITIONS, ast.Assign, ast.AnnAssign))]
    wanted = {node.id for node in ast.walk(tests) if isinstance(node, ast.Name)} - _defined(tests.body)
    unfinished = next((node for node in reversed(given) if isinstance(node, ast.FunctionDef)), None)
    if unfinished and unfinished.name in wanted:
        wanted = {unfinished.name}
    pieces = [*_pieces(cleaned(output))]
    if not is_program(cleaned(output)):  # in a program, "the answer is" is only a comment
        pieces += _pieces(extract_answer(output))
    programs = [(piece, tree.body) for piece in pieces if (tree := parse_python(piece)) and not _returns(tree)]
    context += [node for _, body in programs for node in body if isinstance(node, _DEFINITIONS)]
    for piece, body in reversed(programs):
        if _declared(body) & wanted:
            return _solution(piece, body, context)
    for piece in reversed(pieces):
        if unfinished and (completed := _completed(unfinished, piece)):
            return _solution(piece, completed, context)
    return _solution(*programs[-1], context) if programs else None


def given_code(task: str) -> list[ast.stmt]:
    """The code in a task: its fenced blocks, or all of it. It may end at a bare signature."""
    sources = [fence.body for fence in fences(task)] or [task]
    trees = (parse_python(source) or parse_python(f"{source}\n    pass") for source in sources)
    return [node for tree in trees if tree for node in tree.body]


def _pieces(text: str) -> Iterator[str]:
    if is_program(text):
        yield text
    elif blocks := fences(f"{text}\n```"):  # the last fence may never have been closed
        yield from (block.body for block in blocks)
    elif tagged := _TAGGED.findall(text):
        yield from (dedent("".join(groups)).strip() for groups in tagged)
    else:
        yield text
        yield from _among_words(text)


def _among_words(text: str) -> Iterator[str]:
    """Code with no fence, and words before or after it."""
    if start := _CODE_START.search(text):
        rest = dedent(text[start.start() :])
        ends = [*(match.start() for match in _UNINDENTED.finditer(rest)), len(rest)]
        for end in reversed(ends[:_MOST_TRIES]):
            if is_program(rest[:end]):
                yield rest[:end]
                return


def _completed(function: ast.FunctionDef, body: str) -> list[ast.stmt] | None:
    """The function with this body, then whatever follows the body. Its first line may have lost its indent."""
    readings = (f"def _():\n{indent}{body}" for indent in ("    ", "  ", "\t"))
    if (tree := parse_python(body)) and _returns(tree):
        end = next((n for n, node in enumerate(tree.body, 1) if isinstance(node, ast.Return)), len(tree.body))
        inside, after = tree.body[:end], tree.body[end:]
    elif (tree := next(filter(None, map(parse_python, readings)), None)) and isinstance(tree.body[0], ast.FunctionDef):
        inside, after = tree.body[0].body, tree.body[1:]
    else:
        return None
    if not any(map(_returns, inside)):
        return None
    function.body = inside
    return [function, *after]


def _returns(node: ast.AST) -> bool:
    """Whether it returns or yields, outside any function of its own."""
    if isinstance(node, ast.Return | ast.Yield | ast.YieldFrom):
        return True
    return not isinstance(node, (*_FUNCTIONS, ast.Lambda)) and any(map(_returns, ast.iter_child_nodes(node)))


def _declared(body: list[ast.stmt]) -> set[str]:
    """The functions and classes among these statements."""
    names = {node.name for node in body if isinstance(node, (*_FUNCTIONS, ast.ClassDef))}
    lambdas = (node for node in body if isinstance(node, ast.Assign) and isinstance(node.value, ast.Lambda))
    return names | {target.id for node in lambdas for target in node.targets if isinstance(target, ast.Name)}


def _defined(body: list[ast.stmt]) -> set[str]:
    imports = (node for node in body if isinstance(node, ast.Import | ast.ImportFrom))
    return _declared(body) | {alias.asname or alias.name for node in imports for alias in node.names}


def _solution(shown: str, body: list[ast.stmt], context: list[ast.stmt]) -> Solution:
    source = "\n".join(ast.unparse(node) for node in body if not _is_demonstration(node))
    return Solution(shown, source, [ast.unparse(node) for node in context])


def _is_demonstration(node: ast.stmt) -> bool:
    """A model's own examples of use may be wrong where its function is right."""
    match node:
        case ast.Assert() | ast.Expr(ast.Call(ast.Name("print"))):
            return True
    return False
