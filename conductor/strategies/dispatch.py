"""Sends a round's calls to their experts: at once where they are independent, in order where they are not."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import dataclass

from conductor.answers.blocks import Call
from conductor.dialects.references import REFERENCE, BadReferenceError, expand
from conductor.session import Session
from conductor.session.context import consult
from experts import Reply
from experts.persona import Persona
from experts.registry import Entry

MOST_CALLS = 16
_USES_FILES = re.compile(
    r"<<image |\bopen\(|\bPath\b|\bfiles?\b|\w\.(?:py|csv|txt|json|png)\b|\.(?:save|to_|read|write)"
)


@dataclass(frozen=True)
class Result:
    reply: Reply
    number: int
    """Its place among the run's outputs."""
    repeated: bool


class Dispatcher:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._asked: dict[tuple[str, str], Reply] = {}
        self.outputs: list[Reply] = []

    async def dispatch(self, round_number: int, calls: Sequence[Call]) -> list[Result]:
        tasks: list[asyncio.Task[tuple[str, Result]]] = []
        files_in_use = False
        try:
            for call in calls:
                entry, uses_files = self._find(call.expert), bool(_USES_FILES.search(call.instruction))
                # A program can import what an earlier one wrote, with no word of files.
                waits = (
                    uses_files or (files_in_use and entry.name == "Python") or self._must_wait(entry, call.instruction)
                )
                files_in_use |= uses_files
                sending = self._send(
                    round_number, entry, call.instruction, tasks[:MOST_CALLS] if waits else [], len(tasks)
                )
                tasks.append(asyncio.create_task(sending))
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
        self,
        round_number: int,
        entry: Entry,
        instruction: str,
        earlier: Sequence[asyncio.Task[tuple[str, Result]]],
        index: int,
    ) -> tuple[str, Result]:
        session, known = self._session, None
        outputs = self.outputs + [(await task)[1].reply for task in earlier]
        if index >= MOST_CALLS:
            known = Reply(expert=entry.name, ok=False, output=f"Not run: a round takes up to {MOST_CALLS} calls.")
        elif not session.plain:
            try:
                instruction = expand(instruction, session.request.task, outputs, as_python=entry.name == "Python")
            except BadReferenceError as error:
                known = Reply(expert=entry.name, ok=False, output=str(error))
        if not (known or instruction.strip()):  # some endpoints refuse an empty message, which would end the run
            known = Reply(expert=entry.name, ok=False, output="Not run: the instruction is empty.")
        before = None if session.plain or _is_ordered(entry) else self._asked.get((entry.name, instruction))
        if before and self._gives_the_same(entry):
            known = before
        reply = await consult(session, f"{round_number}.{index + 1}", entry, instruction, known)
        return instruction, Result(reply, len(self.outputs) + index + 1, repeated=reply == before)

    def _find(self, name: str) -> Entry:
        entry = self._session.registry.find(name)
        if self._session.request.strategy == "paper-no-python" and entry.name in ("Python", "Calculator"):
            return Entry(entry.name, problem="this strategy executes nothing")
        return entry

    def _must_wait(self, entry: Entry, instruction: str) -> bool:
        numbers = [found["number"] for found in REFERENCE.finditer(instruction) if not found["task"]]
        needs_this_round = any(not number or int(number) > len(self.outputs) for number in numbers)
        return _is_ordered(entry) or needs_this_round

    def _gives_the_same(self, entry: Entry) -> bool:
        """A plugin may have state or side effects, so it is always asked again."""
        stateless = isinstance(entry.expert, Persona) or entry.name in ("Python", "Calculator")
        return stateless and not self._session.workspace.outputs()


def _is_ordered(entry: Entry) -> bool:
    return bool(getattr(entry.expert, "ordered", False))
