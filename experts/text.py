"""Reading what models write, and shortening what they are shown."""

import ast
import os
import re
import warnings
from itertools import accumulate, takewhile
from typing import NamedTuple

from sandbox.worker.notebook import without_magics

_THINK = re.compile(r"(?:^|(?<=\n)|(?<=</think>))[ \t]{0,8}<think(?:ing)?>.*?(?:</think(?:ing)?>|\Z)", re.S)
_LONE_CLOSE = re.compile(r"(?<![\"'`])</think(?:ing)?>(?![\"'`])")
_FENCE = re.compile(r"[ \t]*+(?P<marks>`{3,}+|~{3,}+)[ \t]*+(?P<tag>[\w+#-]*+)[^`]*+")
_INLINE_FENCE = re.compile(r"```py(?:thon)?\s(.*?)```", re.S | re.I)
_PYTHON_TAGS = {"python", "python3", "py", "py3", "ipython"}
_MOST_INNER_FENCES = 8


class Fence(NamedTuple):
    tag: str
    body: str
    start: int
    end: int


def without_reasoning(text: str) -> str:
    """Drop `<think>` blocks, also one that was never closed or that the chat template opened."""
    text = _THINK.sub("", text)
    if (close := _LONE_CLOSE.search(text)) and "<think" not in text[: close.start()]:
        text = text[close.end() :]
    return text.strip()


def shorten(text: str, limit: int) -> str:
    """The head and the tail of a text longer than `limit` characters."""
    half = limit // 2
    short = f"{text[:half]}\n[{len(text) - 2 * half:,} characters left out]\n{text[len(text) - half :]}"
    return short if len(short) < len(text) else text


def dedent(text: str) -> str:
    """Like `textwrap.dedent`, but a line of spaces keeps those past the margin: it may be part of a string."""
    lines = text.split("\n")
    indents = [line[: len(line) - len(line.lstrip(" \t"))] for line in lines if line.strip()]
    margin = os.path.commonprefix(indents)  # noqa: RUF071 - by character is what is meant
    return "\n".join(line.removeprefix(margin) for line in lines)


def parse_python(source: str) -> ast.Module | None:
    """The syntax tree, or None for what isn't Python. Nothing is executed."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def find_code(text: str) -> str | None:
    """The Python in `text`: all of it if it is a program, else its fenced blocks, joined."""
    first_line, _, rest = text.partition("\n")  # models tag triple quotes as they would a fence
    if is_program(whole := dedent(rest if first_line.strip().lower() in _PYTHON_TAGS else text).strip()):
        return whole
    code = [fence.body for fence in python_fences(fences(text))]
    return "\n\n".join(code or [body.strip() for body in _INLINE_FENCE.findall(text)]) or None


def python_fences(blocks: list[Fence]) -> list[Fence]:
    """Those tagged as Python, or else the untagged ones that hold a program."""
    tagged = [fence for fence in blocks if fence.tag in _PYTHON_TAGS]
    return tagged or [fence for fence in blocks if not fence.tag and is_program(fence.body)]


def is_program(source: str) -> bool:
    tree = parse_python(source) or ("\n" in source and parse_python(without_magics(source))) or None
    return tree is not None and not all(_reads_as_words(statement) for statement in tree.body)


def _reads_as_words(statement: ast.stmt) -> bool:
    """`Hello`, `Task: sort` and `sky is blue` all parse."""
    if isinstance(statement, ast.AnnAssign):
        return statement.value is None
    if not isinstance(statement, ast.Expr):
        return False
    return not any(isinstance(node, ast.Call | ast.BinOp) for node in ast.walk(statement))


def fences(text: str) -> list[Fence]:
    """Each closed block. One that is never closed was cut off."""
    lines = text.replace("\r\n", "\n").split("\n")
    offsets = [0, *accumulate(len(line) + 1 for line in lines)]
    marks = [(number, match) for number, line in enumerate(lines) if (match := _FENCE.fullmatch(line))]
    blocks, closed_at = [], -1
    for index, (start, opening) in enumerate(marks):
        if start <= closed_at:
            continue
        bodies = [
            (end, dedent("\n".join(lines[start + 1 : end])).strip("\n"))
            for end, fence in marks[index + 1 : index + 2 + _MOST_INNER_FENCES]
            if fence["marks"].startswith(opening["marks"]) and not fence["tag"]
        ]
        if bodies:
            tag = opening["tag"].lower()
            # A fence inside a string leaves the code before it unfinished.
            whole = (found for found in bodies if tag not in _PYTHON_TAGS or parse_python(found[1]))
            closed_at, body = next(whole, bodies[0])
            if tag in ("md", "markdown") or body.startswith(("write ", "replace ")):  # a page has fences of its own
                later = [
                    (end, fence) for end, fence in marks[index + 1 :] if fence["marks"].startswith(opening["marks"])
                ]
                pairs = takewhile(lambda pair: not pair[1][1]["tag"], zip(later[::2], later[1::2], strict=False))
                ends = [end for end, fence in later[: 2 * len(list(pairs)) + 1 : 2] if not fence["tag"]]
                closed_at = max([closed_at, *ends])
                body = dedent("\n".join(lines[start + 1 : closed_at])).strip("\n")
            blocks.append(Fence(tag, body, offsets[start], offsets[closed_at + 1] - 1))
    return blocks


def fenced(text: str, tag: str = "") -> str:
    marks = "```"
    while marks in text:
        marks += "`"
    return f"{marks}{tag}\n{text}\n{marks}"
