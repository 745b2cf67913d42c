"""For a model too small for free text: worked examples, and a pattern that holds it to the paper's format."""

import re

from conductor.dialects.briefing import listed
from conductor.dialects.paper import PaperDialect
from conductor.dialects.prompts import prompt
from experts.models import Message


class GuidedDialect(PaperDialect):
    def t_init(self) -> list[Message]:
        first_sentences = re.sub(r"(?<=[a-z]\.) .*", "", listed(self.briefing.roster))
        system = self.briefing.system(prompt("guided", roster=first_sentences))
        return [
            Message("system", system),
            *self._examples(),
            Message("user", self.briefing.task, images=self.briefing.images),
        ]

    def _examples(self) -> list[Message]:
        """As turns of the chat, leaving out those that call an expert which isn't there."""
        names = {"Writer", *(entry.name for entry in self.briefing.roster)}
        examples = [
            text for text in prompt("examples").split("\n===\n") if names >= set(re.findall(r"Expert (\w+):", text))
        ]
        turns = [turn for example in examples for turn in example.split("\n---\n")]
        return [Message("assistant" if index % 2 else "user", turn) for index, turn in enumerate(turns)]
