"""Patterns that hold a guided model to well-formed calls and answers."""

import re
from collections.abc import Sequence

from conductor.dispatch import Result
from conductor.prompts import roster
from conductor.session import Session

# Lines of any text but three quotes in a row. The bounds end a small model's rambling.
_LINE = r'(?:[^"\n]|"[^"\n]){1,300}"?'
_ANSWER_LINES = rf"{_LINE}(?:\n{{1,2}}{_LINE}){{0,30}}"
ANSWER = rf'>> FINAL ANSWER:\n"""\n{_ANSWER_LINES}\n"""'


def reply_pattern(session: Session, latest: Sequence[Result] | None, last_round: bool) -> str:
    """A call first, since a small model left to itself guesses. An answer once calling gets nowhere."""
    names = [re.sub(r"[.+]", r"[\g<0>]", entry.name) for entry in roster(session)]
    call = rf'Expert (?:{"|".join([*names, "Reasoner"])}):\n"""\n{_ANSWER_LINES}\n"""'
    if last_round or any(result.repeated for result in latest or ()):
        return ANSWER
    return call if latest is None else f"(?:{call})|(?:{ANSWER})"
