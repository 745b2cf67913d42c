"""A batch's tasks on a Dask cluster. The results file stays here, and each worker uses its own keys."""

import asyncio
import logging
from collections.abc import Iterable
from concurrent.futures import CancelledError as DaskCancelledError
from contextlib import suppress
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit
from uuid import uuid4

from distributed import Client, KilledWorker

from conductor.errors import ConductorError, InputError, UnreachableError
from conductor.evals import cluster_worker
from conductor.evals.cluster_worker import Brief, Refusal
from conductor.evals.results import VARIANT_SETTINGS
from conductor.evals.solver import Attempt, Job, failure
from conductor.records.run import Budget, Strategy
from conductor.settings import Settings
from conductor.terminal import say

# Named one by one, so that a new setting stays at home until someone has decided that it holds no secret.
_TRAVELS = {
    *("model", "temperature", "max_output_tokens", "context_tokens", "model_timeout", "retries", "guided", "prices"),
    *("self_check", "allowed_experts", "expert_timeout", "namespace", "store", "sandbox", "limits"),
    *Budget.model_fields,
    *VARIANT_SETTINGS,
}
_STAYS = ("personas", "mcp_servers", "options", "request")
_CONNECT_SECONDS = 15
_CLOSE_SECONDS = 60


class Cluster:
    def __init__(self, address: str, settings: Settings, concurrency: int, wait: float) -> None:
        if not settings.model:
            raise InputError("With --scheduler, name the model with --model, so that every worker uses the same one.")
        self._address, self._settings, self._concurrency = address, settings, concurrency
        self._wait = wait
        self._client: Any = None

    async def prepare(self, strategies: Iterable[Strategy]) -> None:
        self._brief = replace(brief_for(self._settings, strategies), wait=self._wait)
        if at_home := [name for name in _STAYS if getattr(self._settings, name)]:
            say(f"These settings don't travel, so each worker uses its own: {', '.join(at_home)}.")
        try:
            self._client = await Client(
                self._address, asynchronous=True, timeout=_CONNECT_SECONDS, set_as_default=False
            )
        except ValueError as error:
            raise InputError(f"Can't read --scheduler {self._address}: {error}. Write tcp://HOST:PORT.") from None
        except (OSError, RuntimeError) as error:
            raise UnreachableError(f"Can't reach the scheduler at {self._address}: {error}") from None
        if not await self._client.nthreads():
            say("Waiting for a worker to join the cluster.")
            await self._client.wait_for_workers(1)
        try:
            await self._client.register_plugin(cluster_worker.Closer())
        except Exception as error:
            raise UnreachableError(
                f"The cluster can't run our code ({error!r}). Install this release of metaconductor, with its "
                "`cluster` extra, on the scheduler and on every worker."
            ) from None
        threads = await self._client.nthreads()
        say(f"Workers: {len(threads)}. Tasks at once: {min(self._concurrency, sum(threads.values()))}.")

    async def solve(self, job: Job) -> Attempt:
        try:
            future = self._client.submit(cluster_worker.solve, self._brief, job, key=f"conductor-{uuid4().hex}")
            result: Attempt | Refusal = await future
        except KilledWorker:
            return Attempt(failure("Every worker that took this task died.", job.grader))
        except (Exception, DaskCancelledError) as error:
            raise UnreachableError(f"The cluster at {self._address} failed: {error}") from None
        if isinstance(result, Refusal):
            refusal = ConductorError(f"On the worker {result.host}: {result.message}")
            refusal.exit_status = result.exit_status
            raise refusal
        return result

    async def aclose(self) -> None:
        if self._client is None:
            return
        # Closing in the middle of a reconnection logs a traceback, which would bury our own message.
        logging.getLogger("distributed.client").setLevel(logging.CRITICAL)
        with suppress(Exception):  # workers that we can't tell close by themselves, once idle
            if self._client.status == "running":
                closing = self._client.run(cluster_worker.close, self._brief.batch, on_error="ignore")
                await asyncio.wait_for(closing, _CLOSE_SECONDS)
        await self._client.close()


def brief_for(settings: Settings, strategies: Iterable[Strategy]) -> Brief:
    """Only what the user has set travels, so a worker's own settings decide the rest."""
    chosen = settings.model_dump(mode="json", include=_TRAVELS & settings.model_fields_set)
    url = settings.base_url or ""
    parts = urlsplit(url)
    withheld = "@" in parts.netloc or bool(parts.query or parts.fragment) or any(s in url for s in settings.secrets())
    if url and not withheld and "base_url" in settings.model_fields_set:
        chosen["base_url"] = url
    return Brief(
        uuid4().hex, chosen, tuple(strategies), needs_url=bool(url), spare_url=None if withheld else url or None
    )
