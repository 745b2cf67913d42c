"""Finds the expert that a name means, and turns whatever it does into a reply."""

import asyncio
import difflib
import inspect
import re
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from experts.function import as_expert, call_expert
from experts.models import ContextOverflowError, ImagesRefusedError, ModelError
from experts.persona import Persona
from experts.protocol import Context, Expert, ExpertError, Output, Reply, StopRun
from experts.text import shorten
from experts.threads import in_daemon_thread
from experts.traits import Traits, traits_of
from sandbox import SandboxError, SandboxUnavailableError

_CLOSE_SECONDS = 10
_VALID_NAME = re.compile(r"[^\W_](?:[\w .+#/&'-]|[^\x00-\x7f\s]){0,59}")
_REPEAT_MARK = re.compile(r"(?:[ #]*\d[\d.]*| ?\([^()]*\)| (?:again|i{2,3}|interpreter|executor))$")
_KNOWN_FAILURES = (ExpertError, ModelError, SandboxError, StopRun)
_OUR_FOLDER = Path(__file__).parent


@dataclass(frozen=True)
class Entry:
    name: str
    description: str = ""
    expert: Expert | None = None
    problem: str | None = None
    """Why it is unavailable."""
    source: str = ""
    """Where it came from, for messages."""

    @cached_property
    def traits(self) -> Traits:
        return traits_of(self.expert)


class Registry:
    def __init__(self, timeout: float = 600, report: Callable[[str], None] = lambda problem: None) -> None:
        self._entries: dict[str, Entry] = {}
        self._timeout = timeout
        self._report = report

    @property
    def entries(self) -> list[Entry]:
        return list(self._entries.values())

    def add(self, candidate: Any, source: str = "") -> None:
        """Register an expert, its class or a function. The first to take a name keeps it."""
        expert = as_expert(candidate)
        name = " ".join(expert.name.split()).removeprefix("Expert ")
        # In a call's header, a second "Expert " would start the name anew.
        if not _VALID_NAME.fullmatch(name) or not name.isprintable() or re.search(r"\bExpert ", name):
            raise ValueError(
                f"{name!r} can't be an expert's name: give it one of up to 60 letters, digits and spaces, "
                "without the word Expert"
            )
        taken = self._entries.get(name_key(name))
        if taken and taken.expert:
            used = f"The one from {taken.source}" if taken.source else "The first"
            self._report(f"Two experts are named {name}. {used} is used{f', not {source}' if source else ''}.")
        else:
            self._entries[name_key(name)] = Entry(name, " ".join(expert.description.split()), expert, source=source)

    def add_unavailable(self, name: str, problem: str) -> None:
        """Keep a name from ever becoming a persona."""
        self._entries.setdefault(name_key(name), Entry(name, problem=problem))

    def find(self, name: str) -> Entry:
        """`python 2` and `Python (again)` both mean Python. An unregistered name is a persona."""
        key = name_key(name[:80])
        while key not in self._entries and (mark := _REPEAT_MARK.search(key)):
            key = key[: mark.start()]
        if key in self._entries:
            return self._entries[key]
        name = name.removeprefix("Expert ")
        for near in difflib.get_close_matches(key, self._entries, n=1, cutoff=0.88):
            self._report(f"No expert is named {name}, so a model plays it. Was {self._entries[near].name} meant?")
        return Entry(name, expert=Persona(name=name))

    def interpreter(self) -> Entry:
        """Where a bare program goes: to the first expert that runs code."""
        missing = self._entries.get("python") or Entry("Python", problem="it is not installed")
        return next((entry for entry in self.entries if entry.traits.runs_code), missing)

    async def consult(self, entry: Entry, instruction: str, context: Context) -> Reply:
        """Only a failure of the model, the sandbox or the budget is raised."""
        output = await self._output(entry, instruction, context)
        value, code = (part and _encodable(part) for part in (output.value, output.code))
        ok, partial = bool(output.ok), bool(output.partial)
        return Reply(expert=entry.name, ok=ok, output=_encodable(output.text), value=value, code=code, partial=partial)

    def warm(self) -> None:
        for entry in self.entries:
            if warm := getattr(entry.expert, "warm", None):
                try:
                    warm()
                except Exception as error:
                    self._report(f"Expert {entry.name} failed to warm up: {describe_error(error)}")

    async def aclose(self) -> None:
        await asyncio.gather(*map(self._close, self.entries))

    async def _close(self, entry: Entry) -> None:
        try:
            async with asyncio.timeout(_CLOSE_SECONDS) as limit:
                await close_expert(entry.expert)
        except (Exception, SystemExit) as error:
            cause = f"it took over {_CLOSE_SECONDS:g} s" if limit.expired() else describe_error(error)
            self._report(f"Expert {entry.name} failed to close: {cause}")

    async def _output(self, entry: Entry, instruction: str, context: Context) -> Output:
        if entry.expert is None:
            return Output(f"Expert {entry.name} is unavailable: {entry.problem}", ok=False)
        seconds = getattr(entry.expert, "timeout", None) or self._timeout
        try:
            async with asyncio.timeout(seconds) as limit:
                result = await _without_groups(entry.expert, instruction, context)
        except SandboxUnavailableError as error:
            return Output(f"Expert {entry.name} is unavailable: {error}", ok=False)
        except (ExpertError, ContextOverflowError, ImagesRefusedError) as error:
            return Output(str(error) or f"Expert {entry.name} failed and gave no reason.", ok=False)
        except (ModelError, SandboxError, StopRun):
            raise
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            if (
                task := asyncio.current_task()
            ) and task.cancelling():  # the run is cancelled, not a task of the expert's
                if isinstance(error, asyncio.CancelledError):
                    raise
                raise asyncio.CancelledError from error
            cause = f"it took over {seconds:g} s" if limit.expired() else describe_error(error)
            return Output(f"Expert {entry.name} failed: {cause}", ok=False)
        if wrong := _wrong_type(result):
            return Output(f"Expert {entry.name} failed: it returned {wrong}", ok=False)
        return Output(result) if isinstance(result, str) else result


def name_key(name: str) -> str:
    """The same for `Word Counter`, `word_counter` and `Expert word-counter`."""
    return " ".join(re.sub(r"[-_]", " ", name.casefold()).split()).removeprefix("expert ")


def describe_error(error: BaseException) -> str:
    """One line with the place in the expert's own code, as its author gets no traceback."""
    kind = type(error).__name__
    text = shorten(traceback.format_exception_only(error)[-1].strip(), 2000)
    text = kind + text.partition(kind)[2] if kind in text else f"{kind}: {shorten(str(error), 2000)}"
    if isinstance(error, SyntaxError) and error.filename:
        return f"{text} ({Path(error.filename).name}, line {error.lineno})"
    frames = [(Path(frame.f_code.co_filename), line) for frame, line in traceback.walk_tb(error.__traceback__)]
    theirs = [(file, line) for file, line in frames if not _is_machinery(file)]
    if not theirs:
        return text
    file, line = [place for place in theirs if place[0] == theirs[0][0]][-1]
    return f"{text} ({file.name}, line {line})"


async def close_expert(expert: object) -> None:
    if (aclose := getattr(expert, "aclose", None)) is not None:
        closing = aclose() if inspect.iscoroutinefunction(aclose) else await in_daemon_thread(aclose)
        if inspect.isawaitable(closing):
            await closing


async def _without_groups(expert: Expert, instruction: str, context: Context) -> Any:
    """An expert's task group must not hide that the budget is spent or the model is gone."""
    try:
        return await call_expert(expert.consult, instruction, context)
    except ExceptionGroup as group:
        error: Exception = group.subgroup(_KNOWN_FAILURES) or group
        while isinstance(error, ExceptionGroup):
            error = error.exceptions[0]
        raise error from None


def _is_machinery(file: Path) -> bool:
    standard_library = Path(traceback.__file__).parent
    in_standard_library = file.is_relative_to(standard_library) and "site-packages" not in file.parts
    # Once anything has imported the backport of importlib.metadata, it is what loads entry points.
    imports = file.name.startswith("<frozen") or file.parent.name == "importlib_metadata"
    return in_standard_library or imports or file.is_relative_to(_OUR_FOLDER)


def _wrong_type(result: object) -> str | None:
    if not isinstance(result, Output):
        return None if isinstance(result, str) else f"{type(result).__name__}, not str or Output"
    for field in ("text", "value", "code"):
        part = getattr(result, field)
        if not isinstance(part, str if field == "text" else str | None):
            return f"an Output whose {field} is {type(part).__name__}, not str"
    return None


def _encodable(text: str) -> str:
    """A lone surrogate, as in an undecodable file name, would break the store and every request after it."""
    return text.encode(errors="replace").decode()
