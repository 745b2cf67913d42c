"""Plants failures in the tests, to see whether a command that passes would have met one."""

import posixpath
import re
from collections.abc import Iterable, Sequence

from conductor.checks.exits import exits_in
from conductor.checks.harness import Verdict
from conductor.checks.runners import run_command
from conductor.session import Session
from experts.repository.edits import source_of
from experts.repository.kinds import is_source
from sandbox import Workspace
from sandbox.files.snapshot import Snapshot, between
from sandbox.languages import PYTHON, Language, by_suffix

_CANARY = "conductor_canary_must_fail"  # calling it is an error in any language
_FAILED_TEST = re.compile(r"FAIL\W+([Tt]est\w+)")
_ENDINGS = re.compile("exit|quit|uncaught|excepthook|trap", re.IGNORECASE)


async def is_silenced(session: Session, command: str, snapshot: Snapshot, tests: Sequence[str]) -> bool:
    """Whether it misses a planted failure that it meets among the user's own files."""
    said = session.tests_before.reason if session.tests_before and not session.tests_before.passed else ""
    # Any planted failure fails the whole command, so a test that always passed would hide those that matter.
    files, report = session.workspace.files(session.workspace.originals), said.partition("\n")[2]
    tests = [name for name in tests if _is_named_in(report, name, source_of(files, name))] or tests
    if not (tests and (await with_canaries(session, command, snapshot, tests)).passed):
        return False
    before = await with_canaries(session, command, session.workspace.originals, tests)
    if before.passed or before.details.get("has_sought"):
        return not before.passed
    # A script stops at its first failure, short of the planted one. It must now start, and only a library may end it.
    scripts = [name for name in tests if not _language_of(name).build and posixpath.basename(name) in before.reason]
    if not scripts or _adds_an_ending(session.workspace, snapshot):
        return bool(scripts)
    failing = {name: _language_of(name).with_failure("", _CANARY).encode() for name in scripts}
    return (await run_command(session, snapshot, command, failing)).verdicts[0].passed


async def with_canaries(session: Session, command: str, snapshot: Snapshot, tests: Iterable[str]) -> Verdict:
    files, planted = session.workspace.files(snapshot), {}
    for number, name in enumerate(filter(files.__contains__, tests)):
        language, text = _language_of(name), files[name].read_bytes().decode(errors="surrogateescape")
        text = text if language.build else _without_exits(text, language)
        planted[name] = language.with_failure(text, f"{_CANARY}_{number}").encode(errors="surrogateescape")
    return (await run_command(session, snapshot, command, planted, sought=_CANARY)).verdicts[0]


def _is_named_in(report: str, name: str, tests: str) -> bool:
    """The file, or one of its tests."""
    return posixpath.basename(name) in report or any(test in tests for test in _FAILED_TEST.findall(report))


def _adds_an_ending(workspace: Workspace, snapshot: Snapshot) -> bool:
    old, new = workspace.files(workspace.originals), workspace.files(snapshot)
    changed = filter(is_source, between(workspace.originals, snapshot))
    return any(
        len(_ENDINGS.findall(source_of(new, name))) > len(_ENDINGS.findall(source_of(old, name))) for name in changed
    )


def _without_exits(script: str, language: Language) -> str:
    """A test's own exit would skip the failure at its end, so it becomes one."""
    for call in reversed(exits_in(script, language)):
        script = f"{script[: call.start()]}{_CANARY}{script[call.end() :]}"
    return script


def _language_of(name: str) -> Language:
    return by_suffix(name) or PYTHON
