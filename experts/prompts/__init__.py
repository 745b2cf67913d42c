"""The experts' prompts, kept as text files."""

from functools import cache
from importlib.resources import files
from string import Template


def fill(package: str, name: str, /, **values: object) -> str:
    """The file `name`.txt in `package`, with each `$placeholder` replaced."""
    return _template(package, name).substitute(values)


def prompt(name: str, /, **values: object) -> str:
    return fill(__name__, name, **values)


@cache
def _template(package: str, name: str) -> Template:
    return Template((files(package) / f"{name}.txt").read_text(encoding="utf-8").strip())
