"""Finds the expert that a name means, and turns whatever it does into a reply."""

import asyncio
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from experts.function import as_expert, call_expert
from experts.models import ContextOverflowError, ImagesRefusedError, ModelError
from experts.persona import Persona
from experts.protocol import Context, Expert, ExpertError, Output, Reply, StopRun
from sandbox import SandboxError, SandboxUnavailableError

_VALID_NAME = re.compile(r"[^\W_][\w .+#/&'-]{0,59}")
_REPEAT_MARK = re.compile(r"(?:[ #]*\d+| ?\([^()]*\)| (?:again|i{2,3}|interpreter))+$")


@dataclass(frozen=True)
class Entry:
    name: str
    description: str = ""
    expert: Expert | None = None
    problem: str | None = None
    """Why it is unavailable."""


class Registry:
    def __init__(self, timeout: float = 600, report: Callable[[str], None] = lambda problem: None) -> None:
        self._entries: dict[str, Entry] = {}
        self._timeout = timeout
        self._report = report

    @property
    def entries(self) -> list[Entry]:
        return list(self._entries.values())

    def add(self, candidate: Any) -> None:
        """Register an expert, its class or a function. The first to take a name keeps it."""
        expert = as_expert(candidate)
        name = expert.name.removeprefix("Expert ")
        if not _VALID_NAME.fullmatch(name):
            raise ValueError(f"{name!r} can't be an expert's name: use up to 60 letters, digits and spaces")
        taken = self._entries.get(_key(name))
        if taken and taken.expert:
            self._report(f"Two experts are named {name}. The first is used.")
        else:
            self._entries[_key(name)] = Entry(name, " ".join(expert.description.split()), expert)

    def add_unavailable(self, name: str, problem: str) -> None:
        """Keep a name from ever becoming a persona."""
        self._entries.setdefault(_key(name), Entry(name, problem=problem))

    def find(self, name: str) -> Entry:
        """`python 2` and `Python (again)` both mean Python. An unregistered name is a persona."""
        key = _key(name[:80])
        entry = self._entries.get(key) or self._entries.get(_REPEAT_MARK.sub("", key))
        name = name.removeprefix("Expert ")
        return entry or Entry(name, expert=Persona(name=name))

    async def consult(self, entry: Entry, instruction: str, context: Context) -> Reply:
        """Only a failure of the model, the sandbox or the budget is raised."""
        output = await self._output(entry, instruction, context)
        return Reply(expert=entry.name, ok=output.ok, output=output.text, value=output.value, code=output.code)

    def warm(self) -> None:
        for entry in self.entries:
            if warm := getattr(entry.expert, "warm", None):
                try:
                    warm()
                except Exception as error:
                    self._report(f"Expert {entry.name} failed to warm up: {error}")

    async def aclose(self) -> None:
        for entry in self.entries:
            if aclose := getattr(entry.expert, "aclose", None):
                try:
                    await asyncio.wait_for(aclose(), 10)
                except Exception as error:
                    self._report(f"Expert {entry.name} failed to close: {error!r}")

    async def _output(self, entry: Entry, instruction: str, context: Context) -> Output:
        if entry.expert is None:
            return Output(f"Expert {entry.name} is unavailable: {entry.problem}", ok=False)
        seconds = getattr(entry.expert, "timeout", None) or self._timeout
        try:
            async with asyncio.timeout(seconds) as limit:
                result = await call_expert(entry.expert.consult, instruction, context)
        except SandboxUnavailableError as error:
            return Output(f"Expert {entry.name} is unavailable: {error}", ok=False)
        except (ExpertError, ContextOverflowError, ImagesRefusedError) as error:
            return Output(str(error), ok=False)
        except (ModelError, SandboxError, StopRun):
            raise
        except (Exception, SystemExit) as error:
            cause = f"it took over {seconds:g} s" if limit.expired() else f"{type(error).__name__}: {error}"
            return Output(f"Expert {entry.name} failed: {cause}", ok=False)
        if isinstance(result, str | Output):
            return Output(result) if isinstance(result, str) else result
        return Output(f"Expert {entry.name} failed: it returned {type(result).__name__}, not str or Output", ok=False)


def _key(name: str) -> str:
    return " ".join(re.sub(r"[-_]", " ", name.casefold()).split()).removeprefix("expert ")
