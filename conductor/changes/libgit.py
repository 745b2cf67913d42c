"""Diffs and merges, by libgit2. It holds Python's lock while it works, so this file also runs as a program.

It imports nothing of ours, so that the program starts quickly.
"""

from __future__ import annotations

import hashlib
import json
import os
import re
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypedDict

import pygit2
from pygit2.enums import DeltaStatus, DiffFind, DiffOption, FileMode

LINK = 0o120000
_INDEX_LINE = re.compile(rb"^index ([0-9a-f]+)\.\.([0-9a-f]+)", re.MULTILINE)


class Change(TypedDict):
    label: str
    old: tuple[int, str] | None
    """The mode, and the path of the content or a link's target."""
    new: tuple[int, str] | None
    converts_line_ends: bool


def patches(changes: list[Change], hash_name: str) -> list[tuple[str, bytes]]:
    """Each file's label and patch. All are valid UTF-8: text in another encoding gets a binary patch."""
    found = []
    with _scratch() as repository:
        trees = {is_text: (pygit2.Index(), pygit2.Index()) for is_text in (True, False)}
        names = {"0" * 40: "0" * 2 * hashlib.new(hash_name).digest_size}
        for change in changes:
            sides = [change["old"], change["new"]]
            contents = [_content(*side) if side else b"" for side in sides]
            is_text = all(map(_is_utf8, contents))
            for side, content, index in zip(sides, contents, trees[is_text], strict=True):
                if not side:
                    continue
                if change["converts_line_ends"] and not is_text and b"\0" not in content:
                    content = content.replace(b"\r\n", b"\n")  # a binary patch must match what git sees
                blob = _store(repository, content)
                index.add(pygit2.IndexEntry(change["label"], blob, FileMode(side[0])))
                if hash_name != "sha1":
                    names[str(blob)] = hashlib.new(hash_name, _object(content)).hexdigest()
        for is_text, indexes in trees.items():
            old, new = (repository[index.write_tree(repository)] for index in indexes)
            flags = DiffOption.SHOW_BINARY | (DiffOption.NORMAL if is_text else DiffOption.FORCE_BINARY)
            diff = old.diff_to_tree(new, flags=flags)
            diff.find_similar(DiffFind.FIND_RENAMES)
            for patch in diff:
                delta, text = patch.delta, patch.data
                if hash_name != "sha1":
                    ids = "..".join(names[str(file.id)] for file in (delta.old_file, delta.new_file))
                    text = _INDEX_LINE.sub(f"index {ids}".encode(), text, count=1)
                found.append((delta.new_file.path, delta.status != DeltaStatus.DELETED, _whole_characters(text)))
    return [(label, text) for label, _, text in sorted(found)]  # a removal goes before what takes its place


def merged(base: bytes, ours: bytes, theirs: bytes) -> bytes | None:
    """None if they clash."""
    if any(b"\0" in content for content in (base, ours, theirs)):
        return None
    with _scratch() as repository:
        # pygit2 decodes the result as UTF-8, so each byte travels as a character.
        blobs = (_store(repository, content.decode("latin-1").encode()) for content in (base, ours, theirs))
        result = repository.merge_file_from_index(*(pygit2.IndexEntry("file", blob, FileMode.BLOB) for blob in blobs))
        return bytes(result.contents.encode("latin-1")) if result and result.automergeable else None


@contextmanager
def _scratch() -> Iterator[Any]:
    with tempfile.TemporaryDirectory(prefix="conductor-") as folder:
        repository = pygit2.init_repository(folder, bare=True)
        # Whatever the user's own settings say, `git apply` must take it.
        for name in ("diff.noprefix", "diff.mnemonicprefix"):
            repository.config[name] = False
        yield repository


def _content(mode: int, source: str) -> bytes:
    if mode == LINK:
        return os.fsencode(source)
    with open(source, "rb") as file:  # noqa: PTH123
        return file.read()


def _is_utf8(content: bytes) -> bool:
    try:
        return b"\0" not in content and (content.isascii() or bool(content.decode()))
    except UnicodeDecodeError:
        return False


def _whole_characters(patch: bytes) -> bytes:
    """A hunk's heading is cut at a number of bytes."""
    return patch if patch.isascii() else patch.decode(errors="ignore").encode()


def _object(content: bytes) -> bytes:
    return b"blob %d\0%b" % (len(content), content)


def _store(repository: Any, content: bytes) -> pygit2.Oid:
    """As a loose object. libgit2 would spend longer compressing it than on the diff."""
    name = hashlib.sha1(whole := _object(content), usedforsecurity=False).hexdigest()
    os.makedirs(folder := f"{repository.path}objects/{name[:2]}", exist_ok=True)  # noqa: PTH103
    with open(f"{folder}/{name[2:]}", "wb") as file:  # noqa: PTH123
        file.write(zlib.compress(whole, 0))
    return pygit2.Oid(hex=name)


if __name__ == "__main__":
    tempfile.tempdir = sys.argv[1]
    made = patches(**json.load(sys.stdin))
    sys.stdout.buffer.write(json.dumps([(label, len(text)) for label, text in made]).encode() + b"\n")
    sys.stdout.buffer.writelines(text for _, text in made)
    sys.stdout.buffer.flush()
    os._exit(0)
