"""What a model is told of a task, in any dialect."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from conductor.answers.code_task import CodeTask, read_task
from conductor.answers.numbers import numbers_in
from conductor.dialects.edits import Editable
from conductor.dialects.prompts import prompt
from conductor.dialects.turn import Call
from conductor.records.run import Request
from experts.models.images import is_image
from experts.registry import Entry
from experts.text import Fence, shorten
from sandbox import Workspace


@dataclass(frozen=True)
class Briefing:
    task: str
    """With all else that the user gave."""
    roster: Sequence[Entry]
    interpreter: Entry
    """Where a bare program goes."""
    instructions: str = ""
    approach: str = "compute"
    """The name of the prompt that says how to go about it."""
    guided: bool = False
    """The model obeys patterns."""
    wants_code: bool = False
    has_files: bool = False
    code: CodeTask = field(default_factory=CodeTask)
    asked: str = ""
    """The user's own words."""
    editable: Callable[[], Editable] = Editable
    """The files as they are now."""
    nudges: bool = True
    unlisted: int = 0
    """How many experts are left off the roster."""
    has_long_text: bool = False
    images: tuple[Path, ...] = ()
    """Attached, for a model that takes them."""
    is_project: bool = False
    is_repair: bool = False
    """The tests fail, so an edit is put to them at once."""

    def offers(self, expert: str) -> bool:
        return any(entry.name == expert and entry.traits.built_in for entry in self.roster)

    def edits(self, fence: Fence, above: str) -> list[Call] | None:
        found = self.editable().instructions(fence, above) if self.offers("Files") else None
        return found if found is None else [Call("Files", instruction) for instruction in found]

    @property
    def runs_code(self) -> bool:
        return self.interpreter in self.roster

    @property
    def is_tried_on_examples(self) -> bool:
        """Among files, code is more often a means than the answer."""
        return self.code.wants_code and self.code.has_examples and self.runs_code and not self.has_files

    def system(self, text: str) -> str:
        return with_instructions(text, self.instructions)


def with_instructions(system: str, instructions: str | None) -> str:
    return f"{system}\n\n{prompt('instructions', instructions=instructions)}" if instructions else system


def brief(request: Request, workspace: Workspace, tests_said: str = "", project: str = "", sees: bool = False) -> str:
    """The task, with all else that the user gave."""
    parts = [
        prompt("background", background=request.background, task=request.task) if request.background else request.task
    ]
    if listing := project or workspace.describe():
        # Below a long preview, a small model has lost the question, and answers another about the same table.
        parts.insert(1 if project else 0, project or prompt("files", listing=listing))
        if not sees and any(map(is_image, workspace.files())):
            parts.append(prompt("images"))
    if request.follows and (fresh := workspace.state.fresh):
        parts.append(prompt("changed", names=shorten(", ".join(fresh), 500)))
    if tests_said:
        parts.append(tests_said)
    if request.tests or request.test_command:
        parts.append(prompt("changeable_tests" if request.edit_tests else "tests"))
    if request.namespace:
        parts.append(prompt("namespace"))
    if request.answer_schema is not None:
        parts.append(prompt("schema", schema=json.dumps(request.answer_schema, ensure_ascii=False)))
    return "\n\n".join(parts)


def code_task(request: Request) -> CodeTask:
    return read_task(request.task) if request.answer_schema is None else CodeTask()


def advice_for(task: str) -> str:
    """The prompt that follows a task, by its shape. Urged to a program, a small model writes one even for a poem."""
    figures = len({number.value for number in numbers_in(task[:20_000])}) or len(set(filter(str.isnumeric, task)))
    has_formula, is_question = any(sign in task for sign in "=^+\\"), "?" in task or "？" in task
    if has_formula and not is_question:
        return "prove_or_compute"
    return "compute" if figures > 2 or (is_question and (figures or has_formula)) else ""


def listed(roster: Sequence[Entry]) -> str:
    return "\n".join(f"- Expert {entry.name}: {entry.description}" for entry in roster) or "(none)"
