"""How experts' names are written and compared."""

import keyword
import re


def name_key(name: str) -> str:
    """The same for `Word Counter`, `word_counter` and `Expert word-counter`."""
    return " ".join(re.sub(r"[-_]", " ", name.casefold()).split()).removeprefix("expert ")


def title(identifier: str) -> str:
    """`word_counter` and `WordCounter` make `Word Counter`."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", identifier).split("_")
    return " ".join(word[0].upper() + word[1:] for word in words if word)


def identifier(name: str) -> str:
    """What code calls it: `Word Counter` makes `word_counter`."""
    plain = "_".join(re.findall(r"[^\W_]+", name.casefold()))
    return plain if plain.isidentifier() and plain not in (*keyword.kwlist, "ask", "search") else f"expert_{plain}"
