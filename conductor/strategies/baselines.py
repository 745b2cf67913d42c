"""The strategies that the conductor is compared with: one model, with no experts."""

from dataclasses import replace

from conductor.answers.answer import Answer, code_answer, marked_answer, unmarked_answer
from conductor.answers.code import code_in
from conductor.answers.code_task import CodeTask
from conductor.checks.gate import Gate
from conductor.dialects.briefing import code_task, with_instructions
from conductor.dialects.coding import demonstrates, only_defines, solution_in, words_around
from conductor.dialects.paper import ANSWER_PATTERN
from conductor.dialects.prompts import LAST_ROUND_NOTICE, prompt
from conductor.dialects.text import TextDialect, next_step
from conductor.records.events import ConductorReplied, RoundStarted
from conductor.records.run import Request
from conductor.session import Session
from conductor.session.context import consult
from conductor.session.outcome import Outcome
from conductor.strategies.conversation import CONDUCTOR, briefing_for, is_guided, pictures_to_show, task_for
from conductor.strategies.progress import StuckError
from conductor.strategies.strategy import Strategy
from experts import Reply
from experts.models import Completion, Message
from experts.protocol import StopRun
from experts.python import PROGRAM_PATTERN

_THOUGHTS = r"(?:[^>\n][^\n]{0,200}\n{1,2}){1,8}"


async def answer_alone(
    session: Session, strategy: Strategy, *, system: str, reasons: str = "", identity: str = ""
) -> Outcome:
    """`system` names its prompt, and `reasons` the one that asks for working."""
    pattern = _THOUGHTS + ANSWER_PATTERN if reasons else ANSWER_PATTERN
    messages = _opening(session, system, identity=identity)
    if reasons:  # after the task, or one that asks for the answer alone would have the last word
        messages[-1] = Message("user", f"{messages[-1].content}\n\n{prompt(reasons)}")
    reply = await _speak(session, 1, messages, pattern)
    answer = _answer_in(reply.text, session.request)
    session.journal.emit(ConductorReplied(round=1, text=reply.text, remark=answer.explanation if answer else ""))
    return await _conclude(session, strategy, 1, reply, answer, [])


async def answer_as_ideal_expert(session: Session, strategy: Strategy) -> Outcome:
    request = [Message("system", prompt("identity")), Message("user", task_for(session))]
    identity = await session.ask("identity", CONDUCTOR, request, pattern=r"You are [^\n]{1,300}")
    return await answer_alone(session, strategy, system="expert-dynamic", identity=identity.text)


async def answer_with_interpreter(session: Session, strategy: Strategy) -> Outcome:
    messages, interpreter = _opening(session, "python"), session.registry.interpreter()
    reader = TextDialect(replace(await briefing_for(session, strategy), roster=[interpreter], code=CodeTask()))
    outputs: list[Reply] = []
    ran: set[str] = set()
    for number in range(1, session.budget.max_rounds + 1):
        if number == session.budget.max_rounds:
            messages[-1] = Message("user", f"{messages[-1].content}\n\n{LAST_ROUND_NOTICE}")
        reply = await _speak(session, number, messages, f"(?:{PROGRAM_PATTERN})|(?:{ANSWER_PATTERN})")
        turn = reader.read(reply, [])
        session.journal.emit(ConductorReplied(round=number, text=turn.words, remark=turn.remark))
        programs = [call.instruction for call in turn.calls if call.expert == interpreter.name]
        if not programs or (programs[0] in ran and turn.answer):
            return await _conclude(session, strategy, number, reply, turn.answer, outputs)
        ran.add(programs[0])
        outputs.append(await consult(session, f"{number}.1", interpreter, programs[0]))
        told = f"{outputs[-1].tmid}\n\n{next_step(outputs[-1:])}"
        messages += [Message("assistant", turn.words), Message("user", told)]
    raise StopRun(f"No answer came within the limit of {session.budget.max_rounds} rounds.")


def _answer_in(text: str, request: Request) -> Answer | None:
    if solution := solution_in(text, code_task(request)):
        return solution
    marked, code = marked_answer(text, request.task), code_in(text)
    is_the_work = code and (only_defines(code) or demonstrates(code, request.task))
    if code and is_the_work and not (marked and marked.kind in ("values", "code")):
        return code_answer(code, words_around(text, code))
    return marked


def _opening(session: Session, name: str, **values: str) -> list[Message]:
    answer_format = prompt("guided_answer_format" if is_guided(session) else "answer_format")
    system = with_instructions(prompt(name, answer_format=answer_format, **values), session.request.instructions)
    return [Message("system", system), Message("user", task_for(session), pictures_to_show(session))]


async def _speak(session: Session, number: int, messages: list[Message], pattern: str) -> Completion:
    session.journal.emit(RoundStarted(round=number))
    return await session.ask(str(number), CONDUCTOR, messages, pattern=pattern if is_guided(session) else None)


async def _conclude(
    session: Session, strategy: Strategy, number: int, reply: Completion, answer: Answer | None, outputs: list[Reply]
) -> Outcome:
    """A baseline gets one try, and its whole reply is its answer if it marked none."""
    if not (answer or reply.text):
        raise StuckError("The model's reply was empty.")
    if reply.looped and not answer:
        raise StuckError("The model was repeating itself, and gave no answer.")
    answer = answer or unmarked_answer(reply.text, session.request.task)
    verdict = await Gate(session, strategy.references).judge(number, answer, outputs)
    return verdict.accepted or replace(verdict.refuted or session.best, reason="Its one answer was rejected.")
