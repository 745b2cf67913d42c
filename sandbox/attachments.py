"""Turns the paths that a user attached into named files."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath

from sandbox.worker.files import IGNORED, MAX_FILES, is_safe_name

MAX_BYTES = 1 << 30
_SKIPPED_FOLDERS = {".venv", ".tox", ".nox", ".cache", ".ipynb_checkpoints", "node_modules", ".ssh", ".aws", ".gnupg"}
_SECRET_FILES = {".env", ".envrc", ".netrc", ".pypirc", ".npmrc", ".git-credentials", "conductor.toml"}


def is_skipped(name: str) -> bool:
    """Whether an attached folder's entry of this name is left out, as bulk or as a likely secret."""
    return name in IGNORED or name in _SKIPPED_FOLDERS or name in _SECRET_FILES or name.startswith(".env.")


def parents(name: str) -> list[str]:
    return [str(parent) for parent in PurePosixPath(name).parents][:-1]


def prefixes(attached: Sequence[Path]) -> dict[str, str]:
    """What the names from each attached folder start with, by its real path. The current folder's have no prefix."""
    return {
        os.path.realpath(folder): "" if folder.name in ("", "..") or folder.samefile(".") else f"{folder.name}/"
        for folder in map(Path, attached)
        if os.path.isdir(folder)  # noqa: PTH112 (Path.is_dir raises where access is denied)
    }


def collect(attached: Sequence[Path], prefixes: Mapping[str, str], own_folder: Path) -> dict[str, Path]:
    files: dict[str, Path] = {}
    total = 0
    for given in attached:
        try:
            for name, path in _named(Path(given), prefixes, own_folder.resolve()):
                if not is_safe_name(name):
                    raise ValueError(f"Can't attach {str(path)!a}: that name is not allowed in the sandbox.")
                if name in files:
                    if not files[name].samefile(path):
                        raise ValueError(f"Can't attach both {files[name]} and {path}: each would be named {name}.")
                    continue
                with path.open("rb") as file:
                    total += os.fstat(file.fileno()).st_size
                files[name] = path
                if total > MAX_BYTES or len(files) > MAX_FILES:
                    raise ValueError(
                        f"Can't attach {given}: attachments are limited to {size_text(MAX_BYTES)} "
                        f"and {MAX_FILES:,} files in all."
                    )
        except (OSError, RuntimeError) as error:  # the second is a loop of links
            where, why = getattr(error, "filename", None) or given, getattr(error, "strerror", None) or error
            raise ValueError(f"Can't attach {where}: {why}.") from error
    for name in files:
        if clash := next((parent for parent in parents(name) if parent in files), None):
            raise ValueError(f"Can't attach both {files[clash]} and a folder of the same name, {clash}.")
    return files


def import_roots(prefixes: Mapping[str, str]) -> list[str]:
    """Where, besides the working directory, an attached project's modules are."""
    roots = (
        f"{prefix}{inner}".rstrip("/")
        for folder, prefix in prefixes.items()
        for inner in ("", "src")
        if Path(folder, inner).is_dir() and not Path(folder, inner, "__init__.py").exists()
    )
    return [root for root in roots if root]


def _named(given: Path, prefixes: Mapping[str, str], own_folder: Path) -> Iterator[tuple[str, Path]]:
    root = given.resolve(strict=True)
    if root.is_file():
        yield given.name, root
        return
    if not root.is_dir():
        raise ValueError(f"Can't attach {given}: it is neither a file nor a folder.")
    pending = [(prefixes[str(root)], root)]
    while pending:
        prefix, folder = pending.pop()
        for path in sorted(folder.iterdir()):
            if is_skipped(path.name):
                continue
            if path.is_symlink():
                # A link could bring in a file that the user never meant to share.
                target = path.resolve() if path.is_file() else root.parent
                if target.is_file() and target.is_relative_to(root) and not any(map(is_skipped, target.parts)):
                    yield prefix + path.name, target
            elif path.is_file():
                yield prefix + path.name, path
            elif path.is_dir() and path != own_folder and not _is_environment_or_cache(path):
                pending.append((f"{prefix}{path.name}/", path))


def _is_environment_or_cache(folder: Path) -> bool:
    return any((folder / marker).exists() for marker in ("pyvenv.cfg", "conda-meta", "CACHEDIR.TAG"))


def size_text(size: int) -> str:
    for unit, scale in (("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10)):
        if size >= scale:
            return f"{size / scale:.1f} {unit}"
    return "1 byte" if size == 1 else f"{size} bytes"
