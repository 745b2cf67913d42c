"""The formula that an answer states or ends on, for Math-Verify."""

import re

from conductor.answers import notation
from conductor.answers.decoration import unstyled
from conductor.evals.reading.quantities import NOT_A_UNIT, quantity
from conductor.evals.reading.repeating import repeats_as_fractions

_FUNCTIONS = "sqrt|pi|(?:arc)?(?:sin|cos|tan|sec|csc|cot)|log|ln|exp"
_UNIT = re.compile(
    rf"(?<=[\w}})]) ?\\(?:text|textbf|mbox|mathrm)\{{[A-Za-z ./]+\}}(?:\^\{{?[23]\}}?)?$"
    rf"|(?<=[\d}})])(?: (?!(?:{_FUNCTIONS})\b)(?:[a-z]{{3,}}|[ck]m|kg|ft)(?:\^[23])?)+$"
)
_PROSE = re.compile(
    rf"(?<![\\\w{{])(?!(?:{_FUNCTIONS}|and|inf|infinity)\b)(?:[A-Za-z]{{3,}}|is|of|to|so|be|we|it|in|cm|km|kg)(?![\w^(])"
)
_SPAN = re.compile(r"\$\$.+?\$\$|\$[^$]+\$|\\\(.+?\\\)|\\\[.+?\\\]", re.DOTALL)


def unbolded(text: str) -> str:
    """Without Markdown's asterisks, but with Python's powers."""
    return re.sub(r"(?<![\w)*])(\*\*?)(?! )([^*\n]+)\1(?![\d(])", r"\2", text)


def formula_in(text: str) -> str:
    latex = _as_latex(text)
    return _as_latex(last_formula(text)) if has_prose(latex) else latex


def _as_latex(answer: str) -> str:
    text = notation.in_plain_signs(repeats_as_fractions(unbolded(answer)))
    if re.fullmatch(r"-?[\d.]+(?: -?[\d.]+)+", text) and not quantity(text):  # a list, and no product
        text = text.replace(" ", ", ")
    if (unit := _UNIT.search(text)) and not NOT_A_UNIT.search(unit[0]):
        text = text[: unit.start()]
    return notation.as_latex(text)


def has_prose(latex: str) -> bool:
    """Read as mathematics, words would be products, and "listen" would equal "silent"."""
    return bool(_PROSE.search(re.sub(r"\\(?:text|textbf|mbox|begin|end)\{[^{}]*\}", "", latex)))


def last_formula(prose: str) -> str:
    """What a text that marks no answer ends on. A denied value is passed over."""
    prose = re.sub(r",? not \S+", "", prose)
    spans = list(_SPAN.finditer(prose))
    parts = _PROSE.split(unstyled(prose[spans[-1].end() :] if spans else prose))
    plain = next((part.strip(" .,:") for part in reversed(parts) if re.search(r"[\d\\]", part)), "")
    return plain or (spans[-1][0] if spans else "")
