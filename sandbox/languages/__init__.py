"""The table of languages. A plugin adds a row through the `conductor.languages` entry-point group."""

from __future__ import annotations

import logging
from functools import cache
from pathlib import PurePath

from sandbox.languages.bash import BASH
from sandbox.languages.c_family import CPP, C
from sandbox.languages.go import GO
from sandbox.languages.java import JAVA
from sandbox.languages.javascript import JAVASCRIPT, TYPESCRIPT
from sandbox.languages.language import Language, Toolchain
from sandbox.languages.rust import RUST

__all__ = ["PYTHON", "Language", "Toolchain", "by_name", "by_suffix", "by_tag", "languages"]

GROUP = "conductor.languages"
PYTHON = Language(
    "python",
    "Python",
    (".py",),
    toolchain=Toolchain("python", ("python", "python3", "pytest", "pip", "tox")),
    tags=("py", "python3", "py3", "ipython"),
    exits=("sys.exit", "os._exit", "exit", "quit", "unittest.main"),
)
_BUILT_IN = (PYTHON, JAVASCRIPT, TYPESCRIPT, C, CPP, JAVA, GO, RUST, BASH)


@cache
def languages() -> tuple[Language, ...]:
    from importlib.metadata import entry_points

    found = {each.name: each for each in _BUILT_IN}
    for point in sorted(entry_points(group=GROUP), key=lambda point: point.name):
        try:
            if not isinstance(row := point.load(), Language) or not (row.run and row.suffixes):
                raise TypeError("it is not a Language with a `run` command and a suffix")
            if found.setdefault(row.name, row) is not row:
                raise ValueError(f"there is a language named {row.name} already")
        except Exception as error:
            logging.getLogger("conductor").warning(f"The language {point.name} ({point.value}) is left out: {error}")
    return tuple(found.values())


def by_tag(tag: str) -> Language | None:
    if tag == PYTHON.name:  # spares most jobs the search for plugins
        return PYTHON
    return next((each for each in languages() if tag.strip().lower() in (each.name, *each.tags)), None)


def by_suffix(file: str) -> Language | None:
    return next((each for each in languages() if PurePath(file).suffix.lower() in each.suffixes), None)


def by_name(name: str) -> Language:
    """A ValueError names the choices."""
    if not (found := isinstance(name, str) and by_tag(name)):
        choices = ", ".join(each.name for each in languages())
        raise ValueError(f"There is no language named {name!r:.80}. Choose from: {choices}. A plugin can add one.")
    return found
