"""Asks the conductor for its next turn, in the run's dialect and within the model's context."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath

from conductor.dialects import DIALECTS, Dialect
from conductor.dialects.briefing import Briefing, brief, code_task
from conductor.dialects.dialect import Asking
from conductor.dialects.edits import Editable
from conductor.dialects.paper import PaperDialect
from conductor.dialects.tools import AutoDialect
from conductor.dialects.turn import Turn
from conductor.records.events import ConductorReplied, RoundStarted
from conductor.session import CHARACTERS_PER_TOKEN, Session
from conductor.session.interpreters import sandbox_notes
from conductor.strategies.history import History
from conductor.strategies.strategy import Strategy
from experts.models import Completion, ContextOverflowError, ImagesRefusedError, ModelError
from experts.models.images import is_image
from experts.models.protocol import WantsToolsError
from experts.registry import Entry
from experts.repository.kinds import is_data, is_source
from experts.roster import best_fitting

CONDUCTOR = "Conductor"
_MOST_LISTED, _MOST_IMAGES = 16, 8
_LONG_TEXT = 30_000  # bytes


class Conversation:
    def __init__(self, session: Session, strategy: Strategy, briefing: Briefing) -> None:
        self._session = session
        self._dialect = (strategy.dialect or _chosen_dialect(session))(briefing)
        self.history = History(self._dialect)
        self._pictures = _pictures(session)
        if isinstance(self._dialect, AutoDialect) and session.learned.wants_tools:
            self._dialect.offers_tools = True

    async def next_turn(self, round_number: int, last: bool) -> Turn:
        journal, earlier = self._session.journal, self.history.exchanges
        journal.emit(RoundStarted(round=round_number))
        if earlier and (pictures := _pictures(self._session)) != self._pictures:
            earlier[-1].images = tuple(each for each in pictures if each not in self._pictures)[-_MOST_IMAGES:]
            self._pictures = pictures
        reply = await self._reply(str(round_number), last)
        turn = self._dialect.read(reply, earlier)
        self.history.add_turn(turn)
        journal.emit(ConductorReplied(round=round_number, text=turn.words, remark=turn.remark))
        return turn

    async def _reply(self, step: str, last: bool) -> Completion:
        """A model that tries a tool where none is offered gets an error from its server, or seems to say nothing."""
        dialect, earlier = self._dialect, self.history.exchanges
        asking = dialect.asking(earlier, last)
        if asking.tools or not isinstance(dialect, AutoDialect):
            return await self._ask(step, asking)
        empty = None
        with suppress(WantsToolsError):
            if (empty := await self._ask(step, asking)).text or empty.tool_calls or not empty.completion_tokens:
                return empty
        dialect.offers_tools = True
        try:
            reply = await self._ask(f"{step}.tools" if empty else step, dialect.asking(earlier, last))
        except ModelError as error:
            if not (empty and error.task_only):
                raise
            dialect.offers_tools = False
            return empty
        self._session.learned.wants_tools |= bool(reply.tool_calls) or not empty
        return reply

    async def _ask(self, step: str, asking: Asking) -> Completion:
        # A quarter of the context is left for the reply.
        most = (self._session.settings.context_tokens or 0) * CHARACTERS_PER_TOKEN * 3 // 4
        if most and self.history.size() > most:
            self._shrink_to(most * 3 // 4)
        while True:
            try:
                return await self._session.ask(
                    step,
                    CONDUCTOR,
                    self.history.messages(),
                    stop=asking.stop,
                    pattern=asking.pattern,
                    tools=asking.tools,
                )
            except ImagesRefusedError as error:
                if not self.history.shows_images:
                    raise
                self.history.shows_images = False
                self._session.journal.warn(f"The model goes on without seeing the pictures. {error}")
            except ContextOverflowError:
                if not self._shrink_to(self.history.size() * 2 // 3):
                    raise

    def _shrink_to(self, size: int) -> bool:
        if shrunk := self.history.shrink_to(size):
            self._session.journal.warn("The history was shortened to fit the model's context. The task is whole.")
        return shrunk


async def briefing_for(session: Session, strategy: Strategy, approach: str = "compute") -> Briefing:
    request, has_files = session.request, bool(session.workspace.files())
    code, task = code_task(request), [task_for(session)]
    # A plain task is told nothing of the sandbox, as every sentence distracts a small model.
    project, is_repair, workspace = session.project, session.is_repair, session.workspace
    sees_all = bool(pictures_to_show(session)) and all(map(is_image, workspace.files()))
    if (has_files or request.follows) and not (is_repair or sees_all or strategy.dialect or is_guided(session)):
        task.append(await sandbox_notes(session.get_sandbox, session.workspace, session.keeps_variables))
    has_tests = bool(request.tests or request.test_command)
    roster = strategy.roster(session.registry, _has_source(session) and not is_guided(session))
    listed = roster if strategy.dialect else _worth_listing(roster, request.task)
    sizes = (
        entry.size
        for name, entry in workspace.base.items()
        if not (is_data(name) or is_source(name)) or name.endswith((".pdf", ".docx"))
    )
    return Briefing(
        nudges=session.profile.nudges and not sees_all,
        unlisted=len(roster) - len(listed),
        has_long_text=not has_tests and max(sizes, default=0) > _LONG_TEXT,
        images=pictures_to_show(session),
        task="\n\n".join(filter(None, task)),
        roster=listed,
        interpreter=session.registry.interpreter(),
        instructions=request.instructions or "",
        approach=approach,
        guided=is_guided(session),
        wants_code=code.wants_code or (has_tests and request.answer_schema is None),
        has_files=has_files,
        code=code,
        asked=request.task,
        editable=lambda: Editable(
            workspace.files(), project.focus if project else (), has_tests, workspace.files(workspace.base)
        ),
        is_project=bool(project and (has_tests or project.is_mostly_source)),
        is_repair=is_repair,
    )


def task_for(session: Session) -> str:
    """With all else that the user gave, and what their tests said before any change."""
    before, project = session.tests_before, session.project
    said = (before.summary if before.passed else before.reason) if before else ""
    return brief(
        session.request, session.workspace, said, project.text if project else "", bool(pictures_to_show(session))
    )


def pictures_to_show(session: Session) -> tuple[Path, ...]:
    """Of a project's, only those that the task names."""
    workspace, task = session.workspace, session.request.task
    files = workspace.files(workspace.base) if session.profile.images else {}
    names = [name for name in files if is_image(name) and (not session.project or PurePosixPath(name).name in task)]
    return tuple(files[name] for name in names[-_MOST_IMAGES:])


def _pictures(session: Session) -> list[Path]:
    """The run's, as they are now. A stored path changes with its content."""
    files = session.workspace.outputs() if session.profile.images else {}
    return [files[name] for name in files if is_image(name)]


def _worth_listing(roster: Sequence[Entry], task: str) -> list[Entry]:
    others = [entry for entry in roster if not entry.traits.built_in]
    if len(others) <= _MOST_LISTED or not any(entry.traits.runs_code for entry in roster):
        return list(roster)
    return [*(entry for entry in roster if entry.traits.built_in), *best_fitting(others, task, _MOST_LISTED // 2)]


def _has_source(session: Session) -> bool:
    """A table or a picture is for Python to read, so the experts for a project are not offered."""
    request = session.request
    is_all_data = all(map(is_data, session.workspace.files()))
    return bool(request.tests or request.test_command or not is_all_data)


def is_guided(session: Session) -> bool:
    dialect = session.request.dialect
    return dialect == "guided" or (dialect in ("auto", None) and session.get_model().guided)


def _chosen_dialect(session: Session) -> type[Dialect]:
    """A run that was stored with none spoke the paper's format, and its stored replies must be read as they were."""
    name = "guided" if is_guided(session) else session.request.dialect
    return DIALECTS[name] if name else PaperDialect
