"""Boxes, bold, quotes and fences around an answer."""

import re
from dataclasses import dataclass

_BRACES = re.compile(r"(?P<box>\\(?:boxed|fbox) ?\{)|\\[{}\\]|[{}]")
_FENCED = re.compile(r"```(?:[\w+-]*\n)?(.*?)```", re.DOTALL)
_MARKS = [
    *((mark, mark) for mark in ('"""', "**", "__", "*", "`", "$$", "$", '"', "'")),
    ("“", "”"),
    (r"\(", r"\)"),
    (r"\[", r"\]"),
]
_STYLED = re.compile(r"\\(?:text|textbf|textit|mathbf|mathrm|mbox) ?\{((?:[^{}]|\{[^{}]*\})*)\}")
_MOST_LAYERS = 5


@dataclass(frozen=True)
class Box:
    start: int
    end: int
    content: str


def boxes(text: str) -> list[Box]:
    r"""Each outermost `\boxed{...}` that is closed and holds something."""
    spans: list[tuple[int, int, int]] = []
    opened: list[re.Match[str]] = []
    for brace in _BRACES.finditer(text):
        if brace["box"] or brace[0] == "{":
            opened.append(brace)
        elif brace[0] == "}" and opened and (opening := opened.pop())["box"]:
            while spans and spans[-1][0] > opening.start():
                spans.pop()
            spans.append((opening.start(), opening.end(), brace.end()))
    return [Box(start, end, content) for start, inner, end in spans if (content := text[inner : end - 1].strip())]


def unboxed(text: str, only: list[Box] | None = None) -> str:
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
        if answer.count("```") == 2 and (fenced := _FENCED.fullmatch(answer)):
            answer = fenced[1]
        if answer.startswith("\\") and (found := boxes(answer)) and (found[0].start, found[0].end) == (0, len(answer)):
            answer = found[0].content
        if styled := _STYLED.fullmatch(answer):
            answer = styled[1]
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
    return _STYLED.sub(r"\1", text)


def unbolded(text: str) -> str:
    """Without Markdown's asterisks, but with Python's powers."""
    return re.sub(r"(?<![\w)*])(\*\*?)(?! )([^*\n]+)\1(?![\d(])", r"\2", text)
