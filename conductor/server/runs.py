"""Starts, reads and ends runs, each on behalf of its owner."""

import asyncio
import shutil
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from conductor.engine import Engine
from conductor.errors import InputError
from conductor.records.events import Event, RunFinished, RunStarted, TextWritten
from conductor.records.journal import Journal
from conductor.records.run import Budget, Request, Run
from conductor.records.store import UnknownRunError
from conductor.server import files
from conductor.server.admission import Admission
from conductor.server.config import ServiceSettings
from conductor.server.live import LiveRun, state_of
from conductor.server.metrics import Metrics
from conductor.server.refusals import Refusal, as_refusal
from conductor.server.schemas import RunLine, RunState, Task
from sandbox import Workspace

_UNSTORED_SECONDS = 60
_POLL_SECONDS = 0.5
_MOST_ATTEMPTS_UNLESS_SET = 5


def capped(wanted: Mapping[str, Any], ours: Mapping[str, Any]) -> dict[str, Any]:
    """The server's limits, with those that a request lowered."""
    lowered = {name: value for name, value in wanted.items() if name in ours and value is not None}
    for name, value in lowered.items():
        if ours[name] is not None and value > ours[name]:
            raise Refusal(400, "limit_exceeded", f"{name} can be at most {ours[name]:g} on this server.", name)
    return {**ours, **lowered}


class Runs:
    def __init__(
        self,
        engine: Engine,
        config: ServiceSettings,
        admission: Admission,
        metrics: Metrics,
        watch: Callable[[asyncio.Task[Any]], None],
    ) -> None:
        self._engine, self._store = engine, engine.store
        self._config = config
        self._admission = admission
        self._metrics = metrics
        self._watch = watch
        self._live: dict[str, LiveRun] = {}

    def start(self, owner: str, task: Task) -> LiveRun:
        settings = self._engine.settings
        if task.follows:
            self._require_followable(owner, task.follows)
        capped(dict(task), {"attempts": self._config.max_attempts or settings.attempts or _MOST_ATTEMPTS_UNLESS_SET})
        request = Request(
            task=self._engine.redact(task.task),
            strategy=task.strategy or settings.strategy,
            budget=Budget(**capped(dict(task), dict(settings.budget))),
            owner=owner,
            **task.model_dump(include={"background", "check", "self_check", "attempts", "follows", "namespace"}),
        )
        live = LiveRun(request, self._config.keep_alive_seconds, settings.store)
        live.task = self._admission.spawn(owner, lambda: self._solve(live, task))
        live.queued = self._admission.queued > 0
        live.task.add_done_callback(lambda _: self._end(live))
        self._watch(live.task)
        self._live[request.id] = live
        return live

    def state(self, owner: str, run_id: str) -> RunState:
        if live := self._find(owner, run_id):
            return live.state()
        stored = self._store.load(run_id, owner)
        return state_of(stored.request, stored.events, stored.summary.status, stored.summary.started, True)

    def lines(self, owner: str, limit: int, offset: int) -> list[RunLine]:
        """The newest first, which are those that have not started."""
        keeps = self._engine.settings.store
        mine = [live for live in reversed(self._live.values()) if live.request.owner == owner]
        unstored = [live.state() for live in mine if not (keeps and live.events)]
        lines = [
            RunLine(**dict(state) | {"task": state.task[:300], "answer": state.answer and state.answer[:300]})
            for state in unstored[offset : offset + limit]
        ]
        stored = self._store.summaries(owner, limit - len(lines), max(0, offset - len(unstored)))
        return lines + [RunLine(**dict(summary)) for summary in stored]

    async def events(self, owner: str, run_id: str, after: int = 0) -> AsyncIterator[Event | None]:
        """Those past number `after`, until the run ends. None stands for a quiet while."""
        if live := self._find(owner, run_id):
            async for event in live.follow(after):
                yield event
            return
        with suppress(UnknownRunError):  # it may be deleted meanwhile
            while True:  # another process, such as `conductor solve`, may be working on it
                stored = self._store.load(run_id, owner)
                for event in stored.events[after:]:
                    after = event.seq
                    yield event
                if stored.summary.status != "running":
                    return
                yield None
                await asyncio.sleep(_POLL_SECONDS)

    async def events_and_text(self, owner: str, run_id: str, after: int) -> AsyncIterator[Event | TextWritten | None]:
        """Like `events`, and with the text of replies that this process is writing."""
        if live := self._find(owner, run_id):
            async for burst in live.follow_with_text(after):
                for item in burst:
                    yield item
                if not burst:
                    yield None
        else:
            async for event in self.events(owner, run_id, after):
                yield event

    def has_more(self, owner: str, run_id: str, after: int) -> bool:
        if live := self._find(owner, run_id):
            return not live.ended or after < len(live.events)
        stored = self._store.load(run_id, owner)
        return stored.summary.status == "running" or after < len(stored.events)

    async def cancel(self, owner: str, run_id: str) -> RunState:
        """Returns once all has stopped. A run that has ended stays as it is."""
        if live := self._find(owner, run_id):
            live.announced = True
            live.cancel()
            async for _ in live.follow():
                pass
            return live.state()
        state = self.state(owner, run_id)
        if state.status == "running":
            raise Refusal(409, "run_elsewhere", "Another process is working on this run. Stop it there.")
        return state

    async def delete(self, owner: str, run_id: str) -> None:
        await self.cancel(owner, run_id)
        if not self._live.pop(run_id, None):
            self._store.delete(run_id, owner)

    def outputs(self, owner: str, run_id: str) -> dict[str, Path]:
        """The files that its code made or changed."""
        if not self._find(owner, run_id):
            self._store.summary(run_id, owner)
        return Workspace(self._store.folder(run_id) / "files").outputs()

    def _find(self, owner: str, run_id: str) -> LiveRun | None:
        live = self._live.get(run_id)
        return live if live and live.request.owner == owner else None

    def _require_followable(self, owner: str, run_id: str) -> None:
        if (live := self._find(owner, run_id)) and not live.ended:
            raise Refusal(409, "run_not_ended", "The run to follow has not ended yet.", "follows")
        uploads = self._store.folder(run_id).parent
        if not all(path.is_relative_to(uploads) for path in self._store.load(run_id, owner).request.files):
            raise InputError("That run was given files on the server's disk. Follow it up with `conductor solve`.")

    async def _solve(self, live: LiveRun, task: Task) -> Run:
        request = live.request
        if task.files or task.tests is not None:
            self._store.folder(request.id).mkdir(parents=True, mode=0o700)
            # Named by the run, as a follow-up starts with a copy of the earlier run's folder.
            given = self._store.folder(request.id) / f"given-{request.id}"
            request.files = files.save(task.files, given / "files")
            if task.tests is not None:
                (request.tests,) = files.save([files.Upload(name="test_task.py", text=task.tests)], given)

        def listen(event: Event) -> None:
            self._metrics.observe(event)
            live.add(event)

        return await self._engine.solve(request, listen, live.write)

    def _end(self, live: LiveRun) -> None:
        run_id, keeps = live.request.id, self._engine.settings.store
        try:
            if not (keeps and live.events):
                shutil.rmtree(self._store.folder(run_id), ignore_errors=True)
            if not live.events and (live.announced or live.task.cancelled()):
                self._record_false_start(live)
        finally:
            live.end()
            if keeps or not live.events:
                del self._live[run_id]
            else:
                asyncio.get_running_loop().call_later(_UNSTORED_SECONDS, self._live.pop, run_id, None)

    def _record_false_start(self, live: LiveRun) -> None:
        """The engine knows nothing of a run that was cancelled in the queue, or refused when its turn came."""
        request, settings = live.request.model_copy(update={"files": [], "tests": None}), self._engine.settings
        error = None if live.task.cancelled() else live.task.exception()
        run = Run(
            id=request.id,
            task=request.task,
            strategy=request.strategy or settings.strategy,
            model=settings.model or "local",
            status="failed" if error else "cancelled",
            reason=as_refusal(error).detail if error else "It was cancelled before it started.",
            stored=settings.store,
        )
        store = self._store if settings.store else None
        journal = Journal(request.id, store, [live.add, self._metrics.observe], self._engine.secrets)
        journal.emit(RunStarted(request=request, model=run.model))
        journal.emit(RunFinished(run=run))
