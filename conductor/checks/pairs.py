"""A check that is a folder of `.in` and `.out` files, for a program that reads standard input."""

import posixpath
import re
from collections.abc import Collection
from pathlib import Path

from conductor.answers.code import programs_in
from conductor.answers.other_code import other_language
from conductor.answers.samples import Case
from conductor.checks.cases import run_cases
from conductor.checks.named import attached_names, kept_tests, named_tests
from conductor.checks.review import Rules
from conductor.checks.work import Work
from conductor.dialects.briefing import code_task
from conductor.errors import InputError
from conductor.records.events import AnswerChecked
from conductor.session import Session
from sandbox.decoding import NotTextError, decode
from sandbox.files.snapshot import Delta, laid_over
from sandbox.languages import PYTHON, by_suffix

_OUTPUTS = (".out", ".ans")
_MOST_CASES, _MOST_MIB = 2000, 256


def has_pairs(files: Collection[Path]) -> bool:
    """A pytest folder may keep such files as its data."""
    return bool(_inputs(files)) and not any(file.match("test_*.py") or file.match("*_test.py") for file in files)


def outputs_beside(path: Path) -> list[Path]:
    """Where a case's output may be."""
    suffixes = (each for suffix in _OUTPUTS for each in (suffix, suffix.upper()))
    return [path.with_suffix(suffix) for suffix in suffixes] if path.suffix.lower() == ".in" else []


class Pairs:
    def __init__(self, session: Session, folder: Path) -> None:
        self._session, workspace = session, session.workspace
        kept = {Path(name): entry for name, entry in workspace.state.aside.items()}
        inputs = [file for path, _ in named_tests(session.request) for file in _inputs(kept_tests(workspace, path))]
        pairs = [(file, _output_for(file, kept)) for file in inputs]
        if len(pairs) > _MOST_CASES or sum(kept[file].size for pair in pairs for file in pair) > _MOST_MIB << 20:
            raise InputError(f"The cases are over the limit of {_MOST_CASES:,} pairs and {_MOST_MIB} MiB.")

        def read(file: Path) -> str:
            try:
                return decode(workspace.contents.path(kept[file].digest, file.name).read_bytes()).replace("\r\n", "\n")
            except (OSError, NotTextError) as error:
                raise InputError(f"The case {file} can't be read: {error}.") from None

        top = folder.parent if folder in kept else folder
        self._cases = [Case(str(given.relative_to(top)), read(given), read(wanted)) for given, wanted in pairs]
        names = attached_names(workspace)
        self._hidden = {names[path] for pair in pairs for file in pair if (path := file.resolve()) in names}

    async def before(self) -> AnswerChecked:
        if (await self._session.get_sandbox()).name == "restricted":
            raise InputError("The restricted sandbox starts no process, so it can't run .in and .out cases.")
        language = (
            "Python " * code_task(self._session.request).is_python * (not _programs(self._session.workspace.base))
        )
        reason = f"The tests give a {language}program its input on standard input, and compare what it prints."
        return AnswerChecked(step="0.tests", source="tests", answer="", passed=False, reason=reason, code="")

    async def run(self, step: str, answer: str, language: str = "") -> AnswerChecked:
        work = await Work.of(self._session, answer, Rules(lambda name: False, self._hidden.__contains__))
        edited = _programs(work.edits)
        attached = _programs(self._session.workspace.base)
        other = other_language(language)
        given = "" if work.is_patch or work.problem else answer if other else "\n\n".join(programs_in(answer))
        if not (edited or given) and self._session.request.follows:
            edited = _programs(work.changes) or attached
        if len(entry_points := _entry_points(work, edited)) == 1:
            edited = entry_points
        if len(edited) != 1 and not given:
            reason = work.problem or "Give the whole program as your final answer, or write it to one file."
            return AnswerChecked(step=step, source="tests", answer=answer, passed=False, reason=reason, code="")
        if len(edited) == 1:
            name, code = edited[0], work.text(edited[0])
        else:
            alike = [name for name in attached if by_suffix(name) is (other or PYTHON)]
            alike = _entry_points(work, alike) or alike
            name, code = alike[0] if len(alike) == 1 else f"answer{(other or PYTHON).suffixes[0]}", given
            await work.write({name: f"{code.rstrip()}\n".encode()})
        row, snapshot = by_suffix(name) or PYTHON, laid_over(work.snapshot, dict.fromkeys(self._hidden))
        if not row.is_native and (folder := posixpath.dirname(name)):  # it is built at the top
            beside = {n.removeprefix(f"{folder}/"): each for n, each in snapshot.items() if n.startswith(f"{folder}/")}
            snapshot = {**beside, **snapshot}
        tally = await run_cases(self._session, code, self._cases, name, snapshot, row)
        summary = f"It passed {tally.passed:,} of your {len(self._cases):,} cases."
        check = AnswerChecked(
            step=step,
            source="tests",
            answer=answer,
            passed=not tally.failure,
            reason=tally.failure or summary,
            code=tally.program,
            summary=summary,
            score=tally.passed,
            crashed=tally.crashed,
        )
        return await work.recorded(check, may_be_retyped=len(edited) == 1)


def _entry_points(work: Work, names: list[str]) -> list[str]:
    """Those that read input or, if they are only modules, the programs that do and import them all."""
    readers = [name for name in _programs(work.snapshot) if any(word in work.text(name) for word in _reads(name))]
    imports = [re.compile(rf"""["'/]{re.escape(Path(name).stem)}(?:\.\w+)?["']""") for name in names]
    importers = (name for name in readers if imports and all(each.search(work.text(name)) for each in imports))
    return [name for name in names if name in readers] or list(importers)


def _reads(name: str) -> tuple[str, ...]:
    return (by_suffix(name) or PYTHON).reads


def _programs(files: Delta) -> list[str]:
    return [name for name, entry in files.items() if entry and entry.is_file and by_suffix(name)]


def _inputs(found: Collection[Path]) -> list[Path]:
    """2.in comes before 10.in. macOS leaves a ._1.in beside each file on other systems' disks."""
    files = [file for file in found if file.suffix.lower() == ".in" and file.name[0] != "."]
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda number: number[0].zfill(20), str(file)))


def _output_for(given: Path, kept: Collection[Path]) -> Path:
    if found := next(filter(kept.__contains__, outputs_beside(given)), None):
        return found
    raise InputError(f"The case {given} has no {given.with_suffix('.out').name} beside it.")
