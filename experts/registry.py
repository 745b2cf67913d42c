"""Finds the expert that a name means, and turns whatever it does into a reply."""

import asyncio
import difflib
import inspect
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from experts.arguments import describe_arguments, write_arguments
from experts.function import as_expert, consult_expert, signature_of
from experts.models import ContextOverflowError, ImagesRefusedError, ModelError
from experts.names import identifier, name_key
from experts.options import Tables, check_options, table_for
from experts.persona import Persona
from experts.protocol import Context, Expert, ExpertError, Output, Reply, StopRun
from experts.repository.files import Files
from experts.repository.names import real_expert_for
from experts.repository.shell import Shell
from experts.results import UnusableResultError, as_output
from experts.signature import Signature
from experts.threads import in_daemon_thread
from experts.toolchain import Toolchain
from experts.tracebacks import describe_error
from experts.traits import Traits, traits_of
from sandbox import SandboxError, SandboxUnavailableError

_CLOSE_SECONDS = 10
_VALID_NAME = re.compile(r"[^\W_](?:[\w .+#/&'-]|[^\x00-\x7f\s]){0,59}")
_REPEAT_MARK = re.compile(r"(?:[ #]*\d[\d.]*| ?\([^()]*\)| (?:again|i{2,3}|interpreter|executor))$")
_KNOWN_FAILURES = (ExpertError, ModelError, SandboxError, StopRun)
_limit: ContextVar[asyncio.Timeout | None] = ContextVar("limit", default=None)
_KeepFiles = Callable[[Mapping[str, bytes | None]], object]


@dataclass(frozen=True)
class Entry:
    name: str
    purpose: str = ""
    """What its author says of it."""
    expert: Expert | None = None
    problem: str | None = None
    """Why it is unavailable."""
    source: str = ""
    """Where it came from, for messages."""
    needs_approval: bool = False
    """By the user's settings, whatever its author says."""

    @cached_property
    def traits(self) -> Traits:
        traits = traits_of(self.expert)
        return (
            replace(traits, pure=False, needs_approval=True) if self.needs_approval or traits.needs_approval else traits
        )

    @property
    def has_side_effects(self) -> bool:
        """Outside the run, so that a call must be recorded, and never made twice."""
        traits = self.traits
        return self.expert is not None and (
            traits.needs_approval or not (traits.pure or traits.built_in or self.name == "User")
        )

    @cached_property
    def signature(self) -> Signature:
        return signature_of(self.expert) if self.expert else Signature()

    @cached_property
    def parameters(self) -> dict[str, Any] | None:
        """The JSON schema of its arguments. None if it takes an instruction as it is."""
        return self.signature.schema or getattr(self.expert, "arguments_schema", None)

    @cached_property
    def description(self) -> str:
        """Its purpose, and how to write its arguments as an instruction."""
        return f"{self.purpose} {describe_arguments(self.parameters)}".strip() if self.parameters else self.purpose

    def instruction_for(self, arguments: Mapping[str, Any]) -> str:
        return write_arguments(arguments, self.parameters)


_FOR_FILES = {name_key(each.name): Entry(each.name, each.description, each) for each in (Files(), Shell())}
_TOOLCHAIN = Entry(Toolchain.name, Toolchain.description, Toolchain())
"""Never listed: a fence in another language goes to it."""


class Registry:
    def __init__(self, timeout: float = 600, report: Callable[[str], None] = lambda problem: None) -> None:
        self._entries: dict[str, Entry] = {}
        self._for_files = dict(_FOR_FILES)
        self._by_identifier: dict[str, str] = {}
        self._timeout = timeout
        self._report = report

    @property
    def entries(self) -> list[Entry]:
        return list(self._entries.values())

    def for_files(self) -> list[Entry]:
        """Offered only where a run has files. They go with the interpreter, and give way to a user's of their name."""
        return [
            entry for key, entry in self._for_files.items() if key not in self._entries and self.interpreter().expert
        ]

    def is_beside_python(self, entry: Entry) -> bool:
        """It works in the sandbox too, so no model may play it."""
        return entry is _TOOLCHAIN or entry in self.for_files()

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
            entry = Entry(name, " ".join(expert.description.split()), expert, source=source)
            entry.description  # noqa: B018 - a signature that can't work is refused now
            self._entries[name_key(name)] = entry
            self._by_identifier.setdefault(identifier(name), name_key(name))

    def require_approval(self, names: Collection[str]) -> None:
        """A ValueError for a name that no expert has: a misspelt one would leave the real one unguarded."""
        for name in names:
            table = self._entries if self.named(name) else self._for_files
            if not (entry := self.named(name) or table.get(name_key(name))):
                raise ValueError(f"The `needs_approval` setting names {name}, and no expert has that name.")
            table[name_key(entry.name)] = replace(entry, needs_approval=True)

    def limited_to(self, names: Collection[str]) -> "Registry":
        """A view in which all others are unavailable."""
        view, allowed = copy(self), {name_key(entry.name) for entry in map(self.named, names) if entry}
        barred = {key: Entry(entry.name, problem="this key may not use it") for key, entry in self._entries.items()}
        view._entries = barred | {key: self._entries[key] for key in allowed}
        return view

    def named(self, name: str) -> Entry | None:
        """A registered expert, by its name or by what code calls it."""
        return self._entries.get(self._by_identifier.get(name) or name_key(name))

    def check_options(self, tables: Tables) -> None:
        """A ValueError if an expert that declares its options is given bad ones."""
        for entry in (*self.entries, *self.for_files()):
            if model := entry.signature.options:
                check_options(entry.name, model, table_for(entry.name, tables))
        for name in tables:
            if name_key(name) not in (*self._entries, *_FOR_FILES):
                self._report(f"The settings have options for {name}, and no expert has that name.")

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
        if key == name_key(Toolchain.name):
            return _TOOLCHAIN if self.interpreter().expert else Entry(Toolchain.name, problem="no code can be run here")
        if real := real_expert_for(key) or real_expert_for(name_key(name[:80])):
            found = self._entries.get(real) or (self._for_files.get(real) if self.interpreter().expert else None)
            why = "nobody can be asked here, so say what you assume" if real == "user" else "no code can be run here"
            return found or Entry(real.title(), problem=why)
        name = name.removeprefix("Expert ")
        for near in difflib.get_close_matches(key, self._entries, n=1, cutoff=0.88):
            self._report(f"No expert is named {name}, so a model plays it. Was {self._entries[near].name} meant?")
        return Entry(name, expert=Persona(name=name))

    def interpreter(self) -> Entry:
        """Where a bare program goes: to the first expert that runs code."""
        missing = self._entries.get("python") or Entry("Python", problem="it is not installed")
        return next((entry for entry in self.entries if entry.traits.runs_code), missing)

    async def consult(self, entry: Entry, instruction: str, context: Context, keep: _KeepFiles | None = None) -> Reply:
        """Only a failure of the model, the sandbox or the budget is raised. `keep` stores the files that it returns."""
        output = await self._output(entry, instruction, context, keep)
        value, code = (part and _encodable(part) for part in (output.value, output.code))
        return Reply(
            expert=entry.name,
            ok=bool(output.ok),
            output=_encodable(output.text),
            value=value,
            code=code,
            partial=bool(output.partial),
            files=list(output.files),
            submission=output.submission,
            data=None if output.data is None else (output.data,),
        )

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

    async def _output(self, entry: Entry, instruction: str, context: Context, keep: _KeepFiles | None) -> Output:
        if entry.expert is None:
            return Output(f"Expert {entry.name} is unavailable: {entry.problem}", ok=False)
        seconds = getattr(entry.expert, "timeout", None) or self._timeout
        try:
            async with asyncio.timeout(seconds) as limit:
                outer = _limit.set(limit)
                try:
                    result = await _without_groups(entry.expert, entry.signature, instruction, context)
                finally:
                    _limit.reset(outer)
                return await _written_out(result, keep)
        except UnusableResultError as error:
            return Output(f"Expert {entry.name} failed: it returned {error}", ok=False)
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


@contextmanager
def clock_stopped() -> Iterator[None]:
    """For the time that an expert waits on others, which have limits of their own."""
    limit, now = _limit.get(), asyncio.get_running_loop().time
    if limit is None or limit.expired() or (when := limit.when()) is None:
        yield
        return
    left = when - now()
    limit.reschedule(None)
    try:
        yield
    finally:
        limit.reschedule(now() + left)


async def close_expert(expert: object) -> None:
    if (aclose := getattr(expert, "aclose", None)) is not None:
        closing = aclose() if inspect.iscoroutinefunction(aclose) else await in_daemon_thread(aclose)
        if inspect.isawaitable(closing):
            await closing


async def _without_groups(expert: Expert, signature: Signature, instruction: str, context: Context) -> Any:
    """An expert's task group must not hide that the budget is spent or the model is gone."""
    try:
        return await consult_expert(expert, signature, instruction, context)
    except ExceptionGroup as group:
        error: Exception = group.subgroup(_KNOWN_FAILURES) or group
        while isinstance(error, ExceptionGroup):
            error = error.exceptions[0]
        raise error from None


async def _written_out(result: object, keep: _KeepFiles | None) -> Output:
    is_text = isinstance(result, Output) and isinstance(result.text, str) and not (result.files or result.removed)
    if is_text or isinstance(result, str | int | float):
        return as_output(result)[0]
    output, files = await in_daemon_thread(as_output, result)  # drawing a figure is slow
    try:
        if (files or output.removed) and keep:
            await in_daemon_thread(keep, {**dict.fromkeys(output.removed), **files})
    except ValueError as error:
        raise UnusableResultError(f"a file that can't be kept: {error}") from None
    return output


def _encodable(text: str) -> str:
    """A lone surrogate, as in an undecodable file name, would break the store and every request after it."""
    return text.encode(errors="replace").decode()
