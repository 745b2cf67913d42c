"""One attempt's way to the model, the sandbox and the experts. Each call is limited, counted, and recorded once."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from conductor.answers.sameness import Comparer
from conductor.records.events import AnswerChecked, CodeExecuted, ModelCalled
from conductor.records.journal import Journal
from conductor.records.run import Budget, Request, Spend
from conductor.session.approval import Approvals
from conductor.session.blind_spots import ContextWatch, blind_spots, characters
from conductor.session.interpreters import Interpreters
from conductor.session.outcome import Outcome
from conductor.session.project import Project
from conductor.session.spending import Spending
from conductor.settings import Settings
from experts import ExpertError, Reply
from experts.memory.notes import Notebook
from experts.models import Completion, ContextOverflowError, Message, Model, Query, Tool, ToolCall
from experts.models.profiles import REASONING_ROOM, Profile, profile_of
from experts.registry import Entry, Registry
from experts.text import shorten, without_reasoning
from sandbox import Execution, Limits, Sandbox, Workspace
from sandbox.calls import Experts

_MORE_ROOM = 4
_SHORTEST_BACKGROUND = 400
_BOUNDED_TEXT = r"[^\x00]{1,1900}"  # left alone, a guided model may never stop


class CutOffError(ExpertError):
    """The model ran out of room, and no more is to be had."""


@dataclass
class Learned:
    """What a model has shown of itself. It outlasts the run."""

    reasons: bool = False
    wants_tools: bool = False


@dataclass
class Session:
    request: Request
    settings: Settings
    journal: Journal
    registry: Registry
    workspace: Workspace
    folder: Path
    get_model: Callable[[], Model]
    get_sandbox: Callable[[], Awaitable[Sandbox]]
    comparer: Comparer
    tests_before: AnswerChecked | None = None
    """How the user's tests went before any change."""
    project: Project | None = None
    has_model: bool = True
    repairs: bool = True
    """Whether an expert that writes a program may spend more calls on mending it."""
    keeps_variables: bool = False
    temperature: float | None = None
    seed: int | None = None
    background_room: int | None = None
    has_side_effects: bool = False
    """It has called an expert that isn't pure, which no other attempt may do again."""
    rests_on_a_model: bool = False
    """Its code has consulted one, so nothing that the code prints is sure to be computed."""
    admits: Callable[[Entry], bool] = lambda entry: True
    approvals: Approvals = field(default_factory=Approvals)
    notebook: Notebook | None = None
    """The lasting notes, where several machines share them."""
    shared: dict[tuple[str, str], Reply] = field(default_factory=dict)
    """The replies of pure experts, for all the run's attempts."""
    recorded: dict[tuple[str, str], list[Reply]] | None = None
    """In a rerun, what the code's calls were answered with."""
    learned: Learned = field(default_factory=Learned)
    best: Outcome = field(default_factory=lambda: Outcome("exhausted"))
    """What to keep if it is cut short."""
    spending: Spending = field(default_factory=Spending)
    interpreters: Interpreters = field(default_factory=Interpreters)
    context_watch: ContextWatch = field(default_factory=ContextWatch)
    started: float = field(default_factory=time.monotonic)

    @property
    def budget(self) -> Budget:
        return self.request.budget or self.settings.budget

    @property
    def profile(self) -> Profile:
        return profile_of(self.get_model().name, self.settings.profile)

    @property
    def is_repair(self) -> bool:
        """Attached code fails the user's tests."""
        before = self.tests_before
        return bool(
            self.project and before and before.code and not before.passed and self.request.answer_schema is None
        )

    @cached_property
    def limits(self) -> Limits:
        return self.workspace.fit(self.settings.limits)

    async def ask(
        self,
        step: str,
        asker: str,
        messages: Sequence[Message],
        *,
        stop: Sequence[str] = (),
        pattern: str | None = None,
        tools: Sequence[Tool] = (),
        model: Model | None = None,
    ) -> Completion:
        """The model's whole reply, without its reasoning."""
        event = self.journal.done(ModelCalled, step)
        room = self._room(model)
        query = Query(messages, room, stop, pattern or _BOUNDED_TEXT, tools, self.temperature, self.seed)
        event = event or await self._fitted_call(step, asker, query, model or self.get_model())
        fixed_room = self.settings.request.keys() & {"max_tokens", "max_completion_tokens"}
        if event.cut_off and fixed_room and not model:
            raise CutOffError(f"The model's reply was cut off. Raise {min(fixed_room)} in [request].")
        if event.cut_off:
            self.learned.reasons |= not (model or event.text or event.tool_calls)  # it all went on reasoning
            query = replace(query, max_tokens=max(self._room(model), min(room * _MORE_ROOM, 2 * REASONING_ROOM), room))
            event = await self._fitted_call(step, asker, query, model or self.get_model())
        if event.cut_off:
            raise CutOffError(
                f"The model's reply was cut off, even with room for {query.max_tokens:,} tokens. "
                "Raise max_output_tokens, or the server's context size."
            )
        written = event.spend.completion_tokens
        return Completion(event.text, completion_tokens=written, tool_calls=event.tool_calls, looped=event.looped)

    def _room(self, model: Model | None) -> int:
        reasons = profile_of(model.name).reasons if model else self.profile.reasons or self.learned.reasons
        is_set = "max_output_tokens" in self.settings.model_fields_set
        return REASONING_ROOM if reasons and not is_set else self.settings.max_output_tokens

    async def execute(
        self,
        step: str,
        asker: str,
        code: str,
        timeout: float | None = None,
        experts: Experts | None = None,
        language: str = "python",
    ) -> Execution:
        if done := self.journal.done(CodeExecuted, step):
            return done.execution
        sandbox, limits = await self.get_sandbox(), self._limited_to(timeout)
        found = self.workspace.number
        execution = await sandbox.run(
            self.journal.redact(code),
            limits=limits,
            workspace=self.workspace,
            experts=experts,
            language=language,
            keeps_products=False,
        )
        self._executed(
            CodeExecuted(step=step, expert=asker, code=code, language=language, execution=execution, snapshot=found)
        )
        return execution

    async def execute_step(
        self, step: str, asker: str, code: str, experts: Experts | None = None
    ) -> tuple[Execution, str]:
        """Run `code` among the attempt's variables. Also returns a program that does the same by itself."""
        if not self.keeps_variables:
            return await self.execute(step, asker, code, experts=experts), code
        key, history = f"{self.request.id} {step}", self.workspace.history
        if done := self.journal.done(CodeExecuted, step):
            execution = done.execution
        else:
            interpreter = self.interpreters.open(await self.get_sandbox(), self.workspace, self.limits)
            execution = await interpreter.run(self.journal.redact(code), key=key, experts=experts)
            found = history.steps[-1].found if history.steps else None
            self._executed(CodeExecuted(step=step, expert=asker, code=code, execution=execution, snapshot=found))
        return execution, code if (number := history.find(key)) is None else history.script(number)

    async def finish_files(self) -> None:
        """Close the archives and the like that the steps left open, before anyone relies on them."""
        interpreter = self.interpreters.find(self.workspace)
        if interpreter and (execution := await interpreter.finish_files()) and execution.status != "ok":
            cause = execution.stderr.strip().rpartition("\n")[2] or execution.status
            self.journal.warn(f"A file that the code left open could not be finished, and may be broken: {cause}")

    async def store_variables(self, workspace: Workspace) -> None:
        """For the next turn."""
        try:
            if workspace.variables.saved and self.journal.is_stored:
                await asyncio.to_thread(workspace.variables.publish)
        except OSError as error:
            self.journal.warn(f"The variables could not be stored for a follow-up: {error.strerror or error}.")

    def _executed(self, event: CodeExecuted) -> None:
        self.journal.emit(event)
        for warning in filter(None, [event.execution.lost, event.execution.warning]):
            self.journal.warn(warning)

    async def _fitted_call(self, step: str, asker: str, query: Query, model: Model) -> ModelCalled:
        """Where the earlier turns are much of a prompt that doesn't fit, they give way."""
        whole = self.request.background
        while True:
            shown = shorten(whole, self.background_room or len(whole))
            messages = [replace(each, content=each.content.replace(whole, shown)) for each in query.messages]
            try:
                return await self._call(step, asker, replace(query, messages=messages), model)
            except ContextOverflowError:
                is_there = any(whole in each.content for each in query.messages)
                if not is_there or len(shown) <= max(_SHORTEST_BACKGROUND, characters(messages) // 4):
                    raise
                self.background_room = len(shown) // 2
                self.journal.warn("The earlier turns were shortened to fit the model's context. The task is whole.")

    async def _call(self, step: str, asker: str, query: Query, model: Model) -> ModelCalled:
        self.spending.require_room(self.budget)
        self.context_watch.require_fit(query)
        began, redact = time.monotonic(), self.journal.redact
        with self.journal.writing(step, asker) as on_text:
            completion = await model.generate(query, on_text)
        event = ModelCalled(
            step=step,
            expert=asker,
            model=model.name,
            text=redact(without_reasoning(completion.text)),
            cut_off=completion.cut_off,
            spend=_spend(completion),
            seconds=time.monotonic() - began,
            tool_calls=tuple(
                ToolCall(redact(call.id), redact(call.name), redact(call.arguments), redact(call.extra))
                for call in completion.tool_calls
            ),
            looped=completion.looped,
        )
        self.spending.count(event, characters=characters(query.messages) + len(completion.text))
        if self.context_watch.dropped_messages(query, completion):
            self.context_watch.require_fit(query)  # a reply to a history with holes is not used, nor kept for a resume
        self.journal.emit(event)
        for warning in blind_spots(query, completion, self.budget):
            self.journal.warn(warning)
        return event

    def _limited_to(self, timeout: float | None) -> Limits:
        return self.limits if timeout is None else Limits(**{**self.limits.model_dump(), "timeout": timeout})


def _spend(completion: Completion) -> Spend:
    return Spend(
        calls=1,
        prompt_tokens=completion.prompt_tokens,
        completion_tokens=completion.completion_tokens,
        cached_tokens=completion.cached_tokens,
        cost=completion.cost,
    )
