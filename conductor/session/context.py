"""One consultation, and the context that the expert gets for it."""

import time
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import Any

from conductor.records.events import ExpertCalled, ExpertReplied, is_from_code
from conductor.records.redaction import redact_values
from conductor.session.from_code import FromCode
from conductor.session.session import Session
from experts import Reply
from experts.memory.notes import Notebook
from experts.models import Message, Model
from experts.options import table_for
from experts.registry import Entry
from sandbox import Execution
from sandbox.languages import by_name

_UNKNOWN = "Not run again: the run was interrupted during this call, so it may or may not have taken effect."


async def consult(session: Session, step: str, entry: Entry, instruction: str, known: Reply | None = None) -> Reply:
    """Consult and record. A reply that is `known` already is recorded without consulting."""
    journal, traits = session.journal, entry.traits
    session.has_side_effects |= not (known or traits.pure or entry.expert is None)
    if done := journal.done(ExpertReplied, step):
        return done.reply
    instruction = journal.redact(instruction)  # an expert may store it, or send it on
    is_shared = traits.pure and not (traits.built_in or traits.runs_code) and session.workspace.is_as_it_began
    known = known or (session.shared.get((entry.name, instruction)) if is_shared else None)
    if not known and entry.has_side_effects and (refusal := await _hindrance(session, step, entry, instruction)):
        known = Reply(expert=entry.name, ok=False, output=refusal)
    journal.emit(ExpertCalled(step=step, expert=entry.name, instruction=instruction))
    if not known and entry.has_side_effects and not await journal.flush():
        known = Reply(expert=entry.name, ok=False, output="Not run: the call can't be recorded, as the store fails.")
    began = time.monotonic()
    context = _Context(session, step, entry)
    reply = known or await session.registry.consult(
        entry, instruction, context, lambda made: session.workspace.add(made)
    )
    reply = Reply.model_validate(redact_values(context.qualified(reply).model_dump(mode="json"), journal.secrets))
    if is_shared and reply.ok and not (context.has_asked or reply.files):
        session.shared[entry.name, instruction] = reply
    journal.emit(ExpertReplied(step=step, reply=reply, seconds=time.monotonic() - began))
    if entry.has_side_effects:
        await journal.flush()
    return reply


def experts_for(session: Session, step: str) -> FromCode:
    return FromCode(session, step, consult)


async def _hindrance(session: Session, step: str, entry: Entry, instruction: str) -> str | None:
    """Why a call with side effects is not to be made."""
    if session.journal.done(ExpertCalled, step):
        session.journal.warn(f"A call to Expert {entry.name} was interrupted, and is not made again. Check its effect.")
        return _UNKNOWN
    if entry.traits.needs_approval:
        return await session.approvals.refusal(session.journal, step, entry, instruction)
    return None


class _Context:
    def __init__(self, session: Session, step: str, entry: Entry) -> None:
        self._session = session
        self._expert = entry.name
        self._traits = entry.traits
        self._step = step
        self._steps = (f"{step}/{number}" for number in count(1))
        self._programs: list[FromCode] = []
        self.has_asked = False

    def qualified(self, reply: Reply) -> Reply:
        """With what only the run knows of the code's calls to experts."""
        # Its code has the steps that it draws on, which may have asked a model in an earlier turn.
        if self._traits.runs_code and (self._session.rests_on_a_model or "experts.ask(" in (reply.code or "")):
            reply = reply.model_copy(update={"code": None})
        made = sum((program.took_effect for program in self._programs), Counter[str]())
        if made and not reply.ok:
            calls = ", ".join(f"{count:,} to Expert {name}" for name, count in made.items())
            reply = reply.model_copy(
                update={"output": f"{reply.output}\nThese calls took effect, so don't make them again: {calls}."}
            )
        return reply

    def _experts(self, step: str) -> FromCode | None:
        if is_from_code(self._step):  # code that an expert runs for other code calls no further
            return None
        self._programs.append(experts_for(self._session, step))
        return self._programs[-1]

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
    def shared_notebook(self) -> Notebook | None:
        return self._session.notebook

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
        self.has_asked = True
        self._session.rests_on_a_model |= is_from_code(self._step)
        question = Message("user", prompt, tuple(self.files[name] for name in images))
        messages = [Message("system", system), question] if system else [question]
        reply = await self._session.ask(next(self._steps), self._expert, messages, pattern=pattern, model=model)
        return reply.text

    async def execute(self, code: str, *, timeout: float | None = None, language: str = "python") -> Execution:
        step, language = next(self._steps), by_name(language).name
        return await self._session.execute(step, self._expert, code, timeout, self._experts(step), language)

    async def execute_step(self, code: str) -> tuple[Execution, str]:
        return await self._session.execute_step(step := next(self._steps), self._expert, code, self._experts(step))
