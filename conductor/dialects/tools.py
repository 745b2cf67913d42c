"""The same conversation over native tool calls, with the experts as tools."""

from collections.abc import Sequence
from dataclasses import replace

from conductor.dialects.dialect import Asking
from conductor.dialects.prompts import prompt
from conductor.dialects.text import TextDialect
from conductor.dialects.tool_calls import tools_for
from conductor.dialects.turn import MOST_CALLS, Call, Exchange, Turn
from experts.models import Completion, Message, ToolCall


class AutoDialect(TextDialect):
    """Text, until the model answers with a tool call, or tries to."""

    offers_tools = False

    def asking(self, earlier: Sequence[Exchange], last_round: bool) -> Asking:
        if self.offers_tools or any(exchange.turn.tool_calls for exchange in earlier):
            return Asking(tools=tools_for(self.briefing))
        return super().asking(earlier, last_round)

    def read(self, reply: Completion, earlier: Sequence[Exchange]) -> Turn:
        turn = super().read(reply, earlier)
        if not reply.tool_calls:
            return turn
        native = tuple(map(_well_formed, reply.tool_calls[:MOST_CALLS], turn.calls))
        return replace(turn, words=turn.remark, tool_calls=native)

    def render(self, exchange: Exchange) -> list[Message]:
        if not (calls := exchange.turn.tool_calls):
            return super().render(exchange)
        messages = [Message("assistant", self.words(exchange), tool_calls=calls)]
        for call, result in zip(calls, exchange.results, strict=True):
            messages.append(Message("tool", self.output(result, exchange.room), tool_call_id=call.id))
        # Some servers refuse a user's message right after a tool's.
        last = replace(messages[-1], content="\n\n".join([messages[-1].content, *self.notes(exchange)]))
        pictures = [Message("user", prompt("charts"), exchange.images)] if exchange.images else []
        return [*messages[:-1], last, *pictures]


class ToolsDialect(AutoDialect):
    """Tools from the start. A model that writes a fence all the same is still understood."""

    offers_tools = True

    def system(self) -> str:
        return prompt("tools")


def _well_formed(native: ToolCall, call: Call) -> ToolCall:
    """Servers refuse a history that holds malformed arguments."""
    return replace(native, arguments="{}") if call.problem else native
