"""Text to statements: all of it, or a refusal."""

from pathlib import Path

import lark

from .building import Builder
from .framing import is_bare_words, unframe
from .roles import assign_roles
from .scanning import scan
from .separators import separate
from .tree import Node, Refusal

_GRAMMAR = Path(__file__).with_name("grammar.lark").read_text(encoding="utf-8")
_PARSER = lark.Lark(_GRAMMAR, parser="lalr", lexer="basic", transformer=Builder())


def parse(source: str) -> list[Node]:
    text = unframe(source)
    tokens = assign_roles(separate(scan(text), text))
    if not tokens:
        raise Refusal("there is nothing to calculate")
    if is_bare_words(text):
        raise Refusal("I can't read these words", tokens[0].start)
    parser = _PARSER.parse_interactive("")
    for token in tokens:
        try:
            parser.feed_token(lark.Token(token.kind, token.text, token.start, end_pos=token.end))
        except lark.UnexpectedToken:
            raise Refusal(
                f"I did not expect {text[token.start : token.end].strip() or 'this'!r}", token.start
            ) from None
    try:
        statements: list[Node] = parser.feed_token(lark.Token("$END", ""))
    except lark.UnexpectedToken as error:
        last = tokens[-1]
        missing = (
            "the integral's dx" if "DIFFERENTIAL" in error.expected and "$END" not in error.expected else "something"
        )
        raise Refusal(f"{missing} is missing after {text[last.start : last.end]!r}", last.start) from None
    return statements
