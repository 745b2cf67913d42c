"""Turns an answer, however it is written, into the LaTeX that Math-Verify reads."""

import re

from conductor.answers.decoration import unbolded, unboxed, unstyled
from conductor.answers.python_notation import from_python
from conductor.answers.quantities import NOT_A_UNIT, quantity
from conductor.answers.repeating import repeats_as_fractions

_FUNCTIONS = "sqrt|pi|(?:arc)?(?:sin|cos|tan|sec|csc|cot)|log|ln|exp"
_SIGNS = [
    (r"\\\\(?=left|right|frac|boxed|le\b|ge\b)", r"\\"),  # escaped once too often
    (r"\\(?:left|right)\b\.?|\\displaystyle|\\[!,;:]|\\?[$€£¥₹]|(?<!\\)\\[()\[\]]", ""),
    (r"\\q?quad|(?<!\\)\\ |[~\n]", " "),
    (r"\\(?:mathrm|text|operatorname)\{([ei])\}", r" \1"),
    (r"\\(?:text|mbox)\{,? ?(or|and) ?\}", r" \1 "),
    (r"[⁰¹²³⁴⁵⁶⁷⁸⁹]+", lambda power: "^" + power[0].translate(str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹", "0123456789"))),
    (r"√(\d+|[a-z])", r" sqrt(\1)"),
    ("√", " sqrt"),
    ("π", " pi "),
    ("∞", " oo "),
    ("[×·]", "*"),
    ("÷", "/"),
    ("−", "-"),
    ("≤", "<="),
    ("≥", ">="),
    ("≠", "!="),
    ("±", r"\\pm "),
    ("°", ""),
    (r"∪|(?<=[)\]]) ?U ?(?=[(\[])", r" \\cup "),
]
_PLAIN_TO_LATEX = [
    (r"\*\*", "^"),
    (r"(?:\^-?\d+(?:\.\d+)?)+", lambda tower: tower[0].replace("^", "^{") + "}" * tower[0].count("^")),
    (rf"(?<![\\a-z])({_FUNCTIONS})(?![a-z])", r"\\\1"),
    (r"(?<![\\a-z])(?:oo|inf(?:inity)?)\b", r"\\infty"),
    (r",? or ", r" \\lor "),
    (r",? and ", r" \\land "),
]
_UNIT = re.compile(
    rf"(?<=[\w}})]) ?\\(?:text|textbf|mbox|mathrm)\{{[A-Za-z ./]+\}}(?:\^\{{?[23]\}}?)?$"
    rf"|(?<=[\d}})])(?: (?!(?:{_FUNCTIONS})\b)(?:[a-z]{{3,}}|[ck]m|kg|ft)(?:\^[23])?)+$"
)
_PROSE = re.compile(
    rf"(?<![\\\w{{])(?!(?:{_FUNCTIONS}|and|inf|infinity)\b)(?:[A-Za-z]{{3,}}|is|of|to|so|be|we|it|in|cm|km|kg)(?![\w^(])"
)
_SPAN = re.compile(r"\$\$.+?\$\$|\$[^$]+\$|\\\(.+?\\\)|\\\[.+?\\\]", re.DOTALL)
_LIST = re.compile(r"[(\[]([^\[\]]*)[)\]]")


def as_latex(answer: str) -> str:
    text = repeats_as_fractions(unboxed(unbolded(answer)))
    for pattern, replacement in _SIGNS:
        text = re.sub(pattern, replacement, text)  # type: ignore[call-overload]
    text = " ".join(text.split()).rstrip(".")
    if re.fullmatch(r"-?[\d.]+(?: -?[\d.]+)+", text) and not quantity(text):  # a list, and no product
        text = text.replace(" ", ", ")
    if (unit := _UNIT.search(text)) and not NOT_A_UNIT.search(unit[0]):
        text = text[: unit.start()]
    has_thousands = re.search(r"(?<![\d.])\d{1,3},\d{3}\b", text) and not text.startswith(("(", "["))
    if "\\" not in text and not has_thousands and (latex := from_python(text)):
        return latex
    for pattern, replacement in _PLAIN_TO_LATEX:
        text = re.sub(pattern, replacement, text)  # type: ignore[call-overload]
    while opening := re.search(r"(?:\\sqrt|\^)\(", text):
        end = _closing(text, opening.end() - 1)
        text = f"{text[: opening.end() - 1]}{{{text[opening.end() : end]}}}{text[end + 1 :]}"
    return text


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


def shaped_like(latex: str, other: str) -> str:
    """A printed list is a vector beside a matrix, and a set beside loose values such as `1, 2`."""
    listed = _LIST.fullmatch(latex)
    members = _members(listed[1]) if listed and _closing(latex, 0) == len(latex) - 1 else []
    if len(members) < 2:
        return latex
    if "matrix}" in other:
        return r"\begin{pmatrix}" + (" & " if "&" in other else r" \\ ").join(members) + r"\end{pmatrix}"
    is_loose = len(_members(other)) > 1 or re.search(r"\\pm|^\\\{|=.*\\lor|^[^<>]*\\l(?:and|or)", other)
    return ", ".join(members) if is_loose and latex[0] + latex[-1] == "[]" else latex


def _closing(text: str, opening: int) -> int:
    """Where the bracket at `opening` closes, or the end."""
    depth = 0
    for position in range(opening, len(text)):
        depth += (text[position] in "([{") - (text[position] in ")]}")
        if depth == 0:
            return position
    return len(text)


def _members(text: str) -> list[str]:
    """Split at the commas outside any bracket."""
    members, depth = [""], 0
    for character in text:
        depth += (character in "([{") - (character in ")]}")
        if character == "," and depth == 0:
            members.append("")
        else:
            members[-1] += character
    return members
