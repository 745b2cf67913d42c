"""Markdown as models write it: with tables, fenced code, and mathematics between any of the usual delimiters."""

import re
from collections.abc import Sequence
from html import escape
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.rules_core import StateCore
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from conductor.markup.code import code_block
from conductor.markup.mathml import LONGEST_FORMULA, to_mathml

_SOME = f"{{1,{LONGEST_FORMULA}}}"
_DISPLAYED = (
    rf"\$\$(?P<dollars>(?:\\.|[^$\\`]){_SOME}+)\$\$"
    rf"|\\\[(?P<brackets>(?:\\[^\[\]]|[^\\`]){_SOME}+)\\\]"
    rf"|(?P<environment>\\begin\{{(?P<name>[a-zA-Z]+\*?)\}}.{_SOME}?\\end\{{(?P=name)\}})"
)
_GROUP = r"\{(?:[^{}]|\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*+\})*+\})*+\})*+\}"
_IN_A_LINE = (
    rf"\\\((?P<parentheses>(?:\\[^()]|[^\\`]){_SOME}+)\\\)"
    # No digit follows the closing dollar, and spaces are on both sides or neither: so "$5 and $10" are prices.
    rf"|(?<![\d$])\$(?P<tight>(?!\s)(?:\\.|[^$\\`]){_SOME}+(?<![\s/(]))\$(?!\d)"
    rf"|(?<![\d$])(?<!\d )\$ (?P<spaced>(?:\\.|[^$\\`\n]){_SOME}+(?<= ))\$(?! ?\d)"
    rf"|(?P<bare>\\(?:boxed|sqrt|[dt]?frac{_GROUP}){_GROUP})"
)
_BLOCK_FORMULA = re.compile(rf"(?:{_DISPLAYED})[ \t]*$", re.S | re.M)
_FORMULA = re.compile(f"{_DISPLAYED}|{_IN_A_LINE}", re.S)
_DISPLAYED_GROUPS = ("dollars", "brackets", "environment")
_STARTS_WITH_A_PRICE = re.compile(r"\d[\d,.]*[kKM]?[,.;:]? +[A-Za-z]{2,} [^\\^_=]*")
# In 2*3*4, x**2 and __init__, these are not emphasis.
_OPERATOR = re.compile(r"(?<=[A-Za-z0-9)\]])\*{1,2}(?=[A-Za-z0-9(\[]|-\w)|(?<=[(,])\*{1,2}(?=\w+[,)])|_+")
_TABLE_ROW = re.compile(r"^[ \t]*\|.*", re.M)
_HIDDEN_BAR = "\0"  # the parser has replaced the text's own by then


def _inline_formula(state: StateInline, silent: bool) -> bool:
    found = _FORMULA.match(state.src, state.pos, state.posMax)
    if not found or _STARTS_WITH_A_PRICE.fullmatch(found["tight"] or ""):
        return False
    if not silent:
        _describe(state.push("formula", "math", 0), found)
    state.pos = found.end()
    return True


def _block_formula(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """A formula on lines of its own, where a line that begins with a minus sign is no list."""
    found = _BLOCK_FORMULA.match(state.src, state.bMarks[start] + state.tShift[start], state.eMarks[end - 1])
    if not found or state.is_code_block(start):
        return False
    if not silent:
        state.line = start + found[0].count("\n") + 1
        # Read again without the marks of the list or quotation around it.
        own_lines = state.getLines(start, state.line, state.blkIndent, False).strip()
        _describe(state.push("formula", "math", 0), _BLOCK_FORMULA.match(own_lines) or found)
    return True


def _describe(token: Token, found: re.Match[str]) -> None:
    token.content, token.markup = found[found.lastgroup or 0], found[0]
    token.meta["displayed"] = found.lastgroup in _DISPLAYED_GROUPS


def _operator(state: StateInline, silent: bool) -> bool:
    if found := _OPERATOR.match(state.src, state.pos, state.posMax):
        state.pending += "" if silent else found[0]
        state.pos = found.end()
    return bool(found)


def _hide_bars(state: StateCore) -> None:
    """The bar in $P(A|B)$ doesn't end a table's cell."""

    def hide(formula: re.Match[str]) -> str:
        spans_cells = " | " in formula[0] and formula[0].startswith("$") and formula[0][1] in " 0123456789"
        return formula[0] if spans_cells else formula[0].replace("|", _HIDDEN_BAR)

    state.src = _TABLE_ROW.sub(lambda row: _FORMULA.sub(hide, row[0]), state.src)


def _restore_bars(state: StateCore) -> None:
    for token in state.tokens:
        token.content, token.markup = (text.replace(_HIDDEN_BAR, "|") for text in (token.content, token.markup))


def _fit_the_page(state: StateCore) -> None:
    for token in state.tokens:
        if alignment := token.attrs.pop("style", None):  # the page's policy forbids style attributes
            token.attrs["class"] = str(alignment).removeprefix("text-align:")
        if token.type in ("heading_open", "heading_close"):  # it must not outrank the page's own headings
            token.tag = "h4" if token.tag in ("h1", "h2") else "h5"


def _write_formula(renderer: Any, tokens: Sequence[Token], index: int, options: Any, env: dict[str, Any]) -> str:
    token = tokens[index]
    displayed = token.meta["displayed"] and not env.get("one_line")
    formula = to_mathml(token.content, displayed) or f"<code>{escape(token.markup)}</code>"
    return f'<span class="formula">{formula}</span>' if displayed else formula


def _write_code(renderer: Any, tokens: Sequence[Token], index: int, options: Any, env: dict[str, Any]) -> str:
    return code_block(tokens[index].content, tokens[index].info.strip().partition(" ")[0])


def _parser() -> MarkdownIt:
    # Line ends and indentation are left in paragraphs, for the stylesheet to keep.
    parser = MarkdownIt("zero", {"maxNesting": 100})
    parser.enable(["backticks", "blockquote", "code", "emphasis", "escape", "fence", "heading", "hr", "list", "table"])
    parser.core.ruler.before("block", "hide_bars", _hide_bars)
    parser.core.ruler.after("block", "restore_bars", _restore_bars)
    parser.core.ruler.push("fit_the_page", _fit_the_page)
    parser.block.ruler.before("table", "formula", _block_formula, {"alt": ["paragraph", "blockquote", "list"]})
    parser.inline.ruler.before("escape", "formula", _inline_formula)
    parser.inline.ruler.before("emphasis", "operator", _operator)
    parser.add_render_rule("formula", _write_formula)
    parser.add_render_rule("fence", _write_code)
    parser.add_render_rule("code_block", _write_code)
    return parser


MARKDOWN = _parser()
