"""Reads a conductor's reply: `e_exp` finds its expert calls and `e_ret` its final answer."""

import re
import unicodedata
from bisect import bisect_left
from dataclasses import dataclass
from typing import Literal

from experts.text import dedent, find_code, without_reasoning

_OPENING = r'[*_ \t]{0,8}\s{0,40}"""'
_COLONS = ":：﹕︓꞉∶։፦"
_COLON = f"[{_COLONS}]"
_NAME = rf"(?:(?!\bExpert\s)[^\n\"{_COLONS}]){{1,60}}?"
_EXPERT = r"(?<![A-Za-z\d])Expert[ \u00a0\u3000]"  # some scripts put no space before it
_HEADER = re.compile(
    rf"(?P<invented>{_EXPERT}{_NAME}['’]s (?i:output|response|reply)[*_]{{0,3}}{_COLON}(?P<shown>{_OPENING})?)"
    rf"|{_EXPERT}(?P<name>{_NAME})[*_]{{0,3}}(?:{_COLON}|(?=[ \t\r]{{0,8}}\n)){_OPENING}"
    rf"|(?P<answer>(?:>>[ *_]{{0,4}})?(?i:final answer)[*_]{{0,3}}{_COLON}?{_OPENING})"
    rf"|(?P<bare>(?:>>[ *_]{{0,4}}(?i:final answer)|FINAL ANSWER)[*_]{{0,3}}{_COLON}(?:\*\*|__)?)"
)
# Of four or more quotes the last three close, and '"""' is a string in code.
_QUOTES = re.compile(r'"""(?!")(?:(?<!\'""")|(?!\'))')
_ENDS_LINE = re.compile(r'"""[*_. \t]{0,40}(?:\n|\Z)')
_OPENS_STRING = re.compile(r"[=(\[,] ?[rfb]{0,2}\Z")
_OPENING_QUOTES, _CLOSING_QUOTES = '"“„«「', '"”“»」'
_MOST_NESTED_HEADERS = 8  # keeps parsing linear


@dataclass(frozen=True)
class Call:
    expert: str
    instruction: str


@dataclass(frozen=True)
class Block:
    kind: Literal["call", "answer", "invented"]
    name: str
    body: str
    start: int
    end: int
    quoted: bool = False


def e_exp(reply: str) -> list[Call]:
    """The expert calls, up to the first output that the conductor made up."""
    return [Call(block.name, block.body) for block in _calls(find_blocks(cleaned(reply)))]


def e_ret(reply: str) -> str | None:
    """The last final answer."""
    answers = [block.body for block in find_blocks(cleaned(reply)) if block.kind == "answer" and block.body]
    return answers[-1] if answers else None


def own_words(reply: str) -> str:
    """What may join the history: no reasoning, no invented output, and nothing after the last call."""
    text = cleaned(reply)
    blocks = find_blocks(text)
    end = calls[-1].end if (calls := _calls(blocks)) else len(text)
    return words_up_to(end, text, [(block.start, block.end) for block in blocks if block.kind == "invented"])


def words_up_to(end: int, text: str, invented: list[tuple[int, int]]) -> str:
    """The text before `end`, without the spans of invented output."""
    kept, position = [], 0
    for start, stop in invented:
        if start < end:
            kept.append(text[position:start])
            position = stop
    return "".join([*kept, text[position:end]]).strip()


def remark(reply: str) -> str:
    """What the conductor said before its calls or its answer."""
    text = cleaned(reply)
    blocks = find_blocks(text)
    return text[: blocks[0].start].rstrip("#*_> \n") if blocks else text


def cleaned(reply: str) -> str:
    """The reply without its reasoning, and with plain line ends."""
    return without_reasoning(reply.replace("\r\n", "\n"))


def _calls(blocks: list[Block]) -> list[Block]:
    calls: list[Block] = []
    for block in blocks:
        if block.kind == "invented" and calls:
            break
        if block.kind == "call":
            calls.append(block)
    return calls


def find_blocks(text: str) -> list[Block]:
    """The calls, answers and invented outputs in `cleaned` text."""
    headers = list(_HEADER.finditer(text))
    quotes = [match.start() for match in _QUOTES.finditer(text)]
    starts = [header.start() for header in headers] + [len(text)]
    blocks: list[Block] = []
    for index, header in enumerate(headers):
        if blocks and header.start() < blocks[-1].end:
            continue
        limits = starts[index + 1 : index + 2 + _MOST_NESTED_HEADERS]
        quoted = header["name"] or header["answer"] or header["shown"]
        close = _closing_quotes(text, quotes, header.end(), limits) if quoted else None
        body_end, end = (limits[0], limits[0]) if close is None else (close, close + 3)
        body = _trim(text[header.end() : body_end])
        if header["invented"]:
            # In "From Expert X's output: ..." the conductor only refers to an output.
            if quoted or _opens_line(text, header.start(), "#*_> \t"):
                blocks.append(Block("invented", "", body, header.start(), end))
        elif not header["name"]:
            if header["bare"] and "*" not in header["bare"] and text.endswith("**", 0, header.start()):
                body = body.removesuffix("**").rstrip()  # the bold takes in the answer too
            is_in_quotes = len(body) > 2 and body[0] in _OPENING_QUOTES and body[-1] in _CLOSING_QUOTES
            if header["bare"] and is_in_quotes and {*body[1:-1]}.isdisjoint(_OPENING_QUOTES + _CLOSING_QUOTES):
                body = body[1:-1].strip()
            blocks.append(Block("answer", "", body, header.start(), end, bool(quoted)))
        elif close is not None or _is_whole_prose(body):
            blocks.append(Block("call", _without_punctuation(header["name"]), body, header.start(), end))
    return blocks


def _without_punctuation(name: str) -> str:
    """A name without the marks around it, in any script. Those of `C#` and `Python (again)` belong to it."""
    name = name.replace("（", " (").replace("）", ")")
    marks = {mark for mark in name if mark.isspace() or unicodedata.category(mark).startswith("P")}
    return name.strip("".join(marks - set("#()"))) or name


def _is_whole_prose(body: str) -> bool:
    """Models forget closing quotes, but without them a program may be half of one."""
    return body.endswith((".", "?", "!")) and "```" not in body and find_code(body) is None


def _closing_quotes(text: str, quotes: list[int], opened: int, limits: list[int]) -> int | None:
    """Where the block closes. Docstrings come in pairs, so its own quotes are the odd ones out before a header."""
    first = bisect_left(quotes, opened)
    spans = [quotes[first : bisect_left(quotes, limit)] for limit in limits]
    paired = [span[::2] for span in spans if len(span) % 2]
    candidates = next((span for span in paired + spans if span and _may_close(text, span[-1], opened)), None)
    if candidates is None:
        return spans[0][-1] if spans[0] else None
    alone = [at for at in candidates if _ENDS_LINE.match(text, at) and _opens_line(text, at, " \t")]
    return (alone or candidates)[-1]


def _may_close(text: str, at: int, opened: int) -> bool:
    if _opens_line(text, at, " \t") or text.find("\n", opened, at) < 0:
        return True
    return bool(_ENDS_LINE.match(text, at)) and not _OPENS_STRING.search(text, at - 4, at)


def _opens_line(text: str, at: int, after: str) -> bool:
    return text[max(0, at - 40) : at].rstrip(after)[-1:] in ("", "\n")


def _trim(body: str) -> str:
    return dedent(body).strip()
