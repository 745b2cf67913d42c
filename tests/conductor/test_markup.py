import re
from html.parser import HTMLParser

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from conductor import markup
from conductor.markup.notation import to_latex

TAGS = {"p", "em", "strong", "code", "pre", "span", "ul", "ol", "li", "blockquote", "hr", "h4", "h5"}
TAGS |= {"table", "thead", "tbody", "tr", "th", "td"}
HOSTILE = [
    "<script>alert(1)</script>",
    "<img src=x onerror=alert(1)>",
    "[click](javascript:alert(1)) ![x](/x.png) <http://example.com>",
    r"$\href{javascript:alert(1)}{x}$",
    r"$\style{background:url(/x)}{x} \class{note}{y} \color{red onclick=x}z$",
    r"$\text{<img src=x onerror=alert(1)>}$",
    r"$\text{&#x3c;script&#x3e;} \unicode{3c}script\unicode{3e}$",
    r'$\hspace{1em" onclick="x} \rule{9999em}{9999em} \verb|<b>|$',
    r"$\left<script\right> \begin{img}x\end{img}$",
    '```"><script>\n</code></pre><script>\n```',
    "```python\n'</span><img src=x>'\n```",
]


class Reading(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = [], [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.text += data


def assert_inert(text):
    for render in (markup.prose, markup.line, markup.answer):
        read = Reading(render(text))
        assert all(tag in TAGS or re.fullmatch("m(?!eta|arquee|ap|glyph)[a-z]+", tag) for tag in read.tags)
        for name, value in read.attributes:
            assert not re.match("on|href|src|style|id|xlink", name) and re.fullmatch(r"[\w. -]{1,30}", value)
            assert name != "class" or value in ("code", "formula", "left", "right", "center") or len(value) <= 3


@pytest.mark.parametrize("text", HOSTILE)
def test_text_never_becomes_a_script_a_link_or_a_request(text):
    assert_inert(text)
    assert_inert(text.strip("$"))


SIGNS = r"$ $$ \( \) \[ \] { } ^ _ & \\ | * ` > - 1. # x \frac \text{ \left( \right) \sqrt"
PIECES = [*HOSTILE, *SIGNS.split()]


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(st.lists(st.sampled_from([*PIECES, "\n", " ", "\n|-|-|\n", "\0", "\r"]), max_size=20).map("".join))
def test_any_mixture_renders_and_is_inert(text):
    assert_inert(text)


@pytest.mark.parametrize(
    "text",
    [
        "It costs $5 and $10.",
        "From $5-$10, or US$7 and US$9.",
        "Pay 5$ now and 10$ later, or 5 $ and 10 $ in all.",
        "$ 5 and $ 10",
        "She has $5 and he has more$.",
        "2*3*4 + 2**10 - 3**4 and (a+b)*(c+d)*e",
        "Call __init__ with f(*args, **kwargs) and my_long_name.",
        "echo $HOME/$USER &amp; <b>x</b>",
        "[1]: a note\nand [a](b)",
        "if x:\n    indented",
    ],
)
def test_prices_operators_and_names_stay_as_written(text):
    read = Reading(markup.prose(text))
    assert (read.tags, read.text.strip()) == (["p"], text)


@pytest.mark.parametrize(
    ("text", "display"),
    [
        (r"So $\frac{1}{2}$.", "inline"),
        (r"So $ \frac{1}{2} $.", "inline"),
        (r"So \( \frac{1}{2} \).", "inline"),
        (r"It costs $5, and $\frac{1}{2}$ is off.", "inline"),
        (r"So \boxed{\frac{1}{2}}.", "inline"),
        (r"So $$\frac{1}{2}$$ it is.", "block"),
        ("So\n\\[\nx\n- \\frac{1}{2}\n\\]\nit is.", "block"),
        ("1. So\n   $$\n   x\n   + \\frac{1}{2}\n   $$\n2. Done", "block"),
        ("> $$\n> \\frac{1}{2}\n> $$", "block"),
        ("\\begin{align}\nx &= \\frac{1}{2} \\\\[2pt]\n&= y\n\\end{align}", "block"),
        ("\\[\\begin{aligned}x &= \\frac{1}{2} \\\\ &= 50% y\\end{aligned}\\]", "block"),
    ],
)
def test_mathematics_is_typeset_between_any_delimiters(text, display):
    read = Reading(markup.prose(text))
    assert read.tags.count("math") == read.tags.count("mfrac") == 1 and ("display", display) in read.attributes
    assert not set(read.text) & set("\\&>{") and ("y" in read.text) == ("y" in text)


@pytest.mark.parametrize("text", [r"$\frac{1}{2} \nosuchthing$", r"$\left( x$", r"$\def\a{\a\a}\a$", "$x^$"])
def test_what_cant_be_typeset_is_shown_as_its_source(text):
    assert Reading(markup.prose(text)).text.strip() == text


def test_tables_keep_bars_in_formulas_and_prices_in_cells():
    html = markup.prose("| a | b |\n|---|--:|\n| $P(A|B)$ | **1** |\n| $5 | $6 |")
    assert [Reading(cell).text for cell in re.findall("<td.*", html)] == ["P(A|B)", "1", "$5", "$6"]
    assert '<td class="right"><strong>' in html


def test_code_is_highlighted_and_kept_to_the_letter():
    program = "# costs $a$\ndef f(x):\n\n    return x**2 * 3"
    for text in (program, f"```python\n{program}\n```"):
        assert Reading(markup.answer(text)).text == program and '<span class="k">def</span>' in markup.answer(text)
    assert '<span class="gi">+b</span>' in markup.answer("--- a/x\n+++ b/x\n@@ -1 +1 @@\n-a\n+b")


@pytest.mark.parametrize(
    ("answer", "latex"),
    [
        (r"\frac{3}{4}", r"\frac{3}{4}"),
        (r"48 \text{ square cm}", r"48 \text{ square cm}"),
        ("25*sqrt(3)/4", r"\frac{25 \sqrt{3}}{4}"),
        (r"10,\!080", r"10,\!080"),
        ("-1/2", r"-\frac{1}{2}"),
        ("2^10", "{2}^{10}"),
        ("(-x)**2 - (1 - pi)", r"{\left(-x\right)}^{2}-\left(1-\pi \right)"),
        ("2*3**0.50", r"2\cdot {3}^{0.50}"),
        ("2*(1/3)*pi", r"2\cdot \frac{1}{3} \pi "),
        *((text, None) for text in ["1060", "8 / (3 - 8 / 3)", "12/25/2026", "**42**", "x^2 is even"]),
    ],
)
def test_a_bare_formula_is_recognised(answer, latex):
    assert to_latex(answer) == latex
    assert ("<math" in markup.answer(answer)) == bool(latex)


@pytest.mark.parametrize("answer", ["42.", "- 5", "> 3", "# of ways", r"C:\Users\me"])
def test_a_short_answer_is_no_list_or_heading(answer):
    assert Reading(markup.answer(answer)).text == answer
