"""A stored run as a Jupyter notebook."""

import base64
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from conductor.records.events import AttemptFinished, CodeExecuted, ConductorReplied, ExpertCalled, ExpertReplied
from conductor.records.run import EVIDENCE_MEANS
from conductor.records.store import StoredRun
from sandbox import Execution, Workspace
from sandbox.export import copy_out
from sandbox.history import History
from sandbox.joining import may_exit
from sandbox.versions import find_version

_Cell = dict[str, Any]
_PICTURES = {".png": "image/png", ".jpg": "image/jpeg", ".jpeg": "image/jpeg"}
_METADATA = {
    "kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"},
    "language_info": {"name": "python"},
}


def as_notebook(stored: StoredRun, workspace: Workspace) -> str:
    cells = list(_cells(stored, workspace))
    for count, cell in enumerate((cell for cell in cells if cell["cell_type"] == "code"), 1):
        cell["execution_count"] = count
    cells = [{**cell, "id": f"cell-{number}"} for number, cell in enumerate(cells, 1)]
    return json.dumps({"cells": cells, "metadata": _METADATA, "nbformat": 4, "nbformat_minor": 5}, indent=1)


def write_notebook(stored: StoredRun, workspace: Workspace, out: Path) -> Path:
    """In a folder of its own, beside the files as they were attached, so that running it does what the run did."""
    folder = out / f"notebook-{stored.summary.id}"
    folder.mkdir(parents=True, exist_ok=True)
    copy_out(workspace.originals(), folder)
    path = folder / f"{stored.summary.id}.ipynb"
    path.write_text(as_notebook(stored, workspace), encoding="utf-8")
    return path


def _cells(stored: StoredRun, workspace: Workspace) -> Iterator[_Cell]:
    run, steps = stored.run, History(workspace).steps
    own = {step.key.rpartition(" ")[2]: step for step in steps if step.key.startswith(stored.summary.id)}
    if roots := workspace._import_roots:
        yield _code(f"import sys\nsys.path[:0] = {roots!r}", may_fail=False)
    if earlier := [step for step in steps if step.kept and not step.key.startswith(stored.summary.id)]:
        yield _text("## Earlier in the conversation")
        yield from (_code(step.code, may_fail=not step.ok) for step in earlier)
    yield _text(f"## Task\n\n{stored.request.task}")
    winner = _winner(stored)
    asked: dict[str, str] = {}
    for event in (event for event in stored.events if event.attempt == winner):
        if isinstance(event, ConductorReplied) and event.remark:
            yield _text(event.remark)
        elif isinstance(event, ExpertCalled):
            asked[event.step] = event.instruction
        elif isinstance(event, CodeExecuted):
            step = own.get(event.step.rpartition(":")[2])
            if step or event.expert == "Python" or event.execution.files:
                asked.pop(event.step.partition("/")[0], None)
                yield _executed(event, step.kept if step else event.execution.status in ("ok", "error"), workspace)
        elif isinstance(event, ExpertReplied) and event.step in asked:
            exchange = f"{_fenced(asked[event.step])}\n\n{_fenced(event.reply.output)}"
            yield _text(f"Expert {event.reply.expert}:\n\n{exchange}")
    if run and run.answer and run.evidence:
        answer = _fenced(run.answer) if "\n" in run.answer else run.answer
        yield _text(f"## Answer\n\n{answer}\n\nEvidence: {run.evidence} ({EVIDENCE_MEANS[run.evidence]}).")


def _winner(stored: StoredRun) -> int:
    given = (stored.run.answer, stored.run.evidence) if stored.run else None
    finished = (event for event in stored.events if isinstance(event, AttemptFinished))
    return next((event.attempt for event in finished if (event.answer, event.evidence) == given), 1)


def _executed(event: CodeExecuted, finished: bool, workspace: Workspace) -> _Cell:
    if not finished:
        return _text(f"This step was stopped ({event.execution.status}), so it is not run:\n\n{_fenced(event.code)}")
    return {**_code(event.code, event.execution.status != "ok"), "outputs": list(_outputs(event.execution, workspace))}


def _outputs(execution: Execution, workspace: Workspace) -> Iterator[dict[str, Any]]:
    for name, text in (("stdout", execution.stdout), ("stderr", execution.stderr)):
        if text:
            yield {"output_type": "stream", "name": name, "text": text}
    for name, version in execution.versions.items():
        if (kind := _PICTURES.get(Path(name).suffix)) and (path := find_version(workspace.folder.parent, version)):
            data = {kind: base64.b64encode(path.read_bytes()).decode(), "text/plain": name}
            yield {"output_type": "display_data", "data": data, "metadata": {}}


def _code(source: str, may_fail: bool) -> _Cell:
    """The tag lets Run All go on past an exception, as the run did."""
    metadata = {"tags": ["raises-exception"]} if may_fail or may_exit(source) else {}
    return {"cell_type": "code", "source": source, "metadata": metadata, "outputs": []}


def _text(source: str) -> _Cell:
    return {"cell_type": "markdown", "source": source, "metadata": {}}


def _fenced(text: str) -> str:
    fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", text))])
    return f"{fence}\n{text}\n{fence}"
