"""Runs a program on inputs, each in a new process, and compares what it prints as a contest's judge would."""

from collections.abc import Sequence
from dataclasses import dataclass

from conductor.answers.samples import Case, first_difference
from conductor.checks.harness import Verdict, run_harness
from conductor.session import Session
from experts.text import shorten
from sandbox.files.snapshot import Snapshot
from sandbox.languages import PYTHON, Language

_FOLDER = ".cases"
_SHOWN = 600
_SPARE_BYTES = 1 << 20


@dataclass(frozen=True)
class Tally:
    program: str
    passed: int
    failure: str | None
    """The first case that failed, with what was expected and what came."""
    outputs: list[str]
    could_start: bool
    """The `restricted` sandbox starts no process."""
    crashed: bool = False
    """It did not compile."""


async def run_cases(
    session: Session,
    code: str,
    cases: Sequence[Case],
    name: str = "answer.py",
    snapshot: Snapshot | None = None,
    language: Language = PYTHON,
) -> Tally:
    """One job builds it and runs them all, up to the first that runs out of time. It is given the inputs alone."""
    seconds = session.settings.case_timeout
    constants = {"CODE": code, "NAME": name, "FOLDER": _FOLDER, "COUNT": len(cases), "SECONDS": seconds}
    constants["MOST_BYTES"] = _SPARE_BYTES + 4 * max(len(case.expected) for case in cases)
    judgement = await run_harness(
        session,
        "cases",
        constants,
        snapshot,
        {f"{_FOLDER}/{number}.in": case.input.encode() for number, case in enumerate(cases)},
        seconds=seconds * (len(cases) + 1),
        output_bytes=200 * len(cases),
        read_folder=_FOLDER,
        built=None if language.is_native else (language.name, code),
    )
    if judgement.verdicts[0].details.get("failed_to_build"):
        return Tally(judgement.program, 0, judgement.verdicts[0].reason, [], True, crashed=True)

    def written(number: int, suffix: str) -> str:
        return judgement.written.get(f"{_FOLDER}/{number}.{suffix}", b"").decode(errors="replace")

    outputs = [written(number, "got") for number in range(len(cases))]
    failures = [
        _failure(case, verdict, outputs[number], _cause(written(number, "err"), language))
        for number, (case, verdict) in enumerate(zip(cases, judgement.verdicts, strict=False))
    ]
    first = next(filter(None, failures), None if len(failures) == len(cases) else "It ended the test run early.")
    could_start = (await session.get_sandbox()).name != "restricted"
    return Tally(judgement.program, failures.count(None), first and session.journal.redact(first), outputs, could_start)


def _cause(errors: str, language: Language) -> str:
    """Python's traceback ends with it, and the others begin with it."""
    return errors.strip()[-_SHOWN:] if language.is_native else shorten(errors.strip(), 2 * _SHOWN)


def _failure(case: Case, ending: Verdict, got: str, errors: str) -> str | None:
    place = first_difference(case.expected, got)
    if ending.passed and place is None:
        return None
    came = shorten(got.rstrip(), _SHOWN) or "(nothing)"
    if not ending.passed:
        came = "\n".join(filter(None, [shorten(got.rstrip(), _SHOWN), errors, f"({ending.reason})"]))
    elif place is not None and max(len(got), len(case.expected)) > _SHOWN:
        wanted, written = (" ".join(text.split()[place : place + 1])[:80] or "the end" for text in (case.expected, got))
        came += f"\nWord {place + 1:,} differs: expected {wanted}, got {written}."
    given, expected = (shorten(text.rstrip(), _SHOWN) for text in (case.input, case.expected))
    return f"Case: {case.name}\nInput:\n{given}\nExpected:\n{expected}\nGot:\n{came}"
