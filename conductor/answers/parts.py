"""The parts of an answer, and which part of one answer is which of another."""

from collections.abc import Sequence
from dataclasses import dataclass

from conductor.answers.notation import members
from conductor.answers.numbers import tokens
from conductor.answers.value import Value, value_of

_LONGEST_NAME = 60
_MOST_PARTS = 100


@dataclass(frozen=True)
class Part:
    text: str
    name: str = ""

    def __str__(self) -> str:
        return f"{self.name}: {self.text}" if self.name else self.text

    @property
    def value(self) -> Value:
        return value_of(self.text)

    def may_be(self, other: "Part") -> bool:
        """One name says all that the other does, so "loss" is never "profit"."""
        mine, theirs = (set(tokens(each.name.casefold().replace("_", " "))) for each in (self, other))
        return mine <= theirs or theirs <= mine


def parts_in(text: str) -> list[Part]:
    """A value on each line, or named values on one. Empty where any of it is a sentence."""
    if text.startswith("|") or "\\begin" in text:  # a table or a matrix
        return [Part(text)]
    lines = [line for line in text.replace("\\\\", "\n").split("\n") if line.strip()]
    if len(lines) > _MOST_PARTS:
        return []
    if len(lines) == 1 and len(pieces := list(map(as_part, _pieces(text)))) > 1 and all(each.name for each in pieces):
        parts = pieces
    else:
        parts = list(map(as_part, lines))
    if any(part.value.is_sentence or not part.value.tokens for part in parts):
        return []
    return parts


def as_part(line: str) -> Part:
    """With the name that stands before a colon or an equals sign, or that numbers it."""
    line = line.strip().removeprefix("- ").removeprefix("* ").removeprefix("• ").strip()
    marker = marker_of(line)
    rest = line.partition(" ")[2].strip() if marker else line
    name, colon, value = rest.replace("：", ": ").partition(":")
    if not (colon and not (name[-1:].isdecimal() and value[:1].isdecimal()) and any(map(str.isalpha, name))):
        name, _, value = rest.replace("≈", "=").replace("\\approx", "=").partition("=")
        if not name_of(name).replace(" ", "").isidentifier() or name.endswith(("<", ">", "!")):
            return Part(rest, marker)
        if any(map(str.isalpha, value.rpartition("=")[0])):  # another name follows, and not the working
            return Part(rest, marker)
        value = value.rpartition("=")[2]
    if not value.strip("* ") or len(name) > _LONGEST_NAME or name.lstrip().startswith(("{", "[")):
        return Part(rest, marker)
    return Part(value.removeprefix("**").strip() if value.count("**") % 2 else value.strip(), name_of(name))


def name_of(label: str) -> str:
    return Value(label.strip("#*$`:：=≈ ").removeprefix("\\(").removeprefix("\\[")).text.strip("#*$:= ")


def marker_of(line: str) -> str:
    """The `a` of a line that begins with `(a)` or `a)`, or the `1` of `1.`"""
    first, _, rest = line.lstrip("#* ").partition(" ")
    first = first.rstrip("*:")
    inner = first.removeprefix("(")[:-1]
    is_marker = first.endswith(")") or (first.endswith(".") and inner.isdecimal())
    is_short = inner.isalnum() and (len(inner) == 1 or inner in ("ii", "iii", "iv"))
    return inner if is_marker and is_short and rest.strip() and rest.lstrip()[0] not in "+*/^=" else ""


def aligned(mine: Sequence[Part], theirs: Sequence[Part]) -> list[Part] | None:
    """`theirs`, in the order of `mine`: by name where names tell, and else by place."""
    if len(theirs) == 1 < len(mine):
        whole = theirs[0].value.text
        theirs = list(map(as_part, _pieces(whole[1:-1] if whole[:1] + whole[-1:] in ("()", "[]") else whole)))
    if len(mine) != len(theirs):
        return None
    left, found = list(theirs), dict[int, Part]()
    for place, part in enumerate(mine):
        namesakes = [other for other in left if part.name and other.name and part.may_be(other)]
        if len(namesakes) == 1:
            left.remove(found.setdefault(place, namesakes[0]))
    return [found.get(place) or left.pop(0) for place in range(len(mine))]


def _pieces(line: str) -> list[str]:
    line = line.replace("；", "; ").replace("，", ", ").replace("\\quad", " ")
    return members(line, "; " if "; " in line else ", ")[: _MOST_PARTS + 1]
