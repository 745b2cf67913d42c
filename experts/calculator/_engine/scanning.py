"""Cuts text into tokens, and gives plain, Unicode and LaTeX spellings one form."""

import re
import unicodedata
from collections.abc import Iterator

from .tree import Refusal, Token
from .vocabulary import GREEK, function_named

_SPELLINGS = {
    ("SIGN", "+"): r"+ plus",
    ("SIGN", "-"): r"- minus negative",
    ("TIMES", "*"): r"* \times \cdot \ast times multiplied_by",
    ("TIMES", "@"): r"@",
    ("TIMES", "/"): r"/",
    ("TIMES", "÷"): r"÷ \div divided_by",
    ("TIMES", "//"): r"//",
    ("TIMES", "mod"): r"mod modulo \mod \bmod",
    ("TIMES", "of"): r"of",
    ("CHOOSE", "binomial"): r"choose",
    ("RELATION", "choose"): r"\choose",  # it binds as loosely as one
    ("CARET", "^"): r"^ ** to_the_power_of to_the_power raised_to_the_power_of raised_to",
    ("UNDERSCORE", "_"): r"_",
    ("POSTFIX", "!"): r"!",
    ("POSTFIX", "!!"): r"!!",
    ("POSTFIX", "%"): r"\% percent per_cent",
    ("POSTFIX", "°"): r"° \degree",
    ("POSTFIX", "squared"): r"squared",
    ("POSTFIX", "cubed"): r"cubed",
    ("PERCENT", "%"): r"%",
    ("RELATION", "="): r"= := equals",
    ("RELATION", "=="): r"==",
    ("RELATION", "≡"): r"≡ \equiv",
    ("RELATION", "!="): r"!= ≠ \ne \neq",
    ("RELATION", "<"): r"< \lt",
    ("RELATION", ">"): r"> \gt",
    ("RELATION", "<="): r"<= ≤ \le \leq \leqslant",
    ("RELATION", ">="): r">= ≥ \ge \geq \geqslant",
    ("RELATION", "->"): r"-> → \to \rightarrow approaches tends_to goes_to",
    ("MODULUS", "mod"): r"\pmod",
    ("OPEN", "("): r"(",
    ("OPEN", "["): r"[",
    ("OPEN", "{"): r"{ \{",
    ("OPEN", "floor"): r"⌊ \lfloor",
    ("OPEN", "ceil"): r"⌈ \lceil",
    ("OPEN", "abs"): r"\lvert",
    ("CLOSE", "("): r")",
    ("CLOSE", "["): r"]",
    ("CLOSE", "{"): r"} \}",
    ("CLOSE", "floor"): r"⌋ \rfloor",
    ("CLOSE", "ceil"): r"⌉ \rceil",
    ("CLOSE", "abs"): r"\rvert",
    ("BAR", "abs"): r"| \vert",
    ("COMMA", ","): r",",
    ("COLON", ":"): r":",
    ("END", ";"): r";",
    ("ROW", ";"): r"\\",
    ("CELL", "&"): r"&",
    ("STACK", "/"): r"\frac \dfrac \tfrac \cfrac",
    ("STACK", "binomial"): r"\binom \dbinom \tbinom",
    ("ROOT", "2"): r"√ \sqrt",
    ("ROOT", "3"): r"∛",
    ("ROOT", "4"): r"∜",
    ("PREFIX", "sqrt"): r"the_square_root_of square_root_of",
    ("PREFIX", "cbrt"): r"the_cube_root_of cube_root_of",
    ("INTEGRAL", "integrate"): r"∫ \int",
    ("BIG", "sum"): r"∑ \sum",
    ("BIG", "product"): r"∏ \prod",
    ("BIG", "limit"): r"\lim",
    ("COMMAND", "diff"): r"the_derivative_of derivative_of",
    ("COMMAND", "integrate"): r"the_integral_of integral_of",
    ("COMMAND", "limit"): r"the_limit_of limit_of",
    ("COMMAND", "solve"): r"solve_the_equation solve_the_system solve_the_inequality",
    ("AND", "and"): r"and \land",
    ("OR", "or"): r"or \lor",
    ("CLAUSE", "for"): r"for with_respect_to wrt",
    ("CLAUSE", "where"): r"where when if at as given given_that",
    ("FROM", "from"): r"from",
    ("TO", "to"): r"to",
    ("NAME", "oo"): r"∞ \infty",
    ("NAME", "phi"): r"\varphi",
    ("NAME", "epsilon"): r"\varepsilon",
}
_MEANINGS = {
    spelling.replace("_", " ") if len(spelling) > 1 else spelling: meaning
    for meaning, spellings in _SPELLINGS.items()
    for spelling in spellings.split()
}
_SCALES = {"thousand": "e3", "million": "e6", "billion": "e9", "trillion": "e12"}
_MATRICES = {"matrix": "Matrix", "pmatrix": "Matrix", "bmatrix": "Matrix", "vmatrix": "det"}
_SUPERSCRIPTS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻ⁿˣ", "0123456789+-nx")
_SUBSCRIPTS = str.maketrans("₀₁₂₃₄₅₆₇₈₉", "0123456789")


def _any_of(spellings: list[str]) -> str:
    return "|".join(map(re.escape, sorted(spellings, key=len, reverse=True)))


_LETTER = "[A-Za-zÀ-ÖØ-öø-ɏЀ-ӿ]"
_D = r"(?:d|∂|\\partial|\\mathrm\{d\})"
_ORDER = r"(?:\^\d|\^\{\d\}|[²³])?"
_VARIABLE = rf"(?:[a-zA-Zα-ω]|\\?(?:{_any_of(list(GREEK.values()))}))(?![a-zA-Z])"
_PATTERNS = {
    "space": r"""[ ~]+ | \\[ ,;:!] | \\(?:left|right|[bB]igg?[lr]?|q?quad|displaystyle|limits|boxed)(?![a-zA-Z])
                 | \\(?:begin|end)\{(?:align|aligned|equation|gather|cases)\*?\}""",
    "newline": r"\n",
    "ellipsis": r"\.\.+ | … | \\[lc]?dots",
    "date": r"\d{4}-(?:0\d-\d\d|\d\d-0\d)\b",
    "radix": r"0x[0-9a-fA-F]+\b | 0b[01]+\b | 0o[0-7]+\b",
    "repeating": r"\d*+\.\d*+\\(?:overline|bar)\{\d+\}",
    "counting": r"\d++[CP]\d++\b",
    "mixed": r"\d++[ ]++\d++/\d++(?![.\d]) | \d++[ ]*+\\[dt]?frac(?:\{\d+\}\{\d+\}|\d\d) | \d*+[ ]?[¼-¾⅐-⅞]",
    "number": rf"""(?:(?:[1-9]\d{{0,2}}(?:(?:,|_|\{{,\}}|,\\!\ ?|\\,)\d{{3}}(?!\d))+|\d+)
                   (?:\.\d+|\.(?=[ ]?[*/^),]|[-+]|[ ][-+][ ]))?|\.\d+)
                   (?:[eE][-+]?\d+|[ ]+(?:{"|".join(_SCALES)})\b)?""",
    "degrees": r"\^[ ]*(?:\\circ|\{\\circ\}) | deg(?:rees?)?\b(?![ ]*[(=])",
    "side": r"""(?:\^\{[-+]\}|\^?[-+]|[⁺⁻])(?=[ ]*+\}) | \^[-+](?=[ ]*+(?:\)|$))""",
    "direction": r"""(?:dir[ ]*=[ ]*)?(?:'[-+]'|"[-+]")""",
    "superscript": r"[⁺⁻]?(?:[⁰¹²³⁴-⁹]+|[ⁿˣ])",
    "derivative": rf"""{_D}(?P<order>{_ORDER})/{_D}{_VARIABLE}(?P=order)
                       | \\d?frac\{{{_D}(?P<stacked>{_ORDER})\}}\{{{_D}[ ]?{_VARIABLE}(?P=stacked)\}}""",
    "modulus": r"\([ ]*(?:mod|\\b?mod|\\text\{mod[ ]?\})(?![a-z(])",
    "environment": r"\\(?:begin|end)\{[pbv]?matrix\}",
    "upright": r"\\(?:operatorname|mathrm|mathit|mathbf|text)\{[ ]*[a-zA-Z]+[ ]*\}",
    "command": r"\\[a-zA-Z]+(?:_(?:\d|\{\w+\}))?",
    "phrase": rf"(?i:{_any_of([spelling for spelling in _MEANINGS if ' ' in spelling])})\b",
    "logarithm": r"(?:log|lim)(?=_)",
    "name": rf"""(?:(?:math|sympy|sp|np|numpy|statistics|fractions)\.)?
                 (?:{_LETTER}(?:{_LETTER}|[0-9]|_(?:{_LETTER}|[0-9]))*+|[α-ωΓΔΘΛΦΩ](?:_\w)?)
                 (?:_\{{\w+\}}|[₀-₉]+)?(?:'+(?=\())?""",
    "method": r"\.[a-zA-Z][a-zA-Z_]*",
    "stop": r"\.(?=[ ])",
    "sign": _any_of([spelling for spelling in _MEANINGS if not spelling[-1].isalpha()]),
}
_TOKEN = re.compile("|".join(f"(?P<{name}>{pattern})" for name, pattern in _PATTERNS.items()), re.VERBOSE | re.ASCII)

_OPERAND = re.compile(r"[a-zA-Z(^²³]|[ ]*\*\*")
_BEFORE_FRACTION = re.compile(r"\d++(?=[ ]*+(?:\\[dt]?frac|[¼-¾⅐-⅞])|[ ]++\d)")

_Meaning = tuple[str, str]


def scan(text: str) -> list[Token]:
    tokens: list[Token] = []
    at = 0
    while at < len(text):
        if digits := _script_digits(tokens, text, at):
            tokens.append(Token("NUMBER", digits, at, at + len(digits)))
            at += len(digits)
            continue
        found = _TOKEN.match(text, at)
        if not found:
            raise Refusal(f"I can't read {text[at]!r}", at)
        if found.lastgroup == "mixed" and found[0][0].isdecimal() and _OPERAND.match(text, found.end()):
            raise Refusal("this may be a mixed number or a product: write (a + b/c) or a * b/c", at)
        if found.lastgroup == "superscript" and text.startswith(("^", "**"), found.end()):
            raise Refusal("add brackets between these exponents", found.end())
        assert found.lastgroup
        tokens.extend(Token(*meaning, at, found.end()) for meaning in _meanings(found.lastgroup, found[0], at))
        at = found.end()
    return tokens


def _script_digits(tokens: list[Token], text: str, at: int) -> str | None:
    r"""Digits that stand by themselves: each of those in `\frac12`, and the 2 of `\log_2 \frac18`."""
    if not text[at].isdecimal() or not tokens:
        return None
    kinds = [token.kind for token in tokens[-2:]]
    if kinds[-1] == "STACK" or kinds == ["STACK", "NUMBER"]:
        return text[at]
    if kinds[-1] in {"CARET", "UNDERSCORE", "ROOT"} or kinds == ["CARET", "SIGN"] or tokens[-1].text == "/":
        found = _BEFORE_FRACTION.match(text, at)
        return found[0] if found else None
    return None


def _meanings(pattern: str, text: str, at: int) -> Iterator[_Meaning]:
    match pattern:
        case "sign" | "phrase":
            yield _MEANINGS[text.lower()]
        case "number":
            digits, _, scale = re.sub(r"_|\{,\}|,\\! ?|\\,", "", text).partition(" ")
            yield "NUMBER", digits.lower().removesuffix(".") + _SCALES.get(scale.strip(), "")
        case "name" | "logarithm":
            yield _word(text.rpartition(".")[2])
        case "upright":
            word = text[text.index("{") + 1 : -1].strip()
            if text.startswith(r"\text") and word not in _MEANINGS and not function_named(word):
                raise Refusal(f"I can't read the word {word!r}", at)
            yield _word(word)
        case "command":
            yield from _command(text, at)
        case "newline":
            yield "NEWLINE", ";"
        case "stop":
            yield "STOP", ";"
        case "ellipsis":
            raise Refusal("I don't guess what dots leave out: write a series as sum(k, k, 1, 100)", at)
        case "date":
            raise Refusal("this looks like a date, and I don't calculate with dates", at)
        case "radix":
            yield "NUMBER", str(int(text, 0))
        case "repeating":
            whole, fixed, cycle = re.split(r"\.|\\[a-z]+\{", text[:-1])
            yield from _sum_with_fraction(f"{whole or 0}.{fixed or 0}", cycle, "9" * len(cycle) + "0" * len(fixed))
        case "mixed":
            yield from _mixed_number(text, at)
        case "counting":
            total, chosen = re.split("[CP]", text)
            yield from [("NUMBER", total), ("CHOOSE", text[len(total)]), ("NUMBER", chosen)]
        case "degrees":
            yield "POSTFIX", "°"
        case "side":
            yield "SIDE", "+" if "+" in text or "⁺" in text else "-"
        case "direction":
            yield "DIRECTION", text[-2]
        case "superscript":
            yield from [("CARET", "^"), ("OPEN", "{")]
            yield from ((token.kind, token.text) for token in scan(text.translate(_SUPERSCRIPTS)))
            yield "CLOSE", "{"
        case "derivative":
            below = re.split(rf"(?:/|\}}\{{){_D}", text.replace("²", "^2").replace("³", "^3"))[1]
            variable, caret, order = re.sub(r"[\\ {}]", "", below).partition("^")
            yield "DERIVATIVE", GREEK.get(variable, variable) + caret + order
        case "modulus":
            yield from [("MODULUS", "mod"), ("OPEN", "(")]
        case "environment":
            yield "OPEN" if text.startswith(r"\begin") else "CLOSE", _MATRICES[text[text.index("{") + 1 : -1]]
        case "method":
            yield ("POSTFIX", "transpose") if text == ".T" else ("METHOD", text[1:])


def _word(text: str) -> _Meaning:
    if meaning := _MEANINGS.get(text) or (text.istitle() and _MEANINGS.get(text.lower())):
        return meaning
    text = re.sub("[₀-₉]+", lambda digits: "_" + digits[0].translate(_SUBSCRIPTS), text)
    return "NAME", GREEK.get(text[0], text[0]) + text[1:].replace("{", "").replace("}", "")


def _command(text: str, at: int) -> Iterator[_Meaning]:
    command, _, subscript = text.partition("_")
    if command[1:] in GREEK.values():
        yield _word(text[1:])
        return
    if command in _MEANINGS:
        yield _MEANINGS[command]
    elif function_named(command[1:]):
        yield "NAME", command[1:]
    else:
        raise Refusal(f"I don't know the command {command}", at)
    if subscript:
        yield from ((token.kind, token.text) for token in scan("_" + subscript))


def _mixed_number(text: str, at: int) -> Iterator[_Meaning]:
    if not text.isascii():
        text = f"{text[:-1].strip() or 0} {unicodedata.normalize('NFKC', text[-1])}"
    whole, top, bottom = re.findall(r"\d+", re.sub(r"frac(\d)", r"frac\1 ", text))
    if int(top) >= int(bottom):
        raise Refusal(f"write {whole} + {top}/{bottom} or {whole} * {top}/{bottom}", at)
    yield from _sum_with_fraction(whole, top, bottom)


def _sum_with_fraction(whole: str, top: str, bottom: str) -> Iterator[_Meaning]:
    yield "OPEN", "("
    if whole.strip("0."):
        yield from [("NUMBER", whole), ("SIGN", "+")]
    yield from [("NUMBER", top), ("TIMES", "/"), ("NUMBER", bottom), ("CLOSE", "(")]
