"""A model that runs on this machine with no key and no server, in a child process that cancelling can kill."""

import asyncio
import json
import sys
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import psutil

from experts.models.embedded_worker import is_hub_name, on_disk
from experts.models.protocol import Completion, ContextOverflowError, ImagesRefusedError, Message, ModelError

_HUB_NAMES = {"local": "Qwen/Qwen3-4B-Instruct-2507", "local:tiny": "HuggingFaceTB/SmolLM2-135M-Instruct"}
_MOST_GROWTH = 3
_ALTERNATIVES = (
    "You can use --model local:tiny (270 MB), --model local:FOLDER for a model on disk, "
    "or --model NAME --base-url URL for any OpenAI-compatible endpoint."
)


class EmbeddedModel:
    guided = True

    def __init__(self, name: str, notify: Callable[[str], None]) -> None:
        self.name = name
        self._source = _source(name)
        self._notify = notify
        self._process: asyncio.subprocess.Process | None = None
        self._first_size = 0
        self._one_at_a_time = asyncio.Lock()
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 - lives as long as the model

    async def complete(
        self, messages: Sequence[Message], *, max_tokens: int, stop: Sequence[str] = (), pattern: str | None = None
    ) -> Completion:
        if any(message.images for message in messages):
            raise ImagesRefusedError(f"{self.name} can't take images. Declare a persona on a vision model.")
        chat = [{"role": message.role, "content": message.content} for message in messages]
        async with self._one_at_a_time:
            try:
                reply = await self._exchange({"messages": chat, "max_tokens": max_tokens, "pattern": pattern})
                if self._has_outgrown_its_share():
                    await self._stop()
            except BaseException:
                await self._stop()
                raise
        if "overflow" in reply:
            raise ContextOverflowError(f"The text is too long for the context of {self.name}: {reply['overflow']}")
        if "error" in reply:
            raise ModelError(f"{self.name} failed: {reply['error']}")
        return Completion(**reply, cost=0)

    async def aclose(self) -> None:
        await self._stop()
        self._log.close()

    async def _exchange(self, request: dict[str, Any]) -> dict[str, Any]:
        process = self._process = self._process or await self._start()
        assert process.stdin and process.stdout
        process.stdin.write(json.dumps(request).encode() + b"\n")
        while line := await process.stdout.readline():
            reply: dict[str, Any] = json.loads(line)
            if "fatal" in reply:
                raise ModelError(f"{reply['fatal']} {_ALTERNATIVES}", permanent=True)
            if "progress" not in reply:
                return reply
            self._notify(reply["progress"])
        self._log.seek(0)
        last_words = self._log.read().decode(errors="replace").strip().rpartition("\n")[2][:300]
        raise ModelError(f"{self.name} stopped with status {await process.wait()}; is memory short? {last_words}")

    def _has_outgrown_its_share(self) -> bool:
        """On a CPU, mistral.rs never evicts from its prefix cache. Only a new process empties it."""
        assert self._process
        with suppress(psutil.Error):
            size = psutil.Process(self._process.pid).memory_info().rss
            self._first_size = self._first_size or size
            return size - self._first_size > min(_MOST_GROWTH * self._first_size, psutil.virtual_memory().total / 4)
        return False

    async def _start(self) -> asyncio.subprocess.Process:
        if not is_installed():
            raise ModelError(f'{self.name} needs the `local` extra: pip install ".[local]".', permanent=True)
        worker = Path(__file__).with_name("embedded_worker.py")
        return await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", worker, self._source),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=self._log,
            limit=2**24,
        )

    async def _stop(self) -> None:
        process, self._process = self._process, None
        if process:
            with suppress(ProcessLookupError):
                process.kill()
            await process.communicate()


def pending_download(name: str) -> str | None:
    """What the first call would fetch from the hub."""
    return _source(name) if is_installed() and not on_disk(_source(name)) and is_hub_name(_source(name)) else None


def _source(name: str) -> str:
    return _HUB_NAMES.get(name) or name.removeprefix("local:")


def is_installed() -> bool:
    return bool(find_spec("mistralrs") and find_spec("huggingface_hub"))
