"""Works out which earlier steps a step draws on, by reading their code. In doubt, it does."""

from __future__ import annotations

import builtins
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import PurePosixPath

from sandbox.names import Names, parse

_SEES_EVERYTHING = {"globals", "locals", "vars", "dir", "eval", "exec"}
_LISTS_FILES = re.compile(r"glob\(|listdir|iterdir|scandir|walk\(")
_PICTURES = (".png", ".jpg", ".jpeg", ".svg", ".gif", ".pdf")


class Dependencies:
    def __init__(self) -> None:
        self.needs: list[set[int]] = []
        """For each step that was added, the earlier ones that it drew on."""
        self.start_over()

    def start_over(self) -> None:
        self._origins: dict[str, set[int]] = defaultdict(set)
        """The steps behind each variable, and behind the settings of each `module x`."""
        self._links: dict[str, set[str]] = defaultdict(set)
        """The variables that each may be a part of, or use when called."""
        self._modules: dict[str, str] = {}
        self._files: dict[str, set[int]] = defaultdict(set)
        self._behind_all: set[int] = set()

    def add(self, code: str, ok: bool, wrote: Iterable[str]) -> None:
        statements = _statements(code)
        self.needs.append(self._needs(statements) | self._behind_files(code))
        origin = {*self.needs[-1], len(self.needs) - 1}
        if statements is None or "chdir" in code:
            self._behind_all |= origin
        for names in statements or ():
            used = self._with_links(names.reads | names.reads_later)
            for name in names.sets:
                if ok and names.is_certain:
                    self._origins[name], self._links[name] = set(), set()
                self._origins[name] |= origin
                self._links[name] |= used | names.sets
                self._modules.pop(name, None)
            self._modules |= names.imports
            for name in self._with_links(names.changes).intersection(self._origins).difference(self._modules):
                self._origins[name] |= origin
            for name in names.configures.intersection(self._modules):
                self._origins[f"module {self._modules[name]}"] |= origin
        for name in wrote:
            if not name.endswith(_PICTURES):
                self._files[name] |= origin

    def _needs(self, statements: list[Names] | None) -> set[int]:
        reads: set[str] = set()
        own: set[str] = set()
        modules: set[str] = set()
        for names in statements or ():
            reads |= names.reads - own
            if names.is_certain:
                own |= names.sets
            modules.update(names.imports.values())
        reads |= {name for names in statements or () for name in names.reads_later} - own
        if statements is None or reads & _SEES_EVERYTHING:
            reads.update(self._origins)
        reads = self._with_links(reads)
        if any(name not in self._origins and not hasattr(builtins, name) for name in reads):
            reads |= {name for name in self._origins if name.startswith("* ")} - own
        modules.update(self._modules[name] for name in reads.intersection(self._modules))
        reads.update(f"module {module}" for module in modules)
        return self._behind_all.union(*(self._origins.get(name, ()) for name in reads))

    def _behind_files(self, code: str) -> set[int]:
        def is_named(name: str) -> bool:
            path = PurePosixPath(name)
            return path.name in code or (path.suffix == ".py" and path.stem in code)

        lists_files = _LISTS_FILES.search(code)
        return {step for name, steps in self._files.items() if lists_files or is_named(name) for step in steps}

    def _with_links(self, names: set[str]) -> set[str]:
        found, pending = set(names), list(names)
        while pending:
            new = self._links.get(pending.pop(), set()) - found
            found |= new
            pending += new
        return found


def _statements(code: str) -> list[Names] | None:
    """None for code that is nested too deeply to read."""
    try:
        return [Names(statement) for statement in parse(code).body]
    except RecursionError:
        return None
