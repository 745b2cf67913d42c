"""Unified diffs as models write them: the lines are right, but seldom the numbers."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from experts.protocol import ExpertError
from experts.repository.edits import file_named, line_end, lines_of, nearest, rewritten
from sandbox.worker.files import is_safe_name

_HEADER = re.compile(r"^--- (?P<old>[^\t\n]+).*\n\+\+\+ (?P<new>[^\t\n]+).*\n", re.MULTILINE)
_RENAME = re.compile(r"^rename from (?P<old>.+)\nrename to (?P<new>.+)", re.MULTILINE)
_NOTHING = "/dev/null"


@dataclass
class _Hunk:
    near: int | None
    heading: str = ""
    """The line that it lies under."""
    lines: list[str] = field(default_factory=list)
    """Each begins with its mark."""


@dataclass(frozen=True)
class Patch:
    """What a diff does to one file."""

    old: str | None
    new: str | None
    hunks: list[_Hunk]

    def source(self, files: Mapping[str, Path]) -> str | None:
        return self.old and file_named(self.old, files)

    def changes(self, files: Mapping[str, Path], so_far: Mapping[str, bytes | None] = {}) -> dict[str, bytes | None]:
        """The new contents by name. None deletes."""
        source = self.source(files)
        if self.old and not source:
            raise ExpertError(f"There is no file {self.old}.")
        if source and not self.new:
            return {source: None}
        target = source if source and self.new == self.old else self.new or ""
        if not is_safe_name(target):
            raise ExpertError(f"{target!r} can't be a file's name. Give a path from the working directory.")
        if target != source and target in files and so_far.get(target, b"") is not None:
            raise ExpertError(f"{target} is there already. To change it, give its lines in the diff.")
        content = (so_far.get(source) or files[source].read_bytes()) if source else b""
        content = rewritten(target, content, partial(self._applied, target)) if self.hunks else content
        return {source or target: None, target: content}

    def _applied(self, name: str, text: str) -> str:
        end, lines, shift = line_end(text), lines_of(text), 0
        lacks_last_end = bool(lines) and not text.endswith("\n")
        if lacks_last_end:
            lines[-1] += end
        for hunk in self.hunks:
            old = [line[1:].rstrip() for line in hunk.lines if line[0] in " -"]
            start = _place(name, lines, old, None if hunk.near is None else hunk.near + shift, hunk.heading)
            kept, new = iter(lines[start:]), []
            for before, line in zip(["", *hunk.lines], hunk.lines, strict=False):
                if line[0] == "\\":
                    lacks_last_end = not before.startswith("-")
                elif line[0] == "+":
                    new.append(line[1:] + end)
                elif (original := next(kept)) and line[0] == " ":
                    new.append(original)
            lines[start : start + len(old)] = new
            shift += len(new) - len(old)
        return "".join(lines).removesuffix(end if lacks_last_end else "")


def find_patches(text: str) -> list[Patch]:
    text = text.replace("\r\n", "\n")
    headers = list(_HEADER.finditer(text))
    ends = [*(header.start() for header in headers[1:]), len(text)]
    patches = [
        Patch(_name(header["old"], "a/"), _name(header["new"], "b/"), _hunks(text[header.end() : end]))
        for header, end in zip(headers, ends, strict=False)
    ]
    patches = [patch for patch in patches if patch.hunks or not patch.new]
    renames = [Patch(_name(each["old"], ""), _name(each["new"], ""), []) for each in _RENAME.finditer(text)]
    return [*(each for each in renames if not any(each.old == patch.old for patch in patches)), *patches]


def changes_of(patches: Sequence[Patch], files: Mapping[str, Path]) -> dict[str, bytes | None]:
    changes: dict[str, bytes | None] = {}
    for patch in patches:
        changes |= patch.changes(files, changes)
    return changes


def _name(written: str, prefix: str) -> str | None:
    return None if written.strip() == _NOTHING else written.strip().strip('"').removeprefix(prefix)


def _hunks(body: str) -> list[_Hunk]:
    hunks = [_Hunk(None)]
    for line in body.split("\n"):
        if line.startswith("@@"):
            numbers = re.match(r"@@ -(\d{1,9})(,0)?", line)
            hunks.append(_Hunk(max(0, int(numbers[1]) - (not numbers[2])) if numbers else None))
            hunks[-1].heading = line[2:].partition("@@")[2].strip()
        elif line[:1] in " +-\\":
            hunks[-1].lines.append(line or " ")
        else:
            break
    for hunk in hunks:
        while hunk.lines[-1:] == [" "]:
            hunk.lines.pop()
    return [hunk for hunk in hunks if any(line[0] in "+-" for line in hunk.lines)]


def _place(name: str, lines: list[str], old: list[str], near: int | None, heading: str) -> int:
    if not old:
        return len(lines) if near is None else min(near, len(lines))
    bare = [line.rstrip() for line in lines]
    places = [at for at, line in enumerate(bare) if line == old[0] and bare[at : at + len(old)] == old]
    if not places:
        quoted = "\n".join(old[:10])
        raise ExpertError(
            f"{name} doesn't have these lines:\n{quoted}\n{nearest(''.join(lines), old).lstrip()}".strip()
        )
    if len(headings := [at for at, line in enumerate(bare) if heading and line.strip().startswith(heading)]) == 1:
        below = [at for at in places if at + len(old) > headings[0]]
        if not below:
            raise ExpertError(f"{name} has that hunk's lines, but not under `{heading}`.")
        places = [near] if near in below else below[:1]
    if len(places) > 1 and near not in places:
        raise ExpertError(f"A hunk fits {name} in {len(places)} places. Give more of the lines around it.")
    return near if near is not None and near in places else places[0]
