"""Changes many files as one. If the process is killed on the way, the next command puts the old files back.

New content waits in a staging folder on the same disk, and what it replaces is moved there, so each step is a rename.
A journal in `home` lists the steps, and its suffix says how far they have come.
"""

import os
import shutil
import stat
import uuid
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import BaseModel

from conductor.errors import ConductorError
from sandbox.files.scanning import STAGING
from sandbox.worker.files import IGNORED

_JOURNALS = "applying"
_CACHES = IGNORED - {".git", ".hg", ".svn"}
Stamp = tuple[int, int, int, int]


@dataclass
class Move:
    """With no content or link, it removes what was `seen`, or else makes a folder."""

    path: Path
    seen: Stamp | None
    content: Path | bytes | None = None
    link: str | None = None
    is_folder: bool = False
    is_program: bool = False


class _Step(BaseModel):
    path: Path
    staging: Path
    number: int
    made: Stamp | None = None

    @property
    def new(self) -> Path:
        return self.staging / f"{self.number}.new"

    @property
    def old(self) -> Path:
        return self.staging / f"{self.number}-{self.path.name[:50]}"


class _Journal(BaseModel):
    steps: list[_Step]

    def write(self, path: Path) -> None:
        (draft := path.with_suffix(".draft")).write_text(self.model_dump_json(), encoding="utf-8")
        draft.replace(path)


def stamp(path: Path) -> Stamp | None:
    """What a rename keeps, and an edit doesn't. Of a folder, only which one it is."""
    try:
        status = path.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    is_folder = stat.S_ISDIR(status.st_mode)
    return status.st_ino, status.st_mode, *((0, 0) if is_folder else (status.st_size, status.st_mtime_ns))


def holds_only(folder: Path, known: Collection[Path] = ()) -> bool:
    return all(path in known or path.name in _CACHES for path in folder.iterdir())


def carry_out(moves: Sequence[Move], roots: Sequence[Path], home: Path) -> None:
    if not moves:
        return
    name, journals = uuid.uuid4().hex[:12], home / _JOURNALS
    journals.mkdir(parents=True, exist_ok=True, mode=0o700)

    def staging_for(path: Path) -> Path:
        return next((root for root in roots if root in path.parents), path.parent) / f"{STAGING}{name}"

    steps = [_Step(path=move.path, staging=staging_for(move.path), number=at) for at, move in enumerate(moves)]
    journal, record = _Journal(steps=steps), journals / f"{name}.idle"
    with FileLock(record.with_suffix(".lock")):
        try:
            journal.write(record)
            for move, step in zip(moves, steps, strict=True):
                _stage(move, step)
            journal.write(record.with_suffix(".moving"))
            for move, step in zip(moves, steps, strict=True):
                _move(move, step)
            record.with_suffix(".moving").unlink()
        finally:
            _settle(record)


def undo_unfinished(home: Path) -> list[str]:
    """What to tell the user of each apply that a kill cut short."""
    said = []
    for record in sorted((home / _JOURNALS).glob("*.idle")):
        try:
            with FileLock(record.with_suffix(".lock")).acquire(blocking=False):
                said += _settle(record)
        except Timeout:  # its process is at work
            continue
        except (OSError, ValueError) as error:
            said.append(f"An --apply was cut short, and can't be undone from {record}: {error}")
    return said


def _stage(move: Move, step: _Step) -> None:
    step.staging.mkdir(exist_ok=True, mode=0o700)
    if move.link:
        step.new.symlink_to(move.link)
    elif move.content is not None:
        step.new.touch(0o777 if move.is_program else 0o666)
        if isinstance(move.content, Path):
            shutil.copyfile(move.content, step.new)
        else:
            step.new.write_bytes(move.content)
        if move.seen and stat.S_ISREG(move.seen[1]):
            _take_on_rights(step.new, move.path.lstat(), move.is_program)
    elif not move.seen:
        step.new.mkdir()
    step.made = stamp(step.new)


def _take_on_rights(path: Path, old: os.stat_result, is_program: bool) -> None:
    mode = old.st_mode & 0o777
    if is_program != bool(mode & stat.S_IXUSR):
        mode = mode | (mode & 0o444) >> 2 if is_program else mode & ~0o111
    with suppress(OSError, AttributeError):
        os.chown(path, old.st_uid, old.st_gid)
    path.chmod(mode)


def _move(move: Move, step: _Step) -> None:
    if move.seen:
        step.path.rename(step.old)
    is_as_seen = stamp(step.old) == move.seen and not os.path.lexists(step.path)
    if not is_as_seen or (move.seen and move.is_folder and not holds_only(step.old)):
        raise ConductorError(f"Nothing was applied: {step.path} was changed just now.")
    if step.made:
        step.new.rename(step.path)


def _settle(record: Path) -> list[str]:
    """Undo the moves unless all were made, and clear up. It may itself be cut short, and be called again."""
    moving, said, kept = record.with_suffix(".moving"), [], set()
    if moving.exists():
        steps = _Journal.model_validate_json(moving.read_bytes()).steps
        said.append(f"An --apply to {steps[0].staging.parent} was cut short, and has been undone.")
        for step in reversed(steps):
            if not _undo(step):
                kept.add(step.staging)
                said.append(f"You have changed {step.path} since, so it stays. What it was before is {step.old}.")
    if record.exists():
        stagings = {step.staging for step in _Journal.model_validate_json(record.read_bytes()).steps}
        # From here on the old files are no longer needed, unless they are named above.
        for path in (record, moving) if kept else (moving,):
            path.unlink(missing_ok=True)
        for staging in stagings - kept:
            shutil.rmtree(staging, ignore_errors=True)
    for suffix in (".idle", ".draft", ".lock"):
        record.with_suffix(suffix).unlink(missing_ok=True)
    return said


def _undo(step: _Step) -> bool:
    """False if the old file can't go back, as the user has put work of their own there."""
    if step.made and stamp(step.path) == step.made and (not stat.S_ISDIR(step.made[1]) or holds_only(step.path)):
        step.path.rename(step.new)
    if not os.path.lexists(step.old):
        return True
    if os.path.lexists(step.path):
        return False
    step.path.parent.mkdir(parents=True, exist_ok=True)
    step.old.rename(step.path)
    return True
