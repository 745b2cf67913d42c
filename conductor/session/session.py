"""One run's way to the model, the sandbox and the experts. Each call is limited, counted, and recorded once."""

import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from conductor.records.events import CodeExecuted, ModelCalled
from conductor.records.journal import Journal
from conductor.records.run import Budget, Outcome, Request, Spend, Usage
from conductor.settings import Settings
from experts import ExpertError
from experts.models import Completion, Message, Model
from experts.protocol import StopRun
from experts.registry import Registry
from experts.text import without_reasoning
from sandbox import Execution, Limits, Sandbox, Workspace

CHARACTERS_PER_TOKEN = 4
_MORE_ROOM = 4
_BOUNDED_TEXT = r"[^\x00]{1,1900}"  # left alone, a small model may never stop


class CutOffError(ExpertError):
    """The model ran out of room twice."""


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
    has_model: bool = True
    best: Outcome = field(default_factory=lambda: Outcome("exhausted"))
    """What to keep if the run is cut short."""
    usage: Usage = field(default_factory=Usage)
    started: float = field(default_factory=time.monotonic)
    _tokens: int = 0
    _dollars: float = 0

    def __post_init__(self) -> None:
        for event in self.journal.events:
            if isinstance(event, ModelCalled):
                self._count(event, unreported=len(event.text))

    @property
    def budget(self) -> Budget:
        return self.request.budget or self.settings.budget

    @cached_property
    def limits(self) -> Limits:
        return self.workspace.fit(self.settings.limits)

    @property
    def plain(self) -> bool:
        """The paper's strategies add nothing of ours to the loop."""
        return self.request.strategy in ("paper", "paper-no-python")

    async def ask(
        self,
        step: str,
        asker: str,
        messages: Sequence[Message],
        *,
        stop: Sequence[str] = (),
        pattern: str | None = None,
        model: Model | None = None,
    ) -> str:
        """The model's whole reply, without its reasoning."""
        if done := self.journal.done(ModelCalled, step):
            return done.text
        model = model or self.get_model()
        pattern = pattern or _BOUNDED_TEXT
        sent = sum(len(message.content) for message in messages)
        for room in (self.settings.max_output_tokens, self.settings.max_output_tokens * _MORE_ROOM):
            self._check_budget()
            began = time.monotonic()
            completion = await model.complete(messages, max_tokens=room, stop=stop, pattern=pattern)
            event = ModelCalled(
                step=step,
                expert=asker,
                model=model.name,
                text=self.journal.redact(without_reasoning(completion.text)),
                cut_off=completion.cut_off,
                spend=_spend(completion),
                seconds=time.monotonic() - began,
            )
            self._count(event, unreported=sent + len(completion.text))
            self.journal.emit(event)
            self._warn_of_blind_spots(completion, sent)
            if not completion.cut_off:
                return event.text
        raise CutOffError(
            f"The model's reply was cut off, even with room for {room:,} tokens. Raise max_output_tokens, "
            "or the server's context size."
        )

    async def execute(self, step: str, asker: str, code: str, timeout: float | None = None) -> Execution:
        if done := self.journal.done(CodeExecuted, step):
            return done.execution
        limits = self.limits
        if timeout is not None:
            limits = Limits.model_validate({**limits.model_dump(), "timeout": timeout})
        sandbox = await self.get_sandbox()
        execution = await sandbox.run(self.journal.redact(code), limits=limits, workspace=self.workspace)
        self.journal.emit(CodeExecuted(step=step, expert=asker, code=code, execution=execution))
        return execution

    def _check_budget(self) -> None:
        budget = self.budget
        if budget.max_tokens and self._tokens >= budget.max_tokens:
            raise StopRun(f"The budget of {budget.max_tokens:,} tokens is spent.")
        if budget.max_cost and self._dollars >= budget.max_cost:
            raise StopRun(f"The budget of ${budget.max_cost:g} is spent.")

    def _count(self, event: ModelCalled, unreported: int) -> None:
        """Where the endpoint reports no usage, the budget goes by the `unreported` number of characters."""
        self.usage.add(event.spend)
        self.usage.by_expert.setdefault(event.expert, Spend()).add(event.spend)
        self._tokens += event.spend.total_tokens or unreported // CHARACTERS_PER_TOKEN
        self._dollars += event.spend.cost or 0

    def _warn_of_blind_spots(self, completion: Completion, sent: int) -> None:
        if completion.cost is None and self.budget.max_cost:
            self.journal.warn("The model's price is unknown, so max_cost can't hold. Set `prices`, or use max_tokens.")
        # Some servers leave cached tokens out of the count.
        read = (completion.prompt_tokens or 0) + completion.cached_tokens
        if read and sent > 2000 and read < sent / CHARACTERS_PER_TOKEN / 2:
            self.journal.warn(
                "The server counted far fewer prompt tokens than were sent, so it may be dropping messages. "
                "Raise its context size (Ollama: OLLAMA_CONTEXT_LENGTH), or set context_tokens."
            )


def _spend(completion: Completion) -> Spend:
    return Spend(
        calls=1,
        prompt_tokens=completion.prompt_tokens,
        completion_tokens=completion.completion_tokens,
        cached_tokens=completion.cached_tokens,
        cost=completion.cost,
    )
