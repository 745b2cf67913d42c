"""Finds the numbers in a text for people, each with its place and with all that it may mean."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

from conductor.answers.vocabulary import SCALES

_SCALES = {
    **SCALES,
    **dict.fromkeys(("k", "K", "Tsd", "тыс", "тысяч", "тысячи", "тысяча"), 10**3),
    **dict.fromkeys(("M", "Mio", "Million", "Millionen", "миллион", "миллиона", "миллионов", "百万"), 10**6),
    **dict.fromkeys(("B", "bn", "Mrd", "Md", "Mds", "Milliarde", "Milliarden", "миллиарда", "миллиардов"), 10**9),
    "Tausend": 10**3,
    "千万": 10**7,
    "兆": 10**12,
}
_PERCENT = "%|％|percent|per cent|Prozent|pour ?cent|por ciento|процент|パーセント"
_LETTER = r"A-Za-z_À-ÖØ-öø-ÿЀ-ӿ"
_SPACE = "[ \xa0\u202f\u2009]"
_CJK_SCALE = "千万|百万|[兆亿億万萬千]"
_MENTION = re.compile(
    rf"""(?P<skipped>^[ \t]*```.*?(?:^[ \t]*```|\Z)
        | ^[ \t>\#*]{{0,8}}\(?\d{{1,2}}(?:\.\d\d?)*(?:[.)）][* ]|、)       # a list's marker, or a heading's
        | \]\([^)\s]{{1,500}}\) | https?://[!-~]++                         # where a link leads
        | (?<![{_LETTER}])[{_LETTER}]++(?:[-.]?\d++[{_LETTER}]*+)++       # a name
        | \d++(?:st|nd|rd|th|D|er|e|\.[a-z]{{2,4}}|[{_LETTER}]++\d[\w-]*+)(?![{_LETTER}\d]|[-+]\d))
    | (?P<date>\d{{4}}[-/年]\d\d?(?:[-/月]\d\d?日?|月|(?<=-\d\d))(?!\d)
        | \d\d?[./]\d\d?[./]\d{{4}}(?!\d) | \d\d?:\d\d(?::\d\d)?(?!\d))
    | (?P<minus>(?<![{_LETTER}\d)%])[-−][$€£¥]?)?
      (?P<above>(?:\d{{1,4}}(?:{_CJK_SCALE}))++(?=\d))?
      (?P<digits>\d{{1,3}}(?:(?:{_SPACE}|['’])\d{{3}})++(?!\d)(?:[.,]\d+)? | \d++(?:[.,．]\d++)*+ | (?<![\w.])\.\d++)
      (?P<exponent>[eE][-+]?\d{{1,3}}(?!\d))?
      (?:{_SPACE}?(?P<percent>{_PERCENT})
        | {_SPACE}?(?P<scale>{"|".join(sorted(_SCALES, key=len, reverse=True))})(?![{_LETTER}]))?""",
    re.VERBOSE | re.MULTILINE | re.DOTALL,
)
_MOST_DIGITS = 300


@dataclass(frozen=True)
class Reading:
    value: float
    unit: float
    """Of its last digit: it stands for anything within half of that."""
    digits: int
    """How many are significant."""
    exact: str = ""
    """The digits of a whole number that is too long for a float."""


@dataclass(frozen=True)
class Mention:
    text: str
    start: int
    readings: tuple[Reading, ...] = ()
    date: tuple[int, ...] = ()
    """Its parts, in ascending order, as their order differs from place to place."""


def mentions_in(text: str) -> Iterator[Mention]:
    """Code, list markers and the digits inside names are passed over."""
    for found in _MENTION.finditer(text):
        if found["date"]:
            yield Mention(found[0], found.start(), date=date_parts(found[0]))
        elif found["digits"] and (readings := tuple(_readings(found))):
            yield Mention(found[0], found.start(), readings)
        elif found["digits"] and "," in found["digits"]:  # a list without spaces
            for part in re.finditer("[^,]+", found["digits"]):
                start = found.start("digits") + part.start()
                yield from (Mention(each.text, start, each.readings) for each in mentions_in(f"={part[0]}"))


def date_parts(text: str) -> tuple[int, ...]:
    return tuple(
        sorted(filter(None, (int("".join(run)) for is_number, run in groupby(text, str.isdecimal) if is_number)))
    )


def _readings(found: re.Match[str]) -> Iterator[Reading]:
    digits = "".join(
        str(int(c)) if c.isdecimal() else c for c in found["digits"].replace("．", ".") if c.isdecimal() or c in ".,"
    )
    above = sum(int(count) * _SCALES[scale] for count, scale in re.findall(r"(\d+)(\D+)", found["above"] or ""))
    for group, point in (",.", ".,"):
        whole, _, decimals = digits.partition(point)
        first, *groups = whole.split(group)
        is_grouped = 0 < len(first) < 4 and first[0] != "0" and len(groups[-1]) == 3 if groups else True
        if not (is_grouped and all(len(each) in (2, 3) for each in groups) and (decimals.isdecimal() or not decimals)):
            continue
        whole = "".join([first, *groups])
        significant = (whole + decimals).lstrip("0")
        # 140,000 may be rounded to its second digit.
        zeros = 0 if decimals else max(0, min(len(whole) - len(whole.rstrip("0")), len(significant) - 2))
        scale = _SCALES.get(found["scale"], 1) * float(f"1{found['exponent'] or ''}")
        size = float(f"{whole[:_MOST_DIGITS]}.{decimals[:_MOST_DIGITS]}0") * scale + above
        value, unit = -size if found["minus"] else size, 10.0 ** (zeros - min(len(decimals), _MOST_DIGITS)) * scale
        count = len(significant) - zeros + len(found["above"] or "")
        yield Reading(value, unit, count, whole if len(whole) > 15 and not (decimals or zeros) else "")
        if found["percent"]:
            yield Reading(value / 100, unit / 100, count)
        if digits.isdecimal():
            return
