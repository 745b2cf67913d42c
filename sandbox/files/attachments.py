"""The user's side of a workspace: what they attached, where it lies, and what it held when last read."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from sandbox.files.contents import Contents
from sandbox.files.scanning import Scan, names_within, prefix_of
from sandbox.files.snapshot import FOLDER, Entry, Snapshot, between, laid_over, resolved


class Attached(BaseModel, frozen=True):
    folders: dict[str, str] = {}
    """What the names from each folder start with, by its real path."""
    files: dict[str, str] = {}
    """The real paths of files that are read whatever a folder's rules say, by name."""
    links: dict[str, str] = {}
    """The links through which some of those were named."""
    on_disk: Snapshot = {}
    uploaded: Snapshot = {}
    """Given once, with no place to be read again from."""
    prefixes: list[str] = []
    """Of all the folders, uploaded ones too."""

    def originals(self) -> Snapshot:
        return laid_over(self.uploaded, self.on_disk) if self.uploaded else self.on_disk

    def place(self, name: str) -> Path | None:
        """Where it belongs on the user's disk. A new file that is in none of the folders goes beside the first file."""
        if name in self.files:
            return Path(self.files[name])
        holders = [(prefix, folder) for folder, prefix in self.folders.items() if f"{name}/".startswith(prefix)]
        if holders:
            prefix, folder = max(holders, key=lambda holder: len(holder[0]))
            return Path(folder, name[len(prefix) :])
        beside = next((path for named, path in self.files.items() if "/" not in named), None)
        return Path(beside).parent / name if beside and name not in self.uploaded else None

    def roots(self) -> list[Path]:
        """The folders that hold every place, the outermost first."""
        named = {Path(path).parent for name, path in self.files.items() if "/" not in name}
        return sorted({*map(Path, self.folders), *named}, key=lambda path: len(path.parts))

    def import_roots(self) -> list[str]:
        """Where, besides the working directory, an attached project's modules are."""
        roots = (f"{prefix}{inner}".rstrip("/") for prefix in self.prefixes for inner in ("", "src"))
        originals = self.originals() if self.prefixes else {}
        return [root for root in roots if originals.get(root) == FOLDER and f"{root}/__init__.py" not in originals]


@dataclass(frozen=True)
class Reading:
    attached: Attached
    changes: dict[str, Entry | None]
    """What the user has changed or attached since the last reading."""
    left_out: list[str]
    """Of the folders that are new."""


def read(
    before: Attached, paths: Sequence[Path], uploads: Sequence[Path], contents: Contents, ours: Collection[Path]
) -> Reading:
    """Read what was attached `before` again, with `paths` on top. Raises ValueError for what can't be attached."""
    new, folders, named = scanned(paths := [Path(path) for path in paths], ours, before.folders)
    sent, sent_folders, _ = scanned(uploads, ours)
    old = Scan(ours)
    earlier = {folder: prefix for folder, prefix in before.folders.items() if prefix not in folders.values()}
    links = {name: link for name, link in before.links.items() if name not in named}
    files = before.files | {name: os.path.realpath(link) for name, link in links.items()}
    files = {name: path for name, path in files.items() if name not in new or new.files.get(name) == Path(path)}
    for given in paths:
        if given.is_symlink() and given.name in named:
            links[given.name] = str(given.parent.resolve() / given.name)
    with _explained("what was attached earlier"):
        for folder, prefix in earlier.items():
            if Path(folder).is_dir():
                old.add_folder(prefix, Path(folder))
        for name, path in files.items():
            if os.path.isfile(path) and not os.path.islink(path):  # noqa: PTH113, PTH114 (Path's raise)
                old.files.pop(name, None)
                old.add_file(name, Path(path))
        on_disk = laid_over(old.stored_in(contents), new.stored_in(contents))
        uploaded = sent.stored_in(contents)
    attached = Attached(
        folders=earlier | folders,
        files={name: path for name, path in (files | named).items() if name not in uploaded},
        links={name: link for name, link in links.items() if name not in uploaded},
        on_disk=laid_over(on_disk, dict.fromkeys(uploaded)),
        uploaded=laid_over(before.uploaded, uploaded),
        prefixes=list(dict.fromkeys([*before.prefixes, *folders.values(), *sent_folders.values()])),
    )
    # Of two folders with one name, only the first can be told from a file's name.
    attached.files.update({name: str(path) for name, path in new.files.items() if attached.place(name) != path})
    again = {name: on_disk[name] for name in named if name in on_disk}
    changes = between(before.on_disk, attached.on_disk) | again | dict(uploaded)
    is_known = folders.keys() <= before.folders.keys()
    left_out = [name for name in [*(() if is_known else new.left_out), *sent.left_out] if name not in on_disk]
    return Reading(attached, changes, sorted(left_out))


def set_aside(places: Mapping[Path, Path], contents: Contents, ours: Collection[Path]) -> dict[str, Entry]:
    """The files in each value of `places`, by their paths under its key."""
    found: dict[str, Entry] = {}
    for named, place in places.items():
        scan, folders, _ = scanned([place], ours)
        prefix, snapshot = next(iter(folders.values()), place.name), scan.stored_in(contents)
        entries = {name: snapshot.get(resolved(snapshot, name), FOLDER) for name in snapshot}
        found |= {str(named / name[len(prefix) :]): entry for name, entry in entries.items() if entry.is_file}
    return found


def scanned(
    paths: Sequence[Path], ours: Collection[Path] = (), known: dict[str, str] | None = None
) -> tuple[Scan, dict[str, str], dict[str, str]]:
    """Also the folders and the files among `paths`, as `Attached` has them. A `known` folder keeps its names."""
    scan, known = Scan(ours), known or {}
    folders: dict[str, str] = {}
    files: dict[str, str] = {}
    for given in sorted(map(Path, paths), key=_folders_first):
        with _explained(given):
            path = given.resolve(strict=True)
            # What a folder left out takes its own place there when it is named.
            inner = [name for name in names_within(folders, path) if name not in scan]
            if path.is_dir():
                folders[str(path)] = known.get(str(path), f"{inner[0]}/" if inner else prefix_of(given))
                scan.add_folder(folders[str(path)], path)
            elif not path.is_file():
                raise ValueError(f"Can't attach {given}: it is neither a file nor a folder.")
            elif str(path) not in files.values() or not names_within(folders, path):
                files[name := inner[0] if inner else given.name] = str(path)
                scan.add_file(name, path)
    scan.require_no_clash()
    return scan, folders, files


def _folders_first(path: Path) -> tuple[bool, int]:
    is_folder = os.path.isdir(path)  # noqa: PTH112 (Path.is_dir raises where access is denied)
    return not is_folder, os.path.realpath(path).count("/") if is_folder else 0


@contextmanager
def _explained(what: object) -> Iterator[None]:
    try:
        yield
    except (OSError, RuntimeError) as error:  # the second is a loop of links
        where, why = getattr(error, "filename", None) or what, getattr(error, "strerror", None) or error
        raise ValueError(f"Can't attach {where}: {why}.") from error
