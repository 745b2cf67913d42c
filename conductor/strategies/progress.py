"""Watches a conversation: whether it has reached an answer, and whether it is still getting anywhere."""

from dataclasses import replace

from conductor.answers.answer import Answer, stated_answer, submitted_answer
from conductor.answers.printed import values_in
from conductor.checks.evidence import Tracer, is_computed
from conductor.dialects.prompts import prompt
from conductor.dialects.text import is_working
from conductor.dialects.turn import Exchange, Turn
from conductor.records.events import AnswerChecked, Notice
from conductor.session import Session
from conductor.session.outcome import Outcome
from conductor.strategies.history import History
from conductor.strategies.strategy import Strategy
from experts.protocol import StopRun

_MOST_REMINDERS = 2
_MOST_IDLE_ROUNDS = 2


class StuckError(StopRun):
    """This attempt is getting nowhere, though another may."""


class Progress:
    def __init__(self, session: Session, history: History, strategy: Strategy) -> None:
        self._session = session
        self._history = history
        self._strategy = strategy
        self._best_score = session.tests_before.score if session.tests_before else None
        self._repairs = 0
        self._seen: set[tuple[str, ...]] = set()
        self._idle_rounds = 0
        self._reminders = 0
        self._failed_rounds = 0
        self._was_sent_to_the_files = False

    async def answer(self) -> Answer | None:
        """What the latest round puts forward as the answer. Ask once a round."""
        latest = self._history.exchanges[-1]
        turn, answer = latest.turn, latest.turn.answer
        self._reminders = 0 if turn.calls or answer else self._reminders + 1
        has_failed = turn.calls and not any(result.reply.ok for result in latest.results)
        self._failed_rounds = self._failed_rounds + 1 if has_failed else 0
        if not self._strategy.shortcuts:
            return None if turn.calls else answer
        events = self._what_happened(latest)
        self._idle_rounds = self._idle_rounds + 1 if events <= self._seen else 0
        self._seen |= events
        replies = [result.reply for result in latest.results]
        if replies and not self._was_sent_to_the_files and Tracer.of(self._session).is_retyped(replies[-1]):
            self._was_sent_to_the_files = True
            self._history.add_note(prompt("retyped"))
            return None
        is_demonstration = answer and answer.kind == "code"
        if (submissions := [reply.submission for reply in replies if reply.submission]) and not is_demonstration:
            return self._explained(submitted_answer(submissions[-1]))
        if answer and (not turn.calls or await self._stands(answer, latest)):
            return self._explained(answer)
        return self._last_resort() if self._idle_rounds >= _MOST_IDLE_ROUNDS else None

    def weigh(self, check: AnswerChecked | None) -> None:
        """A small model mends a crash, and seldom its logic. So unless it gains ground, a fresh attempt does better."""
        if not (check and self._strategy.gives_way) or self._session.has_side_effects:
            return
        if check.score is not None and self._best_score is not None and check.score > self._best_score:
            self._best_score = check.score
            return
        self._repairs += 1
        if self._repairs > 1 or not (check.crashed or check.score is None):
            raise StuckError("No attempt made the code pass.")

    def require_some(self) -> None:
        words, best = self._history.exchanges[-1].turn.words, self._session.best
        if self._reminders and words and best.evidence in (None, "claimed"):
            self._session.best = Outcome("exhausted", Answer("text", words), "claimed")  # better than nothing
        if self._reminders and self._session.is_repair and self._strategy.gives_way:
            raise StuckError("The model changed nothing.")
        if self._reminders > _MOST_REMINDERS:
            raise StuckError(f"The model gave neither a call nor a final answer, {self._reminders} times in a row.")
        if self._idle_rounds >= _MOST_IDLE_ROUNDS:
            raise StuckError("The model was going round in circles.")
        if self._failed_rounds == self._strategy.most_failed_rounds and not self._session.has_side_effects:
            raise StuckError(f"Every call failed, {self._failed_rounds} rounds in a row.")

    def _what_happened(self, exchange: Exchange) -> set[tuple[str, ...]]:
        """New code that fails in the same old way is nothing new."""
        turn, files = exchange.turn, self._session.workspace.outputs()
        if not turn.calls:
            return {("answered", turn.answer.text if turn.answer else "")}
        return {
            (reply.expert, call.instruction, reply.output)
            if reply.ok or files
            else (reply.expert, *reply.output.splitlines()[-2:])
            for call, reply in zip(turn.calls, (result.reply for result in exchange.results), strict=True)
        }

    async def _stands(self, answer: Answer, exchange: Exchange) -> bool:
        """An answer beside calls does if the model had seen their outputs before, or if they bear it out."""
        replies = [result.reply for result in exchange.results]
        if all(result.repeated and result.reply.ok for result in exchange.results):
            return True
        all_went_well = all(reply.ok for reply in replies)
        if exchange.turn.edits:
            return all(reply.ok for reply in replies if reply.expert == "Files")
        return all_went_well and bool(await Tracer.of(self._session).source(answer, replies[-1:]))

    def _explained(self, answer: Answer) -> Answer:
        """A model often says its working before its last calls. A text with no value may refer to their code."""
        turns = [each.turn for each in self._history.exchanges if each.results]
        if answer.explanation or not turns:
            return answer
        if answer.kind == "text" and not answer.claim:
            return replace(answer, explanation="\n\n".join(dict.fromkeys(map(_after_its_announcement, turns))))
        return replace(answer, explanation=turns[-1].remark if is_working(turns[-1].remark) else "")

    def _last_resort(self) -> Answer | None:
        """The one value that was last computed, or else the last answer that was written beside a call."""
        exchanges = self._history.exchanges
        answers = [each.turn.answer for each in exchanges if each.turn.calls and each.turn.answer]
        for reply in [reply for reply in self._history.outputs() if is_computed(reply)][-1:]:
            if (result := (reply.value or reply.output).strip()) and "\n" not in result:
                values = values_in(result, reply.code or "")
                answers.append(stated_answer(values[0] if 0 < len(values) < 4 else result))
        if not answers or self._session.best.evidence == "refuted":
            return None
        self._session.journal.emit(Notice(message="The model was going round in circles, so its best result is taken."))
        return answers[-1]


def _after_its_announcement(turn: Turn) -> str:
    return turn.words if is_working(turn.remark) else turn.words.removeprefix(turn.remark).strip()
