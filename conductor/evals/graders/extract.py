"""Finds the answer in a model's message, and takes its decoration off."""

import re

from conductor.answers.blocks import e_ret
from experts.text import without_reasoning

_FINAL_ANSWER = re.compile(r"^[>#*_ \t]*final answer[*_ \t]*(?:[:：](?:\*\*|__)?|$)", re.IGNORECASE | re.MULTILINE)
_ANSWER_LINE = re.compile(
    r"^(?:#### (?=[-$\d])|[*_#]{0,4} ?answer[*_]{0,2} ?:(?:\*\*|__)?)", re.IGNORECASE | re.MULTILINE
)
_ANSWER_IS = re.compile(r"\b(?:the|my) (?:final |correct )?answer is\b(?! not\b):?", re.IGNORECASE)
_CODE = re.compile(r"^[ \t]*def \w+\(", re.MULTILINE)
_FENCED = re.compile(r"```(?:[\w+-]*\n)?(.*?)```", re.DOTALL)
_WRAPPERS = [
    *((mark, mark) for mark in ('"""', "**", "__", "*", "`", "$$", "$", '"', "'")),
    ("“", "”"),
    (r"\(", r"\)"),
    (r"\[", r"\]"),
    (r"\text{", "}"),
]


def extract_answer(output: str) -> str:
    """The answer in a model's whole last message. A message that marks none is its own answer."""
    if (answer := e_ret(output)) is not None:
        return answer.strip()
    text = without_reasoning(output.replace("\r\n", "\n")).strip()
    if answer := _after_last(_FINAL_ANSWER, text):
        return answer
    if _CODE.search(text) or _is_verse(text):
        return text
    return boxed(text) or _after_last(_ANSWER_LINE, text) or _after_last(_ANSWER_IS, text.rpartition("\n")[2]) or text


def _is_verse(text: str) -> bool:
    """Many lines and no figures: a closing "the answer is" belongs to the poem."""
    lines = [line for line in text.splitlines() if line.strip()]
    return len(lines) >= 14 and not re.search(r"[\d\\]|^\W{0,4}answer\W{0,4}:", text, re.IGNORECASE | re.MULTILINE)


def boxed(text: str) -> str | None:
    r"""What the last `\boxed{...}` holds."""
    _, found, rest = text.rpartition(r"\boxed{")
    depth = 1
    for position, character in enumerate(rest if found else ""):
        depth += (character == "{") - (character == "}")
        if depth == 0:
            return rest[:position].strip()
    return None


def undecorated(answer: str) -> str:
    """Without a closing full stop, and the bold, quotes, fence or box around the whole."""
    for _ in range(5):
        answer = answer.strip().removesuffix(".").removesuffix("。")
        if answer.count("```") == 2 and (fenced := _FENCED.fullmatch(answer)):
            answer = fenced[1]
        if (inner := boxed(answer)) and answer.replace(" ", "") == rf"\boxed{{{inner}}}".replace(" ", ""):
            answer = inner
        for opening, closing in _WRAPPERS:
            inner = answer[len(opening) : -len(closing)]
            if inner and answer.startswith(opening) and answer.endswith(closing) and closing not in inner:
                answer = inner
    return answer.strip()


def unbolded(text: str) -> str:
    """Without Markdown's asterisks, but with Python's powers."""
    return re.sub(r"(?<![\d)*])(\*\*?)(?! )([^*\n]+)\1(?![\d(])", r"\2", text)


def _after_last(marker: re.Pattern[str], text: str) -> str | None:
    matches = list(marker.finditer(text))
    return text[matches[-1].end() :].strip().removeprefix('"""').removesuffix('"""').strip() if matches else None
