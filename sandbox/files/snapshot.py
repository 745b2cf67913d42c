"""A snapshot says what each name in a folder holds. It never changes: a delta leads to another."""

from __future__ import annotations

import posixpath
from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple

_MOST_LINKS = 40


class Entry(NamedTuple):
    kind: Literal["file", "program", "link", "folder"]
    """A program is an executable file."""
    digest: str = ""
    """The SHA-256 of a file's content."""
    size: int = 0
    target: str = ""
    """Where a link leads, from its own folder."""

    @property
    def is_file(self) -> bool:
        return self.kind in ("file", "program")


FOLDER = Entry("folder")
Snapshot = Mapping[str, Entry]
"""Every folder above a name is in it too."""
Delta = Mapping[str, Entry | None]
"""None removes."""


def parents(name: str) -> list[str]:
    """The innermost first."""
    parts = name.split("/")
    return ["/".join(parts[:depth]) for depth in range(len(parts) - 1, 0, -1)]


def between(old: Snapshot, new: Snapshot) -> dict[str, Entry | None]:
    if old is new:
        return {}
    return {**dict.fromkeys(old.keys() - new.keys()), **{name: e for name, e in new.items() if old.get(name) != e}}


def without_folders(snapshot: Snapshot) -> dict[str, Entry]:
    return {name: entry for name, entry in snapshot.items() if entry != FOLDER}


def laid_over(snapshot: Snapshot, delta: Delta) -> Snapshot:
    """Whatever is in the way of a new entry goes. A removed folder stays while something is left in it."""
    if not delta:
        return snapshot
    result = dict(snapshot)
    displaced = set()
    for name, entry in sorted(delta.items()):
        if entry is None:
            result.pop(name, None)
            continue
        if entry != FOLDER and snapshot.get(name) == FOLDER:
            displaced.add(name)
        result.update(dict.fromkeys(parents(name), FOLDER))
        result[name] = entry
    if any(snapshot.get(name) == FOLDER for name in delta):
        displaced = {name for name in displaced if result.get(name) != FOLDER}
        result = {name: entry for name, entry in result.items() if displaced.isdisjoint(parents(name))}
        result.update({folder: FOLDER for name in result for folder in parents(name)})
    return result


def resolved(snapshot: Snapshot, name: str) -> str:
    """The name that is left when every link on the way has been followed."""
    for _ in range(_MOST_LINKS):
        links = (each for each in (*reversed(parents(name)), name) if snapshot.get(each, FOLDER).kind == "link")
        if (link := next(links, None)) is None:
            break
        name = posixpath.normpath(posixpath.join(posixpath.dirname(link), snapshot[link].target + name[len(link) :]))
    return name


def digests(entries: Iterable[Entry | None]) -> set[str]:
    return {entry.digest for entry in entries if entry and entry.is_file}
