"""A run's files on the host: what the user attached, overlaid with what executions made, changed or deleted."""

from __future__ import annotations

import filecmp
import json
import os
import shutil
import threading
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from sandbox import attachments
from sandbox.attachments import parents
from sandbox.limits import Limits
from sandbox.transfer import MAX_OUTPUT_BYTES, Changes, Snapshot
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

    def outputs(self) -> dict[str, Path]:
        """The files that executions made or changed."""
        with self._lock:
            return {name: path for name, path in self._stored() if path.is_file()}

    def fit(self, limits: Limits) -> Limits:
        """`limits`, with memory to load large attachments unless the memory was set."""
        if "memory_mib" in limits.model_fields_set:
            return limits
        wanted = _MEMORY_TO_LOAD * sum(map(_size, self._base.values()))
        if wanted >> 20 <= limits.memory_mib:
            return limits
        import psutil

        affordable = min(wanted, psutil.virtual_memory().total // 2) >> 20
        return limits.model_copy(update={"memory_mib": max(limits.memory_mib, affordable)})

    def describe(self) -> str:
        """The attached files' names, sizes and first lines, for a model."""
        return attachments.describe(self._base)

    def export(self, out: Path) -> list[str]:
        """Copy the outputs into `out`, and return their names there.

        Where an attached original, a link or a folder is in the way, `a.txt` is written as `a.new.txt`.
        """
        written = []
        with self._lock:
            outputs = self.outputs()
            if outputs:
                out.mkdir(parents=True, exist_ok=True)
            out = out.resolve()
            originals = {_identity(path) for path in self._originals} - {None}
            taken = {out / name for name in outputs}

            def is_free(path: Path, for_folder: bool) -> bool:
                if not os.path.lexists(path):
                    return True
                if path.is_symlink() or not (path.is_dir() if for_folder else path.is_file()):
                    return False
                # What was skipped when its folder was attached is the user's original all the same.
                if attachments.is_skipped(path.name) and any(map(path.is_relative_to, self._prefixes)):
                    return False
                return for_folder or _identity(path) not in originals

            for name, source in outputs.items():
                target = out
                for depth, part in enumerate(name.split("/")):
                    for_folder = depth < name.count("/")
                    wanted = target = target / part
                    while not is_free(target, for_folder) or (target != wanted and target in taken):
                        target = target.with_name(f"{target.stem}.new{target.suffix}")
                    if for_folder:
                        target.mkdir(exist_ok=True)
                _copy_over(source, target)
                written.append(target.relative_to(out).as_posix())
        return written

    def fork(
        self, folder: Path, extra: Mapping[str, Path | bytes], without: Callable[[str], bool] | None = None
    ) -> Workspace:
        """A throwaway view in `folder`: these files but those that `without` matches, with `extra` laid over them."""
        for name in extra:
            if not is_safe_name(name):
                raise ValueError(f"{name!a} is not allowed as a file's name in the sandbox.")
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

    def _snapshot(self) -> Snapshot:
        with self._lock:
            files = self.files()
            sizes = {path: _size(path) for path in files.values()}
            made = sum(size for path, size in sizes.items() if path.is_relative_to(self._made))
            folders = {folder for name in self._empty_folders() for folder in (name, *parents(name))}
            folders.update(folder for name in files for folder in parents(name))
            size = sum(sizes[path] + 4096 for path in files.values())
            return Snapshot(files, sorted(folders), self._import_roots, size, max(0, MAX_OUTPUT_BYTES - made))

    def _commit(self, changes: Changes) -> list[str]:
        """Of concurrent executions, the last to end wins each file that it changed."""
        with self._lock:
            deleted, current = self._deleted(), self.files()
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
            deleted &= self._base.keys() | self._base_folders
            self.folder.mkdir(parents=True, exist_ok=True)
            (self.folder / "state.new").write_text(json.dumps({"deleted": sorted(deleted), "prefixes": self._prefixes}))
            (self.folder / "state.new").replace(self.folder / "state.json")
            return sorted(changed)


def _identity(path: Path) -> tuple[int, int] | None:
    with suppress(OSError):
        status = path.stat()
        return status.st_dev, status.st_ino
    return None


def _size(path: Path) -> int:
    with suppress(OSError):
        return path.stat().st_size
    return 0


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


def _copy_over(source: Path, target: Path) -> None:
    """By renaming, which never writes through a link and never leaves half a file."""
    partial = target.with_name(f".{uuid.uuid4().hex}.part")
    try:
        shutil.copyfile(source, partial)
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)
