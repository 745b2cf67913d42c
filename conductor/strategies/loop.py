"""Meta-Prompting's loop (Suzgun and Kalai, arXiv 2401.12954, Algorithm 1)."""

from conductor.answers.blocks import e_exp, e_ret
from conductor.checks.gate import Gate
from conductor.dialects.prompts import ERROR_MESSAGE, LAST_ROUND_NOTICE, t_init
from conductor.records.run import Outcome
from conductor.session import Session
from conductor.strategies.dispatch import Dispatcher
from conductor.strategies.history import History
from experts.protocol import StopRun

MOST_REMINDERS = 2


async def conduct(session: Session, gate: Gate) -> Outcome:
    history = History(session, t_init(session))
    experts = Dispatcher(session)
    round_limit = session.budget.max_rounds
    reminders = 0

    for round_number in range(1, round_limit + 1):
        if last := round_number == round_limit:
            history.add_note(LAST_ROUND_NOTICE)
        reply = await history.next_reply(round_number, last)

        if calls := e_exp(reply):
            # A persona gets its instruction through t_exp, and every output comes back through t_mid.
            history.add_outputs(await experts.dispatch(round_number, calls))
            reminders = 0
        elif answer := e_ret(reply):
            verdict = await gate.judge(round_number, answer, experts.outputs, last)
            if isinstance(verdict, Outcome):
                return verdict
            history.add_note(verdict)
            reminders = 0
        else:
            gate.keep_unformatted(reply)
            if (reminders := reminders + 1) > MOST_REMINDERS:
                raise StopRun(f"The model gave neither a call nor a final answer, {reminders} times in a row.")
            history.add_note(ERROR_MESSAGE)

    raise StopRun(f"No acceptable answer came within the limit of {round_limit} rounds.")
