"""Dates and times of day, as English, German, Spanish, French and Chinese write them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

_MONTHS = [
    "january januar jänner enero janvier jan janv ene",
    "february februar febrero février fevrier feb févr",
    "march märz maerz marzo mars mar mär",
    "april abril avril apr abr avr",
    "may mai mayo",
    "june juni junio juin jun",
    "july juli julio juillet jul juil",
    "august agosto août aout aug",
    "september septiembre setiembre septembre sep sept",
    "october oktober octubre octobre oct okt",
    "november noviembre novembre nov",
    "december dezember diciembre décembre decembre dec dez dic déc",
]
_MONTH_NUMBERS = {name: number for number, names in enumerate(_MONTHS, 1) for name in names.split()}
_MONTH = rf"\b(?P<month>{'|'.join(_MONTH_NUMBERS)})\b\.?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|er|o)?"
_YEAR = r"(?:-|,? (?:del? )?)(?P<year>\d{4})"
_DATES = [
    r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
    r"(?:(?P<year>\d{4}) ?年 ?)?(?P<month>\d\d?) ?月(?: ?(?P<day>\d\d?) ?[日号])?",
    r"(?P<day>\d\d?)(?P<mark>[-/.]) ?(?P<month>\d\d?)(?P=mark) ?(?P<year>\d{4}|\d\d)",
    r"date(?:time)?\((?P<year>\d{4}), (?P<month>\d\d?), (?P<day>\d\d?)",
    rf"{_DAY}(?:-|\.? (?:of |de )?){_MONTH}(?:{_YEAR})?",
    rf"{_MONTH} (?:the )?{_DAY}(?:{_YEAR})?",
    rf"{_MONTH}{_YEAR}",
]
_AFTER_NOON = "p|下午|晚上|de la tarde|de la noche|de l'après-midi|du soir|nachmittags|abends"
_HALF = rf"(?: ?h| uhr)? ?(?P<half>a|{_AFTER_NOON})(?:(?<=[ap])\.? ?m)?(?<![ \d][ap])\b"
_TIMES = [
    r"(?P<half>上午|早上|凌晨|下午|晚上) ?(?P<hour>\d\d?)[:点时](?:(?P<minute>\d\d?)分?)?",
    rf"(?P<hour>\d\d?)(?:[:.h](?P<minute>\d\d))?{_HALF}",
    r"(?P<hour>\d\d?)(?:[:点时]| ?h ?)(?P<minute>\d\d)(?::00(?:[-+]\d\d:\d\d)?|分)?",
    r"(?P<hour>\d\d?)(?:\.(?P<minute>\d\d))? (?:uhr|(?<=\.\d\d )h)\b",
]


@dataclass(frozen=True)
class Moment:
    start: int
    end: int
    readings: frozenset[str]
    """In ISO form: `2026-03-04`, `03-04` with no year, or `14:35`. A month alone has none."""

    def may_be(self, iso: str) -> bool:
        return any(iso.endswith(reading) for reading in self.readings)


def dates(text: str, day_first: bool) -> Iterator[Moment]:
    """Unless the language puts the `day_first`, 3/4/2026 has two readings."""
    for match in _matches(_DATES, text):
        found = match.groupdict()
        month, day = _MONTH_NUMBERS.get(found["month"].casefold()) or int(found["month"]), int(found.get("day") or 0)
        orders = [(month, day), (day, month)] if found.get("mark") in ("/", "-") and not day_first else [(month, day)]
        year = f"{found['year']}-" if found["year"] else ""
        yield Moment(*match.span(), frozenset(f"{year}{first:02}-{second:02}" for first, second in orders if day))


def times(text: str) -> Iterator[Moment]:
    for match in _matches(_TIMES, text):
        hour, half = int(match["hour"]), match.groupdict().get("half")
        if half:
            hour = hour % 12 + 12 * (half.lower() in _AFTER_NOON.split("|"))
        yield Moment(*match.span(), frozenset([f"{hour:02}:{int(match['minute'] or 0):02}"]))


def _matches(patterns: list[str], text: str) -> Iterator[re.Match[str]]:
    """Where two patterns overlap, the earlier one holds."""
    for pattern in patterns:
        whole = re.compile(rf"(?<!\d)(?<!\d[.,:])(?:{pattern})(?![.,]?\d)", re.IGNORECASE)
        yield from whole.finditer(text)
        text = whole.sub(lambda match: "\0" * len(match[0]), text)
