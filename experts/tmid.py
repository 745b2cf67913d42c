"""The form in which every expert's output joins the conductor's history."""

import re

_QUOTES = '"""'


def t_mid(expert: str, output: str) -> str:
    """Wrap `output` so that nothing in it can close the block."""
    body = re.sub(r'"{3,}', lambda quotes: quotes[0].replace('"', '\\"'), output)
    return f"Expert {expert}'s output:\n{_QUOTES}\n{body}\n{_QUOTES}"
