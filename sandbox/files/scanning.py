"""Finds what there is to attach in the user's folders, and what must stay out."""

from __future__ import annotations

import fnmatch
import os
import re
import stat
from collections.abc import Collection, Mapping
from contextlib import ExitStack, closing
from pathlib import Path

from sandbox.files.contents import Contents, digest_of
from sandbox.files.git_rules import GitRules, work_tree
from sandbox.files.snapshot import FOLDER, Entry, Snapshot, laid_over, parents, resolved
from sandbox.worker.files import IGNORED, MAX_FILES, is_safe_name, stays_inside

MAX_BYTES = 1 << 30
STAGING = ".conductor-apply-"
"""Begins the name of a folder in which changes wait to be applied."""
_BULK = {*IGNORED, ".venv", ".tox", ".nox", ".cache", ".ipynb_checkpoints", "node_modules"}
_KEY_FILES = (
    *(".ssh", ".aws", ".azure", ".gnupg", ".kube", "conductor.toml"),
    *("*.env", ".env.*", ".envrc", ".netrc", ".pgpass", ".htpasswd", ".pypirc", ".npmrc", ".git-credentials"),
    *("id_rsa", "id_dsa", "id_ecdsa", "id_ecdsa_sk", "id_ed25519", "id_ed25519_sk"),
    *("*.pem", "*.key", "*.p12", "*.pfx", "*.ppk", "*.jks", "*.keystore", "*.kdbx", "*.tfstate", "*.tfstate.backup"),
    *("credentials.json", "client_secret*.json", "service[-_]account*.json"),
    *(f"secrets.{suffix}" for suffix in ("yaml", "yml", "json", "toml")),
)
_KEY_FILE = re.compile("|".join(map(fnmatch.translate, _KEY_FILES)), re.IGNORECASE)


class Scan:
    """Raises ValueError for what can't be attached. The folders in `ours` are passed over."""

    def __init__(self, ours: Collection[Path] = ()) -> None:
        self._ours = {path.resolve() for path in ours}
        self.files: dict[str, Path] = {}
        self.others: dict[str, Entry] = {}
        """Folders and links."""
        self.left_out: list[str] = []
        self._status: dict[str, os.stat_result] = {}
        self._bytes = 0

    def __contains__(self, name: str) -> bool:
        return name in self.files or name in self.others

    def add_file(self, name: str, path: Path) -> None:
        _require_safe(name, path)
        if name in self.files:
            if not self.files[name].samefile(path):
                raise ValueError(f"Can't attach both {self.files[name]} and {path}: each would be named {name}.")
            return
        with path.open("rb") as file:
            self._status[name] = os.fstat(file.fileno())
        self.files[name] = path
        self._bytes += self._status[name].st_size
        if self._bytes > MAX_BYTES or len(self.files) > MAX_FILES:
            limits = f"{size_text(MAX_BYTES)} and {MAX_FILES:,} files"
            raise ValueError(f"Can't attach {path}: attachments are limited to {limits} in all.")

    def add_folder(self, prefix: str, root: Path) -> None:
        with ExitStack() as opened:

            def rules_from(top: Path) -> GitRules:
                return opened.enter_context(closing(GitRules(top)))

            rules = rules_from(work_tree(root) or root)
            if root != rules.top and rules.ignores(root, True):  # it was named itself
                rules = rules_from(root)
            pending = [(prefix, root, rules)]
            while pending:
                start, folder, rules = pending.pop()
                if start:
                    _require_safe(start[:-1], folder)
                    self.others[start[:-1]] = FOLDER
                if folder != rules.top and (folder / ".git").exists():
                    rules = rules_from(folder)
                for path in sorted(folder.iterdir()):
                    name, mode = start + path.name, path.lstat().st_mode
                    if self._is_bulk(path, stat.S_ISDIR(mode)):
                        continue
                    if _KEY_FILE.fullmatch(path.name) or rules.ignores(path, stat.S_ISDIR(mode)):
                        self.left_out.append(name)
                    elif stat.S_ISDIR(mode):
                        pending.append((f"{name}/", path, rules))
                    elif stat.S_ISREG(mode):
                        self.add_file(name, path)
                    elif stat.S_ISLNK(mode):
                        self._add_link(name, path, root)

    def require_no_clash(self) -> None:
        folders = {*self.others, *(parent for name in self.files for parent in parents(name))}
        if clash := min(folders & self.files.keys(), default=None):
            raise ValueError(f"Can't attach both {self.files[clash]} and a folder of the same name, {clash}.")

    def stored_in(self, contents: Contents) -> Snapshot:
        open_databases = {name: path for name, path in self.files.items() if _is_open_database(path)}
        logs = {f"{name}{ending}" for name in open_databases for ending in ("-wal", "-shm")}
        plain = {name: path for name, path in self.files.items() if name not in logs and name not in open_databases}
        found = contents.copy_in(set(plain.values()))
        files = {name: file_entry(found[path], self._status[name]) for name, path in plain.items()}
        files |= {name: _consistent_copy(path, contents) for name, path in open_databases.items()}
        snapshot = laid_over({}, {**self.others, **files})
        links = [name for name, entry in snapshot.items() if entry.kind == "link"]
        lead_nowhere = [name for name in links if resolved(snapshot, name) not in snapshot]
        return laid_over(snapshot, dict.fromkeys(lead_nowhere))

    def _is_bulk(self, path: Path, is_folder: bool) -> bool:
        if path.name in _BULK or path.name.startswith(STAGING) or path in self._ours:
            return True
        return is_folder and any((path / marker).exists() for marker in ("pyvenv.cfg", "conda-meta", "CACHEDIR.TAG"))

    def _add_link(self, name: str, path: Path, root: Path) -> None:
        """A link that leaves the folder could bring in a file that the user never meant to share."""
        entry = link_entry(path)
        if is_safe_name(name) and stays_inside(path.relative_to(root).as_posix(), entry.target):
            self.others[name] = entry
        else:
            self.left_out.append(name)


def _is_open_database(path: Path) -> bool:
    """SQLite keeps its latest rows in a log beside the file, until its last connection closes."""
    if not os.path.isfile(f"{path}-wal"):  # noqa: PTH113 (Path's raises for a long name)
        return False
    with path.open("rb") as file:
        return file.read(16) == b"SQLite format 3\0"


def _consistent_copy(path: Path, contents: Contents) -> Entry:
    import sqlite3

    copy = contents.new_file()
    try:
        with (
            closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as source,
            closing(sqlite3.connect(copy)) as target,
        ):
            source.backup(target)
            target.execute("PRAGMA journal_mode = DELETE")
        entry = Entry("file", digest_of(copy), copy.stat().st_size)
        contents.move_in({entry.digest: copy})
    except sqlite3.Error as error:
        raise ValueError(f"Can't attach {path}: the database is in use, and can't be copied: {error}.") from None
    finally:
        copy.unlink(missing_ok=True)
    return entry


def file_entry(digest: str, status: os.stat_result) -> Entry:
    return Entry("program" if status.st_mode & stat.S_IXUSR else "file", digest, status.st_size)


def link_entry(path: Path) -> Entry:
    """A sandbox has its files in another place, so an absolute link is made relative."""
    target = os.readlink(path)  # noqa: PTH115 (Path would tidy it)
    return Entry("link", target=os.path.relpath(target, path.parent) if target.startswith("/") else target)


def prefix_of(folder: Path) -> str:
    """What the names from an attached folder start with. The current folder's have no prefix."""
    return "" if folder.name in ("", "..") or Path(os.path.realpath(folder)) == Path.cwd() else f"{folder.name}/"


def size_text(size: int) -> str:
    for unit, scale in (("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10)):
        if size >= scale:
            return f"{size / scale:.1f} {unit}"
    return "1 byte" if size == 1 else f"{size} bytes"


def _require_safe(name: str, path: Path) -> None:
    if not is_safe_name(name):
        raise ValueError(f"Can't attach {str(path)!a}: that name is not allowed in the sandbox.")


def names_within(prefixes: Mapping[str, str], path: Path) -> list[str]:
    """What `path` is called in each of the attached folders that hold it."""
    holders = (folder for folder in prefixes if path != Path(folder) and path.is_relative_to(folder))
    return [prefixes[folder] + path.relative_to(folder).as_posix() for folder in holders]
