"""Compares the answers of a run's attempts: code by what it does, and all else by what it means."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from conductor.answers.answer import Answer, marked_answer, stated_answer
from conductor.answers.numbers import Number, Token
from conductor.answers.sameness import Likeness
from conductor.answers.value import value_of
from conductor.checks.behaviour import Behaviours
from conductor.dialects.briefing import code_task
from conductor.dialects.prompts import prompt
from conductor.session import CutOffError, Session
from conductor.strategies.conversation import CONDUCTOR
from experts.models import ContextOverflowError, Message, ModelError
from experts.protocol import StopRun
from experts.text import shorten

_LONGEST_TASK = 4000


class Comparing:
    def __init__(self, run: Session, sessions: Mapping[int, Session], runs_code: bool) -> None:
        self._run, self._sessions = run, sessions
        self._behaviours = Behaviours(run, code_task(run.request)) if runs_code else None
        self._asked: dict[int, Answer] = {}

    async def __call__(self, first: int, second: int) -> Likeness:
        one, other = self._sessions[first].best.answer, self._sessions[second].best.answer
        assert one and other, "only attempts that answered are compared"
        if self._behaviours and one.kind == other.kind == "code":
            return "same" if await self._behaviours.same(one, other) else "different"
        if (found := await self._run.comparer.answers(one, other)) == "same":
            return found
        if _may_state(one, other):
            return await self._run.comparer.answers(await self._with_values(first, one), other)
        if _may_state(other, one):
            return await self._run.comparer.answers(one, await self._with_values(second, other))
        return found

    async def _with_values(self, number: int, answer: Answer) -> Answer:
        """Only the model can say what value its sentence puts forward. It is asked once, and sees no other attempt."""
        if number not in self._asked:
            self._asked[number], task = answer, shorten(self._run.request.task, _LONGEST_TASK)
            question = [Message("user", prompt("which_value", task=task, claim=answer.claim))]
            with suppress(StopRun, ModelError, ContextOverflowError, CutOffError):
                reply = (await self._sessions[number].ask("value", CONDUCTOR, question)).text
                named = marked_answer(reply) or stated_answer(reply)
                if _may_state(answer, named):
                    self._asked[number] = replace(answer, parts=named.parts)
        return self._asked[number]


def _may_state(sentence: Answer, values: Answer) -> bool:
    """The sentence has every number of those values, or else every word."""
    if not (sentence.claim and values.kind == "values"):
        return False
    said = value_of(sentence.claim)
    wanted: list[Token] = [each for part in values.parts for each in part.value.numbers or part.value.words]
    return bool(wanted) and all(
        any(map(each.agrees_with, said.numbers)) if isinstance(each, Number) else each in " ".join(said.words)
        for each in wanted
    )
