"""A run's files on the host: what the user attached, overlaid with what executions made, changed or deleted."""

from __future__ import annotations

import filecmp
import json
import shutil
import threading
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from sandbox import attachments, previews
from sandbox.attachments import parents
from sandbox.export import copy_out
from sandbox.limits import Limits
from sandbox.transfer import MAX_OUTPUT_BYTES, Changes, Snapshot, stamp
from sandbox.versions import DELETED, NOT_KEPT, Manifest, Versions
from sandbox.worker.files import is_safe_name

_MEMORY_TO_LOAD = 10
"""Times a file's size: pandas needs several times a CSV's."""
_LOCKS = [threading.RLock() for _ in range(64)]
"""Shared out by folder, so that two objects on one folder exclude each other."""


class Workspace:
    """`folder` is made when first needed, and is the caller's to delete. Attached originals are only ever read."""

    def __init__(self, folder: Path, attached: Sequence[Path] = ()) -> None:
        self.folder = Path(folder).absolute()
        self._lock = _LOCKS[hash(self.folder) % len(_LOCKS)]
        self._made = self.folder / "files"
        self._versions = Versions(self.folder)
        # A run that is resumed from another directory keeps the names that it began with.
        known = self._state().get("prefixes", {})
        self._prefixes = {path: known.get(path, prefix) for path, prefix in attachments.prefixes(attached).items()}
        self._base = attachments.collect(attached, self._prefixes, self.folder)
        self._base_folders: set[str] = set()
        self._originals = set(self._base.values())
        self._import_roots = attachments.import_roots(self._prefixes)

    def files(self) -> dict[str, Path]:
        """Every file's relative name, and where its current content is."""
        with self._lock:
            deleted = self._deleted()
            kept = {name: path for name, path in self._base.items() if name not in deleted}
            return dict(sorted((kept | self.outputs()).items()))

    def originals(self) -> dict[str, Path]:
        """The files as they were attached."""
        return dict(self._base)

    def outputs(self) -> dict[str, Path]:
        """The files that executions made or changed."""
        with self._lock:
            return {name: path for name, path in self._stored() if path.is_file()}

    def fit(self, limits: Limits) -> Limits:
        """`limits`, with memory to load large attachments unless the memory was set."""
        if "memory_mib" in limits.model_fields_set:
            return limits
        wanted = _MEMORY_TO_LOAD * sum(stamp(path)[1] for path in self._base.values())
        if wanted >> 20 <= limits.memory_mib:
            return limits
        import psutil

        affordable = min(wanted, psutil.virtual_memory().total // 2) >> 20
        return limits.model_copy(update={"memory_mib": max(limits.memory_mib, affordable)})

    def describe(self) -> str:
        """The attached files' names, sizes and first lines, for a model."""
        return previews.describe(self._base)

    def export(self, out: Path) -> list[str]:
        """Copy the outputs into `out`, and return their names there.

        Where an attached original, a link or a folder is in the way, `a.txt` is written as `a.new.txt`.
        """
        return [path.relative_to(out).as_posix() for path in self.save(out).values()]

    def save(self, out: Path) -> dict[str, Path]:
        """As `export`, but returns where each output was written, by its name in the sandbox."""
        with self._lock:
            return copy_out(self.outputs(), out, self._originals, self._prefixes)

    def add(self, files: Mapping[str, bytes]) -> None:
        """Store `files` as if an execution had written them."""
        _require_safe_names(files)
        with self._lock, Changes(self.folder) as changes:
            if sum(map(len, files.values())) > self._snapshot().spare_bytes:
                raise ValueError(f"A run's files are limited to {attachments.size_text(MAX_OUTPUT_BYTES)} in all.")
            for name, content in files.items():
                with changes.file(name, False) as write:
                    assert write
                    write(content)
            if changes.failure:
                raise changes.failure
            self._commit(changes)

    def fork(
        self, folder: Path, extra: Mapping[str, Path | bytes], without: Callable[[str], bool] | None = None
    ) -> Workspace:
        """A throwaway view in `folder`: these files but those that `without` matches, with `extra` laid over them."""
        _require_safe_names(extra)
        fork = Workspace(folder)
        extra_folders = {parent for name in extra for parent in parents(name)}

        def is_kept(name: str) -> bool:
            return not (without and without(name)) and extra.keys().isdisjoint([name, *parents(name)])

        def new_path() -> Path:
            (fork.folder / "given").mkdir(parents=True, exist_ok=True)
            return fork.folder / "given" / uuid.uuid4().hex

        with self._lock:
            for name, path in self.files().items():
                if is_kept(name) and name not in extra_folders:
                    fork._base[name] = path
                    if path.is_relative_to(self._made):  # a later execution here must not change the view
                        fork._base[name] = _link_or_copy(path, new_path())
            fork._base_folders = set(filter(is_kept, self._empty_folders()))
        for name, content in extra.items():
            if isinstance(content, bytes):
                fork._base[name] = new_path()
                fork._base[name].write_bytes(content)
            else:
                fork._base[name] = content.absolute()
        fork._originals = self._originals | set(fork._base.values())
        fork._prefixes, fork._import_roots = self._prefixes, self._import_roots
        return fork

    def _stored(self) -> Iterator[tuple[str, Path]]:
        for path in sorted(self._made.rglob("*")):
            yield path.relative_to(self._made).as_posix(), path

    def _empty_folders(self) -> set[str]:
        stored = {name for name, path in self._stored() if path.is_dir() and not any(path.iterdir())}
        return stored | (self._base_folders - self._deleted())

    def _state(self) -> dict[str, Any]:
        try:
            return dict(json.loads((self.folder / "state.json").read_bytes()))
        except (FileNotFoundError, NotADirectoryError):
            return {}

    def _deleted(self) -> set[str]:
        return set(self._state().get("deleted", ()))

    def _manifest(self) -> Manifest:
        with self._lock:
            state = self._state()
            versions = state.get("versions", {})
            return dict.fromkeys(state.get("deleted", ()), DELETED) | {
                name: versions.get(name, NOT_KEPT) for name in self.outputs()
            }

    def _files_at(self, manifest: Manifest) -> dict[str, Path]:
        """The files as they were. Where a version wasn't kept, the current one stands in."""
        files = dict(self._base)
        for name, version in manifest.items():
            files.pop(name, None)
            if version != DELETED:
                found = [path for path in (self._versions.path(version), self._made / name) if path.is_file()]
                files |= {name: found[0]} if found else {}
        return files

    def _snapshot(self, at: Manifest | None = None) -> Snapshot:
        with self._lock:
            files = self.files() if at is None else self._files_at(at)
            stamps = {name: stamp(path) for name, path in files.items()}
            made = sum(stamps[name][1] for name, path in files.items() if path is not self._base.get(name))
            empty = self._empty_folders() if at is None else ()
            folders = {folder for name in empty for folder in (name, *parents(name))}
            folders.update(folder for name in files for folder in parents(name))
            size = sum(size + 4096 for _, size, _ in stamps.values())
            return Snapshot(files, sorted(folders), self._import_roots, size, max(0, MAX_OUTPUT_BYTES - made), stamps)

    def _commit(self, changes: Changes) -> list[str]:
        """Of concurrent executions, the last to end wins each file that it changed."""
        with self._lock:
            deleted, current = self._deleted(), self.files()
            versions = self._state().get("versions", {})
            base_folders = {parent for name in self._base for parent in parents(name)} | self._base_folders

            def remove(name: str) -> None:
                deleted.add(name)
                with suppress(OSError):  # a folder stays if another execution has put files in it
                    path = self._made / name
                    path.rmdir() if path.is_dir() else path.unlink()

            def make_folder(name: str) -> None:
                for folder in (*reversed(parents(name)), name) if name else ():
                    if folder in self._base or (self._made / folder).is_file():
                        remove(folder)
                (self._made / name).mkdir(parents=True, exist_ok=True)

            for name in sorted(changes.removed, reverse=True):
                remove(name)
            for name in changes.folders:
                make_folder(name)
            changed = []
            for name, staged in changes.files.items():
                if _same_content(staged, current.get(name)):
                    continue
                changed.append(name)
                make_folder(name.rpartition("/")[0])
                if name in base_folders:
                    deleted.update(inner for inner in (*self._base, *base_folders) if inner.startswith(f"{name}/"))
                if (self._made / name).is_dir():
                    shutil.rmtree(self._made / name)
                if _same_content(staged, self._base.get(name)):
                    remove(name)
                    deleted.discard(name)
                else:
                    staged.replace(self._made / name)
                    versions[name] = self._versions.keep(self._made / name)
            deleted &= self._base.keys() | self._base_folders
            self.folder.mkdir(parents=True, exist_ok=True)
            state = {"deleted": sorted(deleted), "prefixes": self._prefixes, "versions": versions}
            (self.folder / "state.new").write_text(json.dumps(state))
            (self.folder / "state.new").replace(self.folder / "state.json")
            return sorted(changed)


def _require_safe_names(names: Iterable[str]) -> None:
    for name in names:
        if not is_safe_name(name):
            raise ValueError(f"{name!a} is not allowed as a file's name in the sandbox.")


def _same_content(first: Path, second: Path | None) -> bool:
    with suppress(OSError):
        return second is not None and filecmp.cmp(first, second, shallow=False)
    return False


def _link_or_copy(source: Path, target: Path) -> Path:
    try:
        target.hardlink_to(source)
    except OSError:
        shutil.copy(source, target)
    return target
