"""What a model is told of a task, in any dialect."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from conductor.dialects.prompts import prompt
from conductor.records.run import Request
from experts.models.images import is_image
from experts.registry import Entry
from sandbox import Workspace

_ASKS_FOR_CODE = re.compile(
    r"(?:\A|[.:,\n] ?|please |you )implement\b"
    r"|\b(?:write|create|complete|fix|give)(?: me)? (?:(?:an?|some|the following|this) )?"
    r"(?:(?:python|short|simple|small|recursive|efficient) ){0,3}(?:function|class|method|script|program|code)\b",
    re.IGNORECASE,
)
_SOMETHING_TO_COMPUTE = re.compile(
    r"[\d$=^+]|\bhow (?:many|much|long|far|old)\b|\b(?:calculat|comput|count|sort|alphabetical|sum\b|solve|revers)",
    re.IGNORECASE,
)
_ASKS_FOR_WRITING = re.compile(r"\s*(?:please )?(?:write|compose|draft|translate|summari[sz]e|explain)\b[^$=]*", re.I)
_ASKS_FOR_A_VALUE = re.compile(r"[.!] (?:What|Which|How many|How much)\b[^.\n]{0,200}\?\s*\Z")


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

    @property
    def runs_code(self) -> bool:
        return self.interpreter in self.roster

    def system(self, text: str) -> str:
        return with_instructions(text, self.instructions)


def with_instructions(system: str, instructions: str | None) -> str:
    return f"{system}\n\n{prompt('instructions', instructions=instructions)}" if instructions else system


def brief(request: Request, workspace: Workspace) -> str:
    """The task, with all else that the user gave."""
    parts = [
        prompt("background", background=request.background, task=request.task) if request.background else request.task
    ]
    if listing := workspace.describe():
        parts.append(prompt("files", listing=listing))
        if any(map(is_image, workspace.files())):
            parts.append(prompt("images"))
    if request.tests:
        parts.append(prompt("tests"))
    if request.namespace:
        parts.append(prompt("namespace"))
    return "\n\n".join(parts)


def asks_for_code(task: str) -> bool:
    return bool(_ASKS_FOR_CODE.search(task)) and not _ASKS_FOR_A_VALUE.search(task)


def may_be_computed(task: str) -> bool:
    """Urged to write a program for a poem, a fact or a greeting, a small model tries to."""
    is_writing = _ASKS_FOR_WRITING.fullmatch(task) and "?" not in task
    return bool(_SOMETHING_TO_COMPUTE.search(task)) and not is_writing


def listed(roster: Sequence[Entry]) -> str:
    return "\n".join(f"- Expert {entry.name}: {entry.description}" for entry in roster) or "(none)"
