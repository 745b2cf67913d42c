"""What setting a project up has made. Code finds it among the run's files, but no snapshot holds it."""

from __future__ import annotations

from pydantic import BaseModel

from sandbox.files.snapshot import Delta, Entry, Snapshot, laid_over, parents

SITE = ".conductor/site"
"""Where a project's metadata and dependencies are installed."""
_INSTALLED = {".conductor", "node_modules"}


class Underlay(BaseModel, frozen=True):
    key: str = ""
    """A digest of all that it was made from."""
    files: Snapshot = {}
    replaces: Snapshot = {}
    """The attached files that it has its own versions of. Those give way once the run changes the files."""
    import_roots: list[str] = []

    def beneath(self, snapshot: Snapshot) -> Snapshot:
        shown = {name: entry for name, entry in self.files.items() if snapshot.get(name) == self.replaces.get(name)}
        return laid_over(snapshot, shown)

    def without_its_own(self, delta: Delta, snapshot: Snapshot) -> dict[str, Entry | None]:
        def is_its_own(name: str) -> bool:
            is_installed = (each in self.files and each.rpartition("/")[2] in _INSTALLED for each in parents(name))
            return name not in snapshot and (name in self.files or any(is_installed))

        return {name: entry for name, entry in delta.items() if not (self.files and is_its_own(name))}
