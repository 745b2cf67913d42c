"""Does a stored analysis again on newer files, with no model, and finds what has become of each value."""

import asyncio
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from conductor.answers.mentions import mentions_in
from conductor.engine.rerun import recorded_replies
from conductor.errors import InputError
from conductor.records.events import CodeExecuted
from conductor.records.run import Run
from conductor.records.stored import StoredRun
from conductor.session import Session
from conductor.session.context import experts_for
from experts.python import describe
from sandbox import Execution, Workspace
from sandbox.files.export import copy_out
from sandbox.files.scanning import Scan
from sandbox.files.snapshot import Entry, between, laid_over, without_folders
from sandbox.languages import PYTHON

_NUMBER = re.compile(r"-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?")


@dataclass(frozen=True)
class Change:
    name: str
    old: str
    new: str | None
    """None where the new output has nothing in its place."""


@dataclass
class Refreshed:
    changes: list[Change] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    failure: str = ""
    files: list[str] = field(default_factory=list)


def _in_place_of(given: Sequence[str], attached: Sequence[str]) -> dict[str, Path]:
    """A file replaces the attached one of its name, or else the only one of its kind. `OLD=NEW` says which."""
    found = {}
    for word in given:
        old, _, new = ("", "", word) if Path(word).exists() else word.rpartition("=")
        if not (path := Path(new)).is_file():
            raise InputError(f"There is no file {path}.")
        alike = [name for name in attached if (old or path.name) in (name, PurePosixPath(name).name)]
        alike = alike or [
            name for name in attached if not old and PurePosixPath(name).suffix.lower() == path.suffix.lower()
        ]
        if len(alike) != 1 or alike[0] in found:
            choices = ", ".join(attached[:20]) or "none"
            raise InputError(
                f"It isn't clear which file {path} replaces. Write --file OLD={path}. The run's files: {choices}."
            )
        found[alike[0]] = path
    return found


async def refresh_from(
    files: Sequence[str], out: Path | None, session: Session, stored: StoredRun, source: Workspace
) -> Refreshed:
    """`session` has a throwaway copy of the `source`."""
    newer, contents = Scan(), session.workspace.contents
    try:
        for name, path in _in_place_of(files, list(source.files(source.originals))).items():
            newer.add_file(name, path)
        snapshot = await asyncio.to_thread(newer.stored_in, contents)
    except (OSError, ValueError) as error:
        raise InputError(str(error)) from None
    result = await _refresh(session, stored, source, without_folders(snapshot))
    made = {name: session.workspace.snapshot[name] for name in result.files}
    saved = await asyncio.to_thread(copy_out, made, contents, out) if out else {}
    result.files = [str(saved.get(name, name)) for name in result.files]
    return result


async def _refresh(session: Session, stored: StoredRun, source: Workspace, newer: Mapping[str, Entry]) -> Refreshed:
    """Every step of the conversation is run, in order."""
    workspace, result, winner = session.workspace, Refreshed(), stored.winner
    own = {e.step: e for e in stored.events if isinstance(e, CodeExecuted) and e.attempt == winner}
    own = {step: event for step, event in own.items() if event.language == PYTHON.name}
    prefix = f"{stored.summary.id} "
    steps = [(s.key.removeprefix(prefix), s.code, s.ok, s.found, s.left) for s in source.history.steps if s.kept]
    session.keeps_variables, start = bool(steps), source.at(steps[0][3]) if steps else source.base
    steps = steps or [(key, e.code, e.execution.status == "ok", 0, 0) for key, e in own.items()]
    if not (steps and stored.run):
        raise InputError(f"Run {stored.summary.id} ran no code, so there is no analysis to do again.")
    session.has_model, session.recorded = False, recorded_replies(stored)
    workspace.history.replace([])
    workspace.go_to(start := laid_over(start, newer))
    executions: dict[str, Execution] = {}
    try:
        for number, (key, code, was_ok, found, _) in enumerate(steps):
            if number:  # what the user or another expert did between two steps
                outside = between(source.at(steps[number - 1][4]), source.at(found))
                workspace.commit({name: entry for name, entry in outside.items() if name not in newer})
            execution, _ = await session.execute_step(
                f"0.{number}", "Python", code, experts_for(session, f"0.{number}/1")
            )
            if was_ok and execution.status != "ok":
                result.failure = f"Step {number + 1} fails on the new files:\n{describe(execution)}"
                return result
            executions[key.rpartition(":")[2]] = execution
        await session.finish_files()
    finally:
        await session.interpreters.aclose()
    pairs = {
        key: (e.execution, executions[bare]) for key, e in own.items() if (bare := key.rpartition(":")[2]) in executions
    }
    result.changes = list(_changes(stored.run, pairs))
    result.outputs = [new.stdout.rstrip() for old, new in pairs.values() if old.status == "ok" and new.stdout.strip()]
    result.warnings = list(_stale(stored, list(own.values())))
    if unread := [name for name in newer if not any(PurePosixPath(name).name in step[1] for step in steps)]:
        result.warnings.append(f"No step names {', '.join(unread)}, so the results may not depend on it.")
    result.files = list(workspace.made(start))
    return result


def _changes(run: Run, pairs: Mapping[str, tuple[Execution, Execution]]) -> Iterator[Change]:
    for old, new in pairs.values():
        if old.submission and old.submission.values == run.values:
            values = new.submission.values if new.submission else {}
            yield from (Change(n, _shown(v), _shown(values[n]) if n in values else None) for n, v in run.values.items())
            return
    seen = set()
    for number in run.numbers:
        if number.source != "output" or not number.line or (number.step, number.line) in seen:
            continue
        seen.add((number.step, number.line))
        ran = [pair for key, pair in pairs.items() if key.partition("/")[0] == number.step]
        new_line = _counterpart(number.line, ran[-1][0].stdout, ran[-1][1].stdout) if ran else None
        label, was = _wording(number.line), ", ".join(_NUMBER.findall(number.line))
        if new_line is not None and _wording(new_line) == label:
            yield Change(label or "(no label)", was, ", ".join(_NUMBER.findall(new_line)))
        else:
            yield Change(label or "(no label)", was, new_line and " ".join(new_line.split()))


def _counterpart(line: str, old: str, new: str) -> str | None:
    """The line with the same words, as rows may have moved. Failing that, the one in the same place."""
    before, after = old.strip().split("\n"), new.strip().split("\n")
    if (at := next((at for at, each in enumerate(before) if each.strip().startswith(line.strip())), None)) is None:
        return None
    alike = [each for each in after if _wording(each) == _wording(before[at])]
    rank = sum(_wording(each) == _wording(before[at]) for each in before[:at])
    if rank < len(alike):
        return alike[rank] if len(alike) == 1 else " ".join(["→", alike[rank]])
    is_new = len(before) == len(after) and _wording(after[at]) not in map(_wording, before)
    return after[at] if is_new else None


def _wording(line: str) -> str:
    return " ".join(_NUMBER.sub(" ", line).split()).strip(" :=|")


def _shown(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _stale(stored: StoredRun, events: Sequence[CodeExecuted]) -> Iterator[str]:
    """A model may retype a result into its next program, where it then stays as it was."""
    printed = stored.request.established
    for number, event in enumerate(events, 1):
        typed = (each.text for each in mentions_in(event.code) if each.readings and each.readings[0].digits > 2)
        if old := ", ".join([text for text in typed if text in printed and text not in stored.request.task][:5]):
            yield f"Step {number} has {old} typed in, from an earlier output. That is still the old value."
        printed += event.execution.stdout
