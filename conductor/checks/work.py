"""What an answer puts to the tests: the run's edited files, a diff in the answer, and code in the answer."""

import difflib
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from conductor.changes.diff import changes_in, diff_of
from conductor.session import Session
from experts import ExpertError
from experts.repository.patches import find_patches
from experts.text import fences, is_program
from sandbox.decoding import NotTextError, decode

_DIFF = re.compile(r"^(?:@@ .*@@|\+\+\+ \S|-.*\n\+)", re.MULTILINE)
Content = Path | bytes | None


@dataclass
class Work:
    session: Session
    answer: str
    changes: dict[str, Content]
    """New contents by name. None deletes."""
    problem: str = ""
    """Why the diff in the answer could not be applied."""
    is_patch: bool = False

    @classmethod
    def of(cls, session: Session, answer: str, is_protected: Callable[[str], bool]) -> "Work":
        """A file that the run edited is taken as it is, as a diff of it in the answer only tells of that edit."""
        edited, files = changes_in(session.workspace), session.workspace.files()
        patched: dict[str, Content] = {}
        patches, problem = find_patches(answer), ""
        fresh = [patch for patch in patches if (patch.source(files) or patch.old or patch.new) not in edited]
        try:
            for patch in fresh:
                patched |= patch.changes(files)
        except ExpertError as error:
            patched, problem = {}, f"The diff can't be applied. {error}"
        changes = {name: content for name, content in {**edited, **patched}.items() if not is_protected(name)}
        if ignored := sorted({*edited, *patched} - changes.keys()):
            session.journal.warn(
                f"The tests are run as you gave them. Changes to {', '.join(ignored[:20])} are left out."
            )
        is_patch = bool(patched) and len(fresh) == len(patches) and changes.keys() == patched.keys()
        return cls(session, answer, changes, problem, is_patch)

    def written(self) -> dict[str, Path | bytes]:
        return {name: content for name, content in self.changes.items() if content is not None}

    def deletes(self, name: str) -> bool:
        return self.changes.get(name, b"") is None

    def diff(self) -> str:
        diff, warnings = diff_of(self.session, self.changes)
        for warning in warnings:
            self.session.journal.warn(warning)
        return diff

    def as_tested(self) -> str:
        """The answer, unless it shows other code than was tested: a model may retype a file wrongly."""
        answer = self.answer
        shown = [fence.body for fence in fences(answer)]
        shown = shown or ([answer] if is_program(answer) or _DIFF.search(answer) else [])
        originals = self.session.workspace.originals()
        sources = [name for name in self.changes if name.endswith(".py") or name in originals] or list(self.changes)
        tested = {name: text_of(self.changes[name]) for name in sources}
        is_true = all(any(f"\n{code.strip()}\n" in f"\n{text.strip()}\n" for text in tested.values()) for code in shown)
        if is_true or self.is_patch or not tested:
            return answer
        return self.diff().rstrip("\n") or self.session.journal.redact(_plain_diff(originals, tested))


def text_of(content: Content) -> str:
    try:
        return decode(content.read_bytes() if isinstance(content, Path) else content or b"").replace("\r\n", "\n")
    except NotTextError:
        return ""


def _plain_diff(originals: Mapping[str, Path], tested: Mapping[str, str]) -> str:
    """For files that have no place among the user's."""
    lines: list[str] = []
    for name, text in tested.items():
        before = text_of(originals.get(name)).splitlines()
        lines += difflib.unified_diff(before, text.splitlines(), f"a/{name}", f"b/{name}", lineterm="")
    return "\n".join(lines)
