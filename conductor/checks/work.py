"""What an answer puts to the tests: the run's files, with any diff or code in the answer, and the tests as given."""

import asyncio
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from conductor.changes.diff import is_editing, shown_diff
from conductor.checks.review import Review, Rules, review
from conductor.records.events import AnswerChecked
from conductor.session import Session
from experts import ExpertError
from experts.repository.edits import source_of
from experts.repository.kinds import is_source
from experts.repository.patches import changes_of, find_patches
from experts.text import fences, is_program
from sandbox.files.snapshot import Entry, Snapshot, between, laid_over, without_folders

_DIFF = re.compile(r"^(?:@@ .*@@|\+\+\+ \S|-.*\n\+)", re.MULTILINE)
NOT_EDITED = "No file was edited. Edit the files, or answer with a unified diff."


@dataclass
class Work:
    session: Session
    answer: str
    snapshot: Snapshot
    """What is tested, and so what would be applied."""
    review: Review
    problem: str = ""
    """Why it can't be tested."""
    is_patch: bool = False

    @classmethod
    async def of(cls, session: Session, answer: str, rules: Rules) -> "Work":
        """A file that the run edited is taken as it is, as a diff of it in the answer only tells of that edit."""
        workspace = session.workspace
        edited, files = _changes(workspace.base, workspace.snapshot), workspace.files()
        patched: dict[str, bytes | None] = {}
        patches = find_patches(answer)
        fresh = [patch for patch in patches if (patch.source(files) or patch.old or patch.new) not in edited]
        work = cls(session, answer, workspace.snapshot, Review(workspace.snapshot))
        try:
            await work.write(patched := changes_of(fresh, files))
        except (ExpertError, ValueError) as error:
            patched, work.problem = {}, f"The diff can't be applied. {error}"
        await work.hold_to(rules)
        work.is_patch = bool(patched) and len(fresh) == len(patches) and work.edits.keys() == patched.keys()
        return work

    async def hold_to(self, rules: Rules) -> None:
        self.review = await asyncio.to_thread(review, self.session.workspace, self.snapshot, rules)
        self.snapshot, workspace = self.review.snapshot, self.session.workspace
        if refused := self.review.refused:
            workspace.commit({name: workspace.originals[name] for name in refused})
            changed = ", ".join([test for tests in refused.values() for test in tests][:10])
            self.problem = self.problem or (
                f"That changes {changed}, which takes the user's --edit-tests. So {', '.join(refused)} has been put "
                "back as it was. Add your tests again, and leave those that are there alone."
            )
        if left_out := ", ".join(self.review.left_out[:20]):
            may_allow = not rules.may_edit and any(map(rules.is_test, self.review.left_out))
            hint = " To let the run change your tests, pass --edit-tests." if may_allow else ""
            self.session.journal.warn(f"The tests are run as you gave them. Changes to {left_out} are left out.{hint}")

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

    @property
    def needs_no_test(self) -> bool:
        """The tests have passed on these very files, so they can say nothing about the answer."""
        before = self.session.tests_before
        return bool(before and before.passed) and not (self.edits or self.problem or self.review.left_out)

    def refusal(self, step: str, advice: str = NOT_EDITED) -> AnswerChecked:
        """Of work that can't be put to the tests."""
        left_out = self._left_out and f"{self._left_out} Nothing else was edited."
        reason = self.problem or left_out or advice
        summary = self.problem.partition("\n")[0] or left_out or "No file was edited, so there was nothing new to test."
        return AnswerChecked(
            step=step, source="tests", answer=self.answer, passed=False, reason=reason, code="", summary=summary
        )

    @property
    def _left_out(self) -> str:
        names = ", ".join(self.review.left_out[:20])
        return names and f"Changes to {names} are left out, as the tests are run as they were given."

    def text(self, name: str) -> str:
        return source_of(self.session.workspace.files(self.snapshot), name).replace("\r\n", "\n")

    async def write(self, files: Mapping[str, bytes | None]) -> None:
        written = await asyncio.to_thread(self.session.workspace.written, files) if files else {}
        self.snapshot = laid_over(self.snapshot, written)

    async def discard(self, names: Sequence[str], rules: Rules) -> None:
        """Of the run's files too."""
        left_out = self.review.left_out
        self.session.workspace.commit(dict.fromkeys(names))
        self.snapshot = laid_over(self.snapshot, dict.fromkeys(names))
        await self.hold_to(rules)
        self.review.left_out = left_out

    async def recorded(self, check: AnswerChecked, may_be_retyped: bool = True) -> AnswerChecked:
        """Keep what was tested. Its diff replaces an answer that shows other code, as when retyped wrongly."""
        session, workspace = self.session, self.session.workspace
        workspace.note_tested(check.step, self.snapshot)
        is_edit = is_editing(session.request, workspace, self.snapshot)
        diff = await shown_diff(session, workspace.base, self.snapshot) if is_edit else ""
        answer = self.answer
        if not answer or (may_be_retyped and self._shows_other_code()):
            answer = (diff or await shown_diff(session, workspace.base, self.snapshot, everything=True)).rstrip("\n")
        reason = check.reason if check.passed else f"{check.reason}\n{self._left_out}".strip()
        return check.model_copy(update={"answer": answer or self.answer, "diff": diff, "reason": reason})

    def _shows_other_code(self) -> bool:
        answer, edits = self.answer, self.edits
        shown = [fence.body for fence in fences(answer)]
        shown = shown or ([answer] if is_program(answer) or _DIFF.search(answer) else [])
        if self.is_patch or not (shown and edits):
            return False
        sources = [name for name in edits if is_source(name) or name in self.session.workspace.base] or edits
        tested = [f"\n{self.text(name).strip()}\n" for name in sources]
        return not all(any(f"\n{code.strip()}\n" in text for text in tested) for code in shown)


def _changes(old: Snapshot, new: Snapshot) -> dict[str, Entry | None]:
    return {} if old is new else between(without_folders(old), without_folders(new))
