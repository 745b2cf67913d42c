"""A run's folder, as a follow-up inherits it. Files are shared by hard links, so each is stored once and lasts until
the last run that has it is deleted."""

import json
import os
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

ATTEMPTS = "attempts"
_INHERITED = "inherited.json"


def copy_run_folder(source: Path, target: Path) -> None:
    """A run's files and notes, without those of its later attempts."""

    def share(file: str, to: str) -> None:
        Path(to).unlink(missing_ok=True)
        # Uploads and the workspace's files are only ever replaced whole. Notes change in place.
        if Path(file).relative_to(source).parts[0].startswith(("given-", "files")):
            with suppress(OSError):  # not every file system has links
                os.link(file, to)
                return
        shutil.copy2(file, to)

    def left_out(folder: str, names: list[str]) -> list[str]:
        return [ATTEMPTS] if Path(folder) == source else []

    shutil.copytree(source, target, dirs_exist_ok=True, ignore=left_out, copy_function=share)


def as_inherited(path: Path, folder: Path) -> Path:
    """Where the run of `folder` has the upload at `path`, which may have come with an earlier run."""
    if not path.is_relative_to(folder.parent):
        return path
    within = path.relative_to(folder.parent).parts[1:]
    return folder.joinpath(*within) if within and within[0].startswith("given-") else path


def mark_inherited(folder: Path, outputs: Mapping[str, Path]) -> None:
    if outputs:
        (folder / _INHERITED).write_text(json.dumps({name: _stamp(path) for name, path in outputs.items()}))


def own_outputs(folder: Path, outputs: Mapping[str, Path]) -> dict[str, Path]:
    """Those that this run made or changed, rather than one that it follows."""
    inherited = json.loads((folder / _INHERITED).read_bytes()) if (folder / _INHERITED).exists() else {}
    return {name: path for name, path in outputs.items() if inherited.get(name) != _stamp(path)}


def _stamp(path: Path) -> list[int]:
    status = path.stat()
    return [status.st_mtime_ns, status.st_size]
