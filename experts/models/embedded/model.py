"""A model that runs on this machine: a private server in a child process, asked as any endpoint is."""

import asyncio
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from functools import cached_property
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from experts.models.embedded.llama_server import SLOTS
from experts.models.embedded.process import ModelProcess
from experts.models.embedded.sources import is_hub_name, on_disk, parameters, source_of
from experts.models.options import ModelOptions
from experts.models.protocol import Completion, ContextOverflowError, ImagesRefusedError, ModelError, Query

if TYPE_CHECKING:
    from experts.models.endpoint import EndpointModel

_FREE_TEXT_FROM = 1e9  # parameters
_NO_TIME_LIMIT = 7 * 24 * 3600  # a slow machine is no fault
_CROWDED = "Context size has been exceeded"  # llama.cpp's words when the calls under way have filled it between them


class EmbeddedModel:
    def __init__(self, spec: ModelOptions, notify: Callable[[str], None]) -> None:
        self.name = spec.name
        self._spec = spec
        self._source = source_of(spec.name)
        self._notify = notify
        self._start: asyncio.Task[tuple[ModelProcess, EndpointModel]] | None = None
        self._closing = AsyncExitStack()
        self._slots = asyncio.Semaphore(SLOTS)
        self._taking_slots = asyncio.Lock()

    @cached_property
    def guided(self) -> bool:
        return self._spec.guided or (parameters(self._source) or _FREE_TEXT_FROM) < _FREE_TEXT_FROM

    async def generate(self, query: Query, on_text: Callable[[str], None] | None = None) -> Completion:
        if any(message.images for message in query.messages):
            raise ImagesRefusedError(f"{self.name} can't take images. Declare a persona on a vision model.")
        try:
            return await self._ask(query, on_text, slots=1)
        except ContextOverflowError as error:
            if _CROWDED not in str(error):
                raise
        return await self._ask(query, on_text, slots=SLOTS)

    async def aclose(self) -> None:
        start, self._start = self._start, None
        if start:
            start.cancel()
            await asyncio.gather(start, return_exceptions=True)
        await self._closing.aclose()

    async def _ask(self, query: Query, on_text: Callable[[str], None] | None, slots: int) -> Completion:
        async with self._holding(slots):
            process, endpoint = await self._running()
            try:
                return await endpoint.generate(query, on_text)
            except ModelError as error:
                if type(error) is ModelError and not error.permanent:
                    await process.raise_if_dead()
                raise

    @asynccontextmanager
    async def _holding(self, slots: int) -> AsyncIterator[None]:
        async with AsyncExitStack() as held:
            async with self._taking_slots:  # or two calls that each want them all could wait for each other
                for _ in range(slots):
                    await held.enter_async_context(self._slots)
            yield

    async def _running(self) -> tuple[ModelProcess, "EndpointModel"]:
        start = self._start
        if not start or (start.done() and (start.cancelled() or start.exception() or not start.result()[0].running)):
            start = self._start = asyncio.create_task(self._launch())
        return await asyncio.shield(start)  # other calls wait for it too

    async def _launch(self) -> tuple[ModelProcess, "EndpointModel"]:
        if not is_installed():
            raise ModelError(f'{self.name} needs the `local` extra: pip install ".[local]".', permanent=True)
        await self._closing.aclose()
        process = ModelProcess(self._source)
        self._closing.push_async_callback(process.stop)
        address = await process.start(self._spec.context_tokens, self._notify)
        from experts.models.endpoint import EndpointModel

        options = replace(
            self._spec,
            base_url=f"{address}/v1",
            api_key=process.key,
            guided=self.guided,
            prices=(0, 0),
            timeout=_NO_TIME_LIMIT,
            retries=1,  # for a kept connection that the server has just closed
            request=_request(self._spec.request),
        )
        endpoint = EndpointModel(options, embedded=True)
        self._closing.push_async_callback(endpoint.aclose)
        return process, endpoint


def _request(asked: Mapping[str, Any]) -> dict[str, Any]:
    """The user's `[request]`, with thinking off unless it asks for some."""
    template = asked.get("chat_template_kwargs", {})
    if isinstance(template, Mapping):
        template = {"enable_thinking": asked.get("reasoning_effort") not in (None, "none", "off"), **template}
    # With counts in every piece, a reply that is stopped has exact usage too.
    return {"timings_per_token": True, **asked, "chat_template_kwargs": template}


def pending_download(name: str) -> str | None:
    """What the first call would fetch from the hub."""
    source = source_of(name)
    return source if is_installed() and is_hub_name(source) and not on_disk(source) else None


def is_installed() -> bool:
    return all(find_spec(package) for package in ("xllamacpp", "gguf", "huggingface_hub"))
