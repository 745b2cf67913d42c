"""Files on their way into a sandbox, and out of it."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from sandbox.errors import SandboxError
from sandbox.files.contents import Contents
from sandbox.files.snapshot import FOLDER, Entry, Snapshot, between
from sandbox.limits import Limits
from sandbox.workspace import MAX_OUTPUT_BYTES, Workspace


@contextmanager
def on_host_disk() -> Iterator[None]:
    """Keeps a failure of our own disk from being taken for a broken connection."""
    try:
        yield
    except OSError as error:
        raise SandboxError(f"The run's files could not be read or stored: {error}") from error


@dataclass(frozen=True)
class Parcel:
    """What a job is sent besides its code."""

    snapshot: Snapshot = field(default_factory=dict)
    """What it finds in its working directory."""
    present: Snapshot = field(default_factory=dict)
    """What is there already."""
    contents: Contents | None = None
    import_roots: Sequence[str] = ()
    spare_bytes: int = MAX_OUTPUT_BYTES
    stdin: bytes = b""
    variables: Sequence[Path] = ()
    """The parts of saved variables."""
    ages: Mapping[str, float] = field(default_factory=dict)

    @classmethod
    def of(cls, workspace: Workspace) -> Parcel:
        underlay = workspace.state.underlay
        roots = list(dict.fromkeys([*workspace.state.attached.import_roots(), *underlay.import_roots]))
        snapshot = underlay.beneath(workspace.snapshot)
        return cls(snapshot, {}, workspace.contents, roots, workspace.spare_bytes(), ages=workspace.ages())

    def room_mib(self, limits: Limits) -> int:
        """Space on top of the limits. Small files get none, so that they can use a warm sandbox."""
        mib = (sum(entry.size + 4096 for entry in self.snapshot.values()) + len(self.stdin)) / (1 << 20)
        return math.ceil(mib) if mib > min(limits.disk_mib, limits.memory_mib) / 16 else 0

    def lacking(self) -> tuple[list[str], list[tuple[str, Entry]]]:
        """What must be removed, the innermost first, and what must then be made, the oldest first."""
        changes = between(self.present, self.snapshot)
        made = sorted((name, entry) for name, entry in changes.items() if entry)
        made.sort(key=lambda item: self.ages.get(item[0], 0))
        replaced = {name for name, entry in made if entry.is_file and self.present.get(name, FOLDER).is_file}
        return sorted((changes.keys() & self.present.keys()) - replaced, reverse=True), made


def chunks(path: Path, size: int) -> Iterator[bytes]:
    with on_host_disk(), path.open("rb") as file:
        while chunk := file.read(size):
            yield chunk


class Changes:
    """What a job did to its files, held under names of our own until it has ended. With no `contents`, only names."""

    def __init__(self, contents: Contents | None) -> None:
        self.contents = contents
        self.delta: dict[str, Entry | None] = {}
        self.staged: dict[str, Path] = {}
        """The new content, by its digest."""
        self._paths: list[Path] = []
        self.failure: OSError | None = None
        """Why they can't be stored, as on a full disk. The job's result is worth having even so."""

    def __enter__(self) -> Changes:
        return self

    def __exit__(self, *exception: object) -> None:
        for path in self._paths:
            with suppress(OSError):
                path.unlink()

    @contextmanager
    def file(self, name: str, is_program: bool) -> Iterator[Callable[[bytes], None]]:
        """Yields the way to write the file's content."""
        file, digest, size = None, hashlib.sha256(), 0
        if self.contents:
            with self.storing():
                self._paths.append(self.contents.new_file())
                file = self._paths[-1].open("wb")

        def write(data: bytes) -> None:
            nonlocal size
            size += len(data)
            digest.update(data)
            if file and not self.failure:
                with self.storing():
                    file.write(data)

        try:
            yield write
        finally:
            self.delta[name] = Entry("program" if is_program else "file", digest.hexdigest(), size)
            if file:
                self.staged[digest.hexdigest()] = self._paths[-1]
                with self.storing():
                    file.close()

    @contextmanager
    def storing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.failure = self.failure or error
