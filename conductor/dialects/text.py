"""The default: the model writes as it likes. A code fence is a call to Python, and a stated result is an answer."""

import re
from collections.abc import Sequence
from dataclasses import replace

from conductor.answers.answer import Answer, changes_answer, code_answer, marked_answer, unmarked_answer
from conductor.answers.blocks import cleaned, own_words, words_up_to
from conductor.answers.code import bound_in
from conductor.answers.other_code import fenced_programs, names_in
from conductor.answers.typed_out import is_typed_out
from conductor.answers.value import value_of
from conductor.dialects.briefing import advice_for, listed
from conductor.dialects.coding import (
    defines_something,
    demonstrates,
    forgot_to_call,
    is_awaited,
    is_named_in,
    only_defines,
    other_code_in,
    reads_input,
    solution_in,
    words_around,
)
from conductor.dialects.dialect import Dialect
from conductor.dialects.habits import Part, before_invented_output, find_parts, with_fences_mended, with_programs_joined
from conductor.dialects.prompts import prompt
from conductor.dialects.tool_calls import as_call, bare_calls
from conductor.dialects.turn import MOST_CALLS, Call, Exchange, Result, Turn
from experts import Reply
from experts.models import Completion, Message
from experts.names import identifier
from experts.registry import Entry
from experts.roster import signature
from experts.text import fenced, fences, is_program
from experts.toolchain import Toolchain
from sandbox.languages import PYTHON, Language, by_name, by_tag

_WORTH_A_REFERENCE = 1000  # characters. Shown a reference to a short text, a small model writes nothing else
_BRIEF = 400
_BROKEN_OFF = re.compile(
    r'(?::|\bExpert [\w ]{1,60})\Z|\bExpert [\w ]{1,60}:\s{0,8}"""|^```py|^<code>$|<tool_call>', re.M
)


class TextDialect(Dialect):
    reminder = prompt("reminder")

    def t_init(self) -> list[Message]:
        system, task = "\n".join([self.system(), *self._calls_from_code()]), self.briefing.task
        if len(task) > _WORTH_A_REFERENCE:
            system += f"\n{prompt('task_reference')}"
        advice = [prompt(name, tag=self._language.name) for name in self._advice()]
        if advice and self._own_experts and not (self.briefing.wants_code or self.briefing.is_project):
            advice.append(
                prompt("look_up", names=", ".join(f"experts.{identifier(e.name)}" for e in self._own_experts))
            )
        task = "\n\n".join([task, *advice])  # a small model heeds what it read last
        return [Message("system", self.briefing.system(system)), Message("user", task, self.briefing.images)]

    @property
    def _language(self) -> Language:
        return self.briefing.code.language or PYTHON

    @property
    def _own_experts(self) -> list[Entry]:
        return [entry for entry in self.briefing.roster if not (entry.traits.built_in or entry.traits.runs_code)]

    def _calls_from_code(self) -> list[str]:
        briefing = self.briefing
        own = [f"- {signature(entry)}" for entry in self._own_experts]
        said = [prompt("experts_in_code", functions="\n".join(own))] if own else []
        said += [prompt("more_experts", count=f"{briefing.unlisted:,}")] if briefing.unlisted else []
        said += [prompt("asking_in_code")] if briefing.has_long_text or not briefing.nudges else []
        return said if briefing.runs_code else []

    def _advice(self) -> list[str]:
        briefing = self.briefing
        if not briefing.nudges:
            return []
        if briefing.is_tried_on_examples:
            approach = "code_plan" if briefing.approach == "plan" else "code"
            return ["standard_input", approach] if briefing.code.samples else [approach]
        if briefing.is_repair:
            return [{"plan": "repair_plan", "rewrite": "repair_rewrite"}.get(briefing.approach, "repair")]
        if not briefing.runs_code or briefing.wants_code or briefing.is_project:
            return []
        if len(self._language.title) > 2 and not (self._language.is_native or briefing.has_files):
            return []  # the user has chosen the language. C and Go may be a point and a verb
        if briefing.approach == "plan":
            return ["plan"]
        advice = "analyse" if briefing.has_files else advice_for(briefing.asked)
        return [advice] if advice else []

    def system(self) -> str:
        others = [entry for entry in self.briefing.roster if entry is not self.briefing.interpreter]
        # Told of `submit`, a small model ends even a poem with it. Not told here, it never calls it.
        results = prompt("handing_in" if self._advice() else "printing")
        interpreter = prompt("interpreter", results=results) if self.briefing.runs_code else prompt("no_interpreter")
        if self.briefing.is_tried_on_examples:
            interpreter = prompt("programmer", language=self._language.title)
        elif self.briefing.is_project:
            interpreter = prompt("developer" if self.briefing.editable().is_python else "developer_of_any")
        return prompt("conductor", interpreter=interpreter, roster=listed(others))

    def read(self, reply: Completion, earlier: Sequence[Exchange]) -> Turn:
        text = with_fences_mended(cleaned(reply.text))
        if reply.tool_calls:
            calls = [as_call(call.name, call.arguments, self.briefing) for call in reply.tool_calls[:MOST_CALLS]]
            words = "\n\n".join(filter(None, [text, *map(_written_out, calls)]))
            return Turn(words, calls, remark=text, calls_left_out=len(reply.tool_calls[MOST_CALLS:]))
        if bare := bare_calls(text, self.briefing):
            return Turn(text, bare[:MOST_CALLS], calls_left_out=len(bare[MOST_CALLS:]))
        parts = with_programs_joined(find_parts(text, self.briefing))
        if other := self._in_another_language(text, parts, earlier):
            return other
        if solution := self._solution(text, parts, earlier):
            return Turn(own_words(text), answer=solution, remark=solution.explanation)
        if any(part.kind == "edit" for part in parts) and (editing := self._editing(text, parts, earlier)):
            return editing
        answer = self._answer(text, parts, earlier)
        is_final_code = answer and answer.kind == "code" and earlier and marked_answer(text) == answer
        made_before = {call for each in earlier for call in each.turn.calls}
        parts = [part for part in parts if part.kind != "command" or not (answer or part.call in made_before)]
        if calling := [part for part in parts if self._is_call(part) and not is_final_code]:
            made = calling[:MOST_CALLS]
            remark = own_words(text[: made[0].start]).rstrip("#*_> \n")
            return Turn(
                words_up_to(made[-1].end, text, [(part.start, part.end) for part in parts if part.kind == "invented"]),
                [_call(part) for part in made],
                answer and replace(answer, explanation=_said_beside_calls(remark, text[made[-1].end :])),
                remark,
                len(calling) - len(made),
            )
        words = own_words(text)
        only_quotes = any(part.kind == "edit" for part in parts) and words.count("```") % 2 == 0
        if not answer and words and not reply.looped and (only_quotes or not _BROKEN_OFF.search(words)):
            answer = unmarked_answer(words, self.briefing.asked)
        return Turn(words, answer=answer, remark=answer.explanation if answer else words)

    def output(self, result: Result, room: int) -> str:
        block, reply = super().output(result, room), result.reply
        if reply.ok and not reply.partial and len(reply.value or reply.output) > _WORTH_A_REFERENCE:
            return f"{block}\n{prompt('output_reference', number=result.number)}"
        return block

    def notes(self, exchange: Exchange) -> list[str]:
        """How to answer is said only now. Told at the start, a small model invents an answer below its program."""
        if not (exchange.results and self.briefing.nudges):
            return super().notes(exchange)
        replies, interpreter = [result.reply for result in exchange.results], self.briefing.interpreter.name
        typed = all(each.expert in (interpreter, Toolchain.name) and _only_typed(each) for each in replies)
        is_guess = typed and not self.briefing.wants_code
        is_shown_off = exchange.turn.answer and exchange.turn.answer.kind == "code" and all(r.ok for r in replies)
        step = prompt("after_code") if is_shown_off else prompt("after_typing") if is_guess else next_step(replies)
        if step == prompt("after_output") and self.briefing.is_project:
            step = prompt("after_edit" if any(each.files for each in replies) else "after_look")
        if step == prompt("after_output") and self.briefing.has_files:
            step = prompt("after_analysis")
        if exchange.notes and exchange.turn.answer and exchange.turn.answer.kind == "changes":
            return super().notes(exchange)  # the tests have said what is next
        if step == prompt("after_output") and replies[-1].expert == interpreter and not self.briefing.has_files:
            step += f" {prompt('or_the_program')}"
        return [step, *super().notes(exchange)]

    def _editing(self, text: str, parts: list[Part], earlier: Sequence[Exchange]) -> Turn | None:
        """Programs beside an edit only show it off. Of two versions of one thing, the later stands."""
        calls = [call for part in parts if part.kind != "program" and part.call for call in (part.call, *part.more)]
        words = own_words(text)
        said = (
            words_around(words, "") if not any(fence.tag not in ("python", "py") for fence in fences(words)) else words
        )
        if not any(part.kind == "edit" and part.call for part in parts):
            is_only_quoted = (
                self.briefing.is_repair
                and not any(part.call for part in parts)
                and not any(each.results for each in earlier)
            )
            return Turn(words, remark=said, problem=prompt("unchanged")) if is_only_quoted else None
        is_all_edits = self.briefing.editable().has_tests and all(call.expert == "Files" for call in calls)
        answer = changes_answer("", said) if self.briefing.is_repair or is_all_edits else marked_answer(said)
        return Turn(words, calls[:MOST_CALLS], answer, said, len(calls[MOST_CALLS:]), edits=True)

    def _in_another_language(self, text: str, parts: list[Part], earlier: Sequence[Exchange]) -> Turn | None:
        """A program that prints is run, as Python would be. Any other is the answer, which the gate will try."""
        briefing = self.briefing
        if any(part.kind == "edit" or (part.call and not by_tag(part.call.expert)) for part in parts):
            return None
        if not (briefing.runs_code and (code := other_code_in(text, briefing.code))):
            return None
        language, stated = by_name(code.language), marked_answer(text, briefing.asked)
        has_values = stated and stated.kind == "values"
        prints, reads = (any(word in code.text for word in words) for words in (language.prints, language.reads))
        call = Call(Toolchain.name, fenced(code.text, language.name))
        is_the_work = (briefing.wants_code and not briefing.is_project) or is_awaited(code, briefing.code)
        is_new = not any(call in each.turn.calls for each in earlier)
        if is_new and not is_the_work and (prints or not language.prints) and (briefing.has_files or not reads):
            words = text[: fenced_programs(text, briefing.code.language)[-1][0].end]
            return Turn(words, [call], stated if has_values else None if briefing.has_files else code)
        is_a_snippet = not (prints or names_in(code.text, language)) or briefing.has_files or has_values
        return Turn(own_words(text), answer=code, remark=code.explanation) if is_the_work or not is_a_snippet else None

    def _solution(self, text: str, parts: list[Part], earlier: Sequence[Exchange]) -> Answer | None:
        """Code that the gate will run on examples, so that running it now would only cost a round."""
        briefing, task = self.briefing, self.briefing.code
        if not (task.has_examples and briefing.runs_code) or briefing.has_files or any(p.kind == "call" for p in parts):
            return None
        if answer := solution_in(text, task):
            defines = defines_something(answer.text) or bound_in(answer.text) & set(task.names)
            return answer if defines or task.samples else None
        given = [each.turn.answer for each in earlier if each.turn.answer and not each.turn.calls]
        stands_by_it = given and given[-1].kind == "code" and text and not fences(text) and not _BROKEN_OFF.search(text)
        return replace(given[-1], explanation=own_words(text)) if stands_by_it else None

    def _answer(self, text: str, parts: list[Part], earlier: Sequence[Exchange]) -> Answer | None:
        """What the reply states, or else the code that it gives."""
        briefing, answer = self.briefing, marked_answer(text, self.briefing.asked)
        tried = None if fences(text) else _code_that_ran(earlier)
        is_about_it = tried and answer and (answer.kind == "text" or is_named_in(tried.text, briefing.asked))
        if answer and (not (briefing.wants_code or is_about_it) or answer.kind == "code" or "<<" in answer.text):
            return answer
        for part in reversed(parts):
            if part.call and part.kind == "program" and self._is_the_work(code := part.call.instruction):
                return code_answer(code, f"{text[: part.start].strip()}\n\n{text[part.end :].strip()}".strip())
        if tried:
            # Having seen its code work, a model says only that it does.
            return replace(tried, explanation=own_words(text))
        if not (answer or briefing.has_files or fences(text)) and (script := _script_that_works(text, earlier)):
            return code_answer(script, own_words(text))
        return answer

    def _is_the_work(self, code: str) -> bool:
        """Among files, a program is more likely the means than the end."""
        briefing = self.briefing
        if only_defines(code) or (briefing.wants_code and (defines_something(code) or not briefing.has_files)):
            return True
        return not briefing.has_files and (reads_input(code) or demonstrates(code, briefing.asked))

    def _is_call(self, part: Part) -> bool:
        if part.call is None or part.kind != "program":
            return part.call is not None
        code = part.call.instruction
        if reads_input(code) and (self.briefing.wants_code or advice_for(self.briefing.asked) != "compute"):
            return False
        return not only_defines(code) or (forgot_to_call(code) and not self.briefing.wants_code)


def next_step(replies: Sequence[Reply]) -> str:
    return prompt("after_output" if all(reply.ok for reply in replies) else "after_failure")


def _only_typed(reply: Reply) -> bool:
    """It printed constants, and did nothing else, such as write a file."""
    return reply.code is not None and reply.output.strip() == reply.value and is_typed_out(reply.code, reply.output)


def _said_beside_calls(before: str, after: str) -> str:
    after = before_invented_output(after)
    stated = marked_answer(after)
    return f"{before if is_working(before) else ''}\n\n{stated.explanation if stated else after}".strip()


def is_working(remark: str) -> bool:
    """One line before a call only announces it."""
    return "\n" in remark.strip() or "=" in remark


def _call(part: Part) -> Call:
    """Code that doesn't parse keeps a fence, or the interpreter would take it for words."""
    assert part.call
    if part.kind == "program" and not is_program(part.call.instruction):
        return replace(part.call, instruction=f"````python\n{part.call.instruction}\n````")
    return part.call


def _code_that_ran(earlier: Sequence[Exchange]) -> Answer | None:
    for exchange in reversed(earlier):
        answer = exchange.turn.answer
        if answer and answer.kind == "code" and exchange.results and all(each.reply.ok for each in exchange.results):
            return answer
    return None


def _script_that_works(text: str, earlier: Sequence[Exchange]) -> str | None:
    """The last program, if the model's brief closing words report nothing of what it printed."""
    if not (earlier and len(earlier[-1].results) == 1 and 0 < len(text) < _BRIEF) or _BROKEN_OFF.search(text):
        return None
    reply, said = earlier[-1].results[0].reply, value_of(text)
    only_printed = reply.ok and reply.code and reply.value == reply.output.strip()
    if not only_printed or said.numbers or {*said.words} & {*value_of(reply.output[:_BRIEF]).words}:
        return None
    return reply.code if is_program(reply.code or "") and reply.output.strip() not in ("True", "False") else None


def _written_out(call: Call) -> str:
    return f'Expert {call.expert}:\n"""\n{call.instruction}\n"""'
