"""What git makes of the files in a folder: which it ignores, and how it names their content."""

from __future__ import annotations

import shutil
import tempfile
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from sandbox.files.snapshot import parents

_SETTINGS = ("core.excludesfile", "core.ignorecase", "core.autocrlf")


def work_tree(path: Path) -> Path | None:
    return next((folder for folder in (path, *path.parents) if (folder / ".git").exists()), None)


class GitRules:
    """`top` needn't be a repository. The rules are read through an empty one of our own, so that it may also be
    somebody else's, or of a format that libgit2 can't open."""

    def __init__(self, top: Path) -> None:
        import pygit2

        self.top = top
        self.hash_name = "sha1"
        self._scratch = tempfile.TemporaryDirectory(prefix="conductor-")
        self._repository = pygit2.init_repository(self._scratch.name)
        self._repository.workdir = str(top)
        self._own: Path | None = None
        with suppress(OSError, pygit2.GitError):
            if (top / ".git").exists() and (found := pygit2.discover_repository(top)):
                self._own = Path(found)
                self._take_settings(self._own)

    def close(self) -> None:
        self._scratch.cleanup()

    def ignores(self, path: Path, is_folder: bool) -> bool:
        name = path.relative_to(self.top).as_posix()
        return self._repository.path_is_ignored(name + "/" * is_folder) and name not in self._tracked

    def converts_line_ends(self, name: str) -> bool:
        """Whether git sees a text file with LF where the disk has CRLF."""
        repository = self._repository
        if (text := repository.get_attr(name, "text")) is not None:
            return bool(text)
        automatic = "core.autocrlf" in repository.config and str(repository.config["core.autocrlf"]).lower()
        return bool(repository.get_attr(name, "eol")) or automatic in ("true", "input")

    @cached_property
    def _tracked(self) -> set[str]:
        import pygit2

        with suppress(OSError, ValueError, pygit2.GitError):
            names = [str(entry.path) for entry in pygit2.Index(self._own / "index")] if self._own else []
            return {*names, *(folder for name in names for folder in parents(name))}
        return set()

    def _take_settings(self, own: Path) -> None:
        import pygit2

        linked = own / "commondir"
        shared = own / linked.read_text().strip() if linked.exists() else own
        for name in ("info/exclude", "info/attributes"):
            if (shared / name).is_file():
                shutil.copyfile(shared / name, Path(self._repository.path, name))
        theirs = pygit2.Config(str(shared / "config"))
        for setting in filter(theirs.__contains__, _SETTINGS):
            self._repository.config[setting] = str(theirs[setting])
        if "extensions.objectformat" in theirs and str(theirs["extensions.objectformat"]).lower() == "sha256":
            self.hash_name = "sha256"
