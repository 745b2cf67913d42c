"""A check that is the user's pytest files, run against the code in the answer or the run's edited files."""

import ast
import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from conductor.answers.code import defined_in
from conductor.checks.harness import Judgement
from conductor.checks.named import attached_names, kept_tests, named_tests
from conductor.checks.review import Rules, review, tests_among
from conductor.checks.runners import import_folders, modules_in, run_pytest
from conductor.checks.suite_report import NOTHING_NEW, about_tests, missing_packages, summary_after, summary_before
from conductor.checks.work import Work
from conductor.errors import InputError
from conductor.records.events import AnswerChecked
from conductor.session import Session
from experts import ExpertError
from experts.repository.definitions import updated
from experts.repository.kinds import is_source
from experts.text import find_code, parse_python
from sandbox.files.scanning import prefix_of
from sandbox.files.snapshot import Entry, Snapshot, laid_over, without_folders
from sandbox.languages import outline


class Suite:
    def __init__(self, session: Session, path: Path) -> None:
        self._session = session
        workspace, named = session.workspace, named_tests(session.request)
        self._attached = without_folders(workspace.originals)
        # Tests that were also attached keep their place among the files.
        places, uploaded = attached_names(workspace), workspace.state.attached.uploaded
        self._paths: dict[str, Path] = {}
        self._given: dict[str, Entry] = {}
        for place in dict(named):
            for file, entry in kept_tests(workspace, place).items():
                own_name = file.name if file == place else prefix_of(place) + file.relative_to(place).as_posix()
                name = places.get(file.parent.resolve() / file.name) or places.get(file.resolve(), own_name)
                name = next((each for each in _endings(file) if uploaded.get(each) == entry), name)
                self._paths[name], self._given[name] = file, entry
        self._ids = list(dict.fromkeys(self._node_ids(named)))
        self._tests = list(dict.fromkeys(name.partition("::")[0] for name in self._ids))
        trees = [_parse(workspace.files({name: self._given[name]}), name) for name in self._tests]
        kinds = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
        definitions = [node for tree in trees for node in ast.walk(tree) if isinstance(node, kinds)]
        if not any(definition.name.lower().startswith("test") for definition in definitions):
            raise InputError(f"There are no tests in {path}: pytest looks for test functions in test_*.py files.")
        self._imports, self._always_imported = _imports(trees), _always_imported(trees)
        is_test = tests_among(workspace)
        self._rules = Rules(
            lambda name: name in self._tests or is_test(name) or (name in self._given and not is_source(name)),
            lambda name: name in self._given and name not in self._attached,
            bool(session.request.edit_tests),
        )

    async def before(self) -> AnswerChecked | None:
        """Run them on the files that the turn began with. What the model can't mend is the user's to."""
        workspace = self._session.workspace
        base = review(workspace, workspace.base, self._rules).snapshot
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

    async def run(self, step: str, answer: str) -> AnswerChecked | None:
        work = await Work.of(self._session, answer, self._rules)
        from_answer: dict[str, str] = {}
        try:
            from_answer = {} if work.is_patch or work.problem else self._modules_from(answer, work)
        except ExpertError as error:
            work.problem = str(error)
        from_answer = {name: code for name, code in from_answer.items() if not self._only_quotes(work, name, code)}
        work.problem = work.problem or self._stand_in(work.snapshot)
        if work.needs_no_test and not from_answer:
            return None
        if work.problem or (work.is_empty and not from_answer):
            wanted = "; ".join(f"{', '.join(sorted(names))} from {module}" for module, names in self._imports.items())
            reason = f"No file was edited, and the answer has no code that defines what the tests import: {wanted}."
            reason += " A few lines can't be put in their place: write the whole function that changes."
            return work.refusal(step, reason)
        changed, found = list(work.changes), work.review
        written = {name: self._as_file(name, code) for name, code in from_answer.items()}
        await work.write(written)
        judgement = await self._judge(work.snapshot, from_answer, changed, found.added)
        before, verdict = self._session.tests_before, judgement.verdicts[0]
        failed_before = before.failing if before else None
        summary = summary_after(failed_before, verdict.details, found.added) if "passing" in verdict.details else ""
        if verdict.passed and found.as_given:
            as_given = laid_over(found.as_given, {name: work.snapshot[name] for name in written})
            judgement, summary = await self._with_own_tests(as_given, changed, judgement) or (judgement, summary)
        elif verdict.passed and before and before.passed and not any(map(self._rules.is_test, work.edits)):
            summary += f" {NOTHING_NEW}"
        return await work.recorded(self._checked(step, answer, judgement, f"{summary} {about_tests(found)}".strip()))

    def _only_quotes(self, work: Work, name: str, code: str) -> bool:
        return work.needs_no_test and code.strip() == work.text(name).strip()

    async def _with_own_tests(
        self, snapshot: Snapshot, changed: list[str], with_added: Judgement
    ) -> tuple[Judgement, str] | None:
        """A failure, if what the run added to the tests hides one, or keeps one of the user's from running."""
        judgement = await self._judge(snapshot, {}, changed)
        verdict, ran = (
            judgement.verdicts[0],
            {each.partition("[")[0] for each in with_added.verdicts[0].details["passing"]},
        )
        if not verdict.passed:
            return judgement, "Your own tests failed, as you gave them."
        if lost := [test for test in verdict.details["passing"] if test.partition("[")[0] not in ran]:
            reason = f"With the additions to the tests, {lost[0]} no longer runs."
            return replace(judgement, verdicts=[replace(verdict, passed=False, reason=reason)]), reason
        return None

    def _stand_in(self, snapshot: Snapshot) -> str:
        """A second module of the same name would be tested here, and the first where the user runs the tests."""
        modules, imported = (
            modules_in(snapshot, import_folders(snapshot)),
            {each.partition(".")[0] for each in self._imports},
        )
        given = modules_in(self._attached, import_folders(self._attached))
        kept = {name: place for place, name in given.items() if place in modules and name in imported}
        twins = (
            f"{p} would stand in for {kept[n]}. Change that instead."
            for p, n in modules.items()
            if n in kept and p not in given
        )
        return next(twins, "")

    async def _judge(
        self, snapshot: Snapshot, from_answer: dict[str, str], edited: list[str], added: Sequence[str] = ()
    ) -> Judgement:
        snapshot = laid_over(snapshot, {name: e for name, e in self._given.items() if name not in self._attached})
        ids = dict.fromkeys([*self._ids, *(test for test in added if test.partition("::")[0].endswith(".py"))])
        ids = {each: None for each in ids if each.partition("::")[0] in snapshot}
        return await run_pytest(
            self._session,
            snapshot,
            [each for each in ids if "::" not in each or each.partition("::")[0] not in ids] or self._ids,
            UNDER_TEST=[*from_answer, *(name for name in edited if not self._rules.is_test(name))],
            FROM_THE_ANSWER=from_answer,
            IMPORTED=self._always_imported,
            TO_BE_WRITTEN=[] if edited or from_answer else self._to_be_written(),
        )

    def _checked(self, step: str, answer: str, judgement: Judgement, summary: str) -> AnswerChecked:
        verdict = judgement.verdicts[0]
        return AnswerChecked(
            step=step,
            source="tests",
            answer=answer,
            passed=verdict.passed,
            reason="\n".join(dict.fromkeys([verdict.reason, summary])).strip(),
            code=judgement.program,
            summary=summary,
            failing=verdict.details.get("failing", []),
            score=len(verdict.details.get("passing", ())),
            crashed=verdict.details.get("crashed", False),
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
        words = set(outline.words(f"{self._session.request.background} {self._session.request.task}"))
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
            if file in edited or self._rules.is_test(file) or self._rules.is_fixed(file) or not (defined and names):
                continue
            if (old := work.text(file)) and defined_in(code) and (names == {"*"} or names & defined):
                modules[file] = updated(file, old, code)
            elif names - {"*"} <= defined:
                modules[file] = code
        return modules


def _endings(path: Path) -> list[str]:
    """What an upload at that path may be called, the longest first."""
    return ["/".join(path.parts[depth:]) for depth in range(1, len(path.parts))]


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
