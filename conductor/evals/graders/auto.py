"""Chooses the grader that suits a target, other than tests."""

import re

from conductor.evals.graders.extract import extract_answer
from conductor.evals.graders.number import WHOLE_NUMBER, target_number

AUTO = "auto"

_OPTION = re.compile(r"\([A-Za-z]\)")
_FORMULA = re.compile(r"\\[a-zA-Z]|[\^√π]|\b(?:sqrt|pi)\b|\d\*\*\d")
_WORD = re.compile(r"\b(?!(?:sqrt|sin|cos|tan|log|exp|and)\b)[^\W\d_]{3}")
_ALGEBRA = re.compile(r"[\d=+*/<>]")
_PAIR = re.compile(r"-?\d+,\d\d?")  # -2,1 is two roots or one decimal
_SEVERAL = re.compile(r"\d(?:, ?|,? (?:and|or) )(?:\w ?= ?)?-?\d")
# Read as algebra, two dates or codes could come out equal.
_DATE_OR_CODE = re.compile(r"\d+(?:[-/:]\d+){2,}|\d\d?\.\d\d?\.\d+|[^\W\d]+-?\d\w*")


def suited_to(target: str, output: str) -> str:
    if _OPTION.fullmatch(target) or (len(target) == 1 and target.isalpha() and _OPTION.match(extract_answer(output))):
        return "choice"
    if _DATE_OR_CODE.fullmatch(target):
        return "exact"
    if _PAIR.fullmatch(target) and _SEVERAL.search(extract_answer(output)):
        return "math"
    if WHOLE_NUMBER.fullmatch(target) or target_number(target):
        return "math" if _FORMULA.search(output) and _FORMULA.search(extract_answer(output)) else "number"
    if _FORMULA.search(target) or (_ALGEBRA.search(target) and not _WORD.search(target)):
        return "math"
    return "exact"
