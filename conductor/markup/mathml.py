"""LaTeX as MathML, which browsers typeset with no script.

latex2mathml copies text and attributes from its input unescaped, so its tree is written out here, from fixed lists.
"""

import re
import unicodedata
from html import escape, unescape
from itertools import pairwise
from xml.etree.ElementTree import Element

from latex2mathml.converter import convert_to_element

LONGEST_FORMULA = 4000

_TAGS = {"mi", "mn", "mo", "mtext", "mspace", "mrow", "mstyle", "mpadded", "mphantom", "menclose", "mfrac", "msqrt"}
_TAGS |= {"mroot", "msub", "msup", "msubsup", "munder", "mover", "munderover", "mtable", "mtr", "mtd"}
_ATTRIBUTES = {"accent", "columnalign", "displaystyle", "fence", "form", "largeop", "linethickness", "lspace"}
_ATTRIBUTES |= {"mathvariant", "maxsize", "minsize", "movablelimits", "notation", "rspace", "stretchy", "width"}
_ATTRIBUTES |= {"scriptlevel"}
_WORD_OR_SMALL_LENGTH = re.compile(r"[a-z-]{1,30}|\d(?:\.\d{1,4})?(?:em|ex|pt|px)?")
_MACRO = re.compile(r"\\(?:def|newcommand|newenvironment)(?![a-zA-Z])")  # a few lines can expand without end
_CHARACTER_REFERENCE = re.compile(r"&#x[0-9A-Fa-f]{1,6};")
_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r"(?<!\\)%", r"\\%"),  # a percentage, where LaTeX would drop the rest of the line
        (r"\\(begin|end)\{(?:aligned|align|eqnarray\*?)\}", r"\\\1{align*}"),
        (r"\\(begin|end)\{(?:gather|gathered|multline)\*?\}", r"\\\1{matrix}"),
        (r"\\(?:begin|end)\{equation\*?\}", ""),
        (r"\\\\\[\d[\d.]*[a-z]{2}\]", r"\\\\"),
        (r"(\\math(?:bb|bf|cal|frak)) +([a-zA-Z])", r"\1{\2}"),
        (r"\^(?:\\circ\b|\{\\circ\})", "°"),
        (r"(?<=\d)(?:\{,\}|,\\!)(?=\d)", r"\\text{,}"),
    ]
]
_OPERANDS = set("∞∂∇∅′")
_SCRIPTED = {"msub", "msup", "msubsup"}
_STACKED = {"munder", "mover", "munderover"}
_UNSPACED = {"lspace": "0", "rspace": "0"}


def to_mathml(latex: str, block: bool = False) -> str | None:
    """None where it can't be typeset faithfully."""
    if len(latex) > LONGEST_FORMULA or _MACRO.search(latex):
        return None
    for pattern, replacement in _REWRITES:
        latex = pattern.sub(replacement, latex)
    display = "block" if block else "inline"
    try:
        (row,) = convert_to_element(latex, display=display)
        _tidy(row)
        return f'<math display="{display}">{_write(row)}</math>'
    except Exception:  # the library's errors share no base class, and bad input also raises built-in ones
        return None


def _tidy(root: Element) -> None:
    """Browsers lay a formula out by its tags, and the library's are often too rough for that."""
    for element in root.iter():
        _tidy_symbol(element)
    for element in list(root.iter()):
        if element.tag in ("mrow", "mstyle", "mtd"):
            _space_row(element)
        elif element.tag in _SCRIPTED or element.tag in _STACKED:
            _tidy_scripts(element)


def _tidy_symbol(element: Element) -> None:
    text = element.text = _CHARACTER_REFERENCE.sub(lambda found: unescape(found[0]), element.text or "")
    if element.tag == "mi" and (text.startswith("\\") or text == "&"):
        raise ValueError(f"{text} was not understood")
    if element.tag in ("mi", "mo") and len(text) == 1:
        if text in _OPERANDS:
            element.tag = "mi"
        elif text in ":;" or unicodedata.category(text) == "Sm":
            element.tag = "mo"
        if text in "/|":
            element.attrib |= _UNSPACED


def _space_row(row: Element) -> None:
    spaced = list(row[:1])
    for before, after in pairwise(row):
        if after.text in ("−", "+", "±") and before.tag == "mo" and before.text not in tuple(")]}|!⌋⌉⟩"):
            after.set("form", "prefix")
        ends_operand = before.tag not in ("mo", "mspace")
        if (_is_function(before) and after.tag != "mo") or (_is_function(after) and ends_operand):
            spaced.append(Element("mspace", width="0.167em"))
        spaced.append(after)
    row[:] = spaced


def _tidy_scripts(element: Element) -> None:
    base, *scripts = element
    for operator in (operator for script in scripts for operator in script.iter("mo")):
        operator.attrib |= _UNSPACED
    if element.tag == "msup" and scripts[0].text in ("′", "″", "‴"):  # the glyph is raised already
        element.tag = "mrow"
    elif element.tag == "mover" and scripts[0].text == "―":  # this bar doesn't stretch
        element.tag, element.attrib, element[:] = "menclose", {"notation": "top"}, [base]
    elif element.tag == "msub" and base.text in ("lim", "max", "min"):
        element.tag = "munder"
        base.set("movablelimits", "true")


def _is_function(element: Element) -> bool:
    name = element[0] if element.tag in _SCRIPTED else element
    return name.tag == "mi" and len(name.text or "") > 1


def _write(element: Element) -> str:
    tag = element.tag if element.tag in _TAGS else "mrow"
    attributes = "".join(
        f' {name}="{value}"'
        for name, value in element.attrib.items()
        if name in _ATTRIBUTES and _WORD_OR_SMALL_LENGTH.fullmatch(value)
    )
    return f"<{tag}{attributes}>{escape(element.text or '')}{''.join(map(_write, element))}</{tag}>"
