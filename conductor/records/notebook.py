"""A stored run as a Jupyter notebook."""

import base64
import json
from collections.abc import Iterator
from itertools import count, pairwise
from pathlib import Path
from typing import Any

from conductor.records.events import CodeExecuted, ConductorReplied, ExpertCalled, ExpertReplied
from conductor.records.run import EVIDENCE_MEANS
from conductor.records.stored import StoredRun
from experts.text import fenced
from sandbox import Execution, Workspace
from sandbox.files.export import copy_out
from sandbox.files.snapshot import Delta, between, without_folders
from sandbox.joining import may_exit
from sandbox.languages import by_tag

_Cell = dict[str, Any]
_PICTURES = {".png": "image/png", ".jpg": "image/jpeg", ".jpeg": "image/jpeg"}
_METADATA = {
    "kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"},
    "language_info": {"name": "python"},
}
_VERSIONS = ".versions"
_SUBMIT = """\
def submit(*values, **named):
    # In the run, this handed in the answer.
    print(*values, *(f"{name}: {value}" for name, value in named.items()), sep="\\n")"""
_PUT_FILES = f"""\
import pathlib


def _put_files(versions, top=pathlib.Path.cwd()):
    # Makes the changes that the user or another expert made between two steps.
    for name, version in versions.items():
        (top / name).unlink(missing_ok=True)
        if version:
            (top / name).parent.mkdir(parents=True, exist_ok=True)
            (top / name).write_bytes((top / "{_VERSIONS}" / version).read_bytes())"""


def as_notebook(stored: StoredRun, workspace: Workspace, folder: Path | None = None) -> str:
    """`folder` gets the versions of files that were changed between steps, for the notebook to put in place."""
    cells = list(_cells(stored, workspace, folder))
    for number, cell in enumerate((cell for cell in cells if cell["cell_type"] == "code"), 1):
        cell["execution_count"] = number
    cells = [{**cell, "id": f"cell-{number}"} for number, cell in enumerate(cells, 1)]
    return json.dumps({"cells": cells, "metadata": _METADATA, "nbformat": 4, "nbformat_minor": 5}, indent=1)


def write_notebook(stored: StoredRun, workspace: Workspace, out: Path) -> Path:
    """In a new folder, beside the files that its first step found, so that running it does what the run did."""
    names = (f"notebook-{stored.summary.id}{f'-{number}' * (number > 1)}" for number in count(1))
    (folder := next(out / name for name in names if not (out / name).exists())).mkdir(parents=True)
    steps = [step for step in workspace.history.steps if step.kept]
    copy_out(workspace.at(steps[0].found) if steps else workspace.base, workspace.contents, folder)
    path = folder / f"{stored.summary.id}.ipynb"
    path.write_text(as_notebook(stored, workspace, folder), encoding="utf-8")
    return path


def _cells(stored: StoredRun, workspace: Workspace, folder: Path | None) -> Iterator[_Cell]:
    run, steps = stored.run, workspace.history.steps
    own = {step.key.rpartition(" ")[2]: step for step in steps if step.key.startswith(stored.summary.id)}
    kept = [step for step in steps if step.kept]
    gaps = {step.id: _changes(workspace, before.left, step.found) for before, step in pairwise(kept)}
    if roots := workspace.state.attached.import_roots():
        yield _code(f"import sys\nsys.path[:0] = {roots!r}", may_fail=False)
    if any("submit(" in event.code for event in stored.events if isinstance(event, CodeExecuted)) or any(
        "submit(" in step.code for step in kept
    ):
        yield _code(_SUBMIT, may_fail=False)
    if folder and any(gaps.values()):
        yield _code(_PUT_FILES, may_fail=False)
    if earlier := [step for step in kept if not step.key.startswith(stored.summary.id)]:
        yield _text("## Earlier in the conversation")
    for step in earlier:
        yield from _between_steps(gaps.get(step.id), workspace, folder)
        yield _code(step.code, may_fail=not step.ok)
    yield _text(f"## Task\n\n{fenced(stored.request.task)}")
    winner = stored.winner
    asked: dict[str, str] = {}
    for event in (event for event in stored.events if event.attempt == winner):
        if isinstance(event, ConductorReplied) and event.remark:
            yield _text(fenced(event.remark))
        elif isinstance(event, ExpertCalled):
            asked[event.step] = event.instruction
        elif isinstance(event, CodeExecuted):
            its = own.get(event.step.rpartition(":")[2])
            if its or event.expert == "Python" or event.execution.files:
                asked.pop(event.step.partition("/")[0], None)
                yield from _between_steps(gaps.get(its.id) if its else None, workspace, folder)
                yield _executed(event, its.kept if its else event.execution.status in ("ok", "error"), workspace)
        elif isinstance(event, ExpertReplied) and event.step in asked:
            sent = f"To Expert {event.reply.expert}:\n{asked[event.step]}"
            yield _text(f"{fenced(sent)}\n\n{fenced(event.reply.output)}")
    if run and run.answer and run.evidence:
        yield _text(f"## Answer\n\n{fenced(run.answer)}\n\nEvidence: {run.evidence} ({EVIDENCE_MEANS[run.evidence]}).")


def _changes(workspace: Workspace, old: int, new: int) -> Delta:
    if old == new:
        return {}
    changes = between(without_folders(workspace.at(old)), without_folders(workspace.at(new)))
    return {name: entry for name, entry in sorted(changes.items()) if entry is None or entry.is_file}


def _between_steps(changes: Delta | None, workspace: Workspace, folder: Path | None) -> Iterator[_Cell]:
    """What the user or another expert did to the files."""
    if changes and folder:
        copy_out({entry.digest: entry for entry in changes.values() if entry}, workspace.contents, folder / _VERSIONS)
        versions = {name: entry and entry.digest for name, entry in changes.items()}
        yield _code(f"_put_files({versions!r})", may_fail=False)
    elif changes:
        yield _text(f"Here these files were changed from outside:\n\n{fenced(', '.join(changes))}")


def _executed(event: CodeExecuted, finished: bool, workspace: Workspace) -> _Cell:
    if not (language := by_tag(event.language)) or not (language.is_native or language.is_shell):
        return _text(f"{fenced(event.code, event.language)}\n\n{fenced(event.execution.stdout)}")
    if not finished:
        return _text(f"This step was stopped ({event.execution.status}), so it is not run:\n\n{fenced(event.code)}")
    source = f"%%bash\n{event.code}" if language.is_shell else event.code
    return {**_code(source, event.execution.status != "ok"), "outputs": list(_outputs(event.execution, workspace))}


def _outputs(execution: Execution, workspace: Workspace) -> Iterator[dict[str, Any]]:
    for name, text in (("stdout", execution.stdout), ("stderr", execution.stderr)):
        if text:
            yield {"output_type": "stream", "name": name, "text": text}
    for name, version in execution.versions.items():
        if (kind := _PICTURES.get(Path(name).suffix)) and workspace.contents.has(version):
            picture = workspace.contents.path(version, name).read_bytes()
            data = {kind: base64.b64encode(picture).decode(), "text/plain": name}
            yield {"output_type": "display_data", "data": data, "metadata": {}}


def _code(source: str, may_fail: bool) -> _Cell:
    """The tag lets Run All go on past an exception, as the run did."""
    metadata = {"tags": ["raises-exception"]} if may_fail or may_exit(source) else {}
    return {"cell_type": "code", "source": source, "metadata": metadata, "outputs": []}


def _text(source: str) -> _Cell:
    return {"cell_type": "markdown", "source": source, "metadata": {}}
