"""What one stated value is: a quantity, a date, a formula, a few words, or a sentence."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

from pydantic import JsonValue

from conductor.answers.decoration import undecorated
from conductor.answers.numbers import CURRENCIES, Number, Token, plain, tokens
from conductor.answers.vocabulary import MATHEMATICS, MONTHS, SCALES, UNITS

_PUNCTUATION = {*",;.'\"`“”«»。、$≈"}
_IN_A_UNIT = {*CURRENCIES, *"°/-."}
_MOST_UNIT_WORDS = 3
_LEAST_SENTENCE = 3
_LONGEST_KEPT = 5000
_FIRST_UNSPACED = "\u2e80"  # Chinese and Japanese, whose words have about two characters


@dataclass(frozen=True)
class Quantity:
    number: Number
    unit: frozenset[str]

    def fits(self, other: "Quantity") -> bool:
        """One unit says all that the other does: "9 eggs" and "9 duck eggs", but not "9% up" and "9% down"."""
        return self.unit <= other.unit or other.unit <= self.unit


class Value:
    def __init__(self, text: str) -> None:
        self.text = undecorated(text)
        self._is_closed = text.rstrip("*_ \n").endswith((".", "。", "!"))
        self._tokens = _without_idle_braces(tokens(self.text))

    @cached_property
    def tokens(self) -> list[Token]:
        """Without punctuation, and with the words in lower case."""
        kept = (each for each in self._tokens if each not in _PUNCTUATION)
        return [each.casefold() if isinstance(each, str) and len(each) > 1 else each for each in kept]

    @cached_property
    def numbers(self) -> list[Number]:
        return [each for each in self._tokens if isinstance(each, Number)]

    @cached_property
    def words(self) -> list[str]:
        """Not the names of functions or variables."""
        joined = self.text[:_LONGEST_KEPT].removesuffix(".").replace(". ", " ")
        pairs = zip(self._tokens, [*self._tokens[1:], None], strict=False)
        return [
            token.casefold()
            for token, following in pairs
            if _is_word(token) and isinstance(token, str) and token not in MATHEMATICS
            if not (following in ("(", ".") and f"{token}{following}" in joined)
        ]

    @cached_property
    def is_sentence(self) -> bool:
        if self.quantity or self.date or (self.text.startswith(("[", "{", "(", "|")) and self.text[-1] in "]})|"):
            return False
        if self._is_closed or "," not in self.text:
            return sum(map(_word_count, self.words)) >= _LEAST_SENTENCE - self._leads_to_a_number
        return any(Value(piece).is_sentence for piece in self.text.split(",")[:200])

    @property
    def _leads_to_a_number(self) -> bool:
        return bool(self.numbers) and self.text[0].isalpha()

    @cached_property
    def quantity(self) -> Quantity | None:
        """A number with nothing but a currency before it, and a unit after it."""
        rest = [each for each in self._tokens if each != "≈"]
        unit = [rest.pop(0)] if rest and rest[0] in (*CURRENCIES, "+") else []
        if not rest or not isinstance(number := rest.pop(0), Number) or len(rest) > 4 * _MOST_UNIT_WORDS:
            return None
        if len(rest) == 2 and rest[0] == "_" and isinstance(rest[1], Number):  # its base
            return Quantity(number, frozenset([f"_{rest[1].written}"]))
        if rest and isinstance(rest[0], str) and (scale := SCALES.get(rest[0].casefold(), SCALES.get(rest[0][0]))):
            number, rest = replace(number, value=number.value * scale, places=None), rest[1:]
        is_spaced = f"{number.written} " in plain(self.text)
        for before, token in zip([None, *rest], rest, strict=False):
            if isinstance(token, Number):
                if before != "^" or rest[0] == "^":
                    return None
                unit.append(f"^{token.written}")
            elif (_is_word(token) and token not in MATHEMATICS) or (token.casefold() in UNITS and is_spaced):
                unit.append(token.casefold())
            elif before == "°":
                unit.append(token)
            elif token in _IN_A_UNIT or token == "^":
                unit += [token] * (token in UNITS)
            elif not (before == "/" or token == "a"):
                return None
        names = {UNITS.get(str(each), str(each)) for each in unit} - {"+"}
        if sum(_word_count(name) for name in names if name.isalpha()) > _MOST_UNIT_WORDS or (rest and rest[0] == "/"):
            return None
        return Quantity(replace(number, is_percentage=number.is_percentage or "%" in names), frozenset(names - {"%"}))

    @cached_property
    def date(self) -> tuple[int, int, int] | None:
        """Where the order is plain: the year comes first, the month has a name, or dots part them."""
        if len(self.tokens) > 8 or any(each.places for each in self.numbers):
            return None
        parts = [int(each.value) for each in self.numbers]
        months = [MONTHS[word] for word in self.words if word in MONTHS]
        if len(parts) == 2 and len(months) == 1 and max(parts) > 999:
            parts = [max(parts), months[0], min(parts)]
        elif len(parts) == 3 and self.text.count(".") == 2:
            parts.reverse()
        elif not (self.text.count("-") == 2 or "年" in self.text) or " - " in self.text:
            return None
        is_date = len(parts) == 3 and parts[0] > 999 and 0 < parts[1] <= 12 and 0 < parts[2] <= 31
        return (parts[0], parts[1], parts[2]) if is_date else None

    @property
    def exactness(self) -> float:
        """Of values that agree, the greatest is the one that the others are rounded from."""
        if not self.quantity:
            return 100 - sum(1 / (each.places or 1) for each in self.numbers if each.places)
        number = self.quantity.number
        return 100 if number.places is None else number.places + 2 * number.is_percentage

    @property
    def as_json(self) -> JsonValue:
        """A number, where it is one that JSON can carry."""
        number = self.quantity.number if self.quantity else None
        if number is None or number.is_percentage or len(number.written) > 300 or "_" in self.text:
            return self.text
        if number.value.denominator == 1:
            return int(number.value)
        return float(number.value) if number.places and abs(number.value) < 10**300 else str(number.value)


_kept_value = lru_cache(maxsize=256)(Value)


def value_of(text: str) -> Value:
    return _kept_value(text) if len(text) <= _LONGEST_KEPT else Value(text)


def _is_word(token: Token) -> bool:
    return isinstance(token, str) and token.isalpha() and (len(token) > 1 or token >= _FIRST_UNSPACED)


def _word_count(word: str) -> float:
    return len(word) / 2 if word >= _FIRST_UNSPACED else 1


def _without_idle_braces(found: list[Token]) -> list[Token]:
    """`x^{2}` is `x^2`."""
    kept: list[Token] = []
    for token in found:
        if token == "}" and kept[-2:-1] == ["{"]:
            del kept[-2]
        else:
            kept.append(token)
    return kept
