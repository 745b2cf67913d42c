"""Boxes, bold, quotes and fences around an answer."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

_BRACES = re.compile(r"\\(?P<command>[a-z]{3,12}) ?\{|\\[{}\\]|[{}]")
_BOXES = ("boxed", "fbox")
_STYLES = ("text", "textbf", "textit", "mathbf", "mathrm", "mbox")
_MARKS = [
    *((mark, mark) for mark in ('"""', "**", "__", "*", "`", "$$", "$", '"', "'")),
    ("“", "”"),
    (r"\(", r"\)"),
    (r"\[", r"\]"),
]
_MOST_LAYERS = 5


@dataclass(frozen=True)
class Box:
    start: int
    end: int
    content: str


def boxes(text: str) -> list[Box]:
    r"""Each outermost `\boxed{...}` that is closed and holds something."""
    return [Box(box.start, box.end, box.content.strip()) for box in _groups(text, _BOXES) if box.content.strip()]


def unboxed(text: str, only: Sequence[Box] | None = None) -> str:
    """With each box, or `only` these, replaced by what it holds."""
    parts, position = [], 0
    for box in boxes(text) if only is None else only:
        parts += [text[position : box.start], box.content]
        position = box.end
    return "".join([*parts, text[position:]])


def undecorated(answer: str) -> str:
    """Without a closing full stop, and the bold, quotes, fence or box around the whole."""
    for _ in range(_MOST_LAYERS):
        before = answer = answer.strip()
        if not answer.endswith(("..", r"\right.")):
            answer = answer.removesuffix(".").removesuffix("。")
        if answer.count("```") == 2 and answer.startswith("```") and answer.endswith("```"):
            tag, has_lines, body = answer[3:-3].partition("\n")
            answer = body if has_lines and all(each.isalnum() or each in "_+-" for each in tag) else answer[3:-3]
        found = _groups(answer, (*_BOXES, *_STYLES)) if answer.startswith("\\") else []
        if found and (found[0].start, found[0].end) == (0, len(answer)) and found[0].content.strip():
            answer = found[0].content.strip()
        for opening, closing in _MARKS:
            inner = answer[len(opening) : -len(closing)]
            is_closed_early = closing in inner.replace(r"\$", "")
            is_name = opening == "__" and inner.isidentifier() and inner.islower()  # __init__
            if inner and answer.startswith(opening) and answer.endswith(closing) and not (is_closed_early or is_name):
                answer = inner
        if answer == before:
            break
    return answer.strip()


def unstyled(text: str) -> str:
    r"""With `\text{...}` and its like replaced by what they hold."""
    return unboxed(text, _groups(text, _STYLES)) if "\\" in text else text


def _groups(text: str, commands: Collection[str]) -> list[Box]:
    spans: list[tuple[int, int, int]] = []
    opened: list[re.Match[str]] = []
    for brace in _BRACES.finditer(text):
        if brace["command"] or brace[0] == "{":
            opened.append(brace)
        elif brace[0] == "}" and opened and (opening := opened.pop())["command"] in commands:
            while spans and spans[-1][0] > opening.start():
                spans.pop()
            spans.append((opening.start(), opening.end(), brace.end()))
    return [Box(start, end, text[inner : end - 1]) for start, inner, end in spans]
