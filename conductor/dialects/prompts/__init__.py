"""The conductor's prompts, kept as text files."""

from experts.prompts import fill


def prompt(name: str, /, **values: object) -> str:
    return fill(__name__, name, **values)


LAST_ROUND_NOTICE = prompt("last_round")
