"""One consultation, and the context that the expert gets for it."""

import time
from collections.abc import Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import Any

from conductor.records.events import ExpertCalled, ExpertReplied
from conductor.session.session import Session
from experts import Reply
from experts.models import Message, Model
from experts.options import table_for
from experts.registry import Entry
from sandbox import Execution


async def consult(session: Session, step: str, entry: Entry, instruction: str, known: Reply | None = None) -> Reply:
    """Consult and record. A reply that is `known` already is recorded without consulting."""
    if done := session.journal.done(ExpertReplied, step):
        return done.reply
    instruction = session.journal.redact(instruction)  # an expert may store it, or send it on
    session.journal.emit(ExpertCalled(step=step, expert=entry.name, instruction=instruction))
    began = time.monotonic()
    context = _Context(session, step, entry)
    reply = known or await session.registry.consult(
        entry, instruction, context, lambda made: session.workspace.add(made)
    )
    redact = session.journal.redact
    reply = Reply(**{name: redact(part) if isinstance(part, str) else part for name, part in reply})
    if reply.submission:
        reply.submission = reply.submission.model_validate_json(redact(reply.submission.model_dump_json()))
    session.journal.emit(ExpertReplied(step=step, reply=reply, seconds=time.monotonic() - began))
    return reply


class _Context:
    def __init__(self, session: Session, step: str, entry: Entry) -> None:
        self._session = session
        self._expert = entry.name
        self._traits = entry.traits
        self._steps = (f"{step}/{number}" for number in count(1))

    @property
    def options(self) -> Mapping[str, Any]:
        no_added_calls = {"repairs": 0} if self._traits.runs_code and not self._session.repairs else {}
        return {**table_for(self._expert, self._session.settings.options), **no_added_calls}

    @property
    def files(self) -> Mapping[str, Path]:
        return self._session.workspace.named_files()

    @property
    def file_listing(self) -> str:
        return self._session.workspace.describe()

    @property
    def run_folder(self) -> Path:
        self._session.folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        return self._session.folder

    @property
    def home(self) -> Path:
        home, owner = self._session.settings.home, self._session.request.owner
        return home / "owners" / owner if owner else home

    @property
    def namespace(self) -> str | None:
        return self._session.request.namespace

    @property
    def has_model(self) -> bool:
        return self._session.has_model

    async def ask(
        self,
        prompt: str,
        *,
        system: str | None = None,
        images: Sequence[str] = (),
        pattern: str | None = None,
        model: Model | None = None,
    ) -> str:
        question = Message("user", prompt, tuple(self.files[name] for name in images))
        messages = [Message("system", system), question] if system else [question]
        reply = await self._session.ask(next(self._steps), self._expert, messages, pattern=pattern, model=model)
        return reply.text

    async def execute(self, code: str, *, timeout: float | None = None) -> Execution:
        return await self._session.execute(next(self._steps), self._expert, code, timeout)

    async def execute_step(self, code: str) -> tuple[Execution, str]:
        return await self._session.execute_step(next(self._steps), self._expert, code)
