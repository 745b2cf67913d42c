"""What a strategy is: how it solves, which experts it admits, and what it adds to the paper's loop."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from conductor.dialects import Dialect
from conductor.session import Session
from conductor.session.outcome import Outcome
from experts.persona import Persona
from experts.registry import Entry, Registry


@dataclass(frozen=True)
class Method:
    """One way to make an attempt."""

    description: str
    solve: Callable[[Session, Strategy], Awaitable[Outcome]]
    executes: bool = True


@dataclass(frozen=True)
class Strategy:
    methods: tuple[Method, ...]
    """Its attempts take these in turn."""
    admits: Callable[[Entry], bool] = lambda entry: True
    dialect: type[Dialect] | None = None
    """None leaves the choice to the user."""
    references: bool = False
    """`<<task>>` and `<<output>>` stand for their texts."""
    repairs: bool = False
    """An expert that writes a program may mend it."""
    shortcuts: bool = False
    """Nothing is asked twice, and a run that goes round in circles ends."""
    most_attempts: int = 1
    """Unless the user names a number. They stop as soon as two agree."""
    keeps_variables: bool = False
    """Expert Python's variables last from one call to the next."""
    code_methods: tuple[Method, ...] = ()
    """The attempts at code that tests or examples judge. They stop at the first that passes."""
    repair_methods: tuple[Method, ...] = ()
    """The same, where attached code fails its tests. A small model copies a bug more often than it finds it."""
    tries_code: bool = False
    """Code in an answer is run before it is given."""
    gives_way: bool = False
    """An attempt ends at a rejection that shows no gain, as a fresh one is more likely to pass."""
    most_failed_rounds: int | None = None
    """An attempt ends after this many rounds in a row in which every call fails."""

    @property
    def executes(self) -> bool:
        return any(method.executes for method in self.methods)

    def roster(self, registry: Registry, has_files: bool = False) -> list[Entry]:
        entries = [*registry.entries, *(registry.for_files() if has_files else ())]
        return [entry for entry in entries if entry.expert and self.admits(entry)]

    def find(self, registry: Registry, name: str) -> Entry:
        """One that isn't admitted doesn't run. A model plays it, as it would any name, unless it would run code."""
        entry = registry.find(name)
        if entry.expert is None or self.admits(entry):
            return entry
        if entry.traits.runs_code or not entry.traits.built_in or registry.is_beside_python(entry):
            return Entry(entry.name, problem="it can't be used here")
        return Entry(entry.name, expert=Persona(name=entry.name))
