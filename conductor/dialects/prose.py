"""The answer in a reply that calls nothing."""

import re

from conductor.answers.code import code_in, completed
from conductor.answers.code_task import CodeTask
from conductor.answers.reading import read_answer
from conductor.answers.sentences import bare, stated_value
from conductor.dialects.turn import Answer
from experts.text import fences, python_fences

_QUESTION_AND_ANSWER = re.compile(r"^\W{0,6}(?:Q|Question|\d{1,3})\b[^\n]{1,300}\n{1,2}\W{0,4}Answer\b", re.MULTILINE)
_WORKING = re.compile(
    r"[\d)] ?[-+*/×÷^] ?\$?[\d(][^=\n]{0,60}= ?\\?(\$?-?\d[\d,]*(?:\.\d+)?)(?![\d,./]*\d| ?[-+*/×÷^=])"
)
_EMPTY_MARKER = re.compile(r"^\W{0,6}final answer\W{0,12}\Z", re.IGNORECASE | re.MULTILINE)
_LONGEST_WORKING = 1500  # characters: a longer text has more to say than its last figure


def marked_answer(text: str) -> Answer | None:
    """None where it marks none, or is a list of questions that each have one."""
    stated = None if len(_QUESTION_AND_ANSWER.findall(text)) > 1 else read_answer(text)
    return Answer(stated.answer, stated.explanation) if stated else None


def code_answer(text: str, task: CodeTask) -> Answer | None:
    """The code in a reply to a task that asks for some, with the imports and helpers that the task gave."""
    stated = marked_answer(text)
    code = code_in(text, task.names) or (stated and code_in(stated.text, task.names))
    if not (code and task.wants_code and task.is_python):
        return None
    words = text.replace(code, "")
    if blocks := python_fences(fences(text)):
        edges = [0, *(edge for block in blocks for edge in (block.start, block.end)), len(text)]
        words = "\n\n".join(text[start:end].strip() for start, end in zip(edges[::2], edges[1::2], strict=True))
    return Answer(completed(code, task.given), _EMPTY_MARKER.sub("", words).strip())


def unmarked_answer(text: str) -> Answer:
    """The value that worked arithmetic ends on, or else the whole text."""
    value = closing_value(text) if _WORKING.search(text) else None
    return Answer(value, text) if value else Answer(text, is_prose=True)


def closing_value(text: str) -> str | None:
    if len(text) > _LONGEST_WORKING or "```" in text:
        return None
    sentence = re.split(r"\n|(?<=[.!]) (?=[A-Z])", text.strip())[-1]
    results = _WORKING.findall(sentence)
    return bare(results[-1]) if results else stated_value(sentence)
