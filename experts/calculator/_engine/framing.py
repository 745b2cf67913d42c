"""Removes what surrounds the mathematics. Text is blanked, never cut, so that positions stay true."""

import re
import unicodedata

from .tree import Refusal
from .vocabulary import function_named, is_symbol

_LOOKALIKES = dict.fromkeys("−–‐‑﹣", "-") | dict.fromkeys("×·⋅∙∗✕✖⨯", "*") | dict.fromkeys("∕⁄", "/")
_LOOKALIKES |= {"’": "'", "′": "'", "。": ".", "ϕ": "φ", "ϵ": "ε", "µ": "μ", "º": "°", "⩽": "≤", "⩾": "≥", "Σ": "∑"}
_LOOKALIKES |= dict.fromkeys("\u200b\ufeff", " ") | dict.fromkeys("\u2028\u2029\x85", "\n")

_LIBRARY = r"(?:math|sympy|fractions|statistics|numpy)"
_LEAD_IN = r"(?:compute|calculate|evaluate|find|determine|work[ ]out|what[ ]is|what's|how[ ]much[ ]is|let)"
_WRAPPERS = [
    re.compile(pattern, re.MULTILINE | re.VERBOSE | re.IGNORECASE)
    for pattern in (
        r"```(?:[a-z]+(?=[ ]*$))? | `",
        r"^[ ]*+\#.* | (?<=[ ])\#[ ]*+[a-z]{2}.*",  # not `5 # 3`, which is some puzzle's operator
        rf"^[ ]*+(?:import[ ]{_LIBRARY}(?:[ ]as[ ]\w+)? | from[ ]{_LIBRARY}[ ]import[ ][\w ,*]++)[ ]*+(?:;|$)",
        r"^[ ]*+\d{1,2}[.)][ ](?=[a-z]) | \A\s*+=(?!=)",  # a list's numbering; a spreadsheet's formula
        r"\\?\$ | (?<!\\)\\[][()] | [€£¥₹]",
        rf"""(?:^|(?<=;)|(?<=\.[ ]))[ ]*+(?:please[ ]++)?{_LEAD_IN}\b(?![ ]*+[=*/^])
             (?:[ ]++the[ ]++(?:(?:exact[ ])?(?:value|result)[ ]of\b|following(?:[ ]expression)?\b|expression\b))?:?""",
        r"(?:=|\bequals?\b|\bequal[ ]to\b)[ ]*+\?(?=[ ]*+(?:;|$)) | \?(?=[ ]*+$) | (?<!\.)\.(?=[ ]*+$)",
        r"(?<![=<>!:])=(?=\s*+\Z) | (?<=[\d)][ ])=(?=[ ]*+$) | \bequals\b(?=\s*+\Z)",
    )
]
# Unknowns need no declaration. One with assumptions is left in place, to be refused.
_DECLARATION = re.compile(
    r"""(?:^|(?<=;))[ ]*+(?P<names>\w[\w ,]*+)=[ ]*+(?:\w+\.)?(?:symbols|Symbol)
        \((?P<quote>['"])(?P<declared>[\w ,]+)(?P=quote)\)[ ]*+(?=;|$)""",
    re.MULTILINE | re.VERBOSE,
)

_CODE = re.compile(
    r"""__ | ^[ \t]*+(?:import|def|class|from[ ]\S+[ ]import)[ ] | \blambda\b[\w ,]{0,80}: | \w\(['"] | \brange\(""",
    re.MULTILINE | re.VERBOSE,
)
_SUPPOSITION = re.compile(r"\A(\s*+(?:if|given|suppose) )([^?\n]+?),(?= (?:what is|find|compute) )", re.IGNORECASE)
_WORD = re.compile(r"(?<![\\\w])[^\W\d_]{2,}+(?![\w(])")
_OTHER_SCRIPT = re.compile("[\u0590-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u9fff\uac00-\ud7af]")


def unframe(source: str) -> str:
    if len(signs := set(re.findall("[€£¥₹]|\\$(?=\\d[^$]*+\\Z)", source))) > 1:
        raise Refusal(f"it mixes currencies ({' and '.join(sorted(signs))}), and I know no exchange rate")
    text = source.translate({ord(character): _plain(character) for character in set(source)})
    text = re.sub(r"\A(\s*+)\*\*([^\n]+)\*\*(?=\s*+\Z)", r"\1  \2  ", text)  # bold
    text = _DECLARATION.sub(_blank_declaration, text)
    text = _SUPPOSITION.sub(lambda found: " " * len(found[1]) + found[2] + ";", text)
    for wrapper in _WRAPPERS:
        text = wrapper.sub(lambda found: " " * len(found[0]), text)
    return text


def is_prose(source: str) -> bool:
    """Whether an unreadable input is words, which a model could restate, rather than broken mathematics or code."""
    if _CODE.search(source):
        return False
    try:
        text = " ".join(unframe(source).split())
    except Refusal:
        return False
    if _OTHER_SCRIPT.search(text) or is_bare_words(text) or re.search(r"\\text\{ ?[a-z]{2}", text):
        return True
    for word in _WORD.finditer(text):
        before, after = text[max(word.start() - 2, 0) : word.start()], text[word.end() : word.end() + 2]
        is_label = before == " (" and after[:1] in {")", "-"}
        beside_another = is_label or re.fullmatch(r"[\w%)] ", before) or re.fullmatch(r" [\w(]|: ", after)
        if beside_another and not is_symbol(word[0]) and not function_named(word[0]) and word[0] != "dx":
            return True
    return False


def is_bare_words(text: str) -> bool:
    """Such as `Hello!` or `well-known`, which would otherwise pass for algebra."""
    words = re.split(r"-|, *|\s+", text.strip().removesuffix("!"))
    return all(map(str.isalpha, words)) and not any(is_symbol(word) or function_named(word) for word in words)


def _blank_declaration(found: re.Match[str]) -> str:
    same = re.findall(r"\w+", found["names"]) == re.findall(r"\w+", found["declared"])
    return " " * len(found[0]) if same else found[0]


def _plain(character: str) -> str:
    if character in _LOOKALIKES:
        return _LOOKALIKES[character]
    if character.isspace():
        return "\n" if character == "\n" else " "
    if character.isdecimal():
        return str(int(character))
    if unicodedata.decomposition(character).startswith(("<wide>", "<font>")) and character not in "ℝℂℤℕℚ":
        return unicodedata.normalize("NFKC", character)[0]
    return character
