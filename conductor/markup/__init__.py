"""A model's or a user's text as HTML, for the web page and the report.

Every tag and attribute comes from a fixed list, and none can run or fetch anything. There are no links or images.
"""

import re
from html import escape
from pathlib import Path

from conductor.markup.code import code_block
from conductor.markup.markdown import MARKDOWN
from conductor.markup.mathml import to_mathml
from conductor.markup.notation import to_latex
from experts.text import is_program

__all__ = ["COLOURS", "MOST_CHARACTERS", "STYLESHEET", "answer", "code_block", "line", "prose"]

STYLESHEET = Path(__file__).with_name("markup.css")
COLOURS = Path(__file__).with_name("colours.css")
MOST_CHARACTERS = 50_000
"""A longer text is shown as it was written."""

_DIFF = re.compile(r"(?:diff --git .*\n(?:.*\n){0,4}?)?--- .*\n\+\+\+ .*\n@@ ")
_STATEMENT = re.compile(r"^(?:def |class |import |from |for |while |print\(|\w+ = )", re.M)
_FENCE_MARKS = re.compile(r"^[ \t]*(?:`{3,}|~{3,})[\w+#-]*[ \t]*$", re.M)
_LAYOUT_MARKS = re.compile(r"^#{2,6} |^\|[-:| ]+$", re.M)


def prose(text: str) -> str:
    """Markdown with mathematics. A program or a diff that has no fence is shown as code."""
    if len(text) > MOST_CHARACTERS:
        return f"<p>{escape(text)}</p>"
    if _DIFF.match(text):
        return code_block(text, "diff")
    if "\n" in text.strip() and _STATEMENT.search(text) and is_program(text):
        return code_block(text, "python")
    return str(MARKDOWN.render(text))


def line(text: str) -> str:
    """All on one line, for a title."""
    if len(text) > MOST_CHARACTERS:
        return escape(text)
    words = _LAYOUT_MARKS.sub("", _FENCE_MARKS.sub("`", text)).split()
    return str(MARKDOWN.renderInline(" ".join(words), {"one_line": True}))


def answer(text: str) -> str:
    """Like `prose`, but a bare formula needs no delimiters, and `- 5` or `42.` is not a list."""
    if "\n" in text.strip() or len(text) > MOST_CHARACTERS:
        return prose(text)
    latex = to_latex(text.strip())
    formula = latex and to_mathml(rf"\displaystyle {latex}")
    return f"<p>{formula or MARKDOWN.renderInline(text.strip(), {'one_line': True})}</p>"
