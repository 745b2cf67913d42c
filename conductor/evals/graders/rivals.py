"""Whether an answer that states the right values also puts forward another, which may be the one meant."""

import re

from conductor.evals.graders.mentions import Mention, mentions, places_of
from conductor.evals.reading.numerals import Numeral

_OR = re.compile(r"\b(?:or|oder|ou|o)\b|或|还是", re.IGNORECASE)
_ASIDE = re.compile(r"\([^()]*\)")
_TOTAL = re.compile(r"\btotal|altogether|gesamt|zusammen|en tout|合计|共|总", re.IGNORECASE)
_UNIT = re.compile(r" ?([a-zà-ÿ]{1,3}|[^\W\d]|[$€£¥])", re.IGNORECASE)
_NEARBY = 30


def rival_of(
    results: list[list[Mention]], stated: list[Mention], text: str, task: str, is_continental: bool
) -> Mention | None:
    """`results` has each part's mentions. Working before them, an aside and the task's own values are no rivals."""
    asides = [range(*aside.span()) for aside in _ASIDE.finditer(text)]
    given = mentions(task, is_continental)

    def is_aside(mention: Mention) -> bool:
        return any(mention.at.start in aside for aside in asides)

    for other in stated:
        alike = [part for part in results if part[0].kind == other.kind]
        if any(other in part for part in alike) or _is_beside_the_point(
            other, [part[-1] for part in alike], text, task
        ):
            continue
        if any(_are_offered_together(text, other, part[-1]) for part in alike):
            return other
        if is_aside(other) or any(map(other.repeats, given)):
            continue
        if not all(any(each.at.start > other.at.start and not is_aside(each) for each in part) for part in alike):
            return other
    return None


def _are_offered_together(text: str, one: Mention, other: Mention) -> bool:
    between = text[min(one.at.end, other.at.end) : max(one.at.start, other.at.start)]
    return len(between) < _NEARBY and bool(_OR.search(between))


def _is_beside_the_point(other: Mention, results: list[Mention], text: str, task: str) -> bool:
    """The parts' sum; or a number of quite another size, which is called a total or counts what nobody asked for."""
    number, answers = other.at, [each.at for each in results if isinstance(each.at, Numeral) and each.at.values]
    if not (isinstance(number, Numeral) and number.values and answers):
        return False
    sizes = [abs(each.values[-1]) for each in answers]
    if len(sizes) > 1 and any(abs(value - sum(sizes)) < 0.02 for value in number.values):
        return True
    if any(size < 1.9 * abs(value) < 3.6 * size for size in sizes for value in number.values):
        return False
    # A word before the last result belongs to that.
    start = max([number.start - _NEARBY, *(each.end for each in answers if each.end <= number.start)])
    if _TOTAL.search(text, start, number.end + 12) and (len(sizes) > 1 or abs(number.values[-1]) > sizes[0]):
        return True
    unit = _unit(text, number)
    return bool(unit) and unit not in (_unit(text, each) for each in answers) and not places_of(unit, task, True)


def _unit(text: str, number: Numeral) -> str:
    """Its currency sign, or the start of the word after it."""
    before = text[number.start - 1 : number.start]
    found = _UNIT.match(before) if before in tuple("$€£¥") else _UNIT.match(text, number.end)
    return found[1].lower() if found else ""
