"""The strategies that the conductor is compared with: one model, with no experts."""

from dataclasses import replace

from conductor.answers.blocks import e_ret, remark
from conductor.checks.gate import Gate
from conductor.dialects.guidance import ANSWER
from conductor.dialects.prompts import LAST_ROUND_NOTICE, brief, prompt
from conductor.records.events import ConductorReplied, RoundStarted
from conductor.records.run import Outcome
from conductor.session import Session
from conductor.session.context import consult
from conductor.strategies.history import CONDUCTOR
from experts import Reply
from experts.models import Message
from experts.protocol import StopRun
from experts.python import PROGRAM_PATTERN
from experts.text import find_code

_THOUGHTS = r"(?:[^>\n][^\n]{0,200}\n{1,2}){1,8}"


async def answer_alone(session: Session, gate: Gate) -> Outcome:
    strategy = session.request.strategy or "standard"
    task, identity = Message("user", brief(session)), ""
    if strategy == "expert-dynamic":
        request = [Message("system", prompt("identity")), task]
        identity = await session.ask("identity", CONDUCTOR, request, pattern=r"You are [^\n]{1,300}")
    system = prompt(strategy, identity=identity, answer_format=prompt("answer_format"))
    pattern = _THOUGHTS + ANSWER if strategy in ("cot", "multipersona") else ANSWER
    reply = await _speak(session, 1, [Message("system", system), task], pattern)
    return await _conclude(session, gate, 1, reply, [])


async def answer_with_interpreter(session: Session, gate: Gate) -> Outcome:
    system = prompt("python", answer_format=prompt("answer_format"))
    messages = [Message("system", system), Message("user", brief(session))]
    outputs: list[Reply] = []
    for number in range(1, session.budget.max_rounds + 1):
        if number == session.budget.max_rounds:
            messages[-1] = Message("user", f"{messages[-1].content}\n\n{LAST_ROUND_NOTICE}")
        reply = await _speak(session, number, messages, f"(?:{PROGRAM_PATTERN})|(?:{ANSWER})")
        said = remark(reply)  # code within the final answer is not for running
        code = find_code(said) if "```" in said else None
        if code is None or (outputs and e_ret(reply)):
            return await _conclude(session, gate, number, reply, outputs)
        outputs.append(
            await consult(session, f"{number}.1", session.registry.find("Python"), f"```python\n{code}\n```")
        )
        messages += [Message("assistant", said), Message("user", outputs[-1].tmid)]
    raise StopRun(f"No answer came within the limit of {session.budget.max_rounds} rounds.")


async def _speak(session: Session, number: int, messages: list[Message], pattern: str) -> str:
    session.journal.emit(RoundStarted(round=number))
    reply = await session.ask(str(number), CONDUCTOR, messages, pattern=pattern)
    session.journal.emit(ConductorReplied(round=number, text=reply, remark=remark(reply)))
    return reply


async def _conclude(session: Session, gate: Gate, number: int, reply: str, outputs: list[Reply]) -> Outcome:
    """A baseline gets one try, and its whole reply is its answer if it marked none."""
    if not (answer := e_ret(reply) or reply):
        raise StopRun("The model's reply was empty.")
    verdict = await gate.judge(number, answer, outputs, last=True)
    return verdict if isinstance(verdict, Outcome) else replace(session.best, reason="Its one answer was rejected.")
