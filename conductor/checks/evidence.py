"""Whether an answer is the output of something that was executed."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from conductor.answers.answer import Answer, new_numbers
from conductor.answers.numbers import numbers_in
from conductor.answers.parts import Part
from conductor.answers.printed import result_lines, values_in
from conductor.answers.sameness import Comparer
from conductor.answers.typed_out import is_typed_out, retypes, types_out
from conductor.answers.value import value_of
from conductor.checks.tracing import Printed, traced
from conductor.records.events import ExpertReplied
from conductor.records.run import TracedNumber
from conductor.session import Session
from experts import Reply

_NOT_THE_USERS = re.compile(r"^Assistant: .*?(?=^User: |\Z)", re.MULTILINE | re.DOTALL)


@dataclass(frozen=True)
class Tracer:
    comparer: Comparer
    task: str = ""
    """With all else that the user said."""
    previews: Callable[[], str] = str
    files: Sequence[str] = ()

    @classmethod
    def of(cls, session: Session) -> "Tracer":
        request, workspace = session.request, session.workspace
        return cls(session.comparer, f"{request.task}\n{request.background}", workspace.describe, [*workspace.base])

    async def source(self, answer: Answer, outputs: Sequence[Reply]) -> Reply | None:
        """The latest output that has all of the answer's values."""
        for reply in reversed(outputs):
            if is_computed(reply) and not self.is_retyped(reply) and await self._backs(reply, answer):
                return reply
        return None

    def is_retyped(self, reply: Reply) -> bool:
        """Its data is the rows that the prompt showed, and not the file."""
        return bool(reply.code and self.files) and retypes(reply.code or "", self.previews, self.task, self.files)

    async def _backs(self, reply: Reply, answer: Answer) -> bool:
        result, code = (reply.value or reply.output).strip(), reply.code or ""
        if reply.submission:
            result = reply.submission.text.strip()
        if answer.text == result and not reply.partial:  # an output with a hole in it is no answer
            parts = [part for part in answer.parts if reply.submission or part.value.numbers]  # not a closing "Done"
            return not any(types_out(code, part.text) for part in parts or [Part(result)])
        if not answer.is_comparable:
            return False
        lines = result_lines(result)[-1 if reply.partial else 0 :]
        found = [value for line in reversed(lines) for value in values_in(line, code)]
        found += [result] * (not reply.partial)
        if await self._is_among(answer.statement, found, code):
            return True
        if answer.kind == "values":
            return all([await self._is_among(part.text, found, code) for part in answer.parts])
        printed = [number for line in lines for number in numbers_in(line) if not types_out(code, number.written)]
        stated = new_numbers(value_of(answer.text if len(answer.text) < 400 else answer.claim), self.task)
        return bool(stated) and all(any(map(number.agrees_with, printed)) for number in stated)

    async def _is_among(self, text: str, found: Sequence[str], code: str) -> bool:
        for value in dict.fromkeys(found):
            if await self.comparer.values(text, value) == "same":
                return not types_out(code, value)
        return False


async def numbers_of(session: Session, answer: Answer, outputs: Sequence[Reply]) -> list[TracedNumber]:
    """None are traced where there is nothing to trace them to, as in a proof."""
    request, tracer = session.request, Tracer.of(session)
    replied = (event for event in session.journal.events if isinstance(event, ExpertReplied))
    steps = {id(event.reply): event.step for event in replied}
    printed = [
        Printed(steps.get(id(reply), ""), reply.value or reply.output, reply.code)
        for reply in outputs
        if reply.ok and reply.code and (reply.submission or is_computed(reply)) and not tracer.is_retyped(reply)
    ]
    if answer.kind not in ("values", "text") or not (printed or has_data(session)):
        return []
    said = "" if request.follows else _NOT_THE_USERS.sub("", request.background)
    given = [f"{request.task}\n{request.instructions or ''}", said, request.established, session.workspace.describe()]
    return await traced(answer.text, given, printed)


def has_data(session: Session) -> bool:
    return bool(session.workspace.originals) and not (session.project and session.project.is_mostly_source)


def is_computed(reply: Reply) -> bool:
    """It succeeded, and its code worked the result out. `print(42)` can't turn a claim into evidence."""
    return bool(reply.ok and reply.code and not is_typed_out(reply.code, reply.value or reply.output))
