"""The one type of an answer, and every way in which one is made. Votes, checks and evidence ask it."""

import json
from dataclasses import dataclass, replace
from typing import Literal

from pydantic import JsonValue

from conductor.answers.code import bound_in
from conductor.answers.decoration import undecorated
from conductor.answers.marks import find_marked
from conductor.answers.numbers import Number, Token, plain
from conductor.answers.parts import Part, parts_in
from conductor.answers.value import Value, value_of
from experts.text import fences, is_program, python_fences
from sandbox.calls import Submission
from sandbox.languages import by_tag

_END_OF_PROOF = {"qed", "q.e.d", "∎", "□", "\\blacksquare", "\\square"}
_NO_SOLUTION = {
    f"{opening}no {kind}{noun}{ending}"
    for opening in ("", "there is ")
    for kind in ("", "valid ", "possible ")
    for noun in ("solution", "solutions")
    for ending in ("", " found", " was found", " exist", " exists")
}
"""As the paper's prompt has it, and as models vary it."""
_LONGEST_CLAIM = 400
_LONGEST_WORKING = 1500  # characters: a longer text has more to say than its last figure
_LONGEST_VALUES = 200_000
_LONGEST_TASK = 20_000


@dataclass(frozen=True)
class Answer:
    kind: Literal["values", "text", "code", "changes"]
    text: str
    """For people."""
    explanation: str = ""
    parts: tuple[Part, ...] = ()
    """Its values. A text has them only once the model was asked for them."""
    claim: str = ""
    """The sentence in which a text may state a value."""
    is_argument: bool = False
    """As a proof does, it ends on nothing that the task didn't say."""
    submitted: dict[str, JsonValue] | None = None
    language: str = ""
    """Of code."""

    @property
    def is_comparable(self) -> bool:
        return bool(self.parts or self.claim)

    @property
    def statement(self) -> str:
        """All that is compared, as one text."""
        return self.claim or (str(self.parts[0]) if len(self.parts) == 1 else self.text)

    @property
    def values(self) -> dict[str, JsonValue]:
        if self.submitted is not None or self.kind != "values":
            return self.submitted or {}
        names = ["answer"] if len(self.parts) == 1 else [part.name for part in self.parts]
        names = names if all(names) and len(set(names)) == len(names) else [str(n + 1) for n in range(len(names))]
        return {name: part.value.as_json for name, part in zip(names, self.parts, strict=True)}

    @property
    def is_no_solution(self) -> bool:
        return self.submitted is None and is_no_solution(self.text)


def is_no_solution(text: str) -> bool:
    return len(text) < 80 and undecorated(text).rstrip("!").casefold() in _NO_SOLUTION


def marked_answer(reply: str, task: str = "") -> Answer | None:
    """What a reply hands in with a box or a final-answer line."""
    if (marked := find_marked(reply)) is None:
        return None
    if marked.parts:
        return Answer("values", marked.content, marked.working, marked.parts)
    answer = stated_answer(marked.content, marked.working)
    if marked.is_boxed and answer.kind == "text":
        answer = replace(answer, kind="values", text=_tidied(answer.text), parts=(Part(answer.text),), claim="")
    if not (marked.working and answer.kind in ("values", "text")):
        return answer
    if not answer.is_comparable or _only_sums_up(value_of(marked.content), task):
        whole = marked.working if marked.content in marked.working else f"{marked.working}\n\n{marked.content}"
        claim = answer.statement if answer.is_comparable else ""
        return Answer("text", whole, claim=claim, is_argument=True) if claim or "\n" not in answer.text else answer
    return answer


def stated_answer(content: str, explanation: str = "") -> Answer:
    """`content` is all answer: a final line's, an output, or a stored run's."""
    blocks = fences(content := content.strip())
    if len(blocks) == 1 and blocks[0].end - blocks[0].start >= len(content):
        content = blocks[0].body
        if blocks[0].tag not in ("", "text", "json", "markdown", "diff", "plaintext", "latex"):
            return code_answer(content, explanation, "python" if python_fences(blocks) else blocks[0].tag)
    if content.startswith(("diff --git ", "--- ")) and "\n@@" in content:
        return changes_answer(content, explanation)
    if "\n" in content and is_program(content) and any(word in content for word in ("def ", "import ", "print(")):
        return code_answer(content, explanation)
    if "```" in content or len(content) > _LONGEST_VALUES:
        return Answer("text", content, explanation)
    bare = undecorated(content)
    if parts := parts_in(bare if "\n" in content else content):
        return Answer("values", _tidied(content), explanation, tuple(parts))
    is_brief = len(content) <= _LONGEST_CLAIM and "\n" not in content
    has_new_lines = "\n" in content and len(content) <= _LONGEST_CLAIM and bool(value_of(content).numbers)
    return Answer("text", content, explanation, claim=content if is_brief or has_new_lines else "")


def unmarked_answer(reply: str, task: str = "") -> Answer:
    """All of the reply. Where it is short and ends on a new number, a vote may ask what its value is."""
    closing = reply.strip().rpartition("\n")[2]
    if len(reply) > _LONGEST_WORKING or "```" in reply or len(closing) > _LONGEST_CLAIM:
        return Answer("text", reply)
    value = value_of(closing)
    if closing == reply.strip() and value.numbers and not value.is_sentence:
        return stated_answer(reply)
    has_figures = closing == reply.strip() or "=" in closing or any(map(str.isnumeric, task))
    return Answer("text", reply, claim=closing if has_figures and new_numbers(value, task) else "")


def submitted_answer(submission: Submission) -> Answer:
    text = submission.text.strip() or json.dumps(submission.values)
    return Answer("values", text, parts=tuple(parts_in(text) or [Part(text)]), submitted=submission.values)


def json_answer(text: str, explanation: str = "") -> Answer:
    """For an answer that fits the user's schema. No second attempt would word a sentence in it alike."""
    whole = json.loads(text)
    named = whole if isinstance(whole, dict) and whole else {"answer": whole}
    texts = {n: each if isinstance(each, str) else json.dumps(each, ensure_ascii=False) for n, each in named.items()}
    quoted = [piece for each in texts.values() for piece in (each.split('"')[1::2] if each[:1] in "[{" else [each])]
    if any(len(piece.split()) > 4 for piece in quoted):
        return Answer("text", text, explanation, submitted=named)
    return Answer("values", text, explanation, tuple(Part(each, name) for name, each in texts.items()), submitted=named)


def composed_answer(parts: list[Part]) -> Answer:
    return Answer("values", "\n".join(map(str, parts)), parts=tuple(parts))


def code_answer(code: str, explanation: str = "", language: str = "python") -> Answer:
    """Our `submit` exists only in the sandbox, so the user's copy prints."""
    lines = (line.replace("submit(", "print(", line.lstrip().startswith("submit(")) for line in code.split("\n"))
    is_ours = language == "python" and "submit" not in bound_in(code)
    language = known.name if (known := by_tag(language)) else language
    return Answer("code", "\n".join(lines) if is_ours else code, explanation, language=language)


def changes_answer(diff: str, explanation: str = "") -> Answer:
    return Answer("changes", diff, explanation)


def new_numbers(value: Value, task: str) -> list[Number]:
    known = {number.value for number in value_of(task[:_LONGEST_TASK]).numbers}
    return [number for number in value.numbers if number.value not in known]


def _only_sums_up(closing: Value, task: str) -> bool:
    """It restates the task's claim, or is a sentence with no number of its own. The working is then the answer."""
    if closing.text.casefold() in _END_OF_PROOF:
        return True
    if closing.quantity or closing.date or new_numbers(closing, task):
        return False
    asked = value_of(task[:_LONGEST_TASK])
    if len(closing.tokens) > 4 and _spelt(closing.tokens) in _spelt(asked.tokens):
        return True
    is_only_words = all(isinstance(each, str) and each[0].isalpha() for each in closing.tokens)
    if not closing.numbers and (not closing.is_sentence or {*closing.words} <= {*asked.words}):
        return False  # a name, or the task's words in another order
    return closing.is_sentence or (len(closing.words) > 1 and not is_only_words and not parts_in(closing.text)[1:])


def _spelt(found: list[Token]) -> str:
    return " ".join(each.written if isinstance(each, Number) else each for each in found).casefold()


def _tidied(content: str) -> str:
    """Without decoration. A plain number also loses its LaTeX and its dollar sign, so that a check can read it."""
    bare = undecorated(content)
    if "\n" in bare or not value_of(bare).quantity or "\\frac" in bare.replace("\\dfrac", "\\frac") or "_" in bare:
        return bare
    simple = plain(bare) if "\\" in bare else bare
    return simple.replace("$", "", 1).strip() if simple.startswith(("$", "-$")) else simple
