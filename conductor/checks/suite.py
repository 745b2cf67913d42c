"""A check that is the user's pytest files, run against the code in the answer or the run's edited files."""

import ast
import difflib
import re
import sys
import tempfile
from collections import defaultdict
from pathlib import Path, PurePosixPath

from conductor.checks.harness import run_harness
from conductor.errors import InputError
from conductor.records.events import AnswerChecked
from conductor.session import Session
from experts.text import fences, find_code, is_program, parse_python
from sandbox import Workspace

_DIFF = re.compile(r"^(?:@@ .*@@|\+\+\+ \S|-.*\n\+)", re.MULTILINE)
_STEERS_PYTEST = {"conftest.py", "pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml"}
_STEERS_PYTEST |= {"pyproject.toml", "setup.cfg", "tox.ini"}


class Suite:
    def __init__(self, session: Session, path: Path) -> None:
        self._session = session
        with tempfile.TemporaryDirectory() as unused:
            try:
                self._attached = Workspace(Path(unused), session.request.files).files()
                given = Workspace(Path(unused), [path]).files()
            except ValueError as error:
                raise InputError(f"The tests can't be loaded: {error}") from None
        # Tests that were also attached keep their place among the files.
        places = {file.resolve(): name for name, file in self._attached.items()}
        self._given = {places.get(file.resolve(), name): file for name, file in given.items()}
        self._tests = [name for name in self._given if path.is_file() or _is_test_file(name)]
        trees = [_parse(self._given[name]) for name in self._tests]
        functions = [node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]
        if not any(function.name.startswith("test") for function in functions):
            raise InputError(f"There are no tests in {path}: pytest looks for test functions in test_*.py files.")
        self._imports = _imports(trees)

    async def run(self, step: str, answer: str) -> AnswerChecked:
        # Beside the tests may lie the code that they test, which the run is free to edit.
        originals = {name: file for name, file in self._given.items() if not self._is_open_to_edits(name)}
        originals |= {name: file for name, file in self._attached.items() if _steers_pytest(name)}
        edited = [name for name in self._session.workspace.outputs() if not (name in originals or _steers_pytest(name))]
        from_answer = self._modules_from(answer, edited)
        if not edited and not from_answer:
            wanted = "; ".join(f"{', '.join(sorted(names))} from {module}" for module, names in self._imports.items())
            reason = f"No file was edited, and the answer has no code that defines what the tests import: {wanted}."
            return AnswerChecked(step=step, source="tests", answer=answer, passed=False, reason=reason, code="")
        sources = [name for name in [*self._session.workspace.files(), *from_answer] if name.endswith(".py")]
        constants = {
            "TESTS": self._tests,
            "UNDER_TEST": [*from_answer, *edited],
            "FROM_THE_ANSWER": from_answer,
            "IMPORT_FOLDERS": sorted(
                {".", *(str(folder) for name in sources for folder in PurePosixPath(name).parents)}
            ),
        }
        judgement = await run_harness(self._session, ["suite.txt"], constants, originals, without=_steers_pytest)
        verdict = judgement.verdicts[0]
        return AnswerChecked(
            step=step,
            source="tests",
            answer=answer
            if self._shows_what_was_tested(answer, from_answer, edited)
            else self._changes(from_answer, edited),
            passed=verdict.passed,
            reason=verdict.reason,
            code=judgement.program,
        )

    def _shows_what_was_tested(self, answer: str, from_answer: dict[str, str], edited: list[str]) -> bool:
        """A model that has mended a file may retype it wrongly, or describe its work with a wrong diff."""
        shown = [fence.body for fence in fences(answer)] or (
            [answer] if is_program(answer) or _DIFF.search(answer) else []
        )
        tested = self._tested(from_answer, edited).values()
        return all(any(f"\n{code.strip()}\n" in f"\n{text.strip()}\n" for text in tested) for code in shown)

    def _changes(self, from_answer: dict[str, str], edited: list[str]) -> str:
        lines: list[str] = []
        for name, text in self._tested(from_answer, edited).items():
            before = _text(self._attached[name]) if name in self._attached else ""
            lines += difflib.unified_diff(before.splitlines(), text.splitlines(), f"a/{name}", f"b/{name}", lineterm="")
        return self._session.journal.redact("\n".join(lines))

    def _tested(self, from_answer: dict[str, str], edited: list[str]) -> dict[str, str]:
        outputs = self._session.workspace.outputs()
        sources = [name for name in edited if name.endswith(".py") or name in self._attached]
        return {name: _text(outputs[name]) for name in sources or edited} | from_answer

    def _is_open_to_edits(self, name: str) -> bool:
        in_test_folder = {"test", "tests"} & set(PurePosixPath(name).parent.parts)
        is_code = name in self._attached and name.endswith(".py")
        return is_code and not (name in self._tests or in_test_folder or _steers_pytest(name))

    def _modules_from(self, answer: str, edited: list[str]) -> dict[str, str]:
        """The answer's code, as each module that the tests import and that it can stand for."""
        code = find_code(answer) or ""
        nodes = list(ast.walk(parse_python(code) or ast.Module([], [])))
        defined = {
            node.name for node in nodes if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef)
        }
        defined |= {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
        modules = {}
        for module, names in self._imports.items():
            file = module.replace(".", "/") + ".py"
            file = next(
                (name for name in [*edited, *self._attached, *self._given] if f"/{name}".endswith(f"/{file}")), file
            )
            replaceable = file not in edited and (file not in self._given or self._is_open_to_edits(file))
            if replaceable and defined and (names - {"*"} <= defined) and names:
                modules[file] = code
        return modules


def _text(file: Path) -> str:
    return file.read_text(encoding="utf-8-sig", errors="replace")


def _parse(file: Path) -> ast.Module:
    try:
        return ast.parse(file.read_bytes(), file.name)
    except (SyntaxError, ValueError) as error:
        raise InputError(f"The tests can't be loaded: {error}") from None


def _imports(trees: list[ast.Module]) -> dict[str, set[str]]:
    """The names that the tests take from each module outside the standard library."""
    used: dict[str, set[str]] = defaultdict(set)
    for tree in trees:
        nodes = list(ast.walk(tree))
        aliases = {
            name.asname or name.name: name.name for node in nodes if isinstance(node, ast.Import) for name in node.names
        }
        for node in nodes:
            if isinstance(node, ast.ImportFrom) and node.module:
                used[node.module] |= {name.name for name in node.names}
            elif isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name) and node.value.id in aliases:
                used[aliases[node.value.id]].add(node.attr)
    libraries = {*sys.stdlib_module_names, "pytest", "numpy", "scipy", "sympy", "pandas", "matplotlib"}
    return {module: names for module, names in used.items() if module.partition(".")[0] not in libraries}


def _is_test_file(name: str) -> bool:
    return PurePosixPath(name).match("test_*.py") or name.endswith("_test.py")


def _steers_pytest(name: str) -> bool:
    return PurePosixPath(name).name in _STEERS_PYTEST
