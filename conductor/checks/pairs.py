"""A check that is a folder of `.in` and `.out` files, for a program that reads standard input."""

import re
from pathlib import Path

from conductor.answers.code import programs_in
from conductor.answers.samples import Case
from conductor.checks.cases import run_cases
from conductor.checks.named import named_tests
from conductor.checks.work import Work, text_of
from conductor.errors import InputError
from conductor.records.events import AnswerChecked
from conductor.session import Session
from sandbox.decoding import NotTextError, decode

_OUTPUTS = (".out", ".ans")
_MOST_CASES, _MOST_MIB = 2000, 256


def has_pairs(folder: Path) -> bool:
    """A pytest folder may keep such files as its data."""
    return any(_inputs(folder)) and not any(any(folder.rglob(name)) for name in ("test_*.py", "*_test.py"))


class Pairs:
    def __init__(self, session: Session, folder: Path) -> None:
        self._session = session
        named = [path for path, _ in named_tests(session.request)]
        inputs = [file for path in named for file in _inputs(path)]
        pairs = [(file, _output_for(file)) for file in inputs]
        if len(pairs) > _MOST_CASES or sum(file.stat().st_size for pair in pairs for file in pair) > _MOST_MIB << 20:
            raise InputError(f"The cases are over the limit of {_MOST_CASES:,} pairs and {_MOST_MIB} MiB.")
        top = folder if folder.is_dir() else folder.parent
        self._cases = [Case(str(given.relative_to(top)), _read(given), _read(wanted)) for given, wanted in pairs]
        files = {file.resolve() for pair in pairs for file in pair}
        self._hidden = {name for name, file in session.workspace.originals().items() if file in files}

    async def before(self) -> AnswerChecked:
        if (await self._session.get_sandbox()).name == "restricted":
            raise InputError("The restricted sandbox starts no process, so it can't run .in and .out cases.")
        reason = "The tests give a Python program its input on standard input, and compare what it prints."
        return AnswerChecked(step="0.tests", source="tests", answer="", passed=False, reason=reason, code="")

    async def run(self, step: str, answer: str) -> AnswerChecked:
        work = Work.of(self._session, answer, self._hidden.__contains__)
        edited = [name for name in work.written() if name.endswith(".py")]
        attached = [name for name in self._session.workspace.originals() if name.endswith(".py")]
        given = "" if work.is_patch or work.problem else "\n\n".join(programs_in(answer))
        if len(edited) != 1 and not given:
            reason = work.problem or "Give the whole program as your final answer, or write it to one file."
            return AnswerChecked(step=step, source="tests", answer=answer, passed=False, reason=reason, code="")
        if len(edited) == 1:
            name, code = edited[0], text_of(work.changes[edited[0]])
        else:
            name, code = attached[0] if len(attached) == 1 else "answer.py", given
            work.changes[name] = f"{code.rstrip()}\n".encode()
        tally = await run_cases(self._session, code, self._cases, name, self._hidden.__contains__)
        summary = f"It passed {tally.passed:,} of your {len(self._cases):,} cases."
        return AnswerChecked(
            step=step,
            source="tests",
            answer=work.as_tested() if len(edited) == 1 else answer,
            passed=not tally.failure,
            reason=tally.failure or summary,
            code=tally.program,
            summary=summary,
            score=tally.passed,
            diff=work.diff() if attached else "",
        )


def _inputs(path: Path) -> list[Path]:
    """2.in comes before 10.in. macOS leaves a ._1.in beside each file on other systems' disks."""
    found = path.rglob("*") if path.is_dir() else [path]
    files = [file for file in found if file.suffix.lower() == ".in" and file.is_file() and file.name[0] != "."]
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda number: number[0].zfill(20), str(file)))


def _output_for(given: Path) -> Path:
    candidates = (given.with_suffix(each) for suffix in _OUTPUTS for each in (suffix, suffix.upper()))
    if found := next(filter(Path.is_file, candidates), None):
        return found
    raise InputError(f"The case {given} has no {given.with_suffix('.out').name} beside it.")


def _read(file: Path) -> str:
    try:
        return decode(file.read_bytes()).replace("\r\n", "\n")
    except (OSError, NotTextError) as error:
        raise InputError(f"The case {file} can't be read: {error}.") from None
