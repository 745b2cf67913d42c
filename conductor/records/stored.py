"""What the run store gives and takes. These need no database library, so they are quick to import."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Literal

from pydantic import BaseModel, Field

from conductor.errors import ConductorError, InputError
from conductor.records.events import AttemptFinished, Event, Notice
from conductor.records.run import Evidence, PendingCall, Request, Run, Status

LAST = "last"


class StoreError(ConductorError):
    """The store can't be read or written."""

    exit_status = 2

    def __init__(self, message: str, public: str = "its store of runs") -> None:
        super().__init__(message)
        self.public = public
        """What a service's client is told that the server can't use."""


class TakenOverError(StoreError):
    """The run is another process's now, so nothing more of ours is stored."""

    def __init__(self, run_id: str) -> None:
        super().__init__(f"Another process has taken run {run_id} over.")


class UnknownRunError(InputError):
    """No stored run has that id."""


class StillGoingError(InputError):
    def __init__(self, run_id: str) -> None:
        super().__init__(f"Run {run_id} is still going on.")


class RunSummary(BaseModel):
    """A line in a list of runs. The task and the answer are cut short."""

    id: str
    owner: str
    started: float
    task: str
    strategy: str
    model: str
    status: Status | Literal["queued", "running", "interrupted"]
    answer: str | None
    evidence: Evidence | None
    follows: str | None = None
    thread: str = ""
    """The id of the run that began its conversation, which may since have been deleted."""
    disputed: bool = False
    """Half of its attempts, or more, did not reach its answer."""

    @property
    def is_going(self) -> bool:
        return self.status in ("queued", "running")


class StoredRun(BaseModel):
    summary: RunSummary
    request: Request
    run: Run | None
    """None until it has ended."""
    events: list[Event]

    @property
    def winner(self) -> int:
        """The attempt whose answer was given."""
        if self.run and self.run.agreement and self.run.agreement.winner:
            return self.run.agreement.winner
        given = (self.run.answer, self.run.evidence) if self.run else None
        finished = (event for event in self.events if isinstance(event, AttemptFinished))
        return next((event.attempt for event in finished if (event.answer, event.evidence) == given), 1)


class Order(BaseModel):
    """A service's promise to carry a run out, with all that another process needs to keep it. The run's end ends it."""

    request: Request
    model: str = ""
    notices: list[Notice] = []
    decision: tuple[PendingCall, bool] | None = None
    experts: list[str] | None = None
    """The only ones that its owner may use."""
    after: int = 0
    """How many events the run had by then."""
    at: float = Field(default_factory=time.time)


@dataclass(eq=False)
class Hold:
    """One process's right to write one run."""

    run_id: str
    is_new: bool = False
    """Its id was just made, and it is about to be ordered."""
    for_order: bool = False
    """It is taken to carry out the run's order, and so needs there to be one."""
    job: int | None = None
    """The job of the shared queue that the order must still belong to."""
    order: Order | None = None
    takeover: int = 0
    """Rises with each holder, so that one which was only paused can't write over the next."""
    is_patient: bool = False
    """Its run waits for a store that fails, where others go on without it."""
    await_sandbox: Callable[[Exception], Awaitable[None]] | None = None
    """Given the sandbox's failure, it raises `SandboxIsBackError`, or returns if the run is to fail."""
    is_lost: bool = False
    on_lost: Callable[[], object] = lambda: None
    """Called from any thread."""
    is_marked: bool = False
    """The run's row names us."""
    released: asyncio.Event = field(default_factory=asyncio.Event)

    @property
    def finds_nothing(self) -> bool:
        """It is a worker's first on a new run that was given no files, so there are neither events nor a folder."""
        if not (self.job and self.takeover == 1 and self.order) or self.order.after:
            return False
        request = self.order.request
        return not (request.files or request.tests or request.follows)

    def lose(self) -> TakenOverError:
        self.is_lost = True
        self.on_lost()
        return TakenOverError(self.run_id)
