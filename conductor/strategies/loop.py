"""Meta-Prompting's loop (Suzgun and Kalai, arXiv 2401.12954, Algorithm 1)."""

from conductor.checks.gate import Gate
from conductor.dialects.prompts import LAST_ROUND_NOTICE
from conductor.session import Session
from conductor.session.outcome import Outcome
from conductor.strategies.conversation import Conversation, briefing_for
from conductor.strategies.dispatch import Dispatcher
from conductor.strategies.progress import Progress
from conductor.strategies.strategy import Strategy
from experts.protocol import StopRun


async def conduct(session: Session, strategy: Strategy, approach: str = "compute") -> Outcome:
    conversation = Conversation(session, strategy, await briefing_for(session, strategy, approach))
    history = conversation.history  # it starts as t_init(task)
    experts = Dispatcher(session, strategy)
    gate = Gate(session, strategy.references, strategy.tries_code)
    progress = Progress(session, history, strategy)
    round_limit = session.budget.max_rounds

    for round_number in range(1, round_limit + 1):
        if last := round_number == round_limit:
            history.add_note(LAST_ROUND_NOTICE)
        turn = await conversation.next_turn(round_number, last)  # the dialect's e_exp and e_ret

        if turn.calls:
            # A persona gets its instruction through t_exp, and every output comes back through t_mid.
            history.add_results(await experts.dispatch(round_number, turn.calls))
        elif not turn.answer:
            history.add_reminder()

        if answer := await progress.answer():
            verdict = await gate.judge(round_number, answer, experts.outputs)
            if verdict.accepted:
                return verdict.accepted
            session.best = verdict.refuted or session.best
            history.add_note(verdict.feedback)
            progress.weigh(verdict.check)
        progress.require_some()

    raise StopRun(f"No acceptable answer came within the limit of {round_limit} rounds.")
