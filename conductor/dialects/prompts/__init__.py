"""The conductor's prompts, kept as text files."""

import re

from conductor.session import Session
from experts.models import Message
from experts.models.images import is_image
from experts.prompts import fill
from experts.registry import Entry

_NOT_IN_THE_PAPER = {"paper": {"Calculator", "Memory"}, "paper-no-python": {"Calculator", "Memory", "Python"}}


def prompt(name: str, /, **values: object) -> str:
    return fill(__name__, name, **values)


ERROR_MESSAGE = prompt("reminder")
LAST_ROUND_NOTICE = prompt("last_round")


def t_init(session: Session) -> list[Message]:
    """The history's start. What is the same for every task comes first, where a prefix cache can keep it."""
    entries = roster(session)
    lines = "\n".join(f"- Expert {entry.name}: {entry.description}" for entry in entries) or "(none)"
    task = Message("user", brief(session))
    if session.plain:
        return [Message("system", prompt("paper", format=prompt("format"), roster=lines)), task]
    if session.get_model().guided:
        short_lines = re.sub(r"(?<=[a-z]\.) .*", "", lines)
        return [Message("system", prompt("compact", roster=short_lines)), *_examples(entries), task]
    return [Message("system", prompt("conductor", format=prompt("format"), roster=lines)), task]


def roster(session: Session) -> list[Entry]:
    hidden = _NOT_IN_THE_PAPER.get(session.request.strategy or "", set())
    return [entry for entry in session.registry.entries if entry.expert and entry.name not in hidden]


def brief(session: Session) -> str:
    """The task, with all else that the user gave."""
    request = session.request
    parts = [
        prompt("background", background=request.background, task=request.task) if request.background else request.task
    ]
    if listing := session.workspace.describe():
        parts.append(prompt("files", listing=listing))
        if any(map(is_image, session.workspace.files())):
            parts.append(prompt("images"))
    if request.tests:
        parts.append(prompt("tests"))
    if request.namespace:
        parts.append(prompt("namespace"))
    return "\n\n".join(parts)


def _examples(entries: list[Entry]) -> list[Message]:
    """Worked examples as turns of the chat, leaving out those that call an expert which isn't there."""
    names = {"Writer", *(entry.name for entry in entries)}
    examples = [
        text for text in prompt("examples").split("\n===\n") if names >= set(re.findall(r"Expert (\w+):", text))
    ]
    turns = [turn for example in examples for turn in example.split("\n---\n")]
    return [Message("assistant" if index % 2 else "user", turn) for index, turn in enumerate(turns)]
