"""Sends a round's calls to their experts: at once where they are independent, in order where they are not."""

import asyncio
import re
from collections.abc import Sequence

from conductor.dialects.references import REFERENCE, BadReferenceError, expand
from conductor.dialects.turn import Call, Result
from conductor.session import Session
from conductor.session.context import consult
from conductor.session.interpreters import may_differ
from conductor.strategies.strategy import Strategy
from experts import Reply
from experts.registry import Entry

_USES_FILES = re.compile(
    r"<<image |\bopen\(|\bPath\b|\bfiles?\b|\w\.(?:py|csv|txt|json|png)\b|\.(?:save|to_|read|write)"
)
_Sent = asyncio.Task[tuple[str, Result]]


class Dispatcher:
    def __init__(self, session: Session, strategy: Strategy) -> None:
        self._session = session
        self._strategy = strategy
        self._asked: dict[tuple[str, str], Reply] = {}
        self.outputs: list[Reply] = []

    async def dispatch(self, round_number: int, calls: Sequence[Call]) -> list[Result]:
        tasks: list[_Sent] = []
        try:
            for index, call in enumerate(calls):
                entry = self._strategy.find(self._session.registry, call.expert)
                waits_for = tasks[:] if self._must_wait(entry, call, calls[:index]) else []
                tasks.append(asyncio.create_task(self._send(round_number, index, entry, call, waits_for)))
            finished = await asyncio.gather(*tasks)
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
        for instruction, result in finished:
            self._asked[result.reply.expert, instruction] = result.reply
            self.outputs.append(result.reply)
        return [result for _, result in finished]

    async def _send(
        self, round_number: int, index: int, entry: Entry, call: Call, earlier: Sequence[_Sent]
    ) -> tuple[str, Result]:
        session, traits = self._session, entry.traits
        outputs = self.outputs + [(await task)[1].reply for task in earlier]
        instruction, problem = call.instruction, call.problem
        if self._strategy.references and not problem:
            try:
                instruction = expand(
                    instruction, session.request.task, outputs, traits.runs_code, bool(entry.parameters)
                )
            except BadReferenceError as error:
                problem = str(error)
        # Some endpoints refuse an empty message, which would end the run.
        if not (problem or instruction.strip() or entry.parameters):
            problem = "Not run: the instruction is empty."
        known = Reply(expert=entry.name, ok=False, output=problem) if problem else None
        before = self._asked.get((entry.name, instruction)) if self._strategy.shortcuts and not traits.ordered else None
        is_stale = before and traits.runs_code and may_differ(session.workspace, instruction)
        if before and traits.pure and not is_stale and session.workspace.is_as_it_began:
            known = before
        reply = await consult(session, f"{round_number}.{index + 1}", entry, instruction, known)
        return instruction, Result(reply, len(self.outputs) + index + 1, repeated=reply == before)

    def _must_wait(self, entry: Entry, call: Call, before_it: Sequence[Call]) -> bool:
        numbers = [found["number"] for found in REFERENCE.finditer(call.instruction) if not found["task"]]
        needs_this_round = any(not number or int(number) > len(self.outputs) for number in numbers)
        # A program can import what an earlier one wrote, with no word of files.
        sharing_files = [*before_it, call] if entry.traits.runs_code else [call]
        uses_files = any(_USES_FILES.search(each.instruction) for each in sharing_files)
        shares_variables = entry.traits.runs_code and self._session.keeps_variables
        # A run that stops for approval must have no other call under way.
        may_stop = any(
            each and each.traits.needs_approval
            for each in (entry, *(self._session.registry.named(c.expert) for c in before_it))
        )
        return may_stop or entry.traits.ordered or needs_this_round or uses_files or shares_variables
