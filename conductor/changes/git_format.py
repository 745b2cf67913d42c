"""Writes one file's changes as git does, and reads that back. Every byte counts, line ends too."""

import base64
import difflib
import hashlib
import re
import string
import zlib
from collections.abc import Iterator
from dataclasses import dataclass

from experts.repository.edits import lines_of

ABSENT = "0" * 40
_NO_NEWLINE = "\n\\ No newline at end of file\n"
_BINARY = "GIT binary patch\n"
_LENGTHS = string.ascii_uppercase + string.ascii_lowercase
_SECTION = re.compile(r"^diff --git a/(.*) b/\1\n(?:\w+ file mode \d+\n)?index (\w{40})\.\.(\w{40}).*\n", re.MULTILINE)


def fingerprint(content: bytes | None) -> str:
    """Git's name for it."""
    if content is None:
        return ABSENT
    return hashlib.sha1(b"blob %d\0%b" % (len(content), content), usedforsecurity=False).hexdigest()


def written(label: str, old: bytes | None, new: bytes | None, old_fingerprint: str, is_executable: bool) -> str:
    mode = "100755" if is_executable else "100644"
    kind = f"new file mode {mode}\n" if old is None else f"deleted file mode {mode}\n" if new is None else ""
    header = f"diff --git a/{label} b/{label}\n{kind}index {old_fingerprint}..{fingerprint(new)}\n"
    before, after = _utf8(old), _utf8(new)
    if before is None or after is None:  # a diff is stored as text, which other encodings would not survive
        return header + _binary(new or b"")
    ending = "\t" if " " in label else ""
    names = ["/dev/null" if side is None else f"{folder}/{label}{ending}" for folder, side in (("a", old), ("b", new))]
    lines = difflib.unified_diff(lines_of(before), lines_of(after), names[0], names[1])
    return header + "".join(line if line.endswith("\n") else line + _NO_NEWLINE for line in lines)


@dataclass(frozen=True)
class Section:
    label: str
    old_fingerprint: str
    new_fingerprint: str
    body: str

    def applied_to(self, old: bytes) -> bytes | None:
        if self.new_fingerprint == ABSENT:
            return None
        if self.body.startswith(_BINARY):
            return zlib.decompress(b"".join(base64.b85decode(line[1:]) for line in self.body.split("\n")[2:]))
        before, after, position = lines_of(old.decode()), [], 0
        for line, following in zip(body := lines_of(self.body)[2:], [*body[1:], ""], strict=False):
            if hunk := re.match(r"@@ -(\d+)(,0)?", line):
                start = int(hunk[1]) - (not hunk[2])
                after += before[position:start]
                position = start
            elif line[0] in " +":
                after.append(line[1:-1] if following.startswith("\\") else line[1:])
            position += line[0] in " -"
        return "".join([*after, *before[position:]]).encode()


def sections(diff: str) -> Iterator[Section]:
    headers = list(_SECTION.finditer(diff))
    for header, end in zip(headers, [*(each.start() for each in headers[1:]), len(diff)], strict=False):
        yield Section(header[1], header[2], header[3], diff[header.end() : end])


def _utf8(content: bytes | None) -> str | None:
    try:
        return None if b"\0" in (content or b"") else (content or b"").decode()
    except UnicodeDecodeError:
        return None


def _binary(content: bytes) -> str:
    packed = zlib.compress(content)
    pieces = (packed[at : at + len(_LENGTHS)] for at in range(0, len(packed), len(_LENGTHS)))
    lines = (f"{_LENGTHS[len(piece) - 1]}{base64.b85encode(piece, pad=True).decode()}\n" for piece in pieces)
    return f"{_BINARY}literal {len(content)}\n{''.join(lines)}\n"
