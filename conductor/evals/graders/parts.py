"""The `parts` grader: an answer, bare or in sentences, must state every part of the target."""

import json
import re
from bisect import bisect
from dataclasses import dataclass

from conductor.answers.decoration import unboxed
from conductor.evals.graders.grade import Finding, UngradableError
from conductor.evals.graders.mentions import Kind, Mention, is_put_forward, kind_of, mentions, places_of
from conductor.evals.graders.number import writes_decimal_commas
from conductor.evals.graders.rivals import rival_of
from conductor.evals.graders.text import LIST_MARK
from conductor.evals.reading.notation import unbolded
from conductor.evals.reading.numerals import in_digits, plain

_LAYOUT = re.compile(r"\\\\|\\(?:begin|end)\{\w+\*?\}")
_CLAUSE_END = re.compile(r"[,.] |[;、。\n]| (?:and|und|et|y) |和")
_MIXED_UP: Finding = ("wrong", "it gives the right values to the wrong parts")


@dataclass(frozen=True)
class Part:
    name: str
    accepted: tuple[str, ...]

    @property
    def kind(self) -> Kind:
        return kind_of(self.accepted[0])

    def is_stated_by(self, mention: Mention) -> bool:
        return any(map(mention.states, self.accepted))


def parts_of(target: str) -> list[Part]:
    """A JSON object's members, or else the target as its only part."""
    try:
        named = json.loads(target, parse_float=str, parse_int=str)
    except (ValueError, RecursionError):
        named = None
    if not isinstance(named, dict):
        return [Part("", (target,))]
    parts = [Part(name, tuple(value) if isinstance(value, list) else (value,)) for name, value in named.items()]
    for part in parts:
        if not (part.accepted and all(isinstance(value, str) and value.strip() for value in part.accepted)):
            raise UngradableError(f"the target's part {part.name!r} is not a number, a text or a list of them")
        if "formula" in map(kind_of, part.accepted):
            raise UngradableError(f"the target's part {part.name!r} is a formula, which can only be a whole target")
    if not parts:
        raise UngradableError("the target has no parts")
    return parts


def grade_parts(task: str, parts: list[Part], answer: str) -> Finding:
    is_continental = writes_decimal_commas(task, answer)
    text = _LAYOUT.sub("\n", unboxed(unbolded(in_digits(answer)))).replace("{:}", ":")
    text = plain(LIST_MARK.sub("", text) if len(LIST_MARK.findall(text)) > 1 else text)
    kinds = {part.kind for part in parts}
    stated = [each for each in mentions(text, is_continental) if each.kind in kinds and is_put_forward(text, each)]
    found: dict[Part, Mention] = {}
    for part in parts:
        matches = [each for each in stated if part.is_stated_by(each) and each not in found.values()]
        if matches:
            found[part] = matches[-1]
        elif not any(kind_of(value) == "word" and places_of(plain(value), text) for value in part.accepted):
            return "wrong", f"it does not state {part.accepted[0]}" + (f" for {part.name}" if part.name else "")
    results = [[each for each in stated if part.is_stated_by(each)] for part in found]
    if rival := rival_of(results, stated, text, plain(task), is_continental):
        return "undecided", f"it also states {text[rival.at.start : rival.at.end]}"
    for kind in kinds:
        if doubt := _mix_up(text, {part: each.at.start for part, each in found.items() if part.kind == kind}):
            return doubt
    return "correct", "it states every part" if len(parts) > 1 else "it states the target"


def _mix_up(text: str, places: dict[Part, int]) -> Finding | None:
    """Values of one kind go by the names before them, or after them, or else by their order."""
    if len(places) < 2 or len({part.accepted for part in places}) == 1:
        return None
    names = sorted((place, part.name) for part in places for place in places_of(part.name, text, len(part.name) > 2))
    padded = [None, *(name for _, name in names), None]
    for side in (0, 1):
        beside = [padded[bisect(names, (place, "")) + side] for place in places.values()]
        if set(beside) == {part.name for part in places}:
            is_right = beside == [part.name for part in places]
            return None if is_right else _MIXED_UP
    if len({name for _, name in names}) == len(places) - 1:  # one part goes by another word, as "area" for "surface"
        ends = [end.end() for end in _CLAUSE_END.finditer(text)]
        owners = {bisect(ends, place): part.name for part, place in places.items()}
        pairs = [(name, owners[clause]) for place, name in names if (clause := bisect(ends, place)) in owners]
        if pairs and len(owners) == len(places):
            return None if all(name == owner for name, owner in pairs) else _MIXED_UP
    is_in_order = list(places.values()) == sorted(places.values())
    return None if is_in_order else ("undecided", "its values are in another order, and not named")
