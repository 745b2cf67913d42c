"""Reads memory commands as models write them."""

import re
import textwrap
from dataclasses import dataclass
from typing import Literal

from experts.protocol import ExpertError

Action = Literal["store", "recall", "search", "list", "forget"]

SYNTAX = """\
Write one command a line:
store KEY = VALUE   (the value may go on over the next lines; in a ``` fence it is kept as it is)
recall KEY
search WORDS
list
forget KEY"""

_MOST_CHARACTERS = 1_000_000
_MOST_COMMANDS = 100
_ACTIONS: dict[str, Action] = {
    **dict.fromkeys(["store", "remember", "save", "set", "update", "memorize", "memorise", "record"], "store"),
    **dict.fromkeys(["recall", "get", "retrieve", "fetch", "look up", "lookup"], "recall"),
    **dict.fromkeys(["search", "find"], "search"),
    **dict.fromkeys(["list", "show"], "list"),
    **dict.fromkeys(["forget", "delete", "remove"], "forget"),
}
_MAIN_VERBS = ("store", "remember", "recall", "search", "list", "forget")
_COMMAND = re.compile(
    r"(?:[-*•] |\d{1,3}[.)] )?(?:(?:please|then|also|now|and|finally),? ){0,3}"
    rf"(?P<mark>`|\*\*)?(?P<verb>{'|'.join(_ACTIONS)})(?:\*\*)?(?:[:：](?:\*\*)?|(?=[\s(]|[.`]?$))(?P<rest>.*)",
    re.I,
)
_NEXT_ON_THE_LINE = re.compile(rf"(?:; ?|,? (?:and )?then )(?=(?:{'|'.join(_MAIN_VERBS)})\b)", re.I)
_CODE = re.compile(r""" ?=|\((?!["')])""")
_FENCE = re.compile(r"(`{3,20}|'''|\"\"\")[\w+-]{0,20}$")
_QUOTED = r"""(?:"[^"]*"|'[^']*'|`[^`]*`|“[^”]*”)"""
_KEY = rf"(?P<key>{_QUOTED}|[^\s:=：][^:=：]{{0,999}}?)"
_SHORT_KEY = rf"(?P<key>{_QUOTED}|[^\s:=：]{{1,200}}?)"
_STORE_FORMS = [
    re.compile(form, re.I)
    for form in (
        rf"key ?[:=] ?{_KEY}[,;]? value ?[:=](?P<value>.*)",
        rf"\((?:key ?= ?)?(?P<key>{_QUOTED}), ?(?:value ?= ?)?(?P<value>.*)\)",
        rf"(?:(?:this|the following)(?: \w+)? )?(?:as|under) (?:(?:the )?key )?{_KEY} ?[:=：](?P<value>.*)",
        rf"(?:that |(?:the )?key (?=\S+ ?[:=]))?{_KEY}(?: ?:?=| ?：|:(?=\s|$)| ->)(?P<value>.*)",
        rf"(?:the )?key {_KEY} with (?:the )?value (?P<value>.+)",
        rf"(?:the value )?(?P<value>.+) (?:as|under|with) (?:the )?(?:key|name) {_KEY}\.?",
        rf"(?P<key>{_QUOTED}),? (?:as )?(?P<value>{_QUOTED})",
        rf"(?:the value )?(?P<value>{_QUOTED}|\S+) (?:as|under) {_SHORT_KEY}\.?",
        r"(?P<key>[^\W\d]\w{0,199}):(?!//)(?P<value>\S+)",
    )
]
_PLAIN_PAIR = re.compile(rf"{_SHORT_KEY} (?:to )?(?P<value>{_QUOTED}|\S+)")
_EVERYTHING = re.compile(
    r"(?:(?:all|of|the|my|me|stored|saved|notes|keys|memory|memories|everything|in)\b ?){0,6}", re.I
)
_KEY_LEAD = re.compile(
    r"(?:(?:the )?(?:value|note) (?:of|for|(?:stored )?under) )?(?:(?:the )?key(?: ?[:=] ?| ))?", re.I
)
_SEARCH_LEAD = re.compile(r"(?:(?:(?:the |my |all )?(?:notes|memory) )?(?:for|about) |query ?[:=] ?)?", re.I)


@dataclass(frozen=True)
class Command:
    action: Action
    subject: str = ""
    """A key, or the words to search for. A note to store may have none."""
    value: str = ""


def read_commands(instruction: str) -> list[Command]:
    """All of the instruction, or an `ExpertError` that shows the syntax."""
    if len(instruction) > _MOST_CHARACTERS:
        raise ExpertError(f"An instruction may have {_MOST_CHARACTERS:,} characters. Nothing was changed.")
    text = instruction.replace("\r\n", "\n").encode(errors="replace").decode()
    lines = _unfenced(textwrap.dedent(text).strip().split("\n"))[::-1]
    commands: list[Command] = []
    while lines:
        line = lines.pop().strip()
        if not line:
            continue
        if len(commands) == _MOST_COMMANDS:
            raise ExpertError(f"An instruction may have {_MOST_COMMANDS} commands. Nothing was changed.")
        line, rest = _first_on_the_line(line)
        if rest:
            lines.append(rest)
        command = _read_line(line)
        if command and command.action == "store":
            command = _with_whole_value(command, lines)
        if command is None:
            raise ExpertError(f"I can't read {line[:80]!r}, so nothing was done. {SYNTAX}")
        commands.append(command)
    if not commands:
        raise ExpertError(SYNTAX)
    return commands


def _first_on_the_line(line: str) -> tuple[str, str]:
    for join in _NEXT_ON_THE_LINE.finditer(line, 0, 2000):
        first, rest = line[: join.start()], line[join.end() :]
        if first.count('"') % 2 == 0 and _is_surely_command(rest.partition(";")[0]):
            return first, rest
    return line, ""


def _read_line(line: str) -> Command | None:
    match = _COMMAND.fullmatch(line)
    if not match:
        return None
    verb, rest = match["verb"].casefold(), match["rest"].strip()
    action = _ACTIONS.get(verb)
    if match["mark"] == "`":
        rest = rest.removesuffix("`")
    if action == "store":
        return _read_store(verb, rest)
    rest = rest.rstrip(".?;")
    if rest.startswith("(") and rest.endswith(")"):
        rest = rest[1:-1]
    if action == "list":
        return Command("list") if _EVERYTHING.fullmatch(rest) else None
    if action == "search":
        words = _unquoted(_SEARCH_LEAD.sub("", rest, count=1))
        return Command("search", words) if words else None
    key = _unquoted(_KEY_LEAD.sub("", rest, count=1).removesuffix(" from memory"))
    return Command(action, key) if action and key else None


def _read_store(verb: str, rest: str) -> Command | None:
    for form in _STORE_FORMS if len(rest) < 2000 else _STORE_FORMS[:4]:  # the others backtrack
        if match := form.fullmatch(rest):
            return Command("store", _unquoted(match["key"]), match["value"].strip())
    if verb != "remember" and (match := _PLAIN_PAIR.fullmatch(rest)):
        return Command("store", _unquoted(match["key"]), match["value"])
    return None if verb in {"set", "update"} else Command("store", "", rest.removeprefix("that "))


def _with_whole_value(command: Command, lines: list[str]) -> Command | None:
    """Take the rest of the value from `lines`, which holds the next line last."""
    value = [command.value] if command.value else []
    if not value and lines and _FENCE.match(lines[-1].strip()):
        value = [lines.pop().strip()]
    if value and (fence := _FENCE.match(value[0])):
        value = []
        while lines and lines[-1].rstrip() != fence[1]:
            value.append(lines.pop())
        if not lines:
            raise ExpertError(f"The value's {fence[1]} is never closed, so nothing was done.")
        lines.pop()
        whole = "\n".join(value)
    else:
        while lines and not _ends_value(lines[-1], after_one_line=len(value) == 1 and bool(command.value)):
            value.append(lines.pop())
        whole = _unquoted(textwrap.dedent("\n".join(value)).strip("\n").rstrip(), strip=False)
    return Command("store", command.subject, whole) if whole.strip() else None


def _ends_value(line: str, after_one_line: bool) -> bool:
    if (
        after_one_line
        and (command := _read_line(line))
        and not line.endswith((".", ")"))
        and "=" not in command.subject
    ):
        keyed = command.action == "store" and bool(command.subject)
        return (
            keyed or line.lower().startswith(_MAIN_VERBS) or (command.action != "store" and " " not in command.subject)
        )
    return _is_surely_command(line)


def _is_surely_command(line: str) -> bool:
    """A line of a value may start with a verb too: `Remove the lid`, `list = []`, `Forget what the hint says.`"""
    match, command = _COMMAND.fullmatch(line), _read_line(line)
    if not match or not command or match["verb"].casefold() not in _MAIN_VERBS or _CODE.match(match["rest"]):
        return False
    if command.action == "store":
        return bool(command.subject) or match["rest"].startswith(" that ")
    return len(command.subject.split()) <= (1 if line.endswith(".") else 4)


def _unfenced(lines: list[str]) -> list[str]:
    fence = _FENCE.match(lines[0])
    return lines[1:-1] if fence and len(lines) > 2 and lines[-1] == fence[1] else lines


def _unquoted(text: str, strip: bool = True) -> str:
    text = text.strip() if strip else text
    return text[1:-1] if re.fullmatch(_QUOTED, text) else text
