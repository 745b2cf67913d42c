"""Turns a formula, however it is written, into the LaTeX that Math-Verify reads."""

import re

from conductor.answers.decoration import unboxed
from conductor.answers.python_notation import from_python
from conductor.answers.vocabulary import FUNCTIONS

_SPELLINGS = {
    **{f"\\\\{name}": f"\\{name}" for name in ("left", "right", "frac", "boxed", "le ", "ge ")},  # escaped twice
    "\\\\": "\0",
    **dict.fromkeys(("\\left.", "\\right.", "\\left", "\\right", "\\displaystyle", "°"), ""),
    **dict.fromkeys((*(f"\\{mark}" for mark in "!,;:()[]$€£¥₹"), *"$€£¥₹"), ""),
    **dict.fromkeys(("\\qquad", "\\quad", "\\ ", "~", "\n"), " "),
    **{f"\\{style}{{{name}}}": f" {name}" for style in ("mathrm", "text", "operatorname") for name in "ei"},
    **{
        f"\\{style}{{{before}{word}{after}}}": f" {word} "
        for style in ("text", "mbox")
        for word in ("or", "and")
        for before in ("", " ", ", ")
        for after in ("", " ")
    },
    "π": " pi ",
    "∞": " oo ",
    "×": "*",
    "·": "*",
    "÷": "/",
    "−": "-",
    "≤": "<=",
    "≥": ">=",
    "≠": "!=",
    "±": "\\pm ",
    **{f"{a}{gap}U{gap}{b}": f"{a} \\cup {b}" for a in ")]" for b in "([" for gap in ("", " ")},
    "∪": " \\cup ",
    "\0": "\\\\",
}
_COMMANDS = {
    **{name: f"\\{name}" for name in (*FUNCTIONS, "sinh", "cosh", "tanh")},
    **dict.fromkeys(("oo", "inf", "infinity"), "\\infty"),
    "or": "\\lor",
    "and": "\\land",
}
_RAISED_OR_ROOT = re.compile(r"(?P<raised>[⁰¹²³⁴⁵⁶⁷⁸⁹]+)|√(?P<under>\d+|[a-z])?")
_PLAIN = re.compile(r"(?P<tower>(?:\^-?\d+(?:\.\d+)?)+)|(?P<comma>, (?=or |and ))|(?<![\\a-z])[a-z]+")
_LOWERED = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹", "0123456789")


def in_plain_signs(formula: str) -> str:
    text = unboxed(formula)
    for spelling, meaning in _SPELLINGS.items():
        text = text.replace(spelling, meaning)
    return " ".join(_RAISED_OR_ROOT.sub(_spelt_out, text).split()).rstrip(".")


def as_latex(text: str) -> str:
    """`text` is `in_plain_signs`."""
    cells = text.split(",")
    has_thousands = any(cell[:3].isdecimal() and len(cell) > 2 and not cell[3:4].isalnum() for cell in cells[1:])
    if "\\" not in text and (text.startswith(("(", "[")) or not has_thousands) and (latex := from_python(text)):
        return latex
    text = _PLAIN.sub(_as_command, text.replace("**", "^"))
    for head in ("\\sqrt", "^"):
        while (start := text.find(f"{head}(")) >= 0:
            end = _closing(text, opening := start + len(head))
            text = f"{text[:opening]}{{{text[opening + 1 : end]}}}{text[end + 1 :]}"
    return text


def shaped_like(latex: str, other: str) -> str:
    """A printed list is a vector beside a matrix, and a set beside loose values such as `1, 2`."""
    inner = latex[1:-1]
    is_list = latex.startswith(("(", "[")) and _closing(latex, 0) == len(latex) - 1 and not {*"[]"} & {*inner}
    if not is_list or len(listed := members(inner)) < 2:
        return latex
    if "matrix}" in other:
        return r"\begin{pmatrix}" + (" & " if "&" in other else r" \\ ").join(listed) + r"\end{pmatrix}"
    is_joined = ("\\lor" in other and "=" in other) or (
        ("\\lor" in other or "\\land" in other) and not {*"<>"} & {*other}
    )
    is_loose = len(members(other)) > 1 or "\\pm" in other or other.startswith("\\{") or is_joined
    return ", ".join(listed) if is_loose and latex[0] + latex[-1] == "[]" else latex


def members(text: str, separator: str = ",") -> list[str]:
    """Split outside any bracket."""
    found: list[list[str]] = []
    depth = 0
    for piece in text.split(separator):
        found[-1].append(piece) if depth > 0 else found.append([piece])
        depth += sum(map(piece.count, "([{")) - sum(map(piece.count, ")]}"))
    return [separator.join(pieces) for pieces in found]


def _spelt_out(found: re.Match[str]) -> str:
    if found["raised"]:
        return f"^{found['raised'].translate(_LOWERED)}"
    return f" sqrt({found['under']})" if found["under"] else " sqrt"


def _as_command(found: re.Match[str]) -> str:
    if tower := found["tower"]:
        return tower.replace("^", "^{") + "}" * tower.count("^")
    return " " if found["comma"] else _COMMANDS.get(found[0], found[0])


def _closing(text: str, opening: int) -> int:
    """Where the bracket at `opening` closes, or the end."""
    depth = 0
    for position in range(opening, len(text)):
        depth += (text[position] in "([{") - (text[position] in ")]}")
        if depth == 0:
            return position
    return len(text)
