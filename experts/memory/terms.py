"""The terms by which a text is found. They are stored, so a change here needs a migration."""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache

_HAN = "\u3005-\u3007\u3400-\u9fff\uf900-\ufaff\U00020000-\U000323af"
# Thai, Lao, Tibetan, Myanmar, Khmer, kana, and Hangul, whose words have their particles attached.
_UNSPACED = f"{_HAN}\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\uac00-\ud7af"
_RUN = re.compile(f"([{_UNSPACED}]+)|([^ {_UNSPACED}]+)")
_HAN_CHARACTER = re.compile(f"[{_HAN}]")
_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05bd\u064b-\u0652\ufe00-\ufe0f]")
_ENDING = re.compile(r"(?<=[a-z]{3})(?:ing|ed|e)?(?:(?<![su])s)?$")
_DOUBLED = re.compile(r"(?<=[a-z]{2})([bdgmnpt])\1$")


class _Separators(dict[int, str]):
    """For `str.translate`. A regular expression's word characters would split Hindi at each vowel sign."""

    def __missing__(self, code: int) -> str:
        category = unicodedata.category(chr(code))
        self[code] = chr(code) if category[0] in "LNM" else f" {chr(code)} " if category == "So" else " "
        return self[code]


_SEPARATORS = _Separators()


def note_terms(text: str) -> list[str]:
    """Words without case, accents or English endings. Of an unspaced script, each character and each pair."""
    terms: list[str] = []
    for unspaced, word in _runs(text):
        terms += [_stem(word)] if word else [*unspaced, *_pairs(unspaced)]
    return terms


def query_terms(text: str) -> list[str]:
    terms: list[str] = []
    for unspaced, word in _runs(text):
        terms += [_stem(word)] if word else list(_pairs(unspaced)) or [unspaced]
    return list(dict.fromkeys(terms))


def han_characters(text: str) -> list[str]:
    """Each can be a word, so they are worth a search when no pair is found."""
    return list(dict.fromkeys(_HAN_CHARACTER.findall(text)))


def _runs(text: str) -> list[tuple[str, str]]:
    plain = _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold())
    return _RUN.findall(unicodedata.normalize("NFC", plain).translate(_SEPARATORS))


@lru_cache(maxsize=10_000)
def _stem(word: str) -> str:
    """Enough to join `city` and `cities`, or `run` and `running`."""
    stem = _DOUBLED.sub(r"\1", _ENDING.sub("", word, count=1))
    return stem[:-1] + "i" if len(stem) > 2 and stem.endswith("y") else stem


def _pairs(run: str) -> Iterator[str]:
    return (run[start : start + 2] for start in range(len(run) - 1))
