"""What a run's folder holds: its workspace, its later attempts, what came with the request, and experts' notes."""

import re
import shutil
from pathlib import Path

WORKSPACE = "files/workspace"
SAVED = "files/saved"
"""Copies of what the run made, for people to open."""
FIRST_NOTES = "files/notes"
"""The notes that the turn began with, for its later attempts."""
ATTEMPTS = "attempts"
GIVEN = "given-"
_UPLOAD = re.compile(rf"/runs/[0-9a-f]{{16}}/({GIVEN}.*)", re.DOTALL)
_NO_NOTES = {"files", ATTEMPTS, "out", "fingerprints.json", "inherited.json"}


def is_upload(path: Path) -> bool:
    """Such a path only names the file, which was stored when its run was accepted, perhaps on another machine."""
    return bool(within_run(path))


def within_run(upload: Path) -> str:
    """An upload's name in its run's folder. Empty for any other path."""
    found = _UPLOAD.search(upload.as_posix())
    return found[1] if found else ""


def copy_notes(source: Path, target: Path) -> None:
    for path in sorted(source.iterdir()) if source.is_dir() else ():
        if path.name not in _NO_NOTES and not path.name.startswith(GIVEN):
            target.mkdir(parents=True, exist_ok=True, mode=0o700)
            if path.is_dir():
                shutil.copytree(path, target / path.name, dirs_exist_ok=True)
            else:
                shutil.copy2(path, target / path.name)
