"""The `exact` and `soft` graders."""

import re
import unicodedata

from conductor.answers.decoration import undecorated
from conductor.evals.graders.grade import Finding, UngradableError
from conductor.evals.graders.number import is_stated
from conductor.evals.reading.notation import unbolded
from conductor.evals.reading.numerals import lone_numeral, numerals, plain

LIST_MARK = re.compile(r"^[ \t]*(?:\d+[.)]|[-*•]) +", re.MULTILINE)
_PUNCTUATION = re.compile(r"""[,;"“”`。、]|[.:](?!\d)|(?<!\d):|(?<!\w)'|'(?!\w)|(?<=[^\W\d]|\*)[!?]+|\*\*(?![\d(])""")
# These scripts put no space between words.
UNSPACED = re.compile("[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]")


def grade_exact(task: str, target: str, answer: str) -> Finding:
    wanted, stated = lone_numeral(target), lone_numeral(answer)
    if wanted and stated and not re.match(r"0\d", target):  # 007 is a code
        same = stated.equals(wanted)
    else:
        same = _words(answer) == _words(target)
    return ("correct", "it is the target") if same else ("wrong", "it differs from the target")


def grade_soft(task: str, target: str, answer: str) -> Finding:
    if wanted := lone_numeral(target):
        text = plain(unbolded(answer))
        found = any(number.equals(wanted) and is_stated(text, number) for number in numerals(text))
    else:
        phrase = _words(target)
        if not phrase:
            raise UngradableError("the target is blank")
        edge = "" if UNSPACED.search(phrase) else r"\w"
        found = bool(re.search(rf"(?<![\d{edge}]){re.escape(phrase)}(?![\d{edge}])", _words(answer)))
    return ("correct", "it holds the target") if found else ("wrong", "it does not hold the target")


def _words(text: str) -> str:
    text = undecorated(unicodedata.normalize("NFC", text))
    if text.startswith("[") and text.endswith("]") and "'" in text.replace('"', "'"):  # a printed list of words
        text = text[1:-1]
    if len(LIST_MARK.findall(text)) > 1:
        text = LIST_MARK.sub("", text)
    text = text.replace("’", "'").replace("−", "-").casefold()
    return " ".join(_PUNCTUATION.sub(" ", text).split()) or text
