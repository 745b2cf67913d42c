"""Applies a run's result to the user's files: all of it or none, and merged with what they changed meanwhile."""

import os
import posixpath
import stat
from contextlib import suppress
from pathlib import Path

from conductor.changes.transaction import Move, carry_out, holds_only, stamp
from conductor.errors import ConductorError
from sandbox import Workspace
from sandbox.files.contents import digest_of
from sandbox.files.scanning import file_entry, link_entry
from sandbox.files.snapshot import FOLDER, Entry, between, laid_over


def strays(workspace: Workspace) -> list[str]:
    """What the result changed, but which has no place on the user's disk."""
    attached, originals = workspace.state.attached, workspace.originals
    changes = between(originals, workspace.result)
    return sorted(n for n, entry in changes.items() if (entry or originals[n]) != FOLDER and not attached.place(n))


def apply(workspace: Workspace, home: Path) -> list[Path]:
    """Returns the files that it changed."""
    attached = workspace.state.attached
    delta = {n: entry for n, entry in between(workspace.originals, workspace.result).items() if attached.place(n)}
    try:
        moves = _Plan(workspace, delta).moves
        carry_out(moves, attached.roots(), home)
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}." if error.filename else error.strerror or error
        raise ConductorError(f"Nothing was applied: {cause}") from None
    # A later turn reads these from the user's disk, and tells their edits from this version.
    new = {name: str(attached.place(name)) for name, entry in delta.items() if entry and entry.is_file}
    new = {name: path for name, path in new.items() if not any(map(Path(path).is_relative_to, attached.folders))}
    update = {"on_disk": laid_over(attached.on_disk, delta), "files": attached.files | new}
    workspace.update(attached=attached.model_copy(update=update))
    return list(dict.fromkeys(move.path for move in moves if not move.is_folder))


class _Plan:
    """What to remove, the innermost first, and then what to make. Raises ConductorError for a clash."""

    def __init__(self, workspace: Workspace, delta: dict[str, Entry | None]) -> None:
        self._contents, self._attached = workspace.contents, workspace.state.attached
        self._roots = set(self._attached.roots())
        self._removed: set[Path] = set()
        self._made: dict[Path, Move] = {}
        self.moves: list[Move] = []
        for name, new in sorted(delta.items(), key=lambda item: item[0].split("/"), reverse=True):
            if (was := self._attached.on_disk.get(name)) and (new is None or (new == FOLDER) != (was == FOLDER)):
                self._remove(name, was, is_in_the_way=new is not None)
        for name, new in sorted(delta.items(), key=lambda item: item[0].split("/")):
            if new:
                self._make(name, new)
        self.moves += self._made.values()

    def _remove(self, name: str, was: Entry, is_in_the_way: bool) -> None:
        if link := self._attached.links.get(name):  # it was attached through this, and the file itself stays
            path, was = Path(link), link_entry(Path(link)) if Path(link).is_symlink() else was
        else:
            path = self._place(name)
        seen, now = stamp(path), self._now(path)
        if path in self._removed or now is None or (is_in_the_way and (now == FOLDER) != (was == FOLDER)):
            return
        if now != was:
            raise _refusal(path, "has changed since the run began, and the run removed it")
        if was == FOLDER and (path in self._roots or not holds_only(path, self._removed)):
            if is_in_the_way:
                raise _refusal(path, "holds files that the run never saw, and the run put a file in its place")
            return
        self._removed.add(path)
        self.moves.append(Move(path, seen, is_folder=was == FOLDER))

    def _make(self, name: str, new: Entry) -> None:
        path, was = self._place(name), self._attached.on_disk.get(name)
        seen, now = stamp(path), self._now(path)
        if now is None:
            seen = None
        if was and (was == FOLDER) != (new == FOLDER):
            was = None
        if now == new:
            return
        if new.kind == "link":
            leads_to = self._attached.place(posixpath.normpath(posixpath.join(posixpath.dirname(name), new.target)))
            if leads_to and Path(os.path.normpath(path.parent / new.target)) != leads_to:
                leads_to = None
            if not (leads_to or Path(os.path.normpath(path.parent / new.target)) in self._roots):
                raise _refusal(path, "would be a link that leads outside what you attached")
        move = Move(path, seen, is_folder=new == FOLDER, link=new.target or None, is_program=new.kind == "program")
        if new.is_file:
            move.content = self._contents.path(new.digest, name)
        if now != was:
            self._merge(name, move, was, now, new)
        for folder in reversed(self._missing_above(path)):
            self._made.setdefault(folder, Move(folder, None, is_folder=True))
        if self._made.setdefault(path, move) != move:
            raise _refusal(path, "was attached under two names, and the run changed each in its own way")

    def _merge(self, name: str, move: Move, was: Entry | None, now: Entry | None, new: Entry) -> None:
        from conductor.changes.libgit import merged

        if was is None:
            raise _refusal(move.path, "is yours, and the run, which never saw it, made a file of that name")
        if now is None:
            raise _refusal(move.path, "has been removed since the run began, and the run changed it")
        if was.is_file and now.is_file and new.is_file:
            move.is_program = (now if new.kind == was.kind else new).kind == "program"
            if now.digest in (was.digest, new.digest):
                return
            base, ours = (self._contents.path(entry.digest, name).read_bytes() for entry in (was, new))
            theirs = move.path.read_bytes()
            move.content = theirs if base == ours else merged(base, ours, theirs)
            if move.content is not None:
                return
        raise _refusal(move.path, "has changed since the run began, in the same place as the run changed it")

    def _place(self, name: str) -> Path:
        path = self._attached.place(name)
        assert path, "only what has a place is planned"
        return path

    def _now(self, path: Path) -> Entry | None:
        """Once the planned removals are done."""
        if not self._removed.isdisjoint([path, *path.parents]):
            return None
        for folder in self._above(path):
            if folder.is_symlink() or (folder.exists() and not folder.is_dir()):
                raise _refusal(folder, "is a link or a file now, and was a folder to the run")
        with suppress(FileNotFoundError):
            status = path.lstat()
            if stat.S_ISREG(status.st_mode):
                return file_entry(digest_of(path), status)
            if stat.S_ISLNK(status.st_mode):
                return link_entry(path)
            if stat.S_ISDIR(status.st_mode):
                return FOLDER
            raise _refusal(path, "is neither a file nor a folder")
        return None

    def _above(self, path: Path) -> list[Path]:
        """The folders between it and its root, the innermost first."""
        parents = list(path.parents)
        return parents[: next((at for at, folder in enumerate(parents) if folder in self._roots), 0)]

    def _missing_above(self, path: Path) -> list[Path]:
        return [folder for folder in self._above(path) if folder not in self._made and self._now(folder) is None]


def _refusal(path: Path, why: str) -> ConductorError:
    return ConductorError(f"Nothing was applied: {path} {why}.")
