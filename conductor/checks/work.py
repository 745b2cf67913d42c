"""What an answer puts to the tests: the run's files, with any diff or code in the answer, and the tests as given."""

import asyncio
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from conductor.changes.diff import is_editing, shown_diff
from conductor.records.events import AnswerChecked
from conductor.session import Session
from experts import ExpertError
from experts.repository.patches import find_patches
from experts.text import fences, is_program
from sandbox import Workspace
from sandbox.decoding import NotTextError, decode
from sandbox.files.snapshot import Entry, Snapshot, between, laid_over, resolved, without_folders

_DIFF = re.compile(r"^(?:@@ .*@@|\+\+\+ \S|-.*\n\+)", re.MULTILINE)
_LONGEST_SOURCE = 1 << 20


@dataclass
class Work:
    session: Session
    answer: str
    snapshot: Snapshot
    """What is tested, and so what would be applied."""
    problem: str = ""
    """Why the diff in the answer could not be applied."""
    is_patch: bool = False

    @classmethod
    async def of(cls, session: Session, answer: str, is_protected: Callable[[str], bool]) -> "Work":
        """A file that the run edited is taken as it is, as a diff of it in the answer only tells of that edit."""
        workspace = session.workspace
        edited, files = _changes(workspace.base, workspace.snapshot), workspace.files()
        patched: dict[str, bytes | None] = {}
        patches = find_patches(answer)
        fresh = [patch for patch in patches if (patch.source(files) or patch.old or patch.new) not in edited]
        work = cls(session, answer, workspace.snapshot)
        try:
            for patch in fresh:
                patched |= patch.changes(files)
            await work.write(patched)
        except (ExpertError, ValueError) as error:
            patched, work.problem = {}, f"The diff can't be applied. {error}"
        whole, work.snapshot = work.snapshot, with_originals(workspace, work.snapshot, is_protected)
        if ignored := sorted(_changes(work.snapshot, whole)):
            session.journal.warn(
                f"The tests are run as you gave them. Changes to {', '.join(ignored[:20])} are left out."
            )
        work.is_patch = bool(patched) and len(fresh) == len(patches) and work.edits.keys() == patched.keys()
        return work

    @property
    def edits(self) -> dict[str, Entry | None]:
        """This turn's."""
        return _changes(self.session.workspace.base, self.snapshot)

    @property
    def changes(self) -> dict[str, Entry | None]:
        """All that the user's own files lack."""
        return _changes(self.session.workspace.originals, self.snapshot)

    @property
    def is_empty(self) -> bool:
        """A follow-up may only ask about the work so far."""
        return not (self.edits or self.session.request.follows)

    def text(self, name: str) -> str:
        return _text_of(self.session.workspace.files(self.snapshot).get(name))

    async def write(self, files: Mapping[str, bytes | None]) -> None:
        contents = {name: content for name, content in files.items() if content is not None}
        written = await asyncio.to_thread(self.session.workspace.written, contents) if contents else {}
        self.snapshot = laid_over(self.snapshot, {**dict.fromkeys(files.keys() - contents.keys()), **written})

    async def recorded(self, check: AnswerChecked, may_be_retyped: bool = True) -> AnswerChecked:
        """Keep what was tested. Its diff replaces an answer that shows other code, as when retyped wrongly."""
        session, workspace = self.session, self.session.workspace
        workspace.note_tested(check.step, self.snapshot)
        is_edit = is_editing(session.request, workspace, self.snapshot)
        diff = await shown_diff(session, workspace.base, self.snapshot) if is_edit else ""
        answer = self.answer
        if may_be_retyped and self._shows_other_code():
            answer = (diff or await shown_diff(session, workspace.base, self.snapshot, everything=True)).rstrip("\n")
        return check.model_copy(update={"answer": answer or self.answer, "diff": diff})

    def _shows_other_code(self) -> bool:
        answer, edits = self.answer, self.edits
        shown = [fence.body for fence in fences(answer)]
        shown = shown or ([answer] if is_program(answer) or _DIFF.search(answer) else [])
        if self.is_patch or not (shown and edits):
            return False
        sources = [name for name in edits if name.endswith(".py") or name in self.session.workspace.base] or edits
        tested = [f"\n{self.text(name).strip()}\n" for name in sources]
        return not all(any(f"\n{code.strip()}\n" in text for text in tested) for code in shown)


def with_originals(workspace: Workspace, snapshot: Snapshot, is_protected: Callable[[str], bool]) -> Snapshot:
    """With each protected file as the user has it, and also what a protected link leads to."""
    originals = workspace.originals
    linked = {resolved(originals, name) for name, entry in originals.items() if entry.target and is_protected(name)}
    changed = [name for name in _changes(originals, snapshot) if is_protected(name) or name in linked]
    return laid_over(snapshot, {name: originals.get(name) for name in changed})


def _changes(old: Snapshot, new: Snapshot) -> dict[str, Entry | None]:
    return {} if old is new else between(without_folders(old), without_folders(new))


def _text_of(file: Path | None) -> str:
    try:
        is_source = file and file.stat().st_size <= _LONGEST_SOURCE
        return decode(file.read_bytes() if file and is_source else b"").replace("\r\n", "\n")
    except NotTextError:
        return ""
