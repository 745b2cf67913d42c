"""Where a run's files belong on the user's disk, and what a diff calls them."""

from collections.abc import Sequence
from pathlib import Path

from sandbox.attachments import prefixes


class Places:
    def __init__(self, attached: Sequence[Path], home: Path) -> None:
        self._folders = {prefix: Path(folder) for folder, prefix in prefixes(attached).items()}
        self._files = {path.name: path.resolve() for path in attached if path.is_file()}
        # A new file that is in none of the folders goes beside the first file.
        self._beside = next((file.parent for file in self._files.values()), None)
        trees = {_work_tree(path.resolve(), home.resolve()) for path in attached}
        self._tree = trees.pop() if len(trees) == 1 else None

    def path(self, name: str) -> Path | None:
        """None where the file would lie outside all that was attached."""
        if name in self._files:
            return self._files[name]
        prefix = max((each for each in self._folders if name.startswith(each)), key=len, default=None)
        folder = self._beside if prefix is None else self._folders[prefix]
        path = folder and (folder / name.removeprefix(prefix or "")).resolve()
        return path if path and folder and path.is_relative_to(folder) else None

    def label(self, name: str) -> str | None:
        """Within a repository, git takes paths from its top, and silently skips others."""
        path = self.path(name)
        if path is None:
            return None
        return path.relative_to(self._tree).as_posix() if self._tree else name

    def labelled(self, label: str) -> Path | None:
        if self._tree is None:
            return self.path(label)
        path = (self._tree / label).resolve()
        allowed = [*self._folders.values(), *self._files.values(), *filter(None, [self._beside])]
        return path if any(map(path.is_relative_to, allowed)) else None


def _work_tree(path: Path, home: Path) -> Path | None:
    if path.is_relative_to(home):  # an upload
        return None
    return next((folder for folder in (path, *path.parents) if (folder / ".git").exists()), None)
