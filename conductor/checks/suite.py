"""A check that is the user's pytest files, run against the code in the answer or the run's edited files."""

import ast
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path, PurePosixPath

from conductor.checks.harness import Judgement, run_harness
from conductor.checks.named import attached_names, kept_tests, named_tests
from conductor.checks.suite_report import missing_packages, summary_after, summary_before
from conductor.checks.work import Work, with_originals
from conductor.errors import InputError
from conductor.records.events import AnswerChecked
from conductor.session import Session
from experts.text import find_code, parse_python
from sandbox.files.scanning import prefix_of
from sandbox.files.snapshot import Entry, Snapshot, laid_over, without_folders

_STEERS_PYTEST = {"conftest.py", "pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml"}
_STEERS_PYTEST |= {"pyproject.toml", "setup.cfg", "tox.ini"}
_MOST_REPORTED_BYTES = 8 << 20  # the verdict names every test


class Suite:
    def __init__(self, session: Session, path: Path) -> None:
        self._session = session
        workspace, named = session.workspace, named_tests(session.request)
        self._attached = without_folders(workspace.originals)
        # Tests that were also attached keep their place among the files.
        places = attached_names(workspace)
        self._paths: dict[str, Path] = {}
        self._given: dict[str, Entry] = {}
        for place in dict(named):
            for file, entry in kept_tests(workspace, place).items():
                own_name = file.name if file == place else prefix_of(place) + file.relative_to(place).as_posix()
                name = places.get(file.parent.resolve() / file.name) or places.get(file.resolve(), own_name)
                self._paths[name], self._given[name] = file, entry
        self._ids = list(dict.fromkeys(self._node_ids(named)))
        self._tests = list(dict.fromkeys(name.partition("::")[0] for name in self._ids))
        trees = [_parse(workspace.files({name: self._given[name]}), name) for name in self._tests]
        kinds = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
        definitions = [node for tree in trees for node in ast.walk(tree) if isinstance(node, kinds)]
        if not any(definition.name.lower().startswith("test") for definition in definitions):
            raise InputError(f"There are no tests in {path}: pytest looks for test functions in test_*.py files.")
        self._imports, self._always_imported = _imports(trees), _always_imported(trees)

    async def before(self) -> AnswerChecked | None:
        """Run them on the files that the turn began with. What the model can't mend is the user's to."""
        workspace = self._session.workspace
        base = with_originals(workspace, workspace.base, self._is_protected())
        judgement = await self._judge(base, {}, [])
        verdict = judgement.verdicts[0]
        details = verdict.details
        faults = details if base == workspace.originals else {}  # an earlier turn's are the model's to mend
        if missing := faults.get("missing"):
            raise InputError(missing_packages(missing))
        if faults.get("broken"):
            raise InputError(f"The tests can't be collected, even before any change:\n{verdict.reason}")
        if details.get("unwritten") and not self._attached:
            return None  # all that they would say is that the code isn't there yet
        # With no verdict they crashed or hung, which may be the very fault to mend.
        summary = summary_before(details) if details else "Before any change, the tests did not run to their end."
        return self._checked("0.tests", "", judgement, summary)

    async def run(self, step: str, answer: str) -> AnswerChecked:
        work = await Work.of(self._session, answer, self._is_protected())
        from_answer = {} if work.is_patch or work.problem else self._modules_from(answer, work)
        if work.problem or (work.is_empty and not from_answer):
            wanted = "; ".join(f"{', '.join(sorted(names))} from {module}" for module, names in self._imports.items())
            reason = f"No file was edited, and the answer has no code that defines what the tests import: {wanted}."
            return AnswerChecked(
                step=step, source="tests", answer=answer, passed=False, reason=work.problem or reason, code=""
            )
        changed = list(work.changes)
        await work.write({name: self._as_file(name, code) for name, code in from_answer.items()})
        judgement = await self._judge(work.snapshot, from_answer, changed)
        before, details = self._session.tests_before, judgement.verdicts[0].details
        summary = summary_after(before.failing if before else None, details) if details else ""
        return await work.recorded(self._checked(step, answer, judgement, summary))

    def _is_protected(self) -> Callable[[str], bool]:
        # Beside the tests may lie the code that they test, which the run is free to edit.
        fixed = {name for name in self._given if not self._is_open_to_edits(name)}
        # Where all the code lies in a folder named `test`, that name says nothing.
        if any(map(self._is_open_to_edits, self._attached)):
            fixed.update(filter(is_test_code, self._attached))
        return lambda name: name in fixed or _steers_pytest(name)

    async def _judge(self, snapshot: Snapshot, from_answer: dict[str, str], edited: list[str]) -> Judgement:
        session = self._session
        snapshot = laid_over(snapshot, {name: e for name, e in self._given.items() if name not in self._attached})
        sources = {name for name in snapshot if name.endswith(".py")}
        folders = {str(folder) for name in sources for folder in PurePosixPath(name).parents}
        constants = {
            "TESTS": self._ids,
            "UNDER_TEST": [*from_answer, *edited],
            "FROM_THE_ANSWER": from_answer,
            # A package's own modules, such as its `types.py`, must not stand in for libraries.
            "IMPORT_FOLDERS": sorted({".", *(each for each in folders if f"{each}/__init__.py" not in sources)}),
            "IMPORTED": self._always_imported,
            "TO_BE_WRITTEN": [] if edited or from_answer else self._to_be_written(),
        }
        seconds = session.settings.test_timeout
        return await run_harness(
            session, ["suite.txt"], constants, snapshot, seconds=seconds, output_bytes=_MOST_REPORTED_BYTES
        )

    def _checked(self, step: str, answer: str, judgement: Judgement, summary: str) -> AnswerChecked:
        verdict = judgement.verdicts[0]
        return AnswerChecked(
            step=step,
            source="tests",
            answer=answer,
            passed=verdict.passed,
            reason=f"{verdict.reason}\n{summary}".strip(),
            code=judgement.program,
            summary=summary,
            failing=verdict.details.get("failing", []),
        )

    def _node_ids(self, named: list[tuple[Path, str]]) -> Iterator[str]:
        for path, inner in named:
            if inner and path not in self._paths.values():
                raise InputError(f"The tests can't be loaded: {path}{inner} needs a file before the ::.")
            for name, file in self._paths.items():
                if file == path or (_is_test_file(name) and file.is_relative_to(path)):
                    yield name + inner

    def _to_be_written(self) -> list[str]:
        """The modules that may be the task itself, so that lacking one is no missing dependency."""
        words = set(re.findall(r"\w+", f"{self._session.request.background} {self._session.request.task}"))
        imported = {module.partition(".")[0] for module in self._imports}
        named = {module.partition(".")[0] for module, names in self._imports.items() if names & words}
        attached = {PurePosixPath(part).stem for name in self._attached for part in name.split("/")}
        knows_the_subject = named or imported & (words | attached)
        return sorted(words | (named if knows_the_subject else imported))

    def _as_file(self, name: str, code: str) -> bytes:
        """With the line ends of the file that it replaces, so that the diff shows only what changed."""
        files = self._session.workspace.files()
        is_crlf = name in files and b"\r\n" in files[name].read_bytes()
        return f"{code.rstrip()}\n".replace("\n", "\r\n" if is_crlf else "\n").encode()

    def _is_open_to_edits(self, name: str) -> bool:
        is_code = name in self._attached and name.endswith(".py")
        return is_code and not (name in self._tests or is_test_code(name))

    def _modules_from(self, answer: str, work: Work) -> dict[str, str]:
        """The answer's code, as each module that the tests import and that it can stand for."""
        code = find_code(answer) or ""
        nodes = list(ast.walk(parse_python(code) or ast.Module([], [])))
        defined = {
            node.name for node in nodes if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef)
        }
        defined |= {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
        modules, edited = {}, work.edits
        for module, names in self._imports.items():
            file = module.replace(".", "/") + ".py"
            file = next(
                (
                    name
                    for name in [*edited, *self._attached, *work.changes, *self._given]
                    if f"/{name}".endswith(f"/{file}")
                ),
                file,
            )
            replaceable = file not in edited and (file not in self._given or self._is_open_to_edits(file))
            if replaceable and defined and (names - {"*"} <= defined) and names:
                modules[file] = code
        return modules


def is_test_code(name: str) -> bool:
    return (
        bool({"test", "tests"} & set(PurePosixPath(name).parent.parts)) or _is_test_file(name) or _steers_pytest(name)
    )


def _always_imported(trees: list[ast.Module]) -> list[str]:
    nodes = [node for tree in trees for node in tree.body]
    modules = [name.name for node in nodes if isinstance(node, ast.Import) for name in node.names]
    modules += [node.module or "" for node in nodes if isinstance(node, ast.ImportFrom) and not node.level]
    return sorted({module.partition(".")[0] for module in modules})


def _parse(files: Mapping[str, Path], name: str) -> ast.Module:
    try:
        return ast.parse(files[name].read_bytes(), PurePosixPath(name).name)
    except (SyntaxError, ValueError, OSError) as error:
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
