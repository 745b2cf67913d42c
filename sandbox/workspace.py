"""A run's files: a line of snapshots that starts from what the user attached, and to which each execution adds."""

from __future__ import annotations

import shutil
import threading
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, TypeAdapter

from sandbox.files import attachments, previews
from sandbox.files.attachments import Attached, Reading
from sandbox.files.contents import Contents, Files
from sandbox.files.export import copy_out
from sandbox.files.records import Log, Record
from sandbox.files.scanning import size_text
from sandbox.files.snapshot import FOLDER, Delta, Entry, Snapshot, between, digests, laid_over, resolved
from sandbox.files.underlay import Underlay
from sandbox.history import History
from sandbox.limits import Limits
from sandbox.variables import Saved, Variables
from sandbox.worker.files import is_safe_name

MAX_OUTPUT_BYTES = 2 << 30
"""What all the executions on one workspace may leave in it."""
_MEMORY_TO_LOAD = 10
"""Times a file's size: pandas needs several times a CSV's."""


class Base(BaseModel, frozen=True):
    """Where a turn began."""

    snapshot: int = 0
    steps: int = 0
    variables: Saved | None = None


class State(BaseModel, frozen=True):
    attached: Attached = Attached()
    base: Base | None = None
    """With none, outputs are told from the originals."""
    fresh: list[str] = []
    """The files of earlier turns that the user has replaced or removed for this one."""
    tested: dict[str, Delta] = {}
    """From the base to each snapshot that was tested in this turn, by the caller's name for the test."""
    ending: str | None = None
    """Which of those is the turn's result. With none, the last snapshot is."""
    aside: Snapshot = {}
    """Files that are kept from the code, such as tests, by their paths."""
    underlay: Underlay = Underlay()
    profiles: dict[str, list[str]] = {}
    """What the sandbox found in each table or document, by its digest and name."""


_STATE, _DELTA = TypeAdapter(State), TypeAdapter[Delta](Delta)


class Workspace:
    """`folder` is made when first needed, and is the caller's to delete. Attached originals are only ever read.

    Content goes to `contents`, which several workspaces may share, or else into `folder`.
    """

    def __init__(self, folder: Path, attached: Sequence[Path] = (), contents: Contents | None = None) -> None:
        self.folder = Path(folder).absolute()
        self.contents = contents or Contents(self.folder / "contents")
        self._lock = threading.RLock()
        self._record = Record(self.folder / "state.json", _STATE)
        self._saved_state = self.state = self._record.read() or State()
        self._deltas = Log(self.folder / "snapshots.jsonl", _DELTA)
        self.snapshot = self.at(self.number)
        self._base = self.at(self.state.base.snapshot) if self.state.base else None
        self._forked_ages: dict[str, float] = {}
        self.history = History(self.folder)
        self.variables = Variables(self.folder, self.contents)
        if attached:
            known = {*self.state.attached.folders, *self.state.attached.files.values()}
            self.attach([path for path in attached if str(Path(path).resolve()) not in known])

    @property
    def number(self) -> int:
        """Of the latest snapshot. The empty one is 0."""
        return len(self._deltas.items)

    @property
    def base(self) -> Snapshot:
        return self.originals if self._base is None else self._base

    @property
    def is_as_it_began(self) -> bool:
        return (self.state.base is not None and self.state.base.snapshot == self.number) or self.snapshot == self.base

    @property
    def originals(self) -> Snapshot:
        """The files as the user has them."""
        return self.state.attached.originals()

    @property
    def result(self) -> Snapshot:
        tested = self.state.tested.get(self.state.ending or "")
        return self.snapshot if tested is None else laid_over(self.base, tested)

    def at(self, number: int) -> Snapshot:
        snapshot: dict[str, Entry | None] = {}
        for delta in self._deltas.items[:number]:  # each names all that it changed, folders too
            snapshot.update(delta)
        return {name: entry for name, entry in snapshot.items() if entry}

    def ages(self) -> dict[str, float]:
        """Higher for a file that was changed later, as `make` needs to know. Set-up came after the turn began."""
        ages = {name: float(number) for number, delta in enumerate(self._deltas.items, 1) for name in delta}
        set_up = (self.state.base.snapshot if self.state.base else 1) + 0.5
        return self._forked_ages or dict.fromkeys(self.state.underlay.files, set_up) | ages

    def files(self, snapshot: Snapshot | None = None) -> Files:
        """Where to read each file, by its relative name."""
        return Files(self.snapshot if snapshot is None else snapshot, self.contents)

    def named_files(self) -> Files:
        """For readers that go by a path's name or suffix."""
        return Files(self.snapshot, self.contents, self.folder / "view")

    def made(self, since: Snapshot | None = None) -> dict[str, Entry]:
        """The files that executions made or changed, by default in this turn."""
        changes = between(self.base if since is None else since, self.snapshot)
        return {name: entry for name, entry in sorted(changes.items()) if entry and entry.is_file}

    def outputs(self) -> Files:
        return self.files(self.made())

    def fit(self, limits: Limits) -> Limits:
        """`limits`, with memory to load large attachments unless the memory was set."""
        wanted = _MEMORY_TO_LOAD * sum(entry.size for entry in self.originals.values())
        if "memory_mib" in limits.model_fields_set or wanted >> 20 <= limits.memory_mib:
            return limits
        import psutil

        affordable = min(wanted, psutil.virtual_memory().total // 2) >> 20
        return limits.model_copy(update={"memory_mib": max(limits.memory_mib, affordable)})

    def spare_bytes(self) -> int:
        return max(0, MAX_OUTPUT_BYTES - sum(entry.size for entry in self.made(self.originals).values()))

    def describe(self, names: Collection[str] | None = None) -> str:
        """The names, sizes and beginnings of the files that the turn began with, for a model."""
        base, files = self.base, self.files(self.base)
        return previews.describe(
            files if names is None else {name: files[name] for name in names},
            lambda name: self.state.profiles.get(f"{base[resolved(base, name)].digest} {name}", ()),
        )

    def export(self, out: Path) -> list[str]:
        """Copy the outputs into `out`, and return their names there.

        Where something of the user's is in the way, `a.txt` is written as `a.new.txt`.
        """
        return [path.relative_to(out).as_posix() for path in self.write_to(out, self.made()).values()]

    def write_to(self, out: Path, files: Snapshot) -> dict[str, Path]:
        """Returns where each was written. Only what this workspace wrote under a name may be written over."""
        attached, root = self.state.attached, out.resolve()
        originals = {attached.place(name) for name in attached.on_disk}
        versions = {(root / name, e.digest) for delta in self._deltas.items for name, e in delta.items() if e}

        def is_ours(path: Path, digest: str) -> bool:
            named = path.with_name(path.name.replace(".new", ""))
            return path not in originals and not versions.isdisjoint([(path, digest), (named, digest)])

        return copy_out(files, self.contents, out, is_ours)

    def attach(self, paths: Sequence[Path], uploads: Sequence[Path] = (), ours: Collection[Path] = ()) -> Reading:
        """Lay these on top, with what the user has changed in earlier attachments. `ours` are folders to pass over."""
        with self._lock:
            reading = attachments.read(self.state.attached, paths, uploads, self.contents, [self.folder, *ours])
            fresh = [
                name for name, new in reading.changes.items() if self.snapshot.get(name, FOLDER) not in (FOLDER, new)
            ]
            self.state = self.state.model_copy(update={"attached": reading.attached, "fresh": sorted(fresh)})
            self.commit(reading.changes)
            return reading

    def add(self, files: Mapping[str, bytes | None]) -> None:
        """Store `files` as if an execution had written them. None removes."""
        with self._lock:
            if sum(map(len, filter(None, files.values()))) > self.spare_bytes():
                raise ValueError(f"A run's files are limited to {size_text(MAX_OUTPUT_BYTES)} in all.")
            self.commit(self.written(files))

    def written(self, files: Mapping[str, bytes | None]) -> dict[str, Entry | None]:
        """What writing these would change. As on a disk, it goes through links and leaves a program one."""
        _require_safe_names(files)
        through = {resolved(self.snapshot, name): content for name, content in files.items() if content is not None}
        _require_safe_names(through)
        delta: dict[str, Entry | None] = {name: None for name, content in files.items() if content is None}
        moved = {entry.digest: entry for name in delta if (entry := self.snapshot.get(name))}
        for name, content in through.items():
            digest = self.contents.put(content)
            was = self.snapshot.get(name) or moved.get(digest, FOLDER)
            delta[name] = Entry("program" if was.kind == "program" else "file", digest, len(content))
        return delta

    def commit(self, delta: Delta) -> dict[str, Entry | None]:
        """Returns what really changed. Of concurrent executions, the last to end wins each file that it changed."""
        with self._lock:
            snapshot = laid_over(self.snapshot, delta)
            if changes := between(self.snapshot, snapshot):
                self._deltas.items.append(changes)
                self.snapshot = snapshot
            self.save_if_possible()
            return changes

    def go_to(self, snapshot: Snapshot) -> None:
        self.commit(between(self.snapshot, snapshot))

    def update(self, **state: object) -> None:
        with self._lock:
            self.state = self.state.model_copy(update=state)
            if "base" in state:
                self._base = self.at(self.state.base.snapshot) if self.state.base else None
            self.save_if_possible()

    def begin_turn(self) -> None:
        if self.number or self.history.steps:
            base = Base(snapshot=self.number, steps=len(self.history.steps), variables=self.variables.saved)
            self.update(base=base, tested={}, ending=None)

    def note_tested(self, name: str, snapshot: Snapshot) -> None:
        self.update(tested={**self.state.tested, name: between(self.base, snapshot)})

    def take_over(self, other: Workspace, at_base: bool = False) -> None:
        """Become what `other` is, or was when its turn began. Its content must be within our reach."""
        base = (other.state.base or Base()) if at_base else None
        with self._lock:
            self._deltas.replace_from(0, other._deltas.items[: base.snapshot if base else None])
            self.history.replace(other.history.steps[: base.steps if base else None])
            self.variables.saved = base.variables if base else other.variables.saved
            self.snapshot = self.at(self.number)
            self.update(**dict(other.state) | ({"tested": {}, "ending": None} if at_base else {}))

    def fork(self, folder: Path, snapshot: Snapshot, extra: Mapping[str, bytes] = {}) -> Workspace:
        """A throwaway workspace in `folder`, which holds `snapshot` with `extra` written over it."""
        fork = Workspace(folder, contents=Contents(folder / "contents", beneath=self.contents))
        fork.snapshot = snapshot
        fork._base = fork.snapshot = laid_over(snapshot, fork.written(extra))
        fork._saved_state = fork.state = State(attached=self.state.attached, underlay=self.state.underlay)
        fork._forked_ages = self.ages() | dict.fromkeys(between(self.snapshot, fork.snapshot), self.number + 1)
        return fork

    def digests(self) -> set[str]:
        """All the content that it names."""
        state = self.state
        given = (state.attached.on_disk, state.attached.uploaded, state.aside, state.underlay.files)
        snapshots = (*self._deltas.items, *state.tested.values(), *given)
        saved = filter(None, (self.variables.saved, state.base.variables if state.base else None))
        return {digest for each in snapshots for digest in digests(each.values())}.union(*(s.parts for s in saved))

    def save(self) -> None:
        """Write what has changed in its records. The state goes last, as it refers to the others."""
        with self._lock:
            self._deltas.save()
            self.history.save()
            self.variables.save()
            if self.state != self._saved_state:
                self._record.write(self.state)
                self._saved_state = self.state

    def save_if_possible(self) -> None:
        with suppress(OSError):  # the run goes on from memory, and its last `save` says why it can't be stored
            self.save()

    def tidy(self) -> None:
        shutil.rmtree(self.folder / "view", ignore_errors=True)


def _require_safe_names(names: Iterable[str]) -> None:
    for name in names:
        if not is_safe_name(name):
            raise ValueError(f"{name!a} is not allowed as a file's name in the sandbox.")
