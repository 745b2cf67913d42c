"""Patterns that hold a guided model to well-formed calls and answers. Their bounds end a small model's rambling."""

import re
from collections.abc import Sequence

from conductor.dialects.prompts import roster
from conductor.session import Session
from conductor.strategies.dispatch import Result


def _block(reference: str) -> str:
    """The reference alone, or text with no three quotes in a row."""
    return rf'\n"""\n(?:{reference}|[^<"\n](?:[^"]|"[^"]){{0,1500}})\n"""'


ANSWER = ">> FINAL ANSWER:" + _block("<<output>>")


def reply_pattern(session: Session, latest: Sequence[Result] | None, last_round: bool) -> str:
    """A call first, since a small model left to itself guesses. An answer once calling gets nowhere."""
    names = [re.sub(r"[.+]", r"[\g<0>]", entry.name) for entry in roster(session)]
    call = f"Expert (?:{'|'.join([*names, 'Writer'])}):" + _block("<<task>>")
    if last_round or any(result.repeated for result in latest or ()):
        return ANSWER
    return call if latest is None else f"(?:{call})|(?:{ANSWER})"
