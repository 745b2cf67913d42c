"""Applies a run's diff to the user's originals: all of it, or none."""

import os
import shutil
import uuid
from pathlib import Path

from conductor.changes.git_format import fingerprint, sections
from conductor.changes.places import Places
from conductor.errors import ConductorError


def apply(diff: str, places: Places) -> list[Path]:
    """The files that it changed."""
    try:
        planned = _planned(diff, places)
        _write(planned)
    except OSError as error:
        raise ConductorError(f"The diff could not be applied to {error.filename}: {error.strerror}.") from None
    return list(planned)


def _planned(diff: str, places: Places) -> dict[Path, bytes | None]:
    planned = {}
    for section in sections(diff):
        if (path := places.labelled(section.label)) is None:
            raise ConductorError(f"Nothing was applied: {section.label} lies outside what you attached.")
        old = path.read_bytes() if os.path.lexists(path) else None
        if fingerprint(old) != section.old_fingerprint:
            raise ConductorError(f"Nothing was applied: {path} has changed since the run began.")
        planned[path] = section.applied_to(old or b"")
        if fingerprint(planned[path]) != section.new_fingerprint:
            raise ConductorError(f"Nothing was applied: the diff of {path} held a secret, which was taken out.")
    return planned


def _write(planned: dict[Path, bytes | None]) -> None:
    """Every file is written beside its place before any takes it, so that a full disk changes nothing."""
    staged = {path: path.with_name(f".{uuid.uuid4().hex}.part") for path, new in planned.items() if new is not None}
    try:
        for path, part in staged.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            part.write_bytes(planned[path] or b"")
            if path.exists():
                shutil.copymode(path, part)
        for path in planned:
            staged[path].replace(path) if path in staged else path.unlink()
    finally:
        for part in staged.values():
            part.unlink(missing_ok=True)
