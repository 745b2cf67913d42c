"""A check written by an expert that sees the task and never the answer."""

import re

from conductor.checks.function import judge, load_failure, run_check
from conductor.checks.harness import NO_VERDICT
from conductor.dialects.prompts import brief, prompt
from conductor.records.events import AnswerChecked, Notice
from conductor.session import CutOffError, Session
from experts.models import Message, ModelError
from experts.protocol import StopRun
from experts.python import PROGRAM_PATTERN
from experts.text import find_code
from sandbox import SandboxError

WRITER = "Checker"
# These tell of the check and not of the answer. A NameError may well be an answer's, if the check evaluates it.
_BROKEN = (NO_VERDICT, "check returned None", "ModuleNotFoundError", "ImportError", "UnboundLocalError")


class SelfCheck:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._tried = False
        self.source: str | None = None

    async def run(self, round_number: int, answer: str) -> AnswerChecked | None:
        """None where there is no check that counts. Failing to get one never costs the answer."""
        session, step = self._session, f"{round_number}.self-check"
        try:
            if not self._tried:
                self._tried = True
                self.source = await self._write()
            if self.source is None:
                return None
            if done := session.journal.done(AnswerChecked, step):
                return done
            result = await run_check(session, step, self.source, answer, "self-check")
            if flaw := await self._flaw(self.source, result):
                session.journal.emit(Notice(message=f"The self-check doesn't count, as {flaw}"))
                return None
        except (ModelError, SandboxError, CutOffError, StopRun) as error:
            session.journal.emit(Notice(message=session.journal.redact(f"No self-check was made. {error}")))
            return None
        session.journal.emit(result)
        return result

    async def _flaw(self, source: str, result: AnswerChecked) -> str | None:
        if not result.passed:
            return f"it is broken: {result.reason}" if result.reason.startswith(_BROKEN) else None
        decoys = (await judge(self._session, source, _decoys(result.answer))).verdicts
        rejected_one = any(not (each.passed or each.reason.startswith(NO_VERDICT)) for each in decoys)
        return None if rejected_one else "it rejected no decoy."

    async def _write(self) -> str | None:
        await self._session.get_sandbox()  # with none, don't pay for a check
        request = [Message("system", prompt("self_check")), Message("user", brief(self._session))]
        source = find_code(await self._session.ask("self-check", WRITER, request, pattern=f"NONE|{PROGRAM_PATTERN}"))
        return source if source and "check" in source and not await load_failure(self._session, source) else None


def _decoys(answer: str) -> list[str]:
    """Near misses of the answer's own shape, which a check of the format alone would let through."""
    if digits := [found.start() for found in re.finditer(r"[0-9](?![0-9])", answer)]:
        changes = [(digits[0], 1), (digits[len(digits) // 2], 2), (digits[-1], 3)]
        return [answer[:at] + str((int(answer[at]) + by - 1) % 9 + 1) + answer[at + 1 :] for at, by in changes]
    words = answer.split(" ")
    shifted = re.sub(r"[a-yA-Y](?=[^a-yA-Y]*$)", lambda letter: chr(ord(letter[0]) + 1), answer[-200:])
    decoys = [" ".join(reversed(words)), answer[:-200] + shifted]
    return [decoy for decoy in decoys if decoy != answer] or [answer + answer]
