"""Finds calls in a reply, in whichever way a model is used to writing them."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from conductor.answers.blocks import find_blocks
from conductor.answers.code import statements
from conductor.dialects.briefing import Briefing
from conductor.dialects.tool_calls import from_json
from conductor.dialects.turn import MOST_CALLS, Call
from experts.names import name_key
from experts.text import Fence, fences, find_code, is_program, parse_python, python_fences

_HEADER = r"(?:^|(?<=[.!] ))[#*_ \t]{0,8}Expert (?P<name>[^\W_][\w +#-]{0,59}?)[*_]{0,3}"
_ABOVE_FENCE = re.compile(rf"{_HEADER}[:：]?[*_]{{0,3}}\s{{1,8}}\Z", re.MULTILINE)
_ON_ONE_LINE = re.compile(rf"{_HEADER}[:：][*_]{{0,3}} (?!\"\"\")(?P<instruction>\S.*)$", re.MULTILINE)
_BEFORE_BARE_CODE = re.compile(r"\s{0,8}Expert[ ,]{1,3}(?P<name>\w{1,60})[ ,]{0,3}:[\s,]{1,8}")
_TAG = re.compile(r"^[ \t]{0,8}<(?P<code>code)>|<tool_call>", re.MULTILINE)
_INVENTED = re.compile(
    r"^[#*_ \t]{0,8}(?:(?:expected |code |program )?(?:output|result)s?[*_]{0,3}:(?![*_\s]{0,8}```py)"
    r"|```output|<(?:tool_response|output)>)",
    re.IGNORECASE | re.MULTILINE,
)
_SHELL_TAGS = ("bash", "sh", "shell", "zsh")
_ACTS = re.compile(r"\b(?:print|submit|open)\(|^(?:import|from|def|class) ", re.MULTILINE)  # `ls -la` parses too
_MISPLACED_MARKS = re.compile(
    r"```(?:python|py|tool_code)[ \t]*\n([^`]{1,20000}?)\n?```(?=[ \t]*$)", re.DOTALL | re.MULTILINE
)


@dataclass(frozen=True)
class Part:
    """A stretch of a reply. A `program` names no expert, so it may be a call or the answer."""

    kind: Literal["call", "program", "edit", "command", "answer", "invented"]
    start: int
    end: int
    call: Call | None = None
    more: tuple[Call, ...] = ()
    """An edit may reach into a second file."""


def find_parts(text: str, briefing: Briefing) -> list[Part]:
    """In order, up to the first output that the model made up after a call. What lies within a part is no part."""
    found = [*_blocks(text), *_fences(text, briefing), *_tags(text, briefing), *_lines(text, briefing)]
    found = found or [*_bare_program(text, briefing)]
    found += [Part("invented", mark.start(), mark.start()) for mark in _INVENTED.finditer(text)]
    parts: list[Part] = []
    has_called = False
    for part in sorted(found, key=lambda part: (part.start, -part.end)):
        if parts and part.start < parts[-1].end:
            continue
        if part.kind == "invented" and has_called:
            break
        has_called |= part.call is not None
        parts.append(part)
    return parts


def with_fences_mended(text: str) -> str:
    """Models open a fence in mid-sentence, and close it on the code's last line."""
    if python_fences(fences(text)) or find_blocks(text):
        return text
    return _MISPLACED_MARKS.sub(lambda fence: f"\n```python\n{fence[1]}\n```", text, count=MOST_CALLS).strip()


def before_invented_output(text: str) -> str:
    starts = [block.start for block in find_blocks(text) if block.kind == "invented"]
    starts += [mark.start() for mark in [_INVENTED.search(text)] if mark]
    return text[: min(starts, default=len(text))].partition("```")[0]


def with_programs_joined(parts: list[Part]) -> list[Part]:
    """Models write one program over several fences, as in a notebook."""
    joined: list[Part] = []
    for part in parts:
        before = joined[-1] if joined else None
        if before and before.call and part.call and before.kind == part.kind == "program":
            first, second = before.call.instruction, part.call.instruction
            if not parse_python(first):  # it was written again, mended
                joined[-1] = replace(part, start=before.start)
            elif second != first and _starts_over(first, second):  # another way, which may work if the first fails
                joined.append(part)
            elif second != first and parse_python(second):  # one that doesn't parse shows how to use it
                code = f"{first}\n\n{second}"
                joined[-1] = replace(before, end=part.end, call=replace(part.call, instruction=code))
        else:
            joined.append(part)
    return joined


def _starts_over(first: str, second: str) -> bool:
    """After their imports, both begin with the same assignment."""
    openings = [
        next((each for each in statements(code) if not isinstance(each, ast.Import | ast.ImportFrom)), None)
        for code in (first, second)
    ]
    assignments = [ast.dump(opening) for opening in openings if isinstance(opening, ast.Assign)]
    return len(assignments) == 2 and assignments[0] == assignments[1]


def _blocks(text: str) -> Iterator[Part]:
    for block in find_blocks(text):
        if block.kind == "call":
            yield Part("call", block.start, block.end, Call(block.name, block.body))
        elif block.kind == "invented" or block.quoted:
            yield Part(block.kind, block.start, block.end)


def _fences(text: str, briefing: Briefing) -> Iterator[Part]:
    blocks = fences(text)
    programs = {fence for fence in python_fences(blocks) if fence.tag or _ACTS.search(fence.body)}
    for fence in blocks:
        if header := _ABOVE_FENCE.search(text, max(0, fence.start - 100), fence.start):
            instruction = _fenced(text, fence) if fence in programs else fence.body
            yield Part("call", header.start(), fence.end, Call(header["name"], instruction))
        elif (edits := briefing.edits(fence, text[max(0, fence.start - 300) : fence.start])) is not None:
            yield Part("edit", fence.start, fence.end, next(iter(edits), None), tuple(edits[1:]))
        elif fence.tag in _SHELL_TAGS and briefing.offers("Shell"):
            yield Part("command", fence.start, fence.end, Call("Shell", fence.body))
        elif fence in programs:
            yield Part("program", fence.start, fence.end, Call(briefing.interpreter.name, _program(fence)))


def _program(fence: Fence) -> str:
    """Models close the fence late, after the answer that they expect."""
    code, _, last_line = fence.body.rpartition("\n")
    return code.rstrip() if code and last_line.lower().startswith("final answer:") else fence.body


def _fenced(text: str, fence: Fence) -> str:
    return text[fence.start : fence.end].strip()


def _tags(text: str, briefing: Briefing) -> Iterator[Part]:
    position = 0
    while opening := _TAG.search(text, position):
        closing = "</code>" if opening["code"] else "</tool_call>"
        if (end := text.find(closing, opening.end())) < 0:
            return
        body, position = text[opening.end() : end], end + len(closing)
        if not opening["code"]:
            yield Part("call", opening.start(), position, from_json(body, briefing))
        elif code := find_code(body) or (body.strip() if body.startswith("\n") else None):
            yield Part("program", opening.start(), position, Call(briefing.interpreter.name, code))


def _bare_program(text: str, briefing: Briefing) -> Iterator[Part]:
    """A header, however it is punctuated, and then code with no fence. Only the interpreter can run that."""
    header = _BEFORE_BARE_CODE.match(text)
    real = {name_key(entry.name) for entry in briefing.roster}
    if header and name_key(header["name"]) in real and is_program(code := text[header.end() :]):
        yield Part("call", 0, len(text), Call(briefing.interpreter.name, code))


def _lines(text: str, briefing: Briefing) -> Iterator[Part]:
    """Only a real expert's name counts here: "Expert tip: ..." is prose."""
    real = {name_key(entry.name) for entry in briefing.roster}
    for line in _ON_ONE_LINE.finditer(text):
        if name_key(line["name"]) in real and not line["instruction"].rstrip().endswith(":"):
            instruction, end = line["instruction"].strip("` "), line.end()
            if instruction.startswith(("write ", "replace ", "edit ")):  # its content is the fence below
                below = next((each for each in fences(text) if each.start > end), None)
                end = below.end if below and text[end : below.start].isspace() else end
                instruction = f"{instruction}\n{text[line.end() : end].strip()}"
            yield Part("call", line.start(), end, Call(line["name"], instruction.strip()))
