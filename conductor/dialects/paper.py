"""The paper's strict format: a call or an answer is a header and a block in triple quotes."""

from collections.abc import Sequence
from dataclasses import replace

from conductor.answers.answer import stated_answer
from conductor.answers.blocks import e_exp, e_ret, find_blocks, own_words, remark
from conductor.dialects.briefing import listed
from conductor.dialects.dialect import Asking, Dialect
from conductor.dialects.prompts import prompt
from conductor.dialects.turn import MOST_CALLS, Call, Exchange, Turn
from experts.models import Completion, Message


def _block(reference: str) -> str:
    """The reference alone, or text with no three quotes in a row. The bound ends a small model's rambling."""
    return rf'\n"""\n(?:{reference}|[^<"\n](?:[^"]|"[^"]){{0,1500}})\n"""'


ANSWER_PATTERN = ">> FINAL ANSWER:" + _block("<<output>>")


class PaperDialect(Dialect):
    reminder = prompt("paper_reminder")

    def t_init(self) -> list[Message]:
        system = prompt("paper", roster=listed(self.briefing.roster))
        return [
            Message("system", self.briefing.system(system)),
            Message("user", self.briefing.task, self.briefing.images),
        ]

    def asking(self, earlier: Sequence[Exchange], last_round: bool) -> Asking:
        """A guided model must call first, as it would guess otherwise, and answer once calling gets nowhere."""
        if not self.briefing.guided:
            return super().asking(earlier, last_round)
        if last_round or (earlier and any(result.repeated for result in earlier[-1].results)):
            return Asking(pattern=ANSWER_PATTERN)
        names = [entry.name.replace(".", "[.]").replace("+", "[+]") for entry in self.briefing.roster]
        call = f"Expert (?:{'|'.join([*names, 'Writer'])}):" + _block("<<task>>")
        return Asking(pattern=f"(?:{call})|(?:{ANSWER_PATTERN})" if earlier else call)

    def read(self, reply: Completion, earlier: Sequence[Exchange]) -> Turn:
        words = own_words(reply.text)
        said = remark(words)
        if not (calls := [Call(call.expert, call.instruction) for call in e_exp(words)]):
            answer = e_ret(words)
            return Turn(
                words, answer=replace(stated_answer(answer, said), text=answer) if answer else None, remark=said
            )
        if len(calls) > MOST_CALLS:
            words = words[: [block.end for block in find_blocks(words) if block.kind == "call"][MOST_CALLS - 1]]
        return Turn(words, calls[:MOST_CALLS], remark=said, calls_left_out=len(calls[MOST_CALLS:]))
