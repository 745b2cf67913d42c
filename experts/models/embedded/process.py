"""Starting, watching and ending the embedded model's process."""

import asyncio
import json
import os
import re
import secrets
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from experts.models.protocol import ModelError

# The same code as ours, even where that isn't installed, and nothing from the working directory.
_PROGRAM = """import sys
if sys.argv[1] not in sys.path:
    sys.path.insert(0, sys.argv[1])
from experts.models.embedded.worker import main
main()"""
_ALTERNATIVES = (
    "You can use --model local:small (6 GB) or local:tiny (270 MB), --model local:PATH for a folder or GGUF file, "
    "or --model NAME --base-url URL for any OpenAI-compatible endpoint."
)
_LOG_PREFIX = re.compile(r"^[\d.]+ E ")


class ModelProcess:
    def __init__(self, source: str) -> None:
        self.key = secrets.token_urlsafe(32)
        self._source = source
        self._process: asyncio.subprocess.Process | None = None
        self._log = tempfile.TemporaryFile("a+b")  # noqa: SIM115 - lives as long as the process

    @property
    def running(self) -> bool:
        return self._process is not None and self._process.returncode is None

    async def start(self, context: int | None, notify: Callable[[str], None]) -> str:
        """Its address, once the model is loaded."""
        process = self._process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-c", _PROGRAM, Path(__file__).parents[3]),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=self._log,
            env={"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1", **os.environ},  # half of a start is page faults
            start_new_session=True,  # Ctrl-C cancels a call, and must not unload the model
        )
        assert process.stdin and process.stdout
        process.stdin.write(json.dumps({"source": self._source, "key": self.key, "context": context}).encode() + b"\n")
        while line := await process.stdout.readline():
            report: dict[str, str] = json.loads(line)
            if "address" in report:
                return report["address"]
            if "fatal" in report:
                errors = [line for line in self._log_lines() if "error loading model" in line]
                cause = errors[0].partition("error loading model")[2].strip(": .") if errors else report["fatal"]
                raise ModelError(f"Can't get the model {self._source}: {cause}. {_ALTERNATIVES}", permanent=True)
            notify(report["progress"])
        await process.wait()
        raise self._death()

    async def raise_if_dead(self) -> None:
        """For after a failed call. Its connection breaks a moment before its exit is known."""
        assert self._process
        with suppress(TimeoutError):
            await asyncio.wait_for(self._process.wait(), 1)
            raise self._death()

    async def stop(self) -> None:
        if self._process:
            with suppress(ProcessLookupError):
                self._process.kill()
            assert self._process.stdin
            self._process.stdin.close()
            await self._process.wait()
        self._log.close()

    def _death(self) -> ModelError:
        assert self._process
        status = self._process.returncode
        hints = {-9: "It was killed; is memory short?", -4: "This CPU lacks instructions that the runtime needs."}
        cause = hints.get(status or 0) or "".join(self._log_lines()[-1:])
        return ModelError(f"The process of {self._source} stopped with status {status}. {cause}".strip())

    def _log_lines(self) -> list[str]:
        if self._log.closed:
            return []
        self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - 10_000))
        lines = self._log.read().decode(errors="replace").replace(self.key, "[key]").splitlines()
        return [_LOG_PREFIX.sub("", line)[:300] for line in lines if line.strip()]
