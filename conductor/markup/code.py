"""Highlighted code."""

from html import escape

from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name

_MOST_HIGHLIGHTED = 20_000
# The text chooses the language, and some of Pygments' rarer lexers can be made to take minutes.
_LANGUAGES = {"python", "py", "python3", "pycon", "diff", "json", "sql", "bash", "sh", "shell", "toml", "yaml"}
_LANGUAGES |= {"c", "cpp", "c++", "java", "javascript", "js", "typescript", "ts", "go", "rust", "r", "latex", "tex"}


def code_block(source: str, language: str = "") -> str:
    source, language = source.strip("\r\n"), language.lower()
    if language in _LANGUAGES and len(source) <= _MOST_HIGHLIGHTED:
        shown = highlight(source, get_lexer_by_name(language), HtmlFormatter(nowrap=True)).removesuffix("\n")
    else:
        shown = escape(source)
    return f'<pre class="code" tabindex="0"><code>{shown}</code></pre>'
