"""Takes runs from the shared queue, and puts back those whose worker has fallen silent."""

import asyncio
import time
from contextlib import suppress
from functools import partial

from procrastinate import App, JobContext
from procrastinate.exceptions import ProcrastinateException
from procrastinate.jobs import Status

from conductor.records.shared.jobs import QUEUE, TASK
from conductor.records.shared.store import SharedStore
from conductor.records.stored import Hold, StillGoingError, StoreError, TakenOverError
from conductor.server.config import ServiceSettings
from conductor.server.refusals import log
from conductor.server.shared.connector import queue_at
from conductor.server.shared.news import News
from conductor.server.shared.text import Relay
from conductor.server.work.carrying import Carrier
from conductor.server.work.live import LiveRun

_BEATS_PER_TAKEOVER = 6
_POLL_SECONDS = 1
"""Procrastinate misses the news of a job that comes while it is looking for one."""
_SAVE_FILES_SECONDS = 2
_LAST_WORD_SECONDS = 3
_FORGOTTEN_SECONDS = 86_400
"""Procrastinate forgets a silent worker after this. One that was only paused then has to start again."""


class Worker:
    def __init__(self, store: SharedStore, config: ServiceSettings, news: News, carrier: Carrier) -> None:
        self._store, self._config, self._news, self._carrier = store, config, news, carrier
        self._beat = config.takeover_seconds / _BEATS_PER_TAKEOVER
        self._holds: set[Hold] = set()
        self._id: int | None = None
        self._quiet_until = 0.0
        self._taking: asyncio.Task[None] | None = None
        self._stopping = asyncio.Event()
        self._working = asyncio.create_task(self._work())

    def stop_taking(self) -> None:
        if not self._stopping.is_set():
            self._stopping.set()
            (self._taking or self._working).cancel()  # Procrastinate then waits for the jobs that it has

    async def hand_over(self) -> None:
        """Stop the runs that are left, unended, for other workers to go on with."""
        holds = list(self._holds)
        saving = [self._store.soon(hold.run_id, partial(self._store.let_go, hold)) for hold in holds]
        if saving:
            await asyncio.wait(map(asyncio.wrap_future, saving), timeout=_LAST_WORD_SECONDS)
        for hold in holds:
            hold.lose()

    async def aclose(self) -> None:
        """Once its runs have stopped."""
        await asyncio.wait([self._working], timeout=_LAST_WORD_SECONDS)
        self._working.cancel()  # the database is down, and our silence will tell the others
        await asyncio.wait([self._working])

    async def _work(self) -> None:
        await self._until_the_store_works()
        async with queue_at(self._store.database.address) as app:
            app.task(name=TASK, queue=QUEUE, pass_context=True)(self._carry_out)
            tending = asyncio.create_task(self._keep_tending(app))
            try:
                while not self._stopping.is_set():
                    await self._take_jobs(app)
                with suppress(StoreError):
                    await asyncio.to_thread(self._store.requeue, self._config.takeover_seconds)
            finally:
                tending.cancel()

    async def _until_the_store_works(self) -> None:
        said = ""
        while True:
            try:
                return await asyncio.to_thread(self._store.check)
            except StoreError as error:
                if said != (said := str(error)):
                    log.error("No run is taken until the store works. %s", error)
            await asyncio.sleep(1)

    async def _take_jobs(self, app: App) -> None:
        self._taking = asyncio.create_task(
            app.run_worker_async(
                queues=[QUEUE],
                concurrency=self._config.max_runs,
                delete_jobs="always",
                install_signal_handlers=False,
                update_heartbeat_interval=self._beat,
                fetch_job_polling_interval=_POLL_SECONDS,
                stalled_worker_timeout=_FORGOTTEN_SECONDS,
            )
        )
        # If we stop while the database is down, it fails when nobody waits for it any more.
        self._taking.add_done_callback(lambda task: task.cancelled() or task.exception())
        await asyncio.wait([self._taking])
        if not (self._taking.cancelled() or self._stopping.is_set()):
            error = self._taking.exception()
            log.error("The queue failed, and is opened again. %s", error and (error.__cause__ or error))
            await asyncio.sleep(1)

    async def _carry_out(self, context: JobContext, run_id: str) -> None:
        """If it ends with the run's order still there, the order gets a new job."""
        self._id = context.job.worker_id
        if before := self._store.holds.get(run_id):  # we have just accepted it, or had it before we were paused
            if before in self._holds:
                before.lose()
            await before.released.wait()
        self._holds.add(hold := Hold(run_id, for_order=True, job=context.job.id, is_patient=True))
        try:
            if not self._stopping.is_set():
                await self._run(hold)
        except (TakenOverError, StillGoingError):
            pass  # it was cancelled, or has another job
        except StoreError as error:
            log.error("Run %s goes back in the queue. %s", run_id, error)
        finally:
            self._holds.discard(hold)

    async def _run(self, hold: Hold) -> None:
        if not (accepted := await self._carrier.take_up(hold)):
            return
        live = LiveRun(accepted.request, "", self._config.keep_alive_seconds, True, accepted.events)
        live.announced, relay, loop = True, Relay(live, self._news), asyncio.get_running_loop()
        self._carrier.launch(live, accepted)
        hold.on_lost = lambda: loop.is_closed() or loop.call_soon_threadsafe(live.cancel)

        def hear(kind: str, details: str) -> None:
            if kind == "cancel":
                live.cancel()
            elif kind == "wants-text":
                relay.start_over()

        with self._news.of(hold.run_id, hear):
            while not live.task.done():
                if hold.is_lost:
                    live.cancel()
                if not (await asyncio.wait([live.task], timeout=_SAVE_FILES_SECONDS))[0]:
                    await self._save_files(hold)
        relay.stop()

    async def _save_files(self, hold: Hold) -> None:
        try:
            await asyncio.wrap_future(self._store.soon(hold.run_id, partial(self._store.save_files, hold)))
        except StoreError as error:
            if time.monotonic() > self._quiet_until:  # every run would say the same
                log.error("Run %s waits until its files can be stored. %s", hold.run_id, error)
                self._quiet_until = time.monotonic() + 60

    async def _keep_tending(self, app: App) -> None:
        trusting_from, is_failing = 0.0, False
        while True:
            began = time.monotonic()
            try:
                async with asyncio.timeout(self._config.takeover_seconds):
                    await self._tend(app, trusts_silence=began > trusting_from)
                if is_failing:
                    log.warning("The database works again.")
                is_failing = False
            except (StoreError, ProcrastinateException, TimeoutError) as error:
                if not is_failing:
                    log.error("Runs wait until the database works again. %s", error.__cause__ or error)
                # Nobody could beat meanwhile, so each gets the time to.
                is_failing, trusting_from = True, time.monotonic() + 3 * self._beat
            await asyncio.sleep(self._beat)

    async def _tend(self, app: App, trusts_silence: bool) -> None:
        jobs, seconds = app.job_manager, self._config.takeover_seconds
        await asyncio.to_thread(self._store.summaries, limit=1)  # unlike the queue's connector, this fails at once
        if self._stopping.is_set() and self._id is not None:  # Procrastinate beats no more while it drains
            await jobs.update_heartbeat(self._id)
        for job in await jobs.get_stalled_jobs(queue=QUEUE, seconds_since_heartbeat=seconds) if trusts_silence else ():
            if job.worker_id != self._id or job.worker_id is None:
                await jobs.finish_job(job, Status.ABORTED, delete_job=True)
        if requeued := await asyncio.to_thread(self._store.requeue, seconds):
            log.warning("These runs have lost their worker, and go on with another: %s", ", ".join(requeued))
